//! Draws each kind of result, and remembers what makes a video of them steady.

use flowsentry_kernels::Size;
use flowsentry_kernels::flow::Anchor;
use flowsentry_rules::event::{Track, TrackState};
use glam::Vec2;

use super::{Mode, colours, rules};
use crate::canvas::{BLACK, Canvas, Colour, TRACK_COLOUR, Trails, WHITE, ink};
use crate::failure::Result;
use crate::meta::detections::DetectionsMeta;
use crate::meta::disparity::DisparityMeta;
use crate::meta::events;
use crate::meta::flow::FlowMeta;
use crate::meta::points::PointsMeta;
use crate::meta::tracks::TracksMeta;
use crate::rules::{fractions, observations, without_track};

const FIELD_OPACITY: f32 = 0.75;
/// The least speed that gets the full colour, so that a still scene's noise gets none.
const MIN_FULL_SPEED_PX: f32 = 1.5;
/// The share of the way to a new frame's colour scale that is taken at once.
const SCALE_EASING: f32 = 0.15;
/// The width at which lines are a pixel thick; on a wider picture they grow.
const PEN_PICTURE_WIDTH_PX: f32 = 640.0;
/// In pen widths.
const ARROW_SPACING: f32 = 12.0;
const DOT_WIDTH: f32 = 3.0;
const FOOT_WIDTH: f32 = 7.0;
const BOX_WIDTH: f32 = 2.0;
const POINT_TRAIL_FRAMES: usize = 12;
const TRACK_TRAIL_FRAMES: usize = 50;

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub mode: Mode,
    /// The ends of the depth scale that do not follow the video.
    pub far_and_near_m: [Option<f64>; 2],
}

pub(super) struct Painter {
    canvas: Canvas,
    pen_px: f32,
    history: History,
}

#[derive(Default)]
struct History {
    full_speed_px: Option<f32>,
    far_px: Option<f32>,
    near_px: Option<f32>,
    points: Trails,
    tracks: Trails,
}

impl Painter {
    pub fn new(size: Size) -> Self {
        Self {
            canvas: Canvas::new(size),
            pen_px: (size.width as f32 / PEN_PICTURE_WIDTH_PX).max(1.0),
            history: History::default(),
        }
    }

    pub fn forget(&mut self) {
        self.history = History::default();
    }

    pub fn paint(&mut self, buffer: &gst::BufferRef, style: Style) -> Result<&Canvas> {
        let mode = style.mode;
        self.canvas.clear();
        let wants = |part: Mode| mode.intersects(part | Mode::AUTO);
        let disparity = DisparityMeta::get(buffer)?.filter(|_| wants(Mode::DISPARITY));
        if let Some(disparity) = &disparity {
            self.disparity(disparity, style.far_and_near_m)?;
        }
        if let Some(flow) = FlowMeta::get(buffer)?.filter(|_| wants(Mode::FLOW | Mode::ARROWS)) {
            let vectors = flow.vectors()?;
            let full_px = self.full_speed_px(&vectors);
            // Two sets of colours would hide each other.
            if mode.contains(Mode::FLOW) || (wants(Mode::FLOW) && disparity.is_none()) {
                self.wheel(&flow, &vectors, full_px);
            }
            if wants(Mode::ARROWS) {
                self.arrows(&flow, &vectors, full_px);
            }
        }
        if wants(Mode::POINTS) {
            match PointsMeta::get(buffer)? {
                Some(points) => self.points(&points),
                None => self.history.points = Trails::default(),
            }
        }
        let tracks = TracksMeta::get(buffer)?;
        // Beside tracks they would flicker, as only some frames are looked at.
        if (mode.contains(Mode::DETECTIONS) || (wants(Mode::DETECTIONS) && tracks.is_none()))
            && let Some(detections) = DetectionsMeta::get(buffer)?
        {
            self.detections(&detections);
        }
        let (scene, zoom) = (events::scene(buffer), self.pen_px.round());
        if wants(Mode::CANDIDATES) {
            match &scene {
                Some(scene) => rules::rejected(&mut self.canvas, zoom, &scene.rejected),
                None => rules::rejected(&mut self.canvas, zoom, &without_track(buffer)?),
            }
        }
        if let Some(scene) = scene.as_ref().filter(|_| wants(Mode::RULES)) {
            rules::drawing(&mut self.canvas, zoom, scene);
        }
        match (&scene, tracks) {
            _ if !wants(Mode::TRACKS) => {}
            // Beside lines and zones, colours have a meaning.
            (Some(scene), _) => self.tracks(&scene.tracks, |_| TRACK_COLOUR),
            (None, Some(meta)) => {
                let tracks = observations(&meta).into_iter().map(|seen| seen.track);
                self.tracks(&Vec::from_iter(tracks), colours::of_id);
            }
            (None, None) => {}
        }
        if let Some(scene) = scene.filter(|_| mode.contains(Mode::EVENTS)) {
            rules::events(&mut self.canvas, zoom, &scene);
        }
        Ok(&self.canvas)
    }

