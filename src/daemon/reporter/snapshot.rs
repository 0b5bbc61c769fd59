//! The picture that goes with a frame's events: their tracks, and their lines and zones.

use gstoclvision::canvas::{LINE_COLOUR, TRACK_COLOUR};

use crate::config::{self, Camera};
use crate::event::Track;
use crate::pipeline::picture::{Picture, fitted_size};
use crate::rules::Decision;

const MAX_WIDTH: u32 = 1280;
/// One pixel of stroke for so many of width, so that it still shows in a phone's notification.
const WIDTH_PER_STROKE: u32 = 320;
const LEAST_STROKE: u32 = 2;

pub(super) fn of_alerts(
    frame: &gst::Sample,
    camera: &Camera,
    alerts: &[&Decision],
) -> anyhow::Result<Vec<u8>> {
    let shapes = Vec::from_iter(alerts.iter().filter_map(|alert| outline(camera, alert)));
    let tracks = Vec::from_iter(alerts.iter().filter_map(|alert| alert.details.track));
    jpeg(frame, &shapes, &tracks)
}

pub(super) fn jpeg(
    frame: &gst::Sample,
    shapes: &[Vec<config::Point>],
    tracks: &[Track],
) -> anyhow::Result<Vec<u8>> {
    let size = fitted_size(frame, 1, MAX_WIDTH)?;
    let mut picture = Picture::of(frame, size)?;
    let stroke = LEAST_STROKE.max(size.0 / WIDTH_PER_STROKE) as f32;
    let canvas = &mut picture.canvas;
    for shape in shapes {
        let corners = Vec::from_iter(shape.iter().map(|at| canvas.locate(at.0, at.1)));
        canvas.polygon(&corners, stroke, LINE_COLOUR);
    }
    for track in tracks {
        canvas.outline(track.bounds, stroke, TRACK_COLOUR);
    }
    picture.into_jpeg()
}

/// Of the event's line or zone.
fn outline(camera: &Camera, event: &Decision) -> Option<Vec<config::Point>> {
    if let Some(line) = &event.details.line {
        let line = camera.lines.get(line.as_str())?;
        return Some(vec![line.from, line.to]);
    }
    let zone = camera.zones.get(event.details.zone.as_deref()?)?;
    Some(zone.polygon.clone())
}

#[cfg(test)]
mod tests {
    use gst_video::{VideoFormat, VideoInfo};
    use serde_json::json;

    use super::*;
    use crate::event::Kind;
    use crate::event_log::tests::decision;

    #[test]
    fn a_large_picture_shows_the_events_own_line_or_zone() {
        gst::init().unwrap();
        let info = VideoInfo::builder(VideoFormat::Gray8, 1280, 2276)
            .build()
            .unwrap();
        let frame = gst::Sample::builder()
            .caps(&info.to_caps().unwrap())
            .buffer(&gst::Buffer::from_slice(vec![0; info.size()]))
            .build();
        let camera = serde_json::from_value(json!({
            "lines": {"gate": {"from": [0.5, 1], "to": [0.5, 0]}},
            "zones": {"porch": {"polygon": [[0.1, 0], [1, 0], [1, 1], [0.1, 1]]}},
        }));
        let camera: Camera = camera.unwrap();
        for (kind, expected) in [
            (Kind::LineCross, [true, false]),
            (Kind::ZoneEnter, [false, true]),
        ] {
            let jpeg = of_alerts(&frame, &camera, &[&decision(kind, 1)]).unwrap();
            let picture = image::load_from_memory(&jpeg).unwrap().into_rgb8();
            assert_eq!([640, 128].map(|x| picture[(x, 100)][0] > 128), expected);
        }
    }
}
