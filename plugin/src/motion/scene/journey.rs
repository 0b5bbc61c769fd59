//! The evidence on whether a mover has really travelled.

use super::field::{Field, Sighting};
use super::geometry::{Rect, Xy, settling, xy};
use crate::meta::candidates::Reason;

/// Insects and rain streaks are gone sooner.
const LEAST_GOING_S: f32 = 0.38;
/// What starts in the middle of the picture may be a branch, which turns back sooner than this.
const LONGEST_SWING_S: f32 = 1.2;
/// Nor does it swing this far, as a share of the picture.
const WIDEST_SWING: f32 = 0.14;
/// A mover this thick, as a share of the picture, is no insect.
const BULK: f32 = 0.06;
/// The way that earns a track: this share of the mover's own size, within these shares of the
/// picture.
const WAY_PER_SIZE: f32 = 0.4;
const LEAST_WAY: f32 = 0.02;
const MOST_WAY: f32 = 0.06;
/// Where things sway, a mover must also outlast this many seconds of their speed.
const SWAY_S: f32 = 1.5;
/// The further way, as a share of the picture, for a mover with nothing but clutter around it.
const WAY_IN_CLUTTER: f32 = 0.4;
/// The growth that shows a mover coming straight at the camera, or leaving it.
const GROWTH: f32 = 0.12;
/// Seconds over which the mover's surface and surroundings are judged.
const SURFACE_S: f32 = 1.0;
/// Boxes jitter by this many pixels.
const JITTER_PX: f32 = 1.5;

/// A stretch in one direction.
#[derive(Clone, Copy, Debug)]
struct Run {
    start: Rect,
    /// The box that was furthest from the start, and how far.
    furthest: Rect,
    length: f32,
    going_s: f32,
    /// The sum of the flow.
    carried: Xy,
}

impl Run {
    fn new(start: Rect) -> Self {
        Self {
            start,
            furthest: start,
            length: 0.0,
            going_s: 0.0,
            carried: Xy::default(),
        }
    }
}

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
    /// The furthest that it has been from where it was first seen.
    pub reach: f32,
    sightings: u32,
    /// The growth that the flow implies, summed with and without its sign.
    expansion: f32,
    pulsation: f32,
    /// Running means.
    pixels: f32,
    novel: f32,
    showing: f32,
    surroundings: Surroundings,
}

/// What goes on around a mover.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Surroundings {
    /// The speed at which things sway there, in pixels a second.
    pub sway: f32,
    /// The share of the cells there that show something else, and no body.
    pub clutter: f32,
}

