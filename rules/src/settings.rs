//! What the rules are told: once for a camera, and with each frame.

use std::time::Duration;

use jiff::civil::DateTime;
use schemars::JsonSchema;
use serde_with::DeserializeFromStr;
use strum::{EnumString, VariantNames};
use uuid::Uuid;

use crate::event::{Event, Kind};
use crate::values::no_choice;
use crate::{Drawing, Limits, Schedule};

/// A camera's own, which hold on top of those of its lines and zones.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub limits: Limits,
    pub active: Option<Schedule>,
    pub cooldown: Option<Duration>,
    pub visit_gap: Option<Duration>,
    pub record: Record,
    pub recording: Recording,
}

/// When a camera keeps visits, with their pictures and clips.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, DeserializeFromStr, EnumString, VariantNames, JsonSchema,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = no_choice::<Self>)]
#[schemars(rename_all = "lowercase")]
pub enum Record {
    /// While it is armed and within its hours.
    #[default]
    Armed,
    Always,
}

/// Which events begin a clip.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Recording {
    #[default]
    Off,
    /// Each visit, and tampering.
    Usual,
    /// These types, whatever visit they are in, unless `visit_start` is one of them.
    Only(Vec<Kind>),
}

impl Recording {
    pub(crate) fn includes(&self, event: &Event, drawing: &Drawing) -> bool {
        // A visit that only continues another has no alert to begin its clip.
        let continues = event.kind == Kind::VisitStart && event.details.reason.is_some();
        match self {
            Self::Off => false,
            Self::Usual => continues || event.kind == Kind::Tamper || drawing.alerts_on(event.kind),
            Self::Only(kinds) => kinds.contains(&event.kind),
        }
    }

    pub(crate) fn follows_visits(&self) -> bool {
        match self {
            Self::Off => false,
            Self::Usual => true,
            Self::Only(kinds) => kinds.contains(&Kind::VisitStart),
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
    /// The id for a visit that starts with this frame.
    pub next_visit: Uuid,
}
