use std::ops::RangeInclusive;

use super::{Anchor, check_grid};
use crate::{Error, Quality, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// The better of the others at the given quality, which may change between releases.
    #[default]
    Auto,
    /// Dual TV-L1.
    TvL1,
    /// Dense inverse search, refined by TV-L1.
    Dis,
}

/// How a [`FlowEstimator`](super::FlowEstimator) works. `quality` decides what is left at `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FlowSettings {
    pub algorithm: Algorithm,
    pub quality: Quality,
    /// Pixels along the side of a cell of the result: 1, 2, 4 or 8.
    pub grid: usize,
    pub anchor: Anchor,
    /// Whether each pair begins from the result of the one before.
    pub warm_start: bool,
    /// Whether each result has a [`confidence`](super::Flow::confidence), for twice the work.
    pub confidence: bool,
    /// The dual step, at most 0.25.
    pub tau: Option<f32>,
    /// How much the data count against smoothness; 0.8 if unset. Less gives a smoother field.
    pub data_weight: Option<f32>,
    /// How loosely the data and the smoothness steps are coupled.
    pub theta: Option<f32>,
    /// The most pyramid levels to work on. Each doubles the motion that can be followed.
    pub levels: Option<usize>,
    /// Warps on each level.
    pub warps: Option<usize>,
    /// Iterations for each warp.
    pub iterations: Option<usize>,
    /// A level ends after a warp that moved no vector by this many of its pixels.
    pub epsilon: Option<f32>,
}

impl Default for FlowSettings {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::Auto,
            quality: Quality::Balanced,
            grid: 1,
            anchor: Anchor::Previous,
            warm_start: true,
            confidence: false,
            tau: None,
            data_weight: None,
            theta: None,
            levels: None,
            warps: None,
            iterations: None,
            epsilon: None,
        }
    }
}

pub(super) const MAX_WARPS: usize = 100;

impl FlowSettings {
    pub(super) fn check(&self) -> Result<()> {
        check_grid(self.grid)?;
        check_range("tau", self.tau, 0.001..=0.25)?;
        check_range("data-weight", self.data_weight, 0.001..=10.0)?;
        check_range("theta", self.theta, 0.001..=10.0)?;
        check_range("levels", self.levels, 1..=16)?;
        check_range("warps", self.warps, 1..=MAX_WARPS)?;
        check_range("iterations", self.iterations, 1..=1000)?;
        check_range("epsilon", self.epsilon, 0.0..=10.0)
    }
}

fn check_range<T: PartialOrd + std::fmt::Display>(
    name: &str,
    value: Option<T>,
    allowed: RangeInclusive<T>,
) -> Result<()> {
    match value {
        Some(value) if !allowed.contains(&value) => {
            let (least, most) = allowed.into_inner();
            Err(Error::Invalid(format!(
                "{name} is {value}: use {least} to {most}"
            )))
        }
        _ => Ok(()),
    }
}