/// What a mover must show to earn a track.
pub(super) struct Demands {
    pub least_area: f32,
    /// Scales the way that it must go.
    pub caution: f32,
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
            reach: 0.0,
            sightings: 1,
            expansion: 0.0,
            pulsation: 0.0,
            pixels: sighting.pixels,
            novel: sighting.novel,
            showing: sighting.showing,
            surroundings: Surroundings::default(),
        }
    }

    /// Takes over the past of a mover of which this was a part, and its way if it goes `along`.
    pub fn inherit(&mut self, field: &Field, whole: &Self, along: bool) {
        (self.swing, self.surroundings) = (whole.swing, whole.surroundings);
        if along {
            let way = field.travel(whole.run.start, whole.latest);
            self.run = Run {
                start: self.latest.moved(way * -1.0),
                furthest: self.latest,
                length: way.length(),
                ..whole.run
            };
            (self.sightings, self.reach) = (whole.sightings, whole.reach);
        }
    }

    /// Its box where its present run began.
    pub fn origin(&self, field: &Field) -> Rect {
        self.latest
            .moved(field.travel(self.run.start, self.latest) * -1.0)
    }

    /// Whether it fills its box, as foliage does not.
    pub fn is_solid(&self) -> bool {
        self.pixels > 0.3 * self.latest.area()
    }

    pub fn is_light(&self) -> bool {
        self.showing > 1.0 * self.novel || self.novel < 0.05 * self.pixels
    }

    /// How fast running means follow the latest frame.
    fn rate(&self, field: &Field) -> f32 {
        settling(field.step_s, SURFACE_S).max(1.0 / self.sightings as f32)
    }

    pub fn record(&mut self, field: &Field, sighting: &Sighting, rect: Rect) {
        self.latest = rect;
        self.sightings = self.sightings.saturating_add(1);
        self.extend_run(field, sighting.flow);
        self.expansion += sighting.expansion;
        self.pulsation += sighting.expansion.abs();
        self.reach = self.reach.max(field.travel(self.first, rect).length());
        self.frozen_s = if sighting.stirring {
            0.0
        } else {
            self.frozen_s + field.step_s
        };
        self.resting_s += field.step_s;
        let size = rect.size().side();
        let grown = (size - self.resting_place.size().side()).abs();
        if field.travel(self.resting_place, rect).length().max(grown) > 0.25 * size + JITTER_PX {
            (self.resting_place, self.resting_s) = (rect, 0.0);
        }
        let rate = self.rate(field);
        for (mean, count) in [
            (&mut self.pixels, sighting.pixels),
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
    }

    fn extend_run(&mut self, field: &Field, flow: Xy) {
        let (run, latest) = (&mut self.run, self.latest);
        let way = field.travel(run.start, latest).length();
        run.carried += flow;
        run.going_s += field.step_s;
        if way > run.length {
            (run.furthest, run.length) = (latest, way);
        }
        if run.length < JITTER_PX {
            run.going_s = run.going_s.min(0.15);
            return;
        }
        let (out, back) = (
            field.travel(run.start, run.furthest),
            field.travel(run.furthest, latest),
        );
        if -back.dot(out) / run.length > JITTER_PX + 0.2 * run.length {
            self.swing = self.swing.max(run.length);
            *run = Run::new(run.furthest);
        }
    }

    /// The way on which box and flow agree. A clock's box jumps with no flow, and a screen or a
    /// fountain flows in a box that stays. Flow shows only a part of a small mover's way.
    fn way(&self, field: &Field) -> f32 {
        let moved = field.travel(self.run.start, self.latest);
        let carried = self.run.carried.dot(moved) / moved.length().max(1e-3);
        let shown = 0.1 + 0.4 * field.flow_trust(self.latest);
        moved.length().min(carried / shown)
    }

    /// Whether its run began on the picture's border and leads away from it.
    fn has_entered(&self, field: &Field) -> bool {
        let way = field.travel(self.run.start, self.latest);
        let (low, high) = field.borders(self.run.start);
        let inwards = way.zip(low - high, |way, side| way * side);
        inwards.x.max(inwards.y) > 0.5 * way.length()
    }

    /// Whether box and flow agree that it has grown steadily, or shrunk.
    fn has_approached(&self, caution: f32) -> bool {
        let growth = self
            .latest
            .size()
            .zip(self.first.size(), |now, first| (now / first).ln());
        let growth = growth.zip(xy(1.0, 1.0), |growth, _| growth * self.expansion.signum());
        let steady = self.expansion.abs() > 0.6 * self.pulsation;
        steady && growth.least().min(2.0 * self.expansion.abs()) > caution * GROWTH
    }

    /// Why it has earned no track so far, if it has not.
    pub fn objection(&self, field: &Field, age_s: f32, demands: &Demands) -> Option<Reason> {
        let (unit, size, way) = (field.unit(), self.latest.size(), self.way(field));
        let bulk = self.pixels / size.x.max(size.y) / (BULK * unit);
        let Surroundings { sway, clutter } = self.surroundings;
        let plain =
            demands.caution * (WAY_PER_SIZE * size.side()).clamp(LEAST_WAY * unit, MOST_WAY * unit);
        let doubt = (SWAY_S * sway).max(1.3 * self.swing)
            + WAY_IN_CLUTTER * unit * clutter / (1.0 + bulk * bulk);
        let least_s = if bulk > 1.0 {
            0.25 * LEAST_GOING_S
        } else {
            LEAST_GOING_S
        };
        let outlasts_a_swing = self.run.going_s >= LONGEST_SWING_S || way >= WIDEST_SWING * unit;
        let has_travelled = way >= plain + doubt
            && self.run.going_s >= least_s
            && self.sightings >= if bulk > 1.0 { 2 } else { 3 }
            && (outlasts_a_swing || self.has_entered(field));
        let has_approached = age_s >= LONGEST_SWING_S
            && self.has_approached(demands.caution * (1.0 + doubt / plain));
        if self.latest.area() < demands.least_area {
            Some(Reason::Small)
        } else if self.is_light() {
            Some(Reason::Light)
        } else if has_travelled || has_approached {
            None
        } else if doubt > plain {
            Some(Reason::Swaying)
        } else if age_s > 1.0 && way < 0.1 * plain * age_s {
            Some(Reason::Still)
        } else {
            Some(Reason::New)
        }
    }
}
