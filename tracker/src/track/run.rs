//! A stretch of a track's path in one direction.

use glam::Vec2;

use crate::Rect;
use crate::grid::SIDE;
use crate::scene::Scene;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    start: Rect,
    latest: Rect,
    /// How far the box moved in the latest frame, and since the start.
    stride: Vec2,
    shifted: Vec2,
    /// The part of `shifted` that was no motion, and how much of it came with the latest frame.
    slipped: Vec2,
    last_slip: Vec2,
    furthest: Vec2,
    /// The sum of the flow.
    carried: Vec2,
    pub duration_s: f32,
    /// Seconds since its box last slipped.
    pub steady_s: f32,
}

impl Run {
    pub fn new(start: Rect) -> Self {
        Self {
            start,
            latest: start,
            stride: Vec2::ZERO,
            shifted: Vec2::ZERO,
            slipped: Vec2::ZERO,
            last_slip: Vec2::ZERO,
            furthest: Vec2::ZERO,
            carried: Vec2::ZERO,
            duration_s: 0.0,
            steady_s: 0.0,
        }
    }

    /// The same run, for a part of the object that has the box `rect`.
    pub fn handed_to(&self, rect: Rect) -> Self {
        Self {
            start: rect,
            latest: rect,
            shifted: Vec2::ZERO,
            slipped: -self.moved(),
            ..*self
        }
    }

    pub fn moved(&self) -> Vec2 {
        self.shifted - self.slipped
    }

    /// Goes on to `rect`, which `flow` pixels led to. If that turns back, a new run begins, and the
    /// old one's distance is given.
    pub fn extend(&mut self, scene: &Scene, rect: Rect, flow: Vec2, may_leap: bool) -> f32 {
        let params = scene.params;
        let shifted = scene.grid.travel(self.start, rect);
        let stride = shifted - self.shifted;
        let lengths =
            |way: Vec2| (way / rect.size().max(Vec2::splat(SIDE + params.jitter_px))).length();
        let keeps_pace = stride.distance(self.stride)
            < params.same_stride * stride.length().max(self.stride.length());
        self.steady_s += scene.step_s;
        let last_slip = std::mem::take(&mut self.last_slip);
        if keeps_pace {
            // So the stride before was no slip after all.
            self.slipped -= last_slip;
        } else if lengths(stride - flow) > params.slip {
            self.last_slip = stride - flow;
            self.slipped += self.last_slip;
            self.steady_s = 0.0;
        }
        // Two equal leaps are no chance.
        let is_long = lengths(stride) > 2.0 * params.slip
            || stride.length() > scene.pixels(params.flow_reach);
        self.carried += if may_leap && keeps_pace && is_long {
            stride + last_slip
        } else {
            flow
        };
        (self.latest, self.stride, self.shifted) = (rect, stride, shifted);
        self.duration_s += scene.step_s;

        if self.moved().length() > self.furthest.length() {
            self.furthest = self.moved();
        }
        let (length, back) = (self.furthest.length(), self.moved() - self.furthest);
        if length < params.jitter_px {
            self.duration_s = self.duration_s.min(params.glimpse_s);
            return 0.0;
        }
        if -back.dot(self.furthest) / length <= params.jitter_px + params.turn_share * length {
            return 0.0;
        }
        let swing = if flow.dot(self.furthest) < 0.0 {
            self.agreed(scene, self.furthest)
        } else {
            0.0
        };
        *self = Self {
            stride,
            slipped: -back,
            carried: flow,
            ..Self::new(rect)
        };
        swing
    }

    /// The distance on which box and flow agree, in pixels. A clock's box jumps with no flow, and a
    /// screen or a fountain flows in a box that stays.
    pub fn distance(&self, scene: &Scene) -> f32 {
        self.agreed(scene, self.moved())
    }

    /// How far the box has come from the picture's border, whatever the flow says.
    pub fn sweep(&self, scene: &Scene) -> f32 {
        f32::from(scene.grid.is_cut_off(self.start)) * self.shifted.length()
    }

    fn agreed(&self, scene: &Scene, moved: Vec2) -> f32 {
        let (params, carried) = (scene.params, self.carried.dot(moved.normalize_or_zero()));
        let trust = scene.flow_trust(self.latest);
        let shown = params.shown_flow * trust;
        moved.length().min(carried / shown)
    }

    /// Whether it began on the picture's border and leads away from it.
    pub fn has_entered(&self, scene: &Scene) -> bool {
        let [low, high] = scene.grid.borders(self.start).map(Vec2::from);
        2.0 * (self.shifted * (low - high)).max_element() > self.shifted.length()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Sketch, walker};

    /// The distance after steps of the box and of the flow, along x.
    fn distance(steps: &[(f32, f32)]) -> f32 {
        let (empty, mut x) = (Sketch::new(), 60.0);
        let mut run = Run::new(walker(x, 160.0));
        for (stride, flow) in steps {
            x += stride;
            run.extend(
                &empty.scene(),
                walker(x, 160.0),
                Vec2::new(*flow, 0.0),
                true,
            );
        }
        run.distance(&empty.scene())
    }

    #[test]
    fn box_and_flow_must_agree_unless_the_leaps_are_equal() {
        assert_eq!(distance(&[(3.0, 3.0); 10]), 30.0);
        assert_eq!(distance(&[(0.0, 3.0); 10]), 0.0);
        assert_eq!(distance(&[(3.0, 0.0); 10]), 0.0);
        assert_eq!(distance(&[(40.0, 0.0)]), 0.0);
        assert_eq!(distance(&[(40.0, 0.0); 2]), 80.0);
    }

    #[test]
    fn a_turn_starts_a_new_run() {
        assert_eq!(
            distance(&[[(3.0, 3.0); 5], [(-3.0, -3.0); 5]].concat()),
            15.0
        );
    }
}
