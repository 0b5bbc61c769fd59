//! The elements, registered statically and driven through real pipelines and harnesses.

mod metasink;
mod support;
mod visualize;
