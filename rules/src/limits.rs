//! A camera's limits on the size and speed of what becomes a track.

use crate::event::Track;
use crate::geometry::in_widths;

/// What an object must meet once to become a track. After that it stays one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// A share of the picture's area.
    pub max_size: Option<f32>,
    /// Picture widths a second.
    pub min_speed: Option<f32>,
    pub max_speed: Option<f32>,
}

impl Limits {
    /// The limit that the track breaks, in words.
    pub(crate) fn violation(&self, track: &Track, aspect: f32) -> Option<&'static str> {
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
