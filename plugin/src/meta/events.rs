//! `GstOclEventsMeta`: the events that `oclrules` decided at this frame, and its counts so far.

use flowsentry_kernels::Size;
use flowsentry_rules::event::Event;
use gst::glib;
use gst::prelude::*;
use serde::Serialize;

use super::scene::Scene;
use super::{EVENTS, Fields, number};
use crate::failure::{Failure, Result};

/// Carries the meta of the events that end a stream, which have no frame to ride on.
const CLOSING: &str = "oclrules-closing";

/// Private, for `oclvisualize`.
#[derive(Clone, glib::Boxed)]
#[boxed_type(name = "GstOclScene", allow_name_conflict)]
struct BoxedScene(Scene);

pub(crate) fn attach(
    buffer: &mut gst::BufferRef,
    frame: Size,
    events: &[Event],
    scene: &Scene,
) -> Result<()> {
    let fields = [
        ("count", number(events.len())),
        ("events", to_json(&events).to_send_value()),
        ("counts", to_json(&scene.counts).to_send_value()),
        ("scene", BoxedScene(scene.clone()).to_send_value()),
    ];
    super::attach(buffer, EVENTS, frame, fields)
}

impl Scene {
    /// For a picture of this size that is only to be drawn on.
    pub fn attach(&self, buffer: &mut gst::BufferRef, size: Size) -> Result<(), glib::BoolError> {
        Ok(attach(buffer, size, &[], self)?)
    }
}

/// `None` if the buffer has not passed `oclrules`.
pub(crate) fn events(buffer: &gst::BufferRef) -> Result<Option<Vec<Event>>> {
    let read = |fields: Fields| -> Result<_, Failure> {
        serde_json::from_str(&fields.get::<String>("events")?).map_err(|_| fields.invalid("events"))
    };
    Fields::of(buffer, EVENTS).map(read).transpose()
}

pub(crate) fn scene(buffer: &gst::BufferRef) -> Option<Scene> {
    let boxed: BoxedScene = Fields::of(buffer, EVENTS)?.get("scene").ok()?;
    Some(boxed.0)
}

/// `buffer` is empty but for its meta.
pub(crate) fn closing(buffer: gst::Buffer) -> gst::Event {
    let fields = gst::Structure::builder(CLOSING).field("buffer", buffer);
    gst::event::CustomDownstream::new(fields.build())
}

pub(crate) fn closing_buffer(event: &gst::Event) -> Option<gst::Buffer> {
    let fields = event.structure().filter(|it| it.has_name(CLOSING))?;
    fields.get("buffer").ok()
}

/// Serializing fails only for maps whose keys are not text, and there are none.
pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
