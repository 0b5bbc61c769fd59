//! The elements, registered statically and driven through real pipelines and harnesses.

mod built_plugin;
mod flow;
mod metasink;
mod support;
mod visualize;
