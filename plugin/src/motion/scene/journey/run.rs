//! A stretch of a mover's way in one direction.

use crate::motion::scene::field::Field;
use crate::motion::scene::geometry::{Rect, Xy};

/// Boxes jitter by this many pixels.
pub(super) const JITTER_PX: f32 = 1.5;
/// Flow cannot follow a stride of more than this share of the mover's own length, or of the picture.
const LEAP: f32 = 0.6;
const FLOW_REACH: f32 = 0.07;
/// A box that is further off its course than this share of its length has gained or lost a part.
const SLIP: f32 = 0.3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    start: Rect,
    latest: Rect,
    /// How far the box moved in the latest frame, and since the start.
    stride: Xy,
    shifted: Xy,
    /// The part of `shifted` that was no motion, and how much of it came with the latest frame.
    slipped: Xy,
    last_slip: Xy,
    furthest: Xy,
    /// The sum of the flow.
    carried: Xy,
    pub going_s: f32,
    /// Seconds since its box last slipped.
    pub steady_s: f32,
}

impl Run {
    pub fn new(start: Rect) -> Self {
        Self {
            start,
            latest: start,
            stride: Xy::default(),
            shifted: Xy::default(),
            slipped: Xy::default(),
            last_slip: Xy::default(),
            furthest: Xy::default(),
            carried: Xy::default(),
            going_s: 0.0,
            steady_s: 0.0,
        }
    }

    /// The same run, for a part of the mover that has the box `rect`.
    pub fn handed_to(&self, rect: Rect) -> Self {
        Self {
            start: rect,
            latest: rect,
            shifted: Xy::default(),
            slipped: self.moved() * -1.0,
            ..*self
        }
    }

    pub fn moved(&self) -> Xy {
        self.shifted - self.slipped
    }

    /// Goes on to `rect`. If that turns back, a new run begins, and the old one's way is given.
    pub fn extend(&mut self, field: &Field, rect: Rect, flow: Xy, may_leap: bool) -> f32 {
        let shifted = field.travel(self.start, rect);
        let stride = shifted - self.shifted;
        let lengths = |way: Xy| {
            way.zip(rect.size(), |way, side| way / side.max(4.0 * JITTER_PX))
                .length()
        };
        let keeps_pace =
            (stride - self.stride).length() < 0.5 * stride.length().max(self.stride.length());
        self.steady_s += field.step_s;
        let last_slip = std::mem::take(&mut self.last_slip);
        if keeps_pace {
            // So the stride before was no slip after all.
            self.slipped = self.slipped - last_slip;
        } else if lengths(stride - flow) > SLIP {
            self.last_slip = stride - flow;
            self.slipped += self.last_slip;
            self.steady_s = 0.0;
        }
        // Two equal leaps are no chance.
        let is_long = lengths(stride) > LEAP || stride.length() > FLOW_REACH * field.unit();
        let leaps = may_leap && keeps_pace && is_long;
        self.carried += if leaps { stride + last_slip } else { flow };
        (self.latest, self.stride, self.shifted) = (rect, stride, shifted);
        self.going_s += field.step_s;

        if self.moved().length() > self.furthest.length() {
            self.furthest = self.moved();
        }
        let (length, back) = (self.furthest.length(), self.moved() - self.furthest);
        if length < JITTER_PX {
            self.going_s = self.going_s.min(0.15);
            return 0.0;
        }
        if -back.dot(self.furthest) / length <= JITTER_PX + 0.2 * length {
            return 0.0;
        }
        let swing = if flow.dot(self.furthest) < 0.0 {
            self.agreed(field, self.furthest)
        } else {
            0.0
        };
        *self = Self {
            stride,
            slipped: back * -1.0,
            carried: flow,
            ..Self::new(rect)
        };
        swing
    }

    /// The way on which box and flow agree. A clock's box jumps with no flow, and a screen or a
    /// fountain flows in a box that stays.
    pub fn way(&self, field: &Field) -> f32 {
        self.agreed(field, self.moved())
    }

    fn agreed(&self, field: &Field, moved: Xy) -> f32 {
        let carried = self.carried.dot(moved) / moved.length().max(1e-3);
        // Flow shows only a part of a small mover's way.
        let shown = 0.1 + 0.4 * field.flow_trust(self.latest);
        moved.length().min(carried / shown)
    }

    /// Whether it began on the picture's border and leads away from it.
    pub fn has_entered(&self, field: &Field) -> bool {
        let (low, high) = field.borders(self.start);
        let inwards = self.moved().zip(low - high, |way, side| way * side);
        inwards.x.max(inwards.y) > 0.5 * self.moved().length()
    }
}
