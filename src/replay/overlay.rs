//! `--overlay`: the video with what the rules saw, so that an owner can tell why an alert came.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use glam::Vec2;
use gstoclvision::canvas::{Canvas, Colour, Trails, WHITE};

use crate::clips::{Format, Muxer, Stamps};
use crate::config::{self, Line};
use crate::event::{LineCount, Position, Track, TrackState};
use crate::pipeline::Frame;
use crate::pipeline::picture::{self, LINE_COLOUR, Picture, TRACK_COLOUR};
use crate::rules::{Decision, Effect, Rejected, Rules};

/// Small videos are enlarged so that the labels can be read.
const MIN_WIDTH: u32 = 640;
const MAX_WIDTH: u32 = 1280;
/// Frames a second. The encoder refuses rates that no camera has.
const MAX_RATE: f64 = 240.0;
const EMPTY_ZONE_COLOUR: Colour = [0.25, 0.77, 1.0];
const BUSY_ZONE_COLOUR: Colour = [1.0, 0.32, 0.32];
const MASK_COLOUR: Colour = [0.67; 3];
const REJECTED_COLOUR: Colour = [1.0, 0.63, 0.86];
const THIN_PIXELS: f32 = 1.0;
const THICK_PIXELS: f32 = 2.0;
const FOOT_PIXELS: f32 = 7.0;
const ARROW_PIXELS: f32 = 24.0;
/// How long trails and the lines of the event log stay.
const MEMORY: Duration = Duration::from_secs(3);
const MAX_LOG_LINES: usize = 6;

pub(super) struct Overlay {
    path: PathBuf,
    /// Made at the first picture, whose size it keeps.
    muxer: Option<(Muxer, (u32, u32))>,
    counts: HashMap<String, LineCount>,
    trails: Trails,
    log: VecDeque<(Duration, String)>,
}

