//! At what size and rate a camera is analysed, and with which settings.

use std::time::Duration;

use crate::config::Camera;

const DEFAULT_WIDTH: u32 = 384;
const DEFAULT_RATE: f64 = 10.0;
/// The elements take nothing smaller.
const MIN_SIDE: u32 = 16;
/// A frame this much of a period after the last is taken: cameras' timestamps jitter.
const PERIOD_TOLERANCE: f64 = 0.85;

/// Properties of `oclflow`, as they would be written in a launch line.
pub(crate) const FLOW_SETTINGS: &[(&str, &str)] = &[
    ("quality", "fast"),
    ("skip-still", "true"),
    ("anchor", "current"),
    ("grid", "4"),
];
/// Properties of `oclmotion`, before the camera's own.
pub(crate) const MOTION_SETTINGS: &[(&str, &str)] = &[];
/// Properties of `oclstereo`, before the camera's own.
pub(super) const STEREO_SETTINGS: &[(&str, &str)] = &[];

/// The size at which a view of `width` x `height` is analysed: the same shape, and no larger.
pub(crate) fn size(camera: &Camera, (width, height): (u32, u32)) -> (u32, u32) {
    // An upright picture gets as many pixels as the same one on its side.
    let (limit, side) = match camera.analysis_width {
        Some(limit) => (limit, width),
        None => (DEFAULT_WIDTH, width.max(height)),
    };
    let scale = (f64::from(limit) / f64::from(side)).min(1.0);
    let scaled = |side| ((f64::from(side) * scale).round() as u32).max(MIN_SIDE);
    (scaled(width), scaled(height))
}

/// The most frames a second that are analysed.
pub(crate) fn rate(camera: &Camera) -> f64 {
    camera.analysis_rate.unwrap_or(DEFAULT_RATE)
}

/// The least time between two analysed frames. A steady stream is thinned to every n-th frame.
pub(super) fn min_interval(camera: &Camera) -> Duration {
    Duration::from_secs_f64(PERIOD_TOLERANCE / rate(camera))
}
