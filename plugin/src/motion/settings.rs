//! The properties of `oclmotion`, as one frame's analysis takes them.

use flowsentry_tracker::Mode;
use gst::glib;

use super::ignore::Polygons;

/// Where the boxes that are tracked come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclMotionDetections")]
pub(crate) enum Detections {
    #[enum_value(name = "What differs from the background", nick = "own")]
    Own,
    #[enum_value(name = "The boxes of a detector upstream", nick = "upstream")]
    Upstream,
    #[enum_value(name = "Both, fused", nick = "both")]
    Both,
    #[default]
    #[enum_value(name = "Both once boxes come, and its own until then", nick = "auto")]
    Auto,
}

impl From<Detections> for Mode {
    fn from(detections: Detections) -> Self {
        match detections {
            Detections::Own => Self::Own,
            Detections::Upstream => Self::Upstream,
            Detections::Both | Detections::Auto => Self::Both,
        }
    }
}

pub(super) struct Settings {
    pub detections: Detections,
    pub sensitivity: f64,
    pub min_size: f64,
    pub min_score: f64,
    pub max_stationary_s: f64,
    pub ignore: Polygons,
    pub report_candidates: bool,
    /// A `view` that was set since the frame before.
    pub new_view: Option<glib::Bytes>,
}

impl Settings {
    /// From twice the usual thresholds at a sensitivity of 0 to half of them at 1.
    pub fn strictness(&self) -> f32 {
        (1.0 - 2.0 * self.sensitivity as f32).exp2()
    }
}
