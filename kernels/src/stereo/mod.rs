//! Disparity from a rectified pair of views.
//!
//! Each view becomes descriptors, semi-global matching or belief propagation finds the best
//! disparity for each cell of a few pixels, and one clean-up turns those into a checked map. The
//! same is first done coarsely over a far wider range.

mod cells;
mod csbp;
mod describe;
mod disparity;
mod matcher;
mod plan;
mod post_process;
mod settings;
mod sgm;
mod survey;
mod temporal;

pub use disparity::Disparity;
pub use matcher::Matcher;
pub use settings::{Algorithm, Cost, CsbpSettings, MessageType, Settings};
