//! The JSON that subscribers read: events, and the tracks and counts that go with them.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_with::{DeserializeFromStr, skip_serializing_none};
use strum::{EnumString, IntoStaticStr, VariantArray};
use uuid::Uuid;

use crate::values::no_choice;

/// The version of the event format. Adding a field or a type does not raise it.
pub(crate) const SCHEMA: u32 = 1;

/// Something that a camera saw, or that happened to it. New fields and types may appear.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// The version of this format: 1.
    pub schema: u32,
    /// A repeat has the same one.
    pub id: Uuid,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// When it happened. A repeat can have a corrected one, if the clock was wrong.
    #[serde(with = "Rfc3339")]
    pub time: SystemTime,
    pub node: String,
    pub camera: String,
    /// Counts the camera's sent events from 1. An event that is only in the history has 0.
    pub seq: u64,
    /// The source frame, from 0, at which the event was decided.
    pub frame: u64,
    /// Seconds of video before that frame.
    pub stream_time: f64,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
    VariantArray,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[schemars(rename = "EventType")]
pub enum Kind {
    MotionStart,
    MotionEnd,
    TrackStart,
    TrackEnd,
    ZoneEnter,
    ZoneExit,
    Loiter,
    LineCross,
    Tamper,
    CameraOffline,
    CameraOnline,
    ClipReady,
    Armed,
    Disarmed,
    VisitStart,
    VisitUpdate,
    VisitEnd,
    ObstacleStart,
    ObstacleUpdate,
    ObstacleEnd,
}

impl Kind {
    /// The event's `type`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether it is an alert on some camera: see `Drawing::alerts_on`.
    pub(crate) fn can_alert(self) -> bool {
        use Kind::*;
        match self {
            TrackStart | ZoneEnter | LineCross | Loiter => true,
            MotionStart | MotionEnd | TrackEnd | ZoneExit | Tamper | CameraOffline
            | CameraOnline | ClipReady | Armed | Disarmed | VisitStart | VisitUpdate | VisitEnd
            | ObstacleStart | ObstacleUpdate | ObstacleEnd => false,
        }
    }

    /// Whether it is one of a visit's own events.
    pub fn is_visit(self) -> bool {
        matches!(self, Self::VisitStart | Self::VisitUpdate | Self::VisitEnd)
    }

    /// Whether it is about something in the picture, which a clip could show.
    pub fn is_visible(self) -> bool {
        use Kind::*;
        match self {
            MotionStart | MotionEnd | TrackStart | TrackEnd | ZoneEnter | ZoneExit | Loiter
            | LineCross | Tamper | VisitStart | ObstacleStart => true,
            CameraOffline | CameraOnline | ClipReady | Armed | Disarmed | VisitUpdate
            | VisitEnd | ObstacleUpdate | ObstacleEnd => false,
        }
    }

    /// Whether subscribers can get it, and not only the history.
    pub fn is_published(self) -> bool {
        !matches!(self, Self::Armed | Self::Disarmed)
    }

    pub fn is_end(self) -> bool {
        Self::VARIANTS.iter().any(|start| start.end() == Some(self))
    }

    /// The event that must follow this one, if it is a start.
    pub fn end(self) -> Option<Self> {
        use Kind::*;
        match self {
            MotionStart => Some(MotionEnd),
            TrackStart => Some(TrackEnd),
            ZoneEnter => Some(ZoneExit),
            VisitStart => Some(VisitEnd),
            ObstacleStart => Some(ObstacleEnd),
            MotionEnd | TrackEnd | ZoneExit | Loiter | LineCross | Tamper | CameraOffline
            | CameraOnline | ClipReady | Armed | Disarmed | VisitUpdate | VisitEnd
            | ObstacleUpdate | ObstacleEnd => None,
        }
    }
}

