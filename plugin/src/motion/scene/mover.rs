//! One thing that is followed from frame to frame, with or without a track.

use super::divide;
use super::field::{Field, Sighting};
use super::geometry::{Rect, Xy, settling, xy};
use super::journey::Journey;
use super::look::Look;

/// Seconds in which each estimate settles. A box shrinks slowly, since a part may only be hidden.
const GROWING_S: f32 = 0.25;
const SHRINKING_S: f32 = 0.6;
const VELOCITY_S: f32 = 0.3;
const VELOCITY_IN_CROWD_S: f32 = 0.7;
const LOOK_S: f32 = 0.7;
/// How long a track, and a mover without one, may go unseen. Behind another mover it is longer.
const LOST_S: f32 = 1.0;
const LOST_IN_CROWD_S: f32 = 2.5;
const CANDIDATE_LOST_S: f32 = 0.2;
/// Until this age a mover's size is not known.
const YOUTH_S: f32 = 0.7;
/// A cell that has been still for this long is no part of something that moves.
const LEFT_BEHIND_S: f32 = 0.2;
/// Flow is no use for a mover narrower than the first, and reliable from the second, in pixels.
const FLOW_WIDTHS_PX: (f32, f32) = (10.0, 40.0);

#[derive(Clone, Debug)]
pub(super) struct Mover {
    /// Given once it has travelled.
    pub id: Option<u32>,
    pub rect: Rect,
    /// Pixels a second.
    pub velocity: Xy,
    /// How many pixels it usually fills.
    pub pixels: f32,
    pub look: Look,
    pub journey: Journey,
    pub age_s: f32,
    pub unseen_s: f32,
    /// For how long it has seemed to be two.
    pub divided_s: f32,
    /// For how long it has seemed to be part of another.
    pub joined_s: f32,
    /// Its cells in this frame, and whether they touch another's.
    pub cells: Vec<usize>,
    pub in_crowd: bool,
    /// Where its velocity put it in this frame.
    expected: Xy,
}

impl Mover {
    pub fn new(field: &Field, cells: Vec<usize>) -> Option<Self> {
        let sighting = field.sighting(&cells)?;
        let mut look = Look::default();
        look.learn(field, sighting.rect, 1.0);
        Some(Self {
            id: None,
            rect: sighting.rect,
            velocity: sighting.flow / field.step_s,
            pixels: sighting.pixels,
            look,
            journey: Journey::new(&sighting),
            age_s: 0.0,
            unseen_s: 0.0,
            divided_s: 0.0,
            joined_s: 0.0,
            cells,
            in_crowd: false,
            expected: sighting.rect.centre(),
        })
    }

    /// A mover of some of this one's cells, without a track.
    pub fn part(&self, field: &Field, cells: Vec<usize>) -> Option<Self> {
        let mut part = Self::new(field, cells)?;
        part.age_s = self.age_s;
        part.velocity = self
            .velocity
            .towards(part.velocity, 0.5 + 0.5 * part.flow_trust());
        let along = part.velocity.dot(self.velocity) / self.velocity.dot(self.velocity).max(1.0);
        if along > 0.5 && field.is_changing(&part.cells) {
            part.journey.inherit(&self.journey);
        }
        Some(part)
    }

    pub fn absorb(&mut self, part: Self) {
        if part.unseen_s == 0.0 {
            self.rect = self.rect.union(part.rect);
            self.pixels += part.pixels;
        }
        self.cells.extend(part.cells);
    }

    /// Whether the two touch, move alike, and have the shape of one body.
    pub fn seems_part_of(&self, field: &Field, other: &Self) -> bool {
        let gap = self.rect.gap(other.rect);
        let smaller = self.rect.size().zip(other.rect.size(), f32::min);
        if gap.x.max(gap.y) > 0.25 * smaller.least() {
            return false;
        }
        let speed = self.velocity.length().max(other.velocity.length());
        let alike = (self.velocity - other.velocity).length() < 0.4 * speed + 0.3 * smaller.side();
        let heights = smaller.y / self.rect.size().y.max(other.rect.size().y);
        let upright = |mover: &Self| mover.rect.size().y > 1.8 * mover.rect.size().x;
        // Two walkers, one partly behind the other, look like one but are two.
        let peers = upright(self) && upright(other) && heights > 0.7 && -gap.y > 0.5 * smaller.y;
        let distinct = peers && (self.id.is_some() || -gap.x < 0.5 * smaller.x);
        alike
            && !distinct
            && divide::parts(field, &[&self.cells[..], &other.cells].concat()).is_none()
    }

    /// For how long it stays a mover of its own while it seems part of another.
    pub fn independence_s(&self) -> f32 {
        if self.id.is_some() {
            (self.age_s / 3.0).min(1.5)
        } else {
            0.15
        }
    }

    pub fn is_lost(&self, field: &Field) -> bool {
        let inside = self.rect.intersection(field.picture).area() / self.rect.area().max(1.0);
        let patience_s = match self.id {
            _ if inside < 0.7 => 0.0,
            None => CANDIDATE_LOST_S,
            Some(_) if self.in_crowd => LOST_IN_CROWD_S,
            Some(_) => LOST_S.min(self.age_s / 3.0),
        };
        self.unseen_s > patience_s
    }

