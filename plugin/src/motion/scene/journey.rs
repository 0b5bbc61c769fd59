//! The evidence on whether a mover has really travelled.

use super::field::{Field, Sighting};
use super::geometry::{Rect, Xy, settling};
use crate::meta::candidates::Reason;

/// Insects and rain streaks are gone sooner.
const LEAST_AGE_S: f32 = 0.38;
/// A mover this thick, as a share of the picture, need not wait for that.
const BULK: f32 = 0.08;
const LEAST_SIGHTINGS: u32 = 3;
/// The way that earns a track: this share of the mover's own size, within these shares of the
/// picture.
const WAY_PER_SIZE: f32 = 0.4;
const WAY_LIMITS: (f32, f32) = (0.025, 0.1);
/// Where things sway, a mover must also outlast this many seconds of their speed.
const SWAY_S: f32 = 1.5;
/// The least net way for each pixel of path.
const STRAIGHTNESS: f32 = 0.7;
/// The growth that shows a mover coming straight at the camera, or leaving it.
const GROWTH: f32 = 0.15;
/// Seconds over which the mover's surface is judged.
const SURFACE_S: f32 = 1.0;

#[derive(Clone, Debug)]
pub(super) struct Journey {
    start: Rect,
    /// Where the box is, and where and for how long it has been at rest.
    latest: Rect,
    resting_place: Xy,
    pub resting_s: f32,
    /// For how long nothing in it has changed.
    pub frozen_s: f32,
    /// The furthest that it has been from the start.
    pub reach: f32,
    sightings: u32,
    /// The flow, summed as vectors and as lengths, and the growth that it implies.
    carried: Xy,
    path: f32,
    expansion: f32,
    /// Running means of the sightings' counts.
    pixels: f32,

    novel: f32,
    showing: f32,
}

/// What a mover must show to earn a track.
pub(super) struct Demands {
    pub least_area: f32,
    /// Scales the way that it must go.
    pub caution: f32,
    /// The speed at which things sway where it is, in pixels a second.
    pub sway: f32,
}

impl Journey {
    pub fn new(sighting: &Sighting) -> Self {
        Self {
            start: sighting.rect,
            latest: sighting.rect,
            resting_place: sighting.rect.centre(),
            resting_s: 0.0,
            frozen_s: 0.0,
            reach: 0.0,
            sightings: 1,
            carried: Xy::default(),
            path: 0.0,
            expansion: 0.0,
            pixels: sighting.pixels,

            novel: sighting.novel,
            showing: sighting.showing,
        }
    }

    /// Takes over the way of a mover of which this was a part.
    pub fn inherit(&mut self, whole: &Self) {
        self.start = self
            .start
            .moved(whole.start.centre() - whole.latest.centre());
        (self.sightings, self.reach) = (whole.sightings, whole.reach);
        (self.carried, self.path) = (whole.carried, whole.path);
    }

    /// Whether it is thick and solid, as no insect or raindrop is.
    fn is_bulky(&self, field: &Field) -> bool {
        let size = self.latest.size();
        self.pixels / size.x.max(size.y) > BULK * field.unit()
    }

    /// Whether it fills its box and holds a course, as foliage does not.
    pub fn is_promising(&self) -> bool {
        self.pixels > 0.3 * self.latest.area()
    }

    pub fn record(&mut self, field: &Field, sighting: &Sighting, rect: Rect) {
        self.latest = rect;
        self.sightings = self.sightings.saturating_add(1);
        self.carried += sighting.flow;
        self.path += sighting.flow.length();
        self.expansion += sighting.expansion;
        self.reach = self.reach.max(self.way());
        self.resting_s += field.step_s;
        self.frozen_s = if sighting.stirring {
            0.0
        } else {
            self.frozen_s + field.step_s
        };
        if (rect.centre() - self.resting_place).length() > 0.5 * rect.size().side() {
            (self.resting_place, self.resting_s) = (rect.centre(), 0.0);
        }
        let rate = settling(field.step_s, SURFACE_S).max(1.0 / self.sightings as f32);
        for (mean, count) in [
            (&mut self.pixels, sighting.pixels),
            (&mut self.novel, sighting.novel),
            (&mut self.showing, sighting.showing),
        ] {
            *mean += (count - *mean) * rate;
        }
    }

    /// The net way on which box and flow agree. A clock's box jumps with no flow, and a screen or
    /// a fountain flows in a box that stays.
    fn way(&self) -> f32 {
        let moved = self.latest.centre() - self.start.centre();
        let length = moved.length();
        length.min(1.5 * self.carried.dot(moved) / length.max(1e-3))
    }

    fn has_approached(&self) -> bool {
        let growth = (self.latest.size().side() / self.start.size().side()).ln();
        growth * self.expansion > 0.0 && growth.abs().min(self.expansion.abs()) > GROWTH
    }

    pub fn is_light(&self) -> bool {
        self.showing > self.novel || self.novel < 0.05 * self.pixels
    }

    /// Why it has earned no track so far, if it has not.
    pub fn objection(&self, field: &Field, age_s: f32, demands: &Demands) -> Option<Reason> {
        let (least, most) = WAY_LIMITS;
        let by_size = WAY_PER_SIZE * self.latest.size().side();
        let needed = demands.caution * by_size.clamp(least * field.unit(), most * field.unit());
        let straight = self.carried.length() >= STRAIGHTNESS * self.path;
        if self.latest.area() < demands.least_area {
            Some(Reason::Small)
        } else if self.is_light() {
            Some(Reason::Light)
        } else if age_s < LEAST_AGE_S * if self.is_bulky(field) { 0.5 } else { 1.0 }
            || self.sightings < LEAST_SIGHTINGS
        {
            Some(Reason::New)
        } else if self.way() >= (needed + SWAY_S * demands.sway) * if straight { 1.0 } else { 2.0 }
        {
            None
        } else if false && self.has_approached() {
            None
        } else if self.way() >= needed || (!straight && self.path > needed) {
            Some(Reason::Swaying)
        } else if age_s > 1.0 && self.way() < 0.1 * needed * age_s {
            Some(Reason::Still)
        } else {
            Some(Reason::New)
        }
    }
}
