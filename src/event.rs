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
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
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
}

impl Kind {
    /// Whether the event comes with a picture.
    pub(crate) fn has_snapshot(self) -> bool {
        matches!(self, Self::TrackStart | Self::ZoneEnter | Self::LineCross)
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
    /// For `tamper`, `covered` or `turned`; for `camera_offline`, the cause in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) track: Option<Track>,
}

/// As seen when walking along a line from `from` to `to` on the picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Direction {
    LeftToRight,
    RightToLeft,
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
            r#""track":{"id":7,"box":[0.48,0.31,0.04,0.15],"velocity":[0.08,0.0],"age":3.2}}"#,
        );
        let event: Event = serde_json::from_str(json).unwrap();
        assert_eq!(event.kind, Kind::LineCross);
        assert_eq!(serde_json::to_string(&event).unwrap(), json);
    }
}
