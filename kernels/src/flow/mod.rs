//! Dense optical flow, coarse to fine: dual TV-L1, and dense inverse search refined by it.

mod confidence;
mod estimator;
mod field;
mod level;
mod recipe;
mod search;
mod settings;
mod still;
mod tvl1;

pub use estimator::FlowEstimator;
pub(crate) use field::check_grid;
pub use field::{Anchor, Flow};
pub use settings::{Algorithm, FlowSettings};
pub use still::StillGate;
