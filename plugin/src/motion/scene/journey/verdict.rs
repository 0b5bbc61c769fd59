//! Whether a journey has earned a track.

use super::{CALM, Journey, Surroundings};
use crate::meta::candidates::Reason;
use crate::motion::scene::field::Field;

/// Insects and rain streaks are gone sooner.
const LEAST_GOING_S: f32 = 0.38;
/// What starts in the middle of the picture may be a branch, which turns back sooner than this.
const LONGEST_SWING_S: f32 = 1.2;
/// Nor does it swing this far, as a share of the picture.
const WIDEST_SWING: f32 = 0.14;
/// A mover this thick, as a share of the picture, is no insect.
const BULK: f32 = 0.06;
/// Less than this share of that is as thin as a streak or a wire.
const THIN: f32 = 0.4;
/// Thin things that go faster, in pictures a second, are mostly rain.
const DARTING: f32 = 0.4;
/// The way that earns a track: this share of the mover's own size, within these shares of the
/// picture.
const WAY_PER_SIZE: f32 = 0.4;
const LEAST_WAY: f32 = 0.02;
const MOST_WAY: f32 = 0.06;
/// Where things sway, a mover must also outlast this many seconds of their speed.
const SWAY_S: f32 = 1.5;
/// The further way, as a share of the picture, for a slight mover with nothing but clutter around
/// it, and for one in a place that is not calm.
const WAY_IN_CLUTTER: f32 = 0.4;
const WAY_IN_SWAY: f32 = 0.2;
/// What fills less of its box is foliage, whose box wanders as leaves come and go.
const LOOSE: f32 = 0.3;
/// With more of its cells beside a patch of light, it is that patch's rim.
const RIM: f32 = 0.6;
/// The growth that shows a mover coming straight at the camera, or leaving it.
const GROWTH: f32 = 0.12;

/// What a mover must show to earn a track.
pub(crate) struct Demands {
    pub least_area: f32,
    /// Scales the way that it must go.
    pub caution: f32,
}

impl Journey {
    /// Why it has earned no track so far, if it has not.
    pub fn objection(&self, field: &Field, age_s: f32, demands: &Demands) -> Option<Reason> {
        let (unit, way) = (field.unit(), self.run.way(field));
        let own = WAY_PER_SIZE * self.latest.size().side();
        let plain = demands.caution * own.clamp(LEAST_WAY * unit, MOST_WAY * unit);
        let doubt = self.doubt(unit);
        let has_travelled =
            way >= plain + doubt && self.has_lasted(unit) && self.is_no_swing(field);
        let has_approached = age_s >= LONGEST_SWING_S
            && self.bulk(unit) > THIN
            && self.has_approached(demands.caution * (1.0 + doubt / plain));
        if self.latest.area() < demands.least_area {
            Some(Reason::Small)
        } else if self.is_light() || self.surroundings.light > RIM {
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

    /// Its thickness over [`BULK`]: the more, the less likely it is a leaf, a drop or an insect.
    /// What is not solid has none.
    pub fn bulk(&self, unit: f32) -> f32 {
        f32::from(self.is_solid()) * self.thickness(unit)
    }

    fn thickness(&self, unit: f32) -> f32 {
        let size = self.latest.size();
        self.pixels.min(self.fill * size.area()) / size.x.max(size.y) / (BULK * unit)
    }

    /// How much further it must go for what speaks against it, in pixels.
    fn doubt(&self, unit: f32) -> f32 {
        let Surroundings { sway, clutter, .. } = self.surroundings;
        let weight = 1.0 + self.bulk(unit).powi(2);
        let swing = (1.3 * self.swing).min(WIDEST_SWING * unit) / weight;
        let restless = (sway / (CALM * unit)).powi(2).min(1.0);
        let place = unit * (WAY_IN_CLUTTER * clutter + WAY_IN_SWAY * restless) / weight.powf(1.5);
        let looseness = 4.0 * (LOOSE - self.fill).max(0.0) * self.latest.size().side();
        swing.max(SWAY_S * sway) + place + looseness
    }

    /// Whether it has been one thing for longer than a streak lives.
    fn has_lasted(&self, unit: f32) -> bool {
        let run = &self.run;
        let darts = run.moved().length() > DARTING * unit * run.going_s;
        if self.bulk(unit) > 1.0 {
            self.sightings >= 2 && run.going_s >= 0.25 * LEAST_GOING_S
        } else if darts && self.thickness(unit) < THIN {
            // One streak is easily taken for the next.
            run.steady_s >= 2.0 * LEAST_GOING_S
        } else {
            self.sightings >= 3 && run.going_s.min(run.steady_s) >= LEAST_GOING_S
        }
    }

    /// Whether its run is too wide or too long for half a swing, or came from somewhere.
    fn is_no_swing(&self, field: &Field) -> bool {
        let (unit, run) = (field.unit(), &self.run);
        let bulk = self.bulk(unit);
        let is_calm = |share: f32| bulk > 1.0 || self.surroundings.sway < share * CALM * unit;
        let patience = bulk.clamp(1.0, 1.6).recip();
        run.way(field) >= patience * WIDEST_SWING * unit
            || is_calm(1.0) && run.going_s >= patience * LONGEST_SWING_S
            || is_calm(0.5) && (run.has_entered(field) || self.was_hidden)
    }

    /// Whether it has grown steadily, or shrunk.
    fn has_approached(&self, caution: f32) -> bool {
        let (now, first) = (self.latest.size(), self.first.size());
        let growth = now.zip(first, |now, first| (now / first).ln());
        // Flow misses a slow approach, which then must keep its shape and never falter.
        let is_even = growth.least() > 0.6 * growth.x.max(growth.y);
        if is_even && !self.has_dwindled && growth.least() > 1.5 * caution * GROWTH {
            return true;
        }
        let growth = growth * self.expansion.signum();
        let steady = self.expansion.abs() > 0.6 * self.pulsation;
        steady && growth.least().min(2.0 * self.expansion.abs()) > caution * GROWTH
    }
}
