//! Points and boxes, in pixels of the reduced picture.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Xy {
    pub x: f32,
    pub y: f32,
}

pub(crate) const fn xy(x: f32, y: f32) -> Xy {
    Xy { x, y }
}

impl Xy {
    pub fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y
    }

    pub fn length(self) -> f32 {
        self.dot(self).sqrt()
    }

    pub fn area(self) -> f32 {
        self.x * self.y
    }

    pub fn least(self) -> f32 {
        self.x.min(self.y)
    }

    /// The side of a square of the same area.
    pub fn side(self) -> f32 {
        self.area().sqrt()
    }

    pub fn zip(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        xy(combine(self.x, other.x), combine(self.y, other.y))
    }

    pub fn towards(self, goal: Self, share: f32) -> Self {
        self + (goal - self) * share
    }
}

impl From<[f32; 2]> for Xy {
    fn from([x, y]: [f32; 2]) -> Self {
        xy(x, y)
    }
}

impl Add for Xy {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        xy(self.x + other.x, self.y + other.y)
    }
}

impl AddAssign for Xy {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Xy {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        xy(self.x - other.x, self.y - other.y)
    }
}

impl Mul<f32> for Xy {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        xy(self.x * factor, self.y * factor)
    }
}

impl Div<f32> for Xy {
    type Output = Self;

    fn div(self, divisor: f32) -> Self {
        xy(self.x / divisor, self.y / divisor)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rect {
    pub min: Xy,
    pub max: Xy,
}

impl Rect {
    pub fn around(centre: Xy, size: Xy) -> Self {
        Self {
            min: centre - size / 2.0,
            max: centre + size / 2.0,
        }
    }

    pub fn centre(self) -> Xy {
        (self.min + self.max) / 2.0
    }

    pub fn size(self) -> Xy {
        (self.max - self.min).zip(Xy::default(), f32::max)
    }

    pub fn area(self) -> f32 {
        self.size().area()
    }

    pub fn moved(self, by: Xy) -> Self {
        Self {
            min: self.min + by,
            max: self.max + by,
        }
    }

    pub fn grown(self, margin: Xy) -> Self {
        Self {
            min: self.min - margin,
            max: self.max + margin,
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            min: self.min.zip(other.min, f32::min),
            max: self.max.zip(other.max, f32::max),
        }
    }

    pub fn intersection(self, other: Self) -> Self {
        Self {
            min: self.min.zip(other.min, f32::max),
            max: self.max.zip(other.max, f32::min),
        }
    }

    /// The free space between two boxes along each axis; negative where they overlap.
    pub fn gap(self, other: Self) -> Xy {
        let shared = self.intersection(other);
        shared.min - shared.max
    }

    pub fn contains(self, point: Xy) -> bool {
        (self.min.x..self.max.x).contains(&point.x) && (self.min.y..self.max.y).contains(&point.y)
    }
}

/// The share by which a value that settles in `time_s` moves towards its goal in `step_s`.
pub(crate) fn settling(step_s: f32, time_s: f32) -> f32 {
    step_s / (step_s + time_s)
}
