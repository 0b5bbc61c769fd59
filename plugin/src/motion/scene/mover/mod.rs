//! One thing that is followed from frame to frame, with or without a track.

mod kinship;

use super::field::{Field, Sighting, quantile};
use super::geometry::{Rect, Xy, settling, xy};
use super::journey::Journey;
use super::look::Look;

/// Seconds in which each estimate settles. A box shrinks slowly, since a part may only be hidden.
const GROWING_S: f32 = 0.375;
const SHRINKING_S: f32 = 0.6;
const VELOCITY_S: f32 = 0.3;
const VELOCITY_IN_CROWD_S: f32 = 0.7;
const LOOK_S: f32 = 0.7;
/// How long a track, and a mover without one, may go unseen. Behind another mover it is longer.
const LOST_S: f32 = 1.3;
const LOST_IN_CROWD_S: f32 = 2.5;
const CANDIDATE_LOST_S: f32 = 0.2;
/// Until this age a mover's size is not known.
const YOUTH_S: f32 = 0.7;
/// A cell that has been still for this long is no part of something that moves.
const LEFT_BEHIND_S: f32 = 0.2;

#[derive(Clone, Debug)]
pub(super) struct Mover {
    /// Given once it has travelled.
    pub id: Option<u32>,
    pub rect: Rect,
    /// Where it set out on the way that earned its track.
    pub origin: Rect,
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
    /// Whether it is a track among things that sway.
    pub in_sway: bool,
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
            origin: sighting.rect,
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
            in_sway: false,
            expected: sighting.rect.centre(),
        })
    }

    pub fn is_lost(&self, field: &Field) -> bool {
        let inside = self.rect.intersection(field.picture).area() / self.rect.area().max(1.0);
        let patience_s = match self.id {
            _ if inside < 0.7 => 0.0,
            None => CANDIDATE_LOST_S,
            Some(_) if self.in_crowd || self.in_sway => LOST_IN_CROWD_S,
            Some(_) => LOST_S.min(self.age_s / 2.0),
        };
        self.unseen_s > patience_s
    }

    /// Whether a cell of a blob that the mover claims can be part of it.
    pub fn may_take(&self, field: &Field, cell: usize) -> bool {
        let (centre, size) = (field.centre(cell), self.rect.size());
        let margin = 0.25 * size.least() + 2.0 + self.velocity.length() * field.step_s;
        let near = self.rect.grown(xy(margin, margin.max(0.25 * size.y)));
        let entering = near.intersection(field.picture) != near;
        let unbounded = !self.in_crowd && (entering || self.age_s < YOUTH_S);
        self.rect.grown(xy(2.0, 2.0)).contains(centre)
            || field.still_s[cell] < LEFT_BEHIND_S && (near.contains(centre) || unbounded)
    }

    /// Lets go of the still cells behind the last ones that change, since a body's rear changes the
    /// picture as it goes. They show where it stood when the background was learned.
    fn shed_trail(&mut self, field: &Field) {
        let speed = self.velocity.length().max(1e-3);
        let least_s = self
            .cells
            .iter()
            .map(|&cell| field.still_s[cell])
            .fold(f32::MAX, f32::min);
        let is_fresh = |cell: usize| field.still_s[cell] - least_s < LEFT_BEHIND_S.max(4.0 / speed);
        let ahead = |cell: usize| field.centre(cell).dot(self.velocity) / speed;
        let mut fresh: Vec<_> = self
            .cells
            .iter()
            .filter(|&&cell| is_fresh(cell))
            .map(|&cell| ahead(cell))
            .collect();
        if let Some(rear) = quantile(&mut fresh, 0.05) {
            self.cells
                .retain(|&cell| is_fresh(cell) || field.proven[cell] || ahead(cell) >= rear - 2.0);
        }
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

    /// How well the flow of a cell suits this mover, from 0.1 to 1.
    pub fn agreement(&self, field: &Field) -> impl Fn(usize) -> f32 + Copy {
        let step = self.velocity * field.step_s;
        let tolerance = 0.35 * step.length() + 0.015 * field.unit() * field.step_s + 0.2;
        let weight = 0.3 + 0.6 * field.flow_trust(self.rect);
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
        // The flow has told a large mover's velocity well.
        let inertia = 0.2 + 0.6 * field.flow_trust(self.rect);
        let score = |offset: Xy| matcher(offset) - inertia * offset.dot(offset) / (reach * reach);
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
        self.shed_trail(field);
        let Some(sighting) = field.sighting(&self.cells) else {
            return;
        };
        if sighting.pixels < 0.22 * self.pixels && self.id.is_some() {
            return;
        }
        let (step_s, since_s) = (field.step_s, std::mem::take(&mut self.unseen_s));
        // From 0 where half of it is hidden to 1 where all shows.
        let whole = match self.id {
            Some(_) => ((sighting.pixels / self.pixels - 0.5) / 0.35).clamp(0.0, 1.0),
            None => 1.0,
        };
        let moved = self.fit(field, &sighting, whole);

        let by_box = self.velocity + moved / since_s;
        let measured = by_box.towards(sighting.flow / step_s, field.flow_trust(self.rect) * whole);
        let time_s = match self.in_crowd || self.in_sway {
            true => VELOCITY_IN_CROWD_S,
            false => VELOCITY_S.min(self.age_s / 2.0),
        };
        self.velocity = self.velocity.towards(measured, settling(since_s, time_s));
        if !self.in_crowd && !self.in_sway {
            let rate = settling(step_s, LOOK_S.min(self.age_s)) * whole.max(0.15);
            self.look.learn(field, self.rect, rate);
            self.pixels += (sighting.pixels - self.pixels) * rate;
        }
        self.journey.record(field, &sighting, self.rect);
    }

    /// Fits the box to a sighting, and gives how far from its expected place that moved it.
    fn fit(&mut self, field: &Field, sighting: &Sighting, whole: f32) -> Xy {
        let seen = sighting.rect;
        let mut rect = self
            .rect
            .moved(field.travel(self.rect.intersection(field.picture), seen));
        let moved = rect.centre() - self.expected;
        if self.id.is_none() && !self.in_crowd {
            self.rect = seen;
            return moved.towards(seen.centre() - self.expected, 0.5);
        }
        rect = rect.intersection(field.picture);
        let slowness = if self.in_crowd {
            10.0
        } else if self.in_sway {
            4.0
        } else {
            1.0
        };
        // What shrinks both ways at once is going away, not being hidden.
        let kept = seen
            .size()
            .zip(rect.size(), |seen, old| seen / old.max(1.0));
        let receding = if self.in_crowd || whole < 0.1 {
            0.0
        } else {
            (1.0 - kept.x.max(kept.y)).max(0.0) * settling(field.step_s, 0.15)
        };
        let growing = settling(field.step_s, GROWING_S * slowness);
        let shrinking = settling(field.step_s, SHRINKING_S * slowness) * whole.max(0.15);
        let shrinking = kept.zip(xy(shrinking, shrinking * 0.5), |kept, rate| {
            (rate + receding / (1.0 - kept).max(0.01)).min(1.0)
        });
        let edge = |old: Xy, seen: Xy, outwards: f32| {
            let step = (seen - old) * outwards;
            old + step.zip(shrinking, |step, rate| {
                step * if step > 0.0 { growing } else { rate }
            }) * outwards
        };
        self.rect = Rect {
            min: edge(rect.min, seen.min, -1.0),
            max: edge(rect.max, seen.max, 1.0),
        };
        moved + (self.rect.centre() - rect.centre()) * (0.5 * whole)
    }
}
