//! The picture that goes with a frame's events: their tracks, and their lines and zones.

use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Polyline, PrimitiveStyle};

use crate::config::{self, Camera};
use crate::event::Event;
use crate::picture::{Picture, TRACK_COLOUR, fitted_size};

const MAX_WIDTH: u32 = 1280;
const LINE_OR_ZONE_COLOUR: Rgb888 = Rgb888::new(255, 214, 0);
/// One pixel of stroke for so many of width, so that it still shows in a phone's notification.
const WIDTH_PER_STROKE: u32 = 320;
const LEAST_STROKE: u32 = 2;

pub(super) fn jpeg(
    frame: &gst::Sample,
    camera: &Camera,
    events: &[&Event],
) -> anyhow::Result<Vec<u8>> {
    let size = fitted_size(frame, 1, MAX_WIDTH)?;
    let mut picture = Picture::of(frame, size)?;
    let stroke = LEAST_STROKE.max(size.0 / WIDTH_PER_STROKE);
    for event in events {
        let corners = outline(camera, event).unwrap_or_default().into_iter();
        let corners: Vec<_> = corners.map(|at| picture.locate(at.0, at.1)).collect();
        let Ok(()) = Polyline::new(&corners)
            .into_styled(PrimitiveStyle::with_stroke(LINE_OR_ZONE_COLOUR, stroke))
            .draw(&mut picture);
    }
    for track in events.iter().filter_map(|event| event.details.track) {
        picture.outline(track.bounds, TRACK_COLOUR, stroke);
    }
    picture.into_jpeg()
}

/// Of the event's line or zone.
fn outline(camera: &Camera, event: &Event) -> Option<Vec<config::Point>> {
    if let Some(line) = &event.details.line {
        let line = camera.lines.get(line.as_str())?;
        return Some(vec![line.from, line.to]);
    }
    let polygon = &camera.zones.get(event.details.zone.as_deref()?)?.polygon;
    Some(polygon.iter().chain(polygon.first()).copied().collect())
}