/// The fields that only some types of event have.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Details {
    /// Of `zone_enter`, `zone_exit`, `loiter` and the `obstacle_` types.
    pub zone: Option<String>,
    /// Of `line_cross`, as is `direction`.
    pub line: Option<String>,
    pub direction: Option<Direction>,
    /// What the line's `direction-names` calls that direction.
    pub direction_name: Option<String>,
    /// For `tamper`, `covered` or `turned`; for `camera_offline`, the cause in words; for a start or
    /// an end, what is unusual about it, as `continued` or `restart`.
    pub reason: Option<String>,
    /// Of `track_start`, `track_end`, `line_cross`, `zone_enter`, `zone_exit` and `loiter`.
    pub track: Option<Track>,
    /// For `clip_ready`, the file's path under `state-dir`.
    pub clip: Option<String>,
    /// For `clip_ready`, the events that the clip shows.
    pub events: Option<Vec<Uuid>>,
    /// The visit within which it happened.
    pub visit: Option<Uuid>,
    /// Of the `visit_` types, as are `lines`, `zones` and `tracks`: all that it has had so far.
    pub labels: Option<Vec<Label>>,
    pub lines: Option<Vec<String>>,
    pub zones: Option<Vec<String>>,
    pub tracks: Option<Vec<u64>>,
    /// Seconds of a clip; or of a visit, from its start until its last object left or came to rest.
    pub duration: Option<f64>,
    /// Metres to an obstacle; at its end, the least that it has had.
    pub distance: Option<f32>,
    /// For `armed` and `disarmed`, who threw the switch.
    pub by: Option<String>,
}

/// As seen when walking along a line from `from` to `to` on the picture.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    DeserializeFromStr,
    EnumString,
    strum::VariantNames,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = no_choice::<Self>)]
pub enum Direction {
    // A config may spell these with hyphens, as its keys are.
    #[strum(to_string = "left_to_right", serialize = "left-to-right")]
    LeftToRight,
    #[strum(to_string = "right_to_left", serialize = "right-to-left")]
    RightToLeft,
}

/// Something that moves, in fractions of the picture from its top left.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
// Not `state`, since a stored event is sent as it was written.
#[schemars(extend("required" = ["id", "box", "velocity", "age"]))]
pub struct Track {
    /// Rises for each camera, across restarts.
    pub id: u64,
    /// Left, top, width, height.
    #[serde(rename = "box")]
    pub bounds: [f32; 4],
    /// Fractions a second.
    pub velocity: [f32; 2],
    /// Seconds.
    pub age: f32,
    /// Metres, on a calibrated stereo camera.
    pub distance: Option<f32>,
    /// Events that the first release stored have none.
    #[serde(default)]
    pub state: TrackState,
    /// What the detector takes it for.
    pub label: Option<Label>,
    /// How sure the detector is of that, from 0 to 1.
    pub score: Option<f32>,
    /// Where it stands, in the metres of the camera's `ground`.
    pub ground: Option<[f32; 2]>,
    /// Over that ground.
    pub speed_kmh: Option<f32>,
}

impl Track {
    /// Unless a detector takes it for something else.
    pub fn may_be_person(&self) -> bool {
        (self.label).is_none_or(|label| label.as_str().eq_ignore_ascii_case("person"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrackState {
    #[default]
    Moving,
    Stationary,
    /// It is not seen, and its box is a prediction.
    Occluded,
}

/// A detector's class, such as `person`. There are few, so they are interned and tracks stay `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[schemars(inline, description = "")]
pub struct Label(&'static str);

impl Label {
    pub fn new(text: &str) -> Self {
        static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let mut known = KNOWN.lock();
        let text = (known.get(text).copied()).unwrap_or_else(|| text.to_owned().leak());
        known.insert(text);
        Self(text)
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input).map(|text| Self::new(&text))
    }
}

/// A frame's place in its camera's video.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub frame: u64,
    pub time: Duration,
}

impl Position {
    /// In seconds, to the millisecond.
    pub fn stream_time(self) -> f64 {
        (self.time.as_secs_f64() * 1e3).round() / 1e3
    }
}

/// How often a line was crossed each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LineCount {
    pub left_to_right: u64,
    pub right_to_left: u64,
}

impl LineCount {
    pub fn add(&mut self, direction: Direction) {
        match direction {
            Direction::LeftToRight => self.left_to_right += 1,
            Direction::RightToLeft => self.right_to_left += 1,
        }
    }
}

/// Times written as `2026-12-25T17:03:42.120Z` and read with any offset, for `#[serde(with)]`.
#[derive(JsonSchema)]
#[schemars(inline, with = "String", description = "", extend("format" = "date-time"))]
pub struct Rfc3339;

impl Rfc3339 {
    pub fn serialize<S: Serializer>(time: &SystemTime, out: S) -> Result<S::Ok, S::Error> {
        // A board without a clock battery can start before 1970, which the formatter refuses.
        out.collect_str(&humantime::format_rfc3339_millis(UNIX_EPOCH.max(*time)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<SystemTime, D::Error> {
        let time = String::deserialize(input)?.parse::<jiff::Timestamp>();
        let since = time.map_err(de::Error::custom)?.as_duration();
        Ok(UNIX_EPOCH + since.try_into().unwrap_or(Duration::ZERO))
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
