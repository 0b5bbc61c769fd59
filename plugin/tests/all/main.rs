//! The elements, registered statically and driven through real pipelines and harnesses.

mod built_plugin;
mod detect;
mod drivers;
mod extremes;
mod flow;
mod interpolate;
mod metas;
mod metasink;
mod motion;
mod points;
mod rules;
mod stereo;
mod support;
mod visualize;
