//! `--overlay`: the video with what the rules saw, so that an owner can tell why an alert came.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use embedded_graphics::mono_font::{MonoFont, MonoTextStyleBuilder, iso_8859_1};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Circle, PrimitiveStyle};
use embedded_graphics::text::{Baseline, Text};

use super::encoder::Encoder;
use crate::config::{self, Line};
use crate::event::{LineCount, Track, TrackState};
use crate::picture::{self, LINE_COLOUR, Picture, TRACK_COLOUR};
use crate::pipeline::Frame;
use crate::rules::{Decision, Rejected, Rules};

/// Small videos are enlarged so that the labels can be read.
const MIN_WIDTH: u32 = 640;
const MAX_WIDTH: u32 = 1280;
const FONT: MonoFont = iso_8859_1::FONT_7X13_BOLD;
const EMPTY_ZONE_COLOUR: Rgb888 = Rgb888::new(64, 196, 255);
const BUSY_ZONE_COLOUR: Rgb888 = Rgb888::new(255, 82, 82);
const MASK_COLOUR: Rgb888 = Rgb888::new(170, 170, 170);
const REJECTED_COLOUR: Rgb888 = Rgb888::new(255, 160, 220);
const ARROW_PIXELS: f32 = 24.0;
/// How long trails and the lines of the event log stay.
const MEMORY: Duration = Duration::from_secs(3);
const MAX_LOG_LINES: usize = 6;

pub(super) struct Overlay {
    path: PathBuf,
    /// Made at the first picture, whose size it keeps.
    encoder: Option<(Encoder, (u32, u32))>,
    counts: HashMap<String, LineCount>,
    trails: BTreeMap<u64, VecDeque<(Duration, Point)>>,
    log: VecDeque<(Duration, String)>,
}

impl Overlay {
    pub(super) fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            encoder: None,
            counts: HashMap::new(),
            trails: BTreeMap::new(),
            log: VecDeque::new(),
        }
    }

    pub(super) fn note(
        &mut self,
        Decision {
            kind,
            details,
            effect,
        }: &Decision,
        time: Duration,
    ) {
        if let (Some(line), Some(direction)) = (&details.line, details.direction)
            && effect.counts()
        {
            self.counts.entry(line.clone()).or_default().add(direction);
        }
        if !effect.alerts() {
            return;
        }
        let words = [
            Some(kind.as_str().to_owned()),
            details.track.map(|track| format!("#{}", track.id)),
            details.line.clone(),
            details.zone.clone(),
            details.reason.clone(),
        ];
        self.log.push_front((
            time,
            words.into_iter().flatten().collect::<Vec<_>>().join(" "),
        ));
        self.log.truncate(MAX_LOG_LINES);
    }

    pub(super) fn draw(
        &mut self,
        sample: &gst::Sample,
        frame: &Frame,
        rules: &Rules,
        tracks: &[Track],
        rejected: &[Rejected],
    ) -> anyhow::Result<()> {
        let (encoder, size) = match self.encoder.take() {
            Some(made) => made,
            None => {
                let size = picture::fitted_size(sample, MIN_WIDTH, MAX_WIDTH)?;
                (
                    Encoder::create(&self.path, size, frame.step)
                        .with_context(|| self.failure())?,
                    size,
                )
            }
        };
        let time = frame.position.time;
        let mut picture = Picture::of(sample, size)?;
        for Rejected { bounds, reason } in rejected {
            let area = picture.outline(*bounds, REJECTED_COLOUR, 1);
            label_above(&mut picture, reason, area.top_left, REJECTED_COLOUR);
        }
        self.draw_rules(&mut picture, rules);
        self.draw_tracks(&mut picture, tracks, time);
        self.draw_log(&mut picture, frame);
        encoder
            .push(picture, time, frame.step)
            .with_context(|| self.failure())?;
        self.encoder = Some((encoder, size));
        Ok(())
    }

    pub(super) fn finish(mut self) -> anyhow::Result<()> {
        let finished = self
            .encoder
            .take()
            .map_or(Ok(()), |(encoder, _)| encoder.finish());
        finished.with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    fn draw_rules(&self, picture: &mut Picture, rules: &Rules) {
        let drawing = rules.drawing();
        for (name, mask) in &drawing.ignore {
            polygon(
                picture,
                &mask.polygon,
                &format!("ignore {name}"),
                MASK_COLOUR,
            );
        }
        for ((name, count), zone) in rules.occupancy().zip(drawing.zones.values()) {
            let colour = if count > 0 {
                BUSY_ZONE_COLOUR
            } else {
                EMPTY_ZONE_COLOUR
            };
            polygon(picture, &zone.polygon, &format!("{name}: {count}"), colour);
        }
        for (name, line) in &drawing.lines {
            let count = self.counts.get(&**name).copied().unwrap_or_default();
            counting_line(picture, name, line, count);
        }
    }

    fn draw_tracks(&mut self, picture: &mut Picture, tracks: &[Track], time: Duration) {
        self.trails
            .retain(|id, _| tracks.iter().any(|track| track.id == *id));
        for track in tracks {
            let [left, top, width, height] = track.bounds;
            let foot = picture.locate(left + width / 2.0, top + height);
            let trail = self.trails.entry(track.id).or_default();
            trail.push_back((time, foot));
            trail.retain(|(then, _)| time - *then <= MEMORY);
            let points: Vec<_> = trail.iter().map(|(_, point)| *point).collect();
            picture.stroke(&points, TRACK_COLOUR, 1);
            let Ok(()) = Circle::with_center(foot, 7)
                .into_styled(PrimitiveStyle::with_fill(TRACK_COLOUR))
                .draw(picture);

            let width = if track.state == TrackState::Occluded {
                1
            } else {
                2
            };
            let area = picture.outline(track.bounds, TRACK_COLOUR, width);
            let words = [
                Some(format!("#{}", track.id)),
                track.label.map(|label| label.as_str().to_owned()),
                track.distance.map(|metres| format!("{metres:.1} m")),
                track.speed_kmh.map(|speed| format!("{speed:.0} km/h")),
            ];
            let text = Vec::from_iter(words.into_iter().flatten()).join(" ");
            label_above(picture, &text, area.top_left, TRACK_COLOUR);
        }
    }

    fn draw_log(&mut self, picture: &mut Picture, frame: &Frame) {
        let time = frame.position.time;
        self.log.retain(|(then, _)| time - *then <= MEMORY);
        let clock = format!(
            "frame {}  {:.1} s",
            frame.position.frame,
            time.as_secs_f32()
        );
        let lines = [&clock]
            .into_iter()
            .chain(self.log.iter().map(|(_, text)| text));
        for (row, text) in (0..).zip(lines) {
            let corner = Point::new(0, row * FONT.character_size.height as i32);
            label(picture, text, corner, Rgb888::WHITE);
        }
    }
}

