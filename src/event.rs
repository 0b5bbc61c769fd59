//! The JSON that subscribers read: events, and the tracks and counts that go with them.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The version of the event format. Adding a field or a type does not raise it.
pub(crate) const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Event {
    pub(crate) schema: u32,
    pub(crate) id: Uuid,
    #[serde(rename = "type")]
    pub(crate) kind: Kind,
    #[serde(with = "rfc3339")]
    pub(crate) time: SystemTime,
    pub(crate) node: String,
    pub(crate) camera: String,
    /// Counts the camera's events from 1. It is 0 until the event is numbered for delivery.
    pub(crate) seq: u64,
    /// The source frame, from 0, at which the event was decided.
    pub(crate) frame: u64,
    /// Seconds of video before that frame.
    pub(crate) stream_time: f64,
    #[serde(flatten)]
    pub(crate) details: Details,
    #[serde(skip)]
    pub(crate) effect: Effect,
}

impl Event {
    /// An event at `time` with a fresh id, at the stream's start and not yet numbered.
    pub(crate) fn new(kind: Kind, node: &str, camera: &str, time: SystemTime) -> Self {
        Self {
            schema: SCHEMA,
            id: Uuid::now_v7(),
            kind,
            time,
            node: node.to_owned(),
            camera: camera.to_owned(),
            seq: 0,
            frame: 0,
            stream_time: 0.0,
            details: Details::default(),
            effect: Effect::default(),
        }
    }
}

/// Declares the types of event, so that the list of all and their names cannot fall behind.
macro_rules! kinds {
    ($($kind:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub(crate) enum Kind {
            $(#[serde(rename = $name)] $kind,)*
        }

        impl Kind {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind,)*];

            /// The event's `type`.
            pub(crate) fn as_str(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }
        }
    };
}

kinds! {
    MotionStart = "motion_start",
    MotionEnd = "motion_end",
    TrackStart = "track_start",
    TrackEnd = "track_end",
    ZoneEnter = "zone_enter",
    ZoneExit = "zone_exit",
    Loiter = "loiter",
    LineCross = "line_cross",
    Tamper = "tamper",
    CameraOffline = "camera_offline",
    CameraOnline = "camera_online",
    ClipReady = "clip_ready",
}

// No match here has a catch-all, so that a new type must answer each question.
impl Kind {
    /// Whether the event comes with a picture.
    pub(crate) fn has_snapshot(self) -> bool {
        use Kind::*;
        match self {
            TrackStart | ZoneEnter | LineCross => true,
            MotionStart | MotionEnd | TrackEnd | ZoneExit | Loiter | Tamper | CameraOffline
            | CameraOnline | ClipReady => false,
        }
    }

    /// Whether it is about something in the picture, which a clip could show.
    pub(crate) fn is_visible(self) -> bool {
        use Kind::*;
        match self {
            MotionStart | MotionEnd | TrackStart | TrackEnd | ZoneEnter | ZoneExit | Loiter
            | LineCross | Tamper => true,
            CameraOffline | CameraOnline | ClipReady => false,
        }
    }

    /// The event that must follow this one, if it is a start.
    pub(crate) fn end(self) -> Option<Self> {
        use Kind::*;
        match self {
            MotionStart => Some(MotionEnd),
            TrackStart => Some(TrackEnd),
            ZoneEnter => Some(ZoneExit),
            MotionEnd | TrackEnd | ZoneExit | Loiter | LineCross | Tamper | CameraOffline
            | CameraOnline | ClipReady => None,
        }
    }
}

/// What an event does: whether subscribers get it, and whether counts and states follow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Effect {
    #[default]
    AlertAndCount,
    /// Held back by `active`, `direction`, `cooldown` or `min-stay`.
    CountOnly,
    /// The `zone_enter` of a stay that has lasted `min-stay`, and was counted when it began.
    AlertOnly,
}

impl Effect {
    pub(crate) fn alerts(self) -> bool {
        self != Self::CountOnly
    }

    pub(crate) fn counts(self) -> bool {
        self != Self::AlertOnly
    }
}

/// The fields that only some types of event have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) zone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) direction: Option<Direction>,
    /// What the line's `direction-names` calls that direction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) direction_name: Option<String>,
    /// For `tamper`, `covered` or `turned`; for `camera_offline`, the cause in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) track: Option<Track>,
    /// For `clip_ready`, the file's path under `state-dir`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) clip: Option<String>,
    /// For `clip_ready`, the events that the clip shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) events: Option<Vec<Uuid>>,
    /// For `clip_ready`, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) duration: Option<f64>,
}

