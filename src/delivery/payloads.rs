//! The JSON on the topics, other than events.

use std::collections::BTreeMap;
use std::time::SystemTime;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use uuid::Uuid;

use super::status::Outbox;
use crate::camera_state::CameraState;
use crate::config::Name;
use crate::event::{Event, LineCount, Rfc3339, Track};

/// The payload of each topic that has JSON, by its filter under `<prefix>/<node>/`.
#[derive(JsonSchema)]
#[schemars(schema_with = "by_topic")]
pub(crate) struct Payloads;

fn by_topic(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "properties": {
        "health": generator.subschema_for::<Health>(),
        "stats": generator.subschema_for::<Statistics>(),
        "cameras/+/events": generator.subschema_for::<Event>(),
        "cameras/+/tracks": generator.subschema_for::<Tracks>(),
        "cameras/+/labels": generator.subschema_for::<LabelCounts>(),
        "cameras/+/lines/+": generator.subschema_for::<LineCount>(),
        "cameras/+/zones/+": generator.subschema_for::<ZoneCount>(),
        "cameras/+/event_snapshot/id": generator.subschema_for::<SnapshotReply>(),
    }})
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Health<'a> {
    pub(super) ok: bool,
    /// The lines of `/healthz`.
    pub(super) problems: &'a [String],
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Statistics<'a> {
    #[serde(with = "Rfc3339")]
    pub(super) time: SystemTime,
    /// The OpenCL device's name.
    pub(super) device: &'a str,
    pub(super) cameras: BTreeMap<Name, CameraState>,
    pub(super) outbox: Outbox,
}

/// Those of one analysed frame. One empty list follows the last track.
#[derive(Serialize, JsonSchema)]
pub(super) struct Tracks<'a> {
    #[serde(with = "Rfc3339")]
    pub(super) time: SystemTime,
    /// The source frame, from 0.
    pub(super) frame: u64,
    /// Seconds of video before that frame.
    pub(super) stream_time: f64,
    pub(super) tracks: &'a [Track],
}

/// How many of the present tracks have each label.
#[derive(Serialize, JsonSchema)]
pub(super) struct LabelCounts<'a>(pub(super) BTreeMap<&'a String, usize>);

#[derive(Serialize, JsonSchema)]
pub(super) struct ZoneCount {
    /// Tracks inside now.
    pub(super) count: usize,
}

/// Ends the answer to a request for an event's snapshot.
#[derive(Serialize, JsonSchema)]
pub(super) struct SnapshotReply {
    pub(super) event_id: Uuid,
    /// Whether the picture was sent before this.
    pub(super) found: bool,
}
