//! The evidence on whether a mover has really travelled.

mod run;
mod verdict;

use super::field::{Field, Sighting};
use super::geometry::{Rect, settling};
use super::places::CALM;
use run::{JITTER_PX, Run};
pub(super) use verdict::Demands;

/// Seconds for which a turn counts against a mover.
const SWING_MEMORY_S: f32 = 8.0;
/// A line that was crossed longer ago than this is no news.
const LONGEST_LOOK_BACK_S: f32 = 2.0;
/// Seconds over which the mover's surface and surroundings are judged.
const SURFACE_S: f32 = 1.0;

#[derive(Clone, Debug)]
pub(super) struct Journey {
    first: Rect,
    latest: Rect,
    run: Run,
    /// The longest run from which it has turned back.
    swing: f32,
    /// Where and for how long it has been at rest.
    resting_place: Rect,
    pub resting_s: f32,
    /// For how long nothing in it has changed.
    pub frozen_s: f32,
    /// Its pixels when it last changed.
    frozen_pixels: f32,
    /// The most pixels that it has had, and whether it has since had far fewer.
    most_pixels: f32,
    has_dwindled: bool,
    /// The furthest that it has been from where it was first seen.
    pub reach: f32,
    /// Whether it came out from behind a track of its size, and so did not appear from nowhere.
    pub was_hidden: bool,
    /// How far back its way is its own, and has not been reported as a track's.
    pub look_back_s: f32,
    sightings: u32,
    /// The growth that the flow implies, summed with and without its sign.
    expansion: f32,
    pulsation: f32,
    /// Running means.
    pixels: f32,
    /// The share of its box that it fills.
    fill: f32,
    novel: f32,
    showing: f32,
    /// `pixels` when it last left a resting place.
    travelling_pixels: f32,
    surroundings: Surroundings,
}

/// What goes on around a mover.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Surroundings {
    /// The speed at which things sway there, in pixels a second.
    pub sway: f32,
    /// The share of the cells there that show something else, and no body.
    pub clutter: f32,
    /// The share of its own cells that border on a patch of light or shade.
    pub light: f32,
}

impl Journey {
    pub fn new(sighting: &Sighting) -> Self {
        Self {
            first: sighting.rect,
            latest: sighting.rect,
            run: Run::new(sighting.rect),
            swing: 0.0,
            resting_place: sighting.rect,
            resting_s: 0.0,
            frozen_s: 0.0,
            frozen_pixels: sighting.pixels,
            most_pixels: sighting.pixels,
            has_dwindled: false,
            reach: 0.0,
            was_hidden: false,
            look_back_s: LONGEST_LOOK_BACK_S,
            sightings: 1,
            expansion: 0.0,
            pulsation: 0.0,
            pixels: sighting.pixels,
            fill: sighting.fill(),
            novel: sighting.novel,
            showing: sighting.showing,
            travelling_pixels: 0.0,
            surroundings: Surroundings::default(),
        }
    }

    /// Takes over the past of a mover of which this was a part, and its way if it goes `along`.
    pub fn inherit(&mut self, whole: &Self, along: bool) {
        (self.swing, self.surroundings) = (whole.swing, whole.surroundings);
        if along && whole.is_solid() {
            self.run = whole.run.handed_to(self.latest);
        }
    }

    /// Its box where its present run began, or where it was a short while ago if that is later.
    pub fn origin(&self) -> Rect {
        let share = (self.look_back_s / self.run.going_s).min(1.0);
        self.latest.moved(self.run.moved() * -share)
    }

    /// Whether it fills its box, as foliage does not.
    pub fn is_solid(&self) -> bool {
        self.fill > 0.4
    }

    pub fn is_light(&self) -> bool {
        // Even a plain body is novel along its outline.
        self.showing > self.novel || self.novel < 0.7 * self.pixels.sqrt()
    }

    /// Whether it is far smaller than what travelled: a trace that the mover has left.
    pub fn is_remnant(&self) -> bool {
        self.pixels < 0.35 * self.travelling_pixels
    }

    /// Whether next to nothing is left of it but loose or idle bits, as when a track stays in a bush.
    pub fn has_dissolved(&self) -> bool {
        let share = self.pixels / self.most_pixels;
        share < 0.15 && !self.is_solid() || share < 0.05 && self.resting_s > 2.0
    }

    /// How fast running means follow the latest frame.
    fn rate(&self, field: &Field) -> f32 {
        settling(field.step_s, SURFACE_S).max(1.0 / self.sightings as f32)
    }

    pub fn record(&mut self, field: &Field, sighting: &Sighting, rect: Rect) {
        self.latest = rect;
        self.look_back_s = (self.look_back_s + field.step_s).min(LONGEST_LOOK_BACK_S);
        self.sightings = self.sightings.saturating_add(1);
        let is_calm = self.surroundings.sway < CALM * field.unit();
        let swing = self.run.extend(field, rect, sighting.flow, is_calm);
        self.swing = swing.max(self.swing * (1.0 - settling(field.step_s, SWING_MEMORY_S)));
        self.expansion += sighting.expansion;
        self.pulsation += sighting.expansion.abs();
        self.reach = self.reach.max(field.travel(self.first, rect).length());
        self.frozen_s += field.step_s;
        if sighting.stirring || sighting.pixels > 1.05 * self.frozen_pixels {
            (self.frozen_s, self.frozen_pixels) = (0.0, sighting.pixels);
        }
        self.most_pixels = self.most_pixels.max(sighting.pixels);
        self.has_dwindled |= sighting.pixels < 0.85 * self.most_pixels;
        self.resting_s += field.step_s;
        let size = rect.size().side();
        let grown = (size - self.resting_place.size().side()).abs();
        let way = field.travel(self.resting_place, rect).length();
        if way.max(grown) > 0.25 * size + JITTER_PX {
            if way > grown {
                self.travelling_pixels = self.pixels;
            }
            (self.resting_place, self.resting_s) = (rect, 0.0);
        }
        let rate = self.rate(field);
        for (mean, count) in [
            (&mut self.pixels, sighting.pixels),
            (&mut self.fill, sighting.fill()),
            (&mut self.novel, sighting.novel),
            (&mut self.showing, sighting.showing),
        ] {
            *mean += (count - *mean) * rate;
        }
    }

    pub fn note(&mut self, field: &Field, now: Surroundings) {
        let (rate, mean) = (self.rate(field), &mut self.surroundings);
        mean.sway += (now.sway - mean.sway) * rate;
        mean.clutter += (now.clutter - mean.clutter) * rate;
        mean.light += (now.light - mean.light) * rate;
    }
}