    /// Canvas pixels in a pixel of the analysed frame, which may have been scaled since.
    fn zoom(&self, frame: Size) -> [f32; 2] {
        let size = self.canvas.size();
        [(size.width, frame.width), (size.height, frame.height)]
            .map(|(shown, analysed)| shown as f32 / analysed.max(1) as f32)
    }

    fn disparity(&mut self, disparity: &DisparityMeta, ends_m: [Option<f64>; 2]) -> Result<()> {
        let values = disparity.values()?;
        let Some([far, near]) = quantiles(&values, |value| value, [0.02, 0.98]) else {
            return Ok(());
        };
        let fixed_px = ends_m.map(|end_m| Some(disparity.scale?.disparity_px(end_m?)));
        let far = fixed_px[0].unwrap_or(ease(&mut self.history.far_px, far));
        let near = fixed_px[1].unwrap_or(ease(&mut self.history.near_px, near));
        let span = (near - far).max(1.0);
        let inks: [_; 256] = std::array::from_fn(|step| {
            ink(colours::of_nearness(step as f32 / 255.0), FIELD_OPACITY)
        });
        let (zoom, steps_per_px) = (self.zoom(disparity.size), 255.0 / span);
        self.canvas
            .field(disparity.size, zoom, |at| match values[at] {
                value if value.is_finite() => {
                    inks[usize::from(((value - far) * steps_per_px) as u8)]
                }
                _ => [0; 4],
            });
        Ok(())
    }

    fn full_speed_px(&mut self, vectors: &[[f32; 2]]) -> f32 {
        let [fast] = quantiles(vectors, length, [0.99]).unwrap_or_default();
        ease(&mut self.history.full_speed_px, fast.max(MIN_FULL_SPEED_PX))
    }

    fn wheel(&mut self, flow: &FlowMeta, vectors: &[[f32; 2]], full_px: f32) {
        let cell_px = self.zoom(flow.frame).map(|zoom| zoom * flow.grid as f32);
        self.canvas.field(flow.cells, cell_px, |at| {
            let speed = length(vectors[at]);
            let colour = colours::of_direction(vectors[at].map(|part| part / speed));
            ink(colour, FIELD_OPACITY * (speed / full_px).clamp(0.0, 1.0))
        });
    }

    /// The fastest arrows just reach their neighbours; the slowest are left out.
    fn arrows(&mut self, flow: &FlowMeta, vectors: &[[f32; 2]], full_px: f32) {
        let (zoom, spacing) = (self.zoom(flow.frame), ARROW_SPACING * self.pen_px);
        let places = |side: usize| {
            (0..(side as f32 / spacing) as usize).map(move |index| (index as f32 + 0.5) * spacing)
        };
        let size = self.canvas.size();
        for at in places(size.height).flat_map(|y| places(size.width).map(move |x| [x, y])) {
            let [column, row] = [0, 1].map(|axis| (at[axis] / zoom[axis]) as usize / flow.grid);
            let Some(&vector) = vectors.get(row * flow.cells.width + column) else {
                continue;
            };
            let share = length(vector) / full_px;
            if share < 0.25 {
                continue;
            }
            let direction = (Vec2::from(vector) * Vec2::from(zoom)).normalize();
            let (at, shaft) = (Vec2::from(at), direction * share.min(1.0) * 0.9 * spacing);
            let tip = match flow.anchor {
                Anchor::Previous => at + shaft,
                Anchor::Current => at,
            };
            let barb = |side: f32| 0.35 * shaft + side * 0.22 * shaft.perp();
            for (width, colour) in [(2.0, BLACK), (1.1, WHITE)] {
                for stroke in [shaft, barb(-1.0), barb(1.0)] {
                    (self.canvas).line(tip, tip - stroke, width * self.pen_px, colour);
                }
            }
        }
    }

