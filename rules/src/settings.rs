//! What the rules are told: once for a camera, and with each frame.

use std::time::Duration;

use jiff::civil::DateTime;

use crate::event::Kind;
use crate::{Drawing, Limits, Schedule};

/// A camera's own, which hold on top of those of its lines and zones.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub limits: Limits,
    pub active: Option<Schedule>,
    pub cooldown: Option<Duration>,
    pub recording: Recording,
}

/// Which alerts get a clip.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Recording {
    #[default]
    Off,
    /// Those of lines and zones, or of any track where there are none; and tampering.
    Usual,
    Only(Vec<Kind>),
}

impl Recording {
    pub(crate) fn includes(&self, kind: Kind, drawing: &Drawing) -> bool {
        match (self, kind) {
            (Self::Only(kinds), _) => kinds.contains(&kind),
            (Self::Usual, Kind::LineCross | Kind::ZoneEnter | Kind::Loiter | Kind::Tamper) => true,
            (Self::Usual, Kind::TrackStart) => drawing.lines.is_empty() && drawing.zones.is_empty(),
            (Self::Usual | Self::Off, _) => false,
        }
    }
}

/// The frame that the rules look at.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// In the stream.
    pub time: Duration,
    /// The picture's height over its width.
    pub aspect: f32,
    pub conditions: Conditions,
}

/// What holds outside the picture. By default, nothing keeps an alert back.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// `None` for a recording with no date, to which `active` does not apply.
    pub local_time: Option<DateTime>,
    pub is_disarmed: bool,
}
