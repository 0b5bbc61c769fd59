//! A camera's limits on the size and speed of what becomes a track.

use super::geometry::in_widths;
use crate::config::Camera;
use crate::event::Track;

/// What an object must meet once to become a track. After that it stays one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    max_size: Option<f32>,
    min_speed: Option<f32>,
    max_speed: Option<f32>,
}

impl Limits {
    pub(super) fn of(camera: &Camera) -> Self {
        Self {
            max_size: camera.max_size,
            min_speed: camera.min_speed,
            max_speed: camera.max_speed,
        }
    }

    /// The limit that the track breaks, in words.
    pub(super) fn violation(&self, track: &Track, aspect: f32) -> Option<&'static str> {
        let size = track.bounds[2] * track.bounds[3];
        let speed = in_widths(track.velocity, aspect).length();
        if self.max_size.is_some_and(|limit| size > limit) {
            Some("over max-size")
        } else if self.min_speed.is_some_and(|limit| speed < limit) {
            Some("under min-speed")
        } else if self.max_speed.is_some_and(|limit| speed > limit) {
            Some("over max-speed")
        } else {
            None
        }
    }
}
