//! Every algorithm on a real OpenCL runtime. Tests named `tiny_*` use frames small enough for a
//! simulator, and `portability` runs them again on other runtimes.

mod block_match;
mod detect;
mod device;
mod flow;
mod interpolate;
mod motion;
mod points;
mod portability;
mod rectify;
mod stereo;
mod support;
