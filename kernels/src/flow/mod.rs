//! Dense optical flow.

mod field;

pub(crate) use field::check_grid;
pub use field::{Anchor, Flow};