fn polygon(picture: &mut Picture, corners: &[config::Point], text: &str, colour: Rgb888) {
    let closed = corners.iter().chain(corners.first());
    let points: Vec<_> = closed
        .map(|corner| picture.locate(corner.0, corner.1))
        .collect();
    picture.stroke(&points, colour, 2);
    if let Some(highest) = points.iter().min_by_key(|point| (point.y, point.x)) {
        label_above(picture, text, *highest, colour);
    }
}

/// The line, with an arrow across it each way and that way's count at the arrow's tip.
fn counting_line(picture: &mut Picture, name: &str, line: &Line, count: LineCount) {
    let (from, to) = (
        picture.locate(line.from.0, line.from.1),
        picture.locate(line.to.0, line.to.1),
    );
    picture.stroke(&[from, to], LINE_COLOUR, 2);
    let (way, middle) = (to - from, (from + to) / 2);
    let unit = ARROW_PIXELS / (way.x as f32).hypot(way.y as f32).max(1.0);
    let (x, y) = (way.x as f32 * unit, way.y as f32 * unit);
    let at = |along: f32, right: f32| {
        middle
            + Point::new(
                (along * x - right * y) as i32,
                (along * y + right * x) as i32,
            )
    };
    for (side, count) in [(1.0, count.left_to_right), (-1.0, count.right_to_left)] {
        picture.stroke(&[middle, at(0.0, side)], LINE_COLOUR, 2);
        picture.stroke(
            &[at(-0.25, 0.7 * side), at(0.0, side), at(0.25, 0.7 * side)],
            LINE_COLOUR,
            2,
        );
        label_centred(
            picture,
            &count.to_string(),
            at(0.0, 1.6 * side),
            LINE_COLOUR,
        );
    }
    label_centred(picture, name, at(1.5, 0.0), LINE_COLOUR);
}

fn text_size(text: &str) -> Size {
    FONT.character_size
        .component_mul(Size::new(text.chars().count() as u32, 1))
}

fn label_above(picture: &mut Picture, text: &str, corner: Point, colour: Rgb888) {
    label(picture, text, corner - text_size(text).y_axis(), colour);
}

fn label_centred(picture: &mut Picture, text: &str, centre: Point, colour: Rgb888) {
    label(picture, text, centre - text_size(text) / 2, colour);
}

/// Text on black, moved into the picture where it would stick out.
fn label(picture: &mut Picture, text: &str, top_left: Point, colour: Rgb888) {
    let farthest = Point::zero() + picture.size().saturating_sub(text_size(text));
    let corner = top_left
        .component_min(farthest)
        .component_max(Point::zero());
    let style = MonoTextStyleBuilder::new()
        .font(&FONT)
        .text_color(colour)
        .background_color(Rgb888::BLACK);
    let Ok(_) = Text::with_baseline(text, corner, style.build(), Baseline::Top).draw(picture);
}
