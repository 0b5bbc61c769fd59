use std::ops::Range;

use crate::{Error, Quality, Result, Size};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// The best one for the quality.
    #[default]
    Auto,
    /// Constant-space belief propagation.
    Csbp,
    /// Semi-global matching.
    Sgm,
}

/// How belief propagation compares the views.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cost {
    /// The order of neighbouring pixels, which a difference in exposure does not change.
    #[default]
    Census,
    /// The absolute difference of single pixels, grey or colour.
    Absolute,
}

/// How belief propagation stores its energies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageType {
    #[default]
    I16,
    F32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    pub algorithm: Algorithm,
    pub quality: Quality,
    /// The search covers `min_disparity..min_disparity + disparities`, in pixels.
    pub min_disparity: i32,
    /// By default as many as the nearest surface needs, and at least a fifth of the width, rounded
    /// up to 16, or 256 if that is less.
    pub disparities: Option<usize>,
    /// Gives unknown pixels the disparity of a similar surface near them, with no confidence.
    pub fill_holes: bool,
    /// Averages over pairs where the left view does not change.
    pub temporal: bool,
    pub csbp: CsbpSettings,
}

/// What is left at `None` follows from the cost, the quality and the frame size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CsbpSettings {
    pub cost: Cost,
    pub message_type: MessageType,
    /// On each level. Each updates one colour of a checkerboard.
    pub iterations: Option<usize>,
    pub levels: Option<usize>,
    /// Disparities kept for each pixel on the finest level; twice as many on each coarser one.
    pub planes: Option<usize>,
    /// The data term is `data_weight * min(cost, max_data_term)`.
    pub max_data_term: Option<f32>,
    pub data_weight: Option<f32>,
    /// Neighbours pay `min(disc_single_jump * difference, max_disc_term)`.
    pub max_disc_term: Option<f32>,
    pub disc_single_jump: Option<f32>,
    /// Takes the first candidates from the cost's local minima instead of its lowest values.
    pub local_minima: bool,
}

impl CsbpSettings {
    pub const MAX_ITERATIONS: usize = 100;
    pub const MAX_LEVELS: usize = 6;
    pub const MAX_PLANES: usize = 32;
    /// Of each term and weight.
    pub const MAX_AMOUNT: f32 = 1e4;
}

impl Settings {
    pub const MAX_DISPARITIES: usize = 512;

    /// The disparities that are searched in views of this size, whatever the scene.
    pub fn range(&self, frame: Size) -> Result<Range<i32>> {
        let by_width = frame.width.div_ceil(5).next_multiple_of(16).min(256);
        let count = self.disparities.unwrap_or(by_width);
        check_within("disparities", count, 1, Self::MAX_DISPARITIES)?;
        let farthest = frame.width as i32 - 1;
        check_within("min-disparity", self.min_disparity, -farthest, farthest)?;
        Ok(self.min_disparity..self.min_disparity + count as i32)
    }

    /// Whether colour views give another result than their luma.
    pub fn uses_colour(&self) -> bool {
        self.algorithm == Algorithm::Csbp && self.csbp.cost == Cost::Absolute
    }
}

pub(super) fn check_within<T>(name: &str, value: T, least: T, most: T) -> Result<T>
where
    T: Copy + PartialOrd + std::fmt::Display,
{
    if (least..=most).contains(&value) {
        return Ok(value);
    }
    Err(Error::Invalid(format!(
        "{name} is {value}: use {least} to {most}"
    )))
}
