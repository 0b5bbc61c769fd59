//! Running means and order statistics.

use glam::Vec2;

/// The weight of a new sample in an exponential mean with the time constant `time_s`.
pub(crate) fn smoothing(step_s: f32, time_s: f32) -> f32 {
    step_s / (step_s + time_s)
}

/// Moves a running mean by `rate` towards `value`.
pub(crate) fn blend(mean: &mut f32, value: f32, rate: f32) {
    *mean += (value - *mean) * rate;
}

/// The value below which `share` of the values lie.
pub(crate) fn quantile(values: impl IntoIterator<Item = f32>, share: f32) -> Option<f32> {
    let mut values = Vec::from_iter(values);
    let rank = ((values.len() as f32 * share) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
}

pub(crate) fn median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    quantile(values, 0.5)
}

/// Along each axis.
pub(crate) fn median_vector(vectors: impl Iterator<Item = Vec2> + Clone) -> Option<Vec2> {
    let along = |axis: usize| median(vectors.clone().map(|vector| vector[axis]));
    Some(Vec2::new(along(0)?, along(1)?))
}

/// The lesser of two amounts over the greater: 1 if they are the same.
pub(crate) fn likeness(a: f32, b: f32) -> f32 {
    a.min(b) / a.max(b).max(f32::EPSILON)
}

/// The part of two steps that they share: the shorter, or none if they go opposite ways.
pub(crate) fn common_step(a: f32, b: f32) -> f32 {
    0.0f32.max(a.min(b)).min(a.max(b))
}