impl Overlay {
    pub(super) fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            muxer: None,
            counts: HashMap::new(),
            trails: Trails::default(),
            log: VecDeque::new(),
        }
    }

    pub(super) fn note(
        &mut self,
        Decision {
            kind,
            details,
            effect,
            ..
        }: &Decision,
        time: Duration,
    ) {
        if let (Some(line), Some(direction)) = (&details.line, details.direction)
            && *effect >= Effect::CountOnly
        {
            self.counts.entry(line.clone()).or_default().add(direction);
        }
        if *effect < Effect::Sent {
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
        let size = match &self.muxer {
            Some((_, size)) => *size,
            None => picture::fitted_size(sample, MIN_WIDTH, MAX_WIDTH)?,
        };
        let mut picture = Picture::of(sample, size)?;
        let canvas = &mut picture.canvas;
        for Rejected { bounds, reason } in rejected {
            let corner = canvas.outline(*bounds, THIN_PIXELS, REJECTED_COLOUR);
            canvas.label(reason, corner, 1.0, REJECTED_COLOUR);
        }
        self.draw_rules(canvas, rules);
        self.draw_tracks(canvas, tracks, frame.step);
        self.draw_log(canvas, frame);
        (self.write(picture, size, frame)).with_context(|| cannot_write(&self.path))
    }

    fn write(&mut self, picture: Picture, size: (u32, u32), frame: &Frame) -> anyhow::Result<()> {
        let (muxer, _) = match &mut self.muxer {
            Some(started) => started,
            none => {
                // Without a rate, the last picture would get no duration.
                let rate = (frame.step.as_secs_f64().recip().round()).clamp(1.0, MAX_RATE) as i32;
                let mut caps = picture.caps.clone();
                caps.make_mut().set("framerate", gst::Fraction::from(rate));
                let format = Format { caps, rotation: 0 };
                none.insert((Muxer::start(&File::create(&self.path)?, &format)?, size))
            }
        };
        let time = frame.position.time.as_secs_f64();
        let stamps = Stamps {
            showing: time,
            decoding: time,
            duration: frame.step.as_secs_f64(),
        };
        muxer.push(&picture.into_buffer(), stamps)
    }

    pub(super) fn finish(self) -> anyhow::Result<()> {
        let finished = self.muxer.map_or(Ok(()), |(muxer, _)| muxer.finish());
        finished.with_context(|| cannot_write(&self.path))
    }

    fn draw_rules(&self, canvas: &mut Canvas, rules: &Rules) {
        let drawing = rules.drawing();
        for (name, mask) in &drawing.ignore {
            polygon(
                canvas,
                &mask.polygon,
                &format!("ignore {name}"),
                MASK_COLOUR,
            );
        }
        for ((name, count), zone) in rules.occupancy().zip(drawing.zones.values()) {
            let colour = match count {
                0 => EMPTY_ZONE_COLOUR,
                _ => BUSY_ZONE_COLOUR,
            };
            polygon(canvas, &zone.polygon, &format!("{name}: {count}"), colour);
        }
        for (name, line) in &drawing.lines {
            let count = self.counts.get(&**name).copied().unwrap_or_default();
            counting_line(canvas, name, line, count);
        }
    }

    fn draw_tracks(&mut self, canvas: &mut Canvas, tracks: &[Track], step: Duration) {
        let feet = tracks.iter().map(|track| {
            let [left, top, width, height] = track.bounds;
            (
                track.id,
                [canvas.locate(left + width / 2.0, top + height); 2],
            )
        });
        (self.trails).advance(feet, MEMORY.div_duration_f32(step) as usize);
        (self.trails).draw(canvas, [THIN_PIXELS, FOOT_PIXELS], |_| TRACK_COLOUR);
        for track in tracks {
            let width = match track.state {
                TrackState::Occluded => THIN_PIXELS,
                _ => THICK_PIXELS,
            };
            let corner = canvas.outline(track.bounds, width, TRACK_COLOUR);
            let words = [
                Some(format!("#{}", track.id)),
                track.label.map(|label| label.as_str().to_owned()),
                track.distance.map(|metres| format!("{metres:.1} m")),
                track.speed_kmh.map(|speed| format!("{speed:.0} km/h")),
            ];
            let text = Vec::from_iter(words.into_iter().flatten()).join(" ");
            canvas.label(&text, corner, 1.0, TRACK_COLOUR);
        }
    }

    fn draw_log(&mut self, canvas: &mut Canvas, frame: &Frame) {
        let Position { frame, time } = frame.position;
        self.log.retain(|(then, _)| time - *then <= MEMORY);
        let clock = format!("frame {frame}  {:.1} s", time.as_secs_f32());
        let mut corner = Vec2::ZERO;
        for text in [&clock].into_iter().chain(self.log.iter().map(|it| &it.1)) {
            corner.y += Canvas::label_size(text, 1.0).y;
            canvas.label(text, corner, 1.0, WHITE);
        }
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn polygon(canvas: &mut Canvas, corners: &[config::Point], text: &str, colour: Colour) {
    let points = Vec::from_iter(corners.iter().map(|at| canvas.locate(at.0, at.1)));
    canvas.polygon(&points, THICK_PIXELS, colour);
    if let Some(&highest) = points.iter().min_by_key(|at| (at.y as i32, at.x as i32)) {
        canvas.label(text, highest, 1.0, colour);
    }
}

/// The line, with an arrow across it each way and that way's count at the arrow's tip.
fn counting_line(canvas: &mut Canvas, name: &str, line: &Line, count: LineCount) {
    let [from, to] = [line.from, line.to].map(|at| canvas.locate(at.0, at.1));
    canvas.line(from, to, THICK_PIXELS, LINE_COLOUR);
    let unit = (to - from).normalize_or_zero() * ARROW_PIXELS;
    let at = |along: f32, right: f32| from.midpoint(to) + along * unit + right * unit.perp();
    for (side, count) in [(1.0, count.left_to_right), (-1.0, count.right_to_left)] {
        for tail in [at(0.0, 0.0), at(-0.25, 0.7 * side), at(0.25, 0.7 * side)] {
            canvas.line(tail, at(0.0, side), THICK_PIXELS, LINE_COLOUR);
        }
        label_centred(canvas, &count.to_string(), at(0.0, 1.6 * side));
    }
    label_centred(canvas, name, at(1.5, 0.0));
}

fn label_centred(canvas: &mut Canvas, text: &str, centre: Vec2) {
    let half = Canvas::label_size(text, 1.0) / 2.0;
    canvas.label(
        text,
        (centre + Vec2::new(-half.x, half.y)).round(),
        1.0,
        LINE_COLOUR,
    );
}
