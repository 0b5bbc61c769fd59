//! Boxes.

use glam::Vec2;

use crate::stats::common_step;

/// An upright box. It is empty where `max` is not beyond `min`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub min: Vec2,
    pub max: Vec2,
}

impl Rect {
    pub fn new(left: f32, top: f32, width: f32, height: f32) -> Self {
        Self {
            min: Vec2::new(left, top),
            max: Vec2::new(left + width, top + height),
        }
    }

    pub fn size(self) -> Vec2 {
        (self.max - self.min).max(Vec2::ZERO)
    }

    pub fn centre(self) -> Vec2 {
        self.min.midpoint(self.max)
    }

    pub fn intersection(self, other: Self) -> Self {
        Self {
            min: self.min.max(other.min),
            max: self.max.min(other.max),
        }
    }

    pub(crate) fn around(centre: Vec2, size: Vec2) -> Self {
        Self {
            min: centre - size / 2.0,
            max: centre + size / 2.0,
        }
    }

    pub(crate) fn area(self) -> f32 {
        self.size().element_product()
    }

    /// The side of a square of its area: the "size" in which an object's own distances are given.
    pub(crate) fn side(self) -> f32 {
        self.area().sqrt()
    }

    /// As the intersection, but a box outside `bounds` becomes an empty one on their edge.
    pub(crate) fn clamped(self, bounds: Self) -> Self {
        let clamp = |point: Vec2| point.max(bounds.min).min(bounds.max);
        Self {
            min: clamp(self.min),
            max: clamp(self.max),
        }
    }

    pub(crate) fn moved(self, by: Vec2) -> Self {
        Self {
            min: self.min + by,
            max: self.max + by,
        }
    }

    /// How far both of its edges have moved along each axis. One alone moves when a part is hidden.
    pub(crate) fn shift_to(self, later: Self) -> Vec2 {
        let (low, high) = (later.min - self.min, later.max - self.max);
        Vec2::new(common_step(low.x, high.x), common_step(low.y, high.y))
    }

    pub(crate) fn grown(self, margin: Vec2) -> Self {
        Self {
            min: self.min - margin,
            max: self.max + margin,
        }
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    /// The free space between two boxes along each axis; negative where they overlap.
    pub(crate) fn gap(self, other: Self) -> Vec2 {
        let shared = self.intersection(other);
        shared.min - shared.max
    }

    pub(crate) fn contains(self, point: Vec2) -> bool {
        point.cmpge(self.min).all() && point.cmplt(self.max).all()
    }

    pub(crate) fn distance_to(self, point: Vec2) -> f32 {
        (self.min - point)
            .max(point - self.max)
            .max(Vec2::ZERO)
            .length()
    }

    /// Intersection over union.
    pub(crate) fn overlap(self, other: Self) -> f32 {
        let shared = self.intersection(other).area();
        shared / (self.area() + other.area() - shared).max(f32::EPSILON)
    }

    /// The share of this box that lies in `other`.
    pub(crate) fn share_in(self, other: Self) -> f32 {
        self.intersection(other).area() / self.area().max(f32::EPSILON)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn rects() -> impl Strategy<Value = Rect> {
        (-50f32..50.0, -50f32..50.0, 1f32..80.0, 1f32..80.0)
            .prop_map(|(x, y, width, height)| Rect::new(x, y, width, height))
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases())]

        #[test]
        fn overlap_gap_and_union_agree(a in rects(), b in rects()) {
            prop_assert!((a.overlap(b) - b.overlap(a)).abs() < 1e-6);
            prop_assert!(a.overlap(b) <= a.share_in(b) + 1e-5);
            prop_assert_eq!(a.overlap(b) > 0.0, a.gap(b).max_element() < 0.0);
            prop_assert!(a.share_in(a.union(b)) > 0.999);
            prop_assert_eq!(a.distance_to(b.centre()) == 0.0, a.grown(Vec2::splat(1e-6)).contains(b.centre()));
        }
    }
}
