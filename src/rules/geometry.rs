//! Plane geometry in picture widths, so that a distance means the same in every direction.

use std::ops::Sub;

use crate::config::{Line, Point};

/// A line's end this near the border, as a fraction of the picture, is on it.
const ON_BORDER: f32 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Spot {
    x: f32,
    y: f32,
}

impl Spot {
    /// `aspect` is the picture's height over its width.
    pub(super) fn new(Point(x, y): Point, aspect: f32) -> Self {
        Self { x, y: y * aspect }
    }

    fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y
    }

    fn length(self) -> f32 {
        self.x.hypot(self.y)
    }
}

impl Sub for Spot {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            x: self.x - other.x,
            y: self.y - other.y,
        }
    }
}

/// Where a spot lies as seen from a line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bearing {
    /// Widths to the right of the line; negative to its left.
    pub(super) offset: f32,
    /// 0 at `from`, 1 at `to`.
    along: f32,
}

impl Bearing {
    pub(super) fn of(spot: Spot, line: &Line, aspect: f32) -> Self {
        let from = Spot::new(line.from, aspect);
        let (way, reach) = (Spot::new(line.to, aspect) - from, spot - from);
        Self {
            offset: (way.x * reach.y - way.y * reach.x) / way.length(),
            along: way.dot(reach) / way.dot(way),
        }
    }

    /// If the step to `next` changes sides: whether it goes through the line, not round an end.
    pub(super) fn passage(self, next: Self, line: &Line) -> Option<bool> {
        if (self.offset > 0.0) == (next.offset > 0.0) {
            return None;
        }
        let share = self.offset / (self.offset - next.offset);
        let along = self.along + share * (next.along - self.along);
        Some((along >= 0.0 || on_border(line.from)) && (along <= 1.0 || on_border(line.to)))
    }
}

fn on_border(Point(x, y): Point) -> bool {
    x.min(y) <= ON_BORDER || x.max(y) >= 1.0 - ON_BORDER
}

/// Widths from a spot to a polygon; 0 inside it, by the even-odd rule.
pub(super) fn distance_to_polygon(spot: Spot, corners: &[Point], aspect: f32) -> f32 {
    let mut inside = false;
    let mut nearest = f32::INFINITY;
    for (&start, &end) in corners.iter().zip(corners.iter().cycle().skip(1)) {
        let (start, end) = (Spot::new(start, aspect), Spot::new(end, aspect));
        let (edge, reach) = (end - start, spot - start);
        if (start.y > spot.y) != (end.y > spot.y) && reach.x < edge.x * reach.y / edge.y {
            inside = !inside;
        }
        let share = (edge.dot(reach) / edge.dot(edge).max(f32::MIN_POSITIVE)).clamp(0.0, 1.0);
        nearest = nearest.min((reach.x - share * edge.x).hypot(reach.y - share * edge.y));
    }
    if inside { 0.0 } else { nearest }
}
