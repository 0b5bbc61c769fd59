//! Draws what the rules saw, so that an owner can tell why an alert came. `zoom` is the whole
//! number of pixels in one of a letter.

use flowsentry_rules::event::{LineCount, Position};
use flowsentry_rules::{Line, Point, Rejected};
use glam::Vec2;

use crate::canvas::{Canvas, Colour, LINE_COLOUR, WHITE};
use crate::meta::scene::Scene;

const EMPTY_ZONE_COLOUR: Colour = [0.25, 0.77, 1.0];
const BUSY_ZONE_COLOUR: Colour = [1.0, 0.32, 0.32];
const MASK_COLOUR: Colour = [0.67; 3];
const REJECTED_COLOUR: Colour = [1.0, 0.63, 0.86];
/// At a zoom of 1.
const STROKE_PX: f32 = 2.0;
const ARROW_PX: f32 = 24.0;

pub(super) fn drawing(
    canvas: &mut Canvas,
    zoom: f32,
    Scene {
        drawing, counts, ..
    }: &Scene,
) {
    for (name, mask) in &drawing.ignore {
        polygon(
            canvas,
            zoom,
            &mask.polygon,
            &format!("ignore {name}"),
            MASK_COLOUR,
        );
    }
    for ((name, zone), count) in drawing.zones.iter().zip(counts.zones.values()) {
        let colour = match count {
            0 => EMPTY_ZONE_COLOUR,
            _ => BUSY_ZONE_COLOUR,
        };
        polygon(
            canvas,
            zoom,
            &zone.polygon,
            &format!("{name}: {count}"),
            colour,
        );
    }
    for ((name, line), count) in drawing.lines.iter().zip(counts.lines.values()) {
        counting_line(canvas, zoom, name, line, *count);
    }
}

pub(super) fn rejected(canvas: &mut Canvas, zoom: f32, rejected: &[Rejected]) {
    for Rejected { bounds, reason } in rejected {
        let corner = canvas.outline(*bounds, zoom, REJECTED_COLOUR);
        canvas.label(reason, corner, zoom, REJECTED_COLOUR);
    }
}

pub(super) fn events(canvas: &mut Canvas, zoom: f32, scene: &Scene) {
    let Position { frame, time } = scene.position;
    let clock = format!("frame {frame}  {:.1} s", time.as_secs_f32());
    let mut corner = Vec2::ZERO;
    for text in [&*clock].into_iter().chain(scene.recent_events()) {
        corner.y += Canvas::label_size(text, zoom).y;
        canvas.label(text, corner, zoom, WHITE);
    }
}

fn polygon(canvas: &mut Canvas, zoom: f32, corners: &[Point], text: &str, colour: Colour) {
    let points = Vec::from_iter(corners.iter().map(|at| canvas.locate(at.0, at.1)));
    canvas.polygon(&points, STROKE_PX * zoom, colour);
    if let Some(&highest) = points.iter().min_by_key(|at| (at.y as i32, at.x as i32)) {
        canvas.label(text, highest, zoom, colour);
    }
}

/// The line, with an arrow across it each way and that way's count at the arrow's tip.
fn counting_line(canvas: &mut Canvas, zoom: f32, name: &str, line: &Line, count: LineCount) {
    let [from, to] = [line.from, line.to].map(|at| canvas.locate(at.0, at.1));
    canvas.line(from, to, STROKE_PX * zoom, LINE_COLOUR);
    let unit = (to - from).normalize_or_zero() * ARROW_PX * zoom;
    let at = |along: f32, right: f32| from.midpoint(to) + along * unit + right * unit.perp();
    for (side, count) in [(1.0, count.left_to_right), (-1.0, count.right_to_left)] {
        for tail in [at(0.0, 0.0), at(-0.25, 0.7 * side), at(0.25, 0.7 * side)] {
            canvas.line(tail, at(0.0, side), STROKE_PX * zoom, LINE_COLOUR);
        }
        label_centred(canvas, zoom, &count.to_string(), at(0.0, 1.6 * side));
    }
    label_centred(canvas, zoom, name, at(1.5, 0.0));
}

fn label_centred(canvas: &mut Canvas, zoom: f32, text: &str, centre: Vec2) {
    let half = Canvas::label_size(text, zoom) / 2.0;
    let corner = (centre + Vec2::new(-half.x, half.y)).round();
    canvas.label(text, corner, zoom, LINE_COLOUR);
}