    /// Whether a cell of a blob that the mover claims can be part of it.
    pub fn may_take(&self, field: &Field, cell: usize) -> bool {
        let (centre, still_s) = (field.centre(cell), field.still_s[cell]);
        let (size, speed) = (self.rect.size(), self.velocity.length());
        if self.rect.contains(centre) {
            let passed = still_s >= LEFT_BEHIND_S && speed * still_s > 0.1 * size.side();
            return !(passed && field.flow(cell).length() < 0.3 * speed * field.step_s);
        }
        let margin = 0.25 * size.least() + 2.0 + speed * field.step_s;
        let near = self.rect.grown(xy(margin, margin.max(0.25 * size.y)));
        let entering = near.intersection(field.picture) != near;
        still_s < LEFT_BEHIND_S
            && (near.contains(centre) || !self.in_crowd && (entering || self.age_s < YOUTH_S))
    }

    /// How well a cell suits the mover, from 0 to 1.
    pub fn affinity(&self, field: &Field, cell: usize) -> f32 {
        let centre = field.centre(cell);
        let grey = field.cells[cell].greys.map(f32::from).iter().sum::<f32>() / 4.0;
        let outside = self.rect.gap(Rect::around(centre, Xy::default())).length();
        let outside = outside / (0.15 * self.rect.size().least()).max(1.0);
        let fit = self.look.fit(self.rect, centre, grey) * self.agreement(field)(cell);
        fit / (1.0 + outside * outside)
    }

    pub fn predict(&mut self, step_s: f32) {
        self.rect = self.rect.moved(self.velocity * step_s);
        self.expected = self.rect.centre();
        self.age_s += step_s;
        self.unseen_s += step_s;
        self.cells.clear();
        self.in_crowd = false;
    }

    /// How far the flow can be trusted for something of this size, from 0 to 1.
    pub fn flow_trust(&self) -> f32 {
        let (useless, reliable) = FLOW_WIDTHS_PX;
        ((self.rect.size().least() - useless) / (reliable - useless)).clamp(0.0, 1.0)
    }

    /// How well the flow of a cell suits this mover, from 0.3 to 1.
    pub fn agreement(&self, field: &Field) -> impl Fn(usize) -> f32 + Copy {
        let step = self.velocity * field.step_s;
        let tolerance = 0.6 * step.length() + 0.015 * field.unit() * field.step_s + 0.2;
        let weight = 0.3 + 0.4 * self.flow_trust();
        move |cell| {
            let error = (field.flow(cell) - step) / tolerance;
            1.0 - weight + weight / (1.0 + error.dot(error))
        }
    }

    /// Moves the box to where the mover's look fits best, near where it was expected.
    pub fn locate(&mut self, field: &Field, covered: &[f32]) {
        let size = self.rect.size();
        let reach = size.least() * (0.2 + 2.0 * field.step_s).min(0.6);
        let matcher = self
            .look
            .matcher(field, self.rect, covered, self.agreement(field));
        let score = |offset: Xy| matcher(offset) - 0.2 * offset.dot(offset) / (reach * reach);
        let mut best = (Xy::default(), score(Xy::default()));
        for (stride, steps) in [(reach / 3.0, 3), (reach / 9.0, 1)] {
            let centre = best.0;
            for (x, y) in (-steps..=steps).flat_map(|y| (-steps..=steps).map(move |x| (x, y))) {
                let offset = centre + xy(x as f32, y as f32) * stride;
                let score = score(offset);
                if score > best.1 {
                    best = (offset, score);
                }
            }
        }
        drop(matcher);
        self.rect = self.rect.moved(best.0);
    }

    /// Takes in what its cells show.
    pub fn update(&mut self, field: &Field) {
        let Some(sighting) = field.sighting(&self.cells) else {
            return;
        };
        let (step_s, since_s) = (field.step_s, self.unseen_s);
        if sighting.pixels < 0.15 * self.pixels && self.id.is_some() {
            return;
        }
        self.unseen_s = 0.0;
        let moved = self.fit(field, &sighting);

        let by_box = self.velocity + moved / since_s;
        let measured = by_box.towards(sighting.flow / step_s, 0.8 * self.flow_trust());
        let time_s = match self.in_crowd {
            true => VELOCITY_IN_CROWD_S,
            false => VELOCITY_S.min(self.age_s / 2.0),
        };
        self.velocity = self.velocity.towards(measured, settling(since_s, time_s));
        if !self.in_crowd {
            let rate = settling(step_s, LOOK_S.min(self.age_s));
            self.look.learn(field, self.rect, rate);
            self.pixels += (sighting.pixels - self.pixels) * rate;
        }
        self.journey.record(field, &sighting, self.rect);
    }

    /// Fits the box to a sighting, and gives how far from its expected place that moved it.
    fn fit(&mut self, field: &Field, sighting: &Sighting) -> Xy {
        let (seen, old) = (sighting.rect, self.rect);
        // One edge alone moves when a part is hidden or joined; only both together are motion.
        let (low, high) = (seen.min - old.min, seen.max - old.max);
        let motion = low.zip(high, |low, high| 0.0f32.clamp(low.min(high), low.max(high)));
        let moved = old.centre() + motion - self.expected;
        let rect = old.moved(motion);
        if self.id.is_none() && !self.in_crowd {
            self.rect = seen;
            return seen.centre() - self.expected;
        }
        let slowness = if self.in_crowd { 10.0 } else { 1.0 };
        let growing = settling(field.step_s, GROWING_S * slowness);
        let shrinking = settling(field.step_s, SHRINKING_S * slowness);
        let edge = |outwards: f32| {
            move |edge: f32, seen: f32| {
                let grows = (seen - edge) * outwards > 0.0;
                edge + (seen - edge) * if grows { growing } else { shrinking }
            }
        };
        self.rect = Rect {
            min: rect.min.zip(seen.min, edge(-1.0)),
            max: rect.max.zip(seen.max, edge(1.0)),
        }
        .intersection(field.picture);
        moved + (self.rect.centre() - rect.centre()) * 0.5
    }
}
