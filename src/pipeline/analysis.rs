//! At what size and rate a camera is analysed, and with which settings.

use std::time::Duration;

use super::{Orientation, stereo};
use crate::config::Camera;

const DEFAULT_WIDTH: u32 = 384;
const DEFAULT_RATE: f64 = 10.0;
/// The elements take nothing smaller.
const MIN_SIDE: u32 = 16;
/// A frame this much of a period after the last is taken: cameras' timestamps jitter.
const PERIOD_TOLERANCE: f64 = 0.85;

/// `oclflow` as the daemon runs it.
pub(crate) const FLOW: &str = "oclflow quality=fast skip-still=true anchor=current grid=4";

/// The size at which an upright view of `width` x `height` is analysed: the same shape, and no larger.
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

/// The upright size of one view in a frame that is `stored` at this size.
pub(super) fn view_size(
    camera: &Camera,
    orientation: Orientation,
    stored: (u32, u32),
) -> (u32, u32) {
    let (across, down) = stereo::views(camera);
    orientation.turn_size((stored.0 / across, stored.1 / down))
}

/// The size to which a whole frame is scaled, before it is turned.
pub(super) fn frame_size(
    camera: &Camera,
    orientation: Orientation,
    stored: (u32, u32),
) -> (u32, u32) {
    let (width, height) =
        orientation.turn_size(size(camera, view_size(camera, orientation, stored)));
    let (across, down) = stereo::views(camera);
    (width * across, height * down)
}

/// The width that a frame needs for the analysis to lose nothing.
pub(super) fn frame_width(camera: &Camera) -> u32 {
    camera.analysis_width.unwrap_or(DEFAULT_WIDTH) * stereo::views(camera).0
}

/// The most frames a second that are analysed.
pub(crate) fn rate(camera: &Camera) -> f64 {
    camera.analysis_rate.unwrap_or(DEFAULT_RATE)
}

/// The least time between two analysed frames. A steady stream is thinned to every n-th frame.
pub(super) fn min_interval(camera: &Camera) -> Duration {
    Duration::from_secs_f64(PERIOD_TOLERANCE / rate(camera))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Timeline;

    #[test]
    fn a_steady_stream_is_thinned_evenly() {
        let mut camera = Camera::default();
        camera.analysis_rate = Some(10.0);
        for (rate, every) in [(4, 1), (10, 1), (15, 2), (25, 3), (30, 3), (60, 6)] {
            let mut timeline = Timeline::new(None, min_interval(&camera));
            for frame in 0..100 {
                let position = timeline.place(Some(Duration::from_secs(1) * frame / rate), None);
                assert_eq!(
                    timeline.take_if_due(position),
                    frame % every == 0,
                    "{rate} fps"
                );
            }
        }
    }
}