    fn points(&mut self, meta: &PointsMeta) {
        let zoom = Vec2::from(self.zoom(meta.frame));
        let steps = meta.points.iter().map(|point| {
            let now = Vec2::new(point.x, point.y) + 0.5;
            let step = [now - Vec2::new(point.dx, point.dy), now];
            (point.id.into(), step.map(|place| place * zoom))
        });
        self.history.points.advance(steps, POINT_TRAIL_FRAMES);
        let widths_px = [1.0, DOT_WIDTH].map(|pens| pens * self.pen_px);
        (self.history.points).draw(&mut self.canvas, widths_px, colours::of_id);
    }

    fn tracks(&mut self, tracks: &[Track], colour_of: impl Fn(u64) -> Colour) {
        let feet = tracks.iter().map(|track| {
            let [left, top, width, height] = track.bounds;
            let foot = self.canvas.locate(left + width / 2.0, top + height);
            (track.id, [foot; 2])
        });
        self.history.tracks.advance(feet, TRACK_TRAIL_FRAMES);
        let widths_px = [1.0, FOOT_WIDTH].map(|pens| pens * self.pen_px);
        (self.history.tracks).draw(&mut self.canvas, widths_px, &colour_of);
        for track in tracks {
            let words = [
                Some(format!("#{}", track.id)),
                track.label.map(|label| label.as_str().to_owned()),
                track.distance.map(|metres| format!("{metres:.1} m")),
                track.speed_kmh.map(|speed| format!("{speed:.0} km/h")),
            ];
            let text = Vec::from_iter(words.into_iter().flatten()).join(" ");
            let pens = match track.state {
                TrackState::Occluded => 1.0,
                _ => BOX_WIDTH,
            };
            self.labelled_box(track.bounds, pens, &text, colour_of(track.id));
        }
    }

    fn detections(&mut self, meta: &DetectionsMeta) {
        for found in &meta.detections {
            let label = found.label.text().unwrap_or_default();
            let text = format!("{label} {:.2}", found.score);
            let bounds = fractions([found.x, found.y, found.width, found.height], meta.frame);
            let colour = colours::of_id(label.bytes().map(u64::from).sum());
            self.labelled_box(bounds, BOX_WIDTH, &text, colour);
        }
    }

    fn labelled_box(&mut self, bounds: [f32; 4], pens: f32, text: &str, colour: Colour) {
        let zoom = self.pen_px.round();
        let corner = self.canvas.outline(bounds, pens * zoom, colour);
        self.canvas.label(text, corner, zoom, colour);
    }
}

fn length(vector: [f32; 2]) -> f32 {
    Vec2::from(vector).length()
}

fn ease(kept: &mut Option<f32>, now: f32) -> f32 {
    *kept.insert(kept.map_or(now, |last| last + SCALE_EASING * (now - last)))
}

/// Of the finite measures of a sample of `values`.
fn quantiles<T: Copy, const COUNT: usize>(
    values: &[T],
    measure: impl Fn(T) -> f32,
    shares: [f32; COUNT],
) -> Option<[f32; COUNT]> {
    const SAMPLES: usize = 8192;
    // An odd step, since with most widths an even one would stay in a few columns.
    let sample = values.iter().step_by((values.len() / SAMPLES) | 1);
    let mut sample: Vec<f32> = sample.map(|&value| measure(value)).collect();
    sample.retain(|value| value.is_finite());
    let last = sample.len().checked_sub(1)? as f32;
    Some(shares.map(|share| {
        *sample
            .select_nth_unstable_by((share * last) as usize, f32::total_cmp)
            .1
    }))
}
