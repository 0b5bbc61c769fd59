//! Plane geometry in picture widths, so that a distance means the same in every direction.

use glam::Vec2;

use crate::{Line, Point};

/// A point this near the border, as a fraction of the picture, is on it.
const ON_BORDER: f32 = 0.005;

/// From fractions of the picture to widths. `aspect` is the picture's height over its width.
pub(crate) fn in_widths(point: impl Into<Vec2>, aspect: f32) -> Vec2 {
    point.into() * Vec2::new(1.0, aspect)
}

/// `point` is in fractions of the picture.
pub(crate) fn is_on_border(point: impl Into<Vec2>) -> bool {
    let point = point.into();
    point.min_element() <= ON_BORDER || point.max_element() >= 1.0 - ON_BORDER
}

/// Each is left, top, width, height.
pub(crate) fn boxes_overlap(one: [f32; 4], other: [f32; 4]) -> bool {
    (0..2).all(|at| one[at] < other[at] + other[at + 2] && other[at] < one[at] + one[at + 2])
}

/// A point in a line's own coordinates.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LinePosition {
    /// Widths to the right of the line; negative to its left.
    pub(crate) offset: f32,
    /// 0 at the line's start, 1 at its end.
    along: f32,
}

impl LinePosition {
    pub(crate) fn of(point: Vec2, line: &Line, aspect: f32) -> Self {
        let ends = (in_widths(line.from, aspect), in_widths(line.to, aspect));
        Self::between(point, ends)
    }

    fn between(point: Vec2, (from, to): (Vec2, Vec2)) -> Self {
        let (line, point) = (to - from, point - from);
        Self {
            offset: line.perp_dot(point) / line.length(),
            along: line.dot(point) / line.length_squared(),
        }
    }

    /// If the step to `next` changes sides: where along the line, or its extension, it does.
    fn intersection(self, next: Self) -> Option<f32> {
        let share = self.offset / (self.offset - next.offset);
        ((self.offset > 0.0) != (next.offset > 0.0))
            .then_some(self.along + share * (next.along - self.along))
    }

    /// If the step to `next` changes sides: whether it goes through the line, not round an end.
    /// Nobody can go round an end that is on the picture's border.
    pub(crate) fn goes_through(self, next: Self, line: &Line) -> Option<bool> {
        let along = self.intersection(next)?;
        Some((along >= 0.0 || is_on_border(line.from)) && (along <= 1.0 || is_on_border(line.to)))
    }
}

fn edges(corners: &[Point], aspect: f32) -> impl Iterator<Item = (Vec2, Vec2)> {
    let corners = corners.iter().map(move |&corner| in_widths(corner, aspect));
    corners.clone().zip(corners.cycle().skip(1))
}

/// Widths from a point to a polygon; 0 inside it, by the even-odd rule.
pub(crate) fn distance_to_polygon(point: Vec2, corners: &[Point], aspect: f32) -> f32 {
    let mut inside = false;
    let mut nearest = f32::INFINITY;
    for (start, end) in edges(corners, aspect) {
        let (edge, offset) = (end - start, point - start);
        if (start.y > point.y) != (end.y > point.y) && offset.x < edge.x * offset.y / edge.y {
            inside = !inside;
        }
        let share = edge.dot(offset) / edge.length_squared().max(f32::MIN_POSITIVE);
        nearest = nearest.min(offset.distance(share.clamp(0.0, 1.0) * edge));
    }
    if inside { 0.0 } else { nearest }
}

/// Whether any point of the straight path is inside the polygon.
pub(crate) fn path_meets_polygon(path: [Vec2; 2], corners: &[Point], aspect: f32) -> bool {
    let is_cut = |edge| {
        let [start, end] = path.map(|point| LinePosition::between(point, edge));
        (start.intersection(end)).is_some_and(|along| (0.0..=1.0).contains(&along))
    };
    distance_to_polygon(path[0], corners, aspect) == 0.0 || edges(corners, aspect).any(is_cut)
}
