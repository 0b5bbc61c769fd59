//! The per-pixel part of motion detection: a background model, and each frame against it.
//!
//! [`Background::compare`] sums a frame up in cells. The caller decides what they show, and tells
//! [`Background::learn`] which of them belong to the scene.

mod background;
mod chroma;
mod summary;

pub use background::{Background, LearningRates};
pub use summary::{Cell, CellUpdate, Colour, FrameSummary};