/// As seen when walking along a line from `from` to `to` on the picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "String")]
pub(crate) enum Direction {
    LeftToRight,
    RightToLeft,
}

impl TryFrom<String> for Direction {
    type Error = String;

    /// Also as a config may spell it, where keys have hyphens.
    fn try_from(text: String) -> Result<Self, String> {
        match text.to_lowercase().replace('-', "_").as_str() {
            "left_to_right" => Ok(Self::LeftToRight),
            "right_to_left" => Ok(Self::RightToLeft),
            _ => Err(format!(
                "{text:?} is not allowed; give left_to_right or right_to_left"
            )),
        }
    }
}

/// Something that moves, in fractions of the picture from its top left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Track {
    pub(crate) id: u64,
    /// Left, top, width, height.
    #[serde(rename = "box")]
    pub(crate) bounds: [f32; 4],
    /// Fractions a second.
    pub(crate) velocity: [f32; 2],
    /// Seconds.
    pub(crate) age: f32,
    /// Metres, on a calibrated stereo camera.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) distance: Option<f32>,
    /// Events that earlier releases stored have none.
    #[serde(default)]
    pub(crate) state: TrackState,
    /// What the detector takes it for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) label: Option<Label>,
    /// How sure the detector is of that, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) score: Option<f32>,
    /// Where it stands, in the metres of the camera's `ground`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ground: Option<[f32; 2]>,
    /// Over that ground.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) speed_kmh: Option<f32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TrackState {
    #[default]
    Moving,
    Stationary,
    /// It is not seen, and its box is a prediction.
    Occluded,
}

/// A detector's class, such as `person`. There are few, so they are interned and tracks stay `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Label(&'static str);

impl Label {
    pub(crate) fn new(text: &str) -> Self {
        Self(gst::glib::Quark::from_str(text.replace('\0', "")).as_str())
    }

    pub(crate) fn as_str(self) -> &'static str {
        self.0
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input).map(|text| Self::new(&text))
    }
}

/// A frame's place in its camera's video.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Position {
    pub(crate) frame: u64,
    pub(crate) time: Duration,
}

/// How often a line was crossed each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LineCount {
    pub(crate) left_to_right: u64,
    pub(crate) right_to_left: u64,
}

impl LineCount {
    pub(crate) fn add(&mut self, direction: Direction) {
        match direction {
            Direction::LeftToRight => self.left_to_right += 1,
            Direction::RightToLeft => self.right_to_left += 1,
        }
    }
}

/// Times as `2026-12-25T17:03:42.120Z`, for `#[serde(with)]`.
pub(crate) mod rfc3339 {
    use std::time::{SystemTime, UNIX_EPOCH};

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(time: &SystemTime, out: S) -> Result<S::Ok, S::Error> {
        // A board without a clock battery can start before 1970, which the formatter refuses.
        out.collect_str(&humantime::format_rfc3339_millis(UNIX_EPOCH.max(*time)))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<SystemTime, D::Error> {
        humantime::parse_rfc3339(&String::deserialize(input)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_documented_payload_round_trips() {
        let json = concat!(
            r#"{"schema":1,"id":"0193f7c2-0000-7000-8000-000000000000","type":"line_cross","#,
            r#""time":"2026-12-25T17:03:42.120Z","node":"gate-box","camera":"yard","seq":412,"#,
            r#""frame":87,"stream_time":12.43,"line":"gate","direction":"left_to_right","#,
            r#""track":{"id":7,"box":[0.48,0.31,0.04,0.15],"velocity":[0.08,0.0],"age":3.2,"#,
            r#""state":"moving","label":"person","ground":[1.5,12.25],"speed_kmh":4.9}}"#,
        );
        let event: Event = serde_json::from_str(json).unwrap();
        assert_eq!(event.kind, Kind::LineCross);
        assert_eq!(serde_json::to_string(&event).unwrap(), json);
    }

    #[test]
    fn a_track_that_was_stored_without_a_state_is_moving() {
        let json = r#"{"id":7,"box":[0.48,0.31,0.04,0.15],"velocity":[0.08,0.0],"age":3.2}"#;
        let track: Track = serde_json::from_str(json).unwrap();
        assert_eq!((track.state, track.label), (TrackState::Moving, None));
    }
}
