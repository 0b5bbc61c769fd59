//! A Kalman filter for a box: along each axis its centre, its velocity and its length.
//!
//! Each edge is a measurement of its own, so one that is hidden is simply left out. Flow measures
//! the velocity.

use glam::{Mat3, Vec2, Vec3};

use crate::Rect;
use crate::stats::common_step;

const LOW_EDGE: Vec3 = Vec3::new(1.0, 0.0, -0.5);
const HIGH_EDGE: Vec3 = Vec3::new(1.0, 0.0, 0.5);
const VELOCITY: Vec3 = Vec3::Y;
/// A box is never thinner, in pixels.
const LEAST_LENGTH_PX: f32 = 2.0;

/// What a detection says about one edge of a box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edge {
    /// With its standard deviation, in pixels.
    Seen {
        at: f32,
        noise: f32,
    },
    /// The picture's border cuts the object off here: the box ends, but that is no motion.
    Border {
        at: f32,
    },
    Hidden,
}

/// Standard deviations along each axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    pub centre: Vec2,
    pub velocity: Vec2,
    pub size: Vec2,
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    state: Vec3,
    covariance: Mat3,
}

impl Axis {
    /// Takes in a measurement that is `residual` off. What is `unexplained` of that beyond
    /// `outlier` standard deviations counts the less the further it is.
    fn correct(&mut self, row: Vec3, residual: f32, unexplained: f32, noise: f32, outlier: f32) {
        let shared = self.covariance * row;
        let variance = row.dot(shared).max(0.0) + noise * noise;
        let variance = variance
            .max(variance.sqrt() * unexplained.abs() / outlier)
            .max(f32::EPSILON);
        let gain = shared / variance;
        self.state += gain * residual;
        self.covariance -= Mat3::from_cols(gain * shared.x, gain * shared.y, gain * shared.z);
    }

    fn correct_edges(&mut self, edges: [Edge; 2], outlier: f32) {
        let rows = [LOW_EDGE, HIGH_EDGE];
        let residual = |state: Vec3, side: usize| match edges[side] {
            Edge::Seen { at, .. } => Some(at - rows[side].dot(state)),
            _ => None,
        };
        // Two edges that are off the same way are no outliers: the object has changed its pace.
        let before = [0, 1].map(|side| residual(self.state, side));
        let common = match (before, edges) {
            ([Some(low), Some(high)], _) => common_step(low, high),
            ([Some(only), None], [_, Edge::Border { .. }])
            | ([None, Some(only)], [Edge::Border { .. }, _]) => only,
            _ => 0.0,
        };
        for side in [0, 1] {
            if let (Edge::Seen { at, noise }, Some(before)) = (edges[side], before[side]) {
                let now = at - rows[side].dot(self.state);
                self.correct(rows[side], now, before - common, noise, outlier);
            }
        }
        for (side, outwards) in [(0, -1.0), (1, 1.0)] {
            if let Edge::Border { at } = edges[side] {
                let step = at - rows[side].dot(self.state);
                self.state += Vec3::new(step / 2.0, 0.0, step * outwards);
            }
        }
        self.state.z = self.state.z.max(LEAST_LENGTH_PX);
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BoxFilter([Axis; 2]);

impl BoxFilter {
    pub fn new(rect: Rect, velocity: Vec2, spread: Spread) -> Self {
        let size = rect.size().max(Vec2::splat(LEAST_LENGTH_PX));
        Self([0, 1].map(|axis| {
            let spread = Vec3::new(
                spread.centre[axis],
                spread.velocity[axis],
                spread.size[axis],
            );
            Axis {
                state: Vec3::new(rect.centre()[axis], velocity[axis], size[axis]),
                covariance: Mat3::from_diagonal(spread * spread),
            }
        }))
    }

    fn each(&self, value: impl Fn(&Axis) -> f32) -> Vec2 {
        Vec2::new(value(&self.0[0]), value(&self.0[1]))
    }

    pub fn rect(&self) -> Rect {
        Rect::around(
            self.each(|axis| axis.state.x),
            self.each(|axis| axis.state.z),
        )
    }

    /// Pixels a second.
    pub fn velocity(&self) -> Vec2 {
        self.each(|axis| axis.state.y)
    }

    /// The standard deviation of the centre, in pixels.
    pub fn uncertainty(&self) -> Vec2 {
        self.each(|axis| axis.covariance.x_axis.x.max(0.0).sqrt())
    }

    /// Goes `step_s` ahead. `drift` is how far each part of the state wanders in a second.
    pub fn predict(&mut self, step_s: f32, drift: Spread) {
        let transition = Mat3::from_cols(Vec3::X, Vec3::new(step_s, 1.0, 0.0), Vec3::Z);
        for (index, axis) in self.0.iter_mut().enumerate() {
            let drift = Vec3::new(
                drift.centre[index],
                drift.velocity[index],
                drift.size[index],
            );
            // Before the step, so that a change of velocity has moved the centre too.
            let covariance = axis.covariance + Mat3::from_diagonal(drift * drift * step_s);
            axis.state = transition * axis.state;
            axis.covariance = transition * covariance * transition.transpose();
        }
    }

    /// `edges` are the low and the high one along x, and then along y.
    pub fn correct_edges(&mut self, edges: [[Edge; 2]; 2], outlier: f32) {
        for (axis, edges) in self.0.iter_mut().zip(edges) {
            axis.correct_edges(edges, outlier);
        }
    }

    pub fn correct_velocity(&mut self, velocity: Vec2, noise: f32, outlier: f32) {
        for (axis, velocity) in self.0.iter_mut().zip(velocity.to_array()) {
            let residual = velocity - axis.state.y;
            axis.correct(VELOCITY, residual, residual, noise, outlier);
        }
    }

    /// Sets the box, and keeps the velocity and the uncertainties.
    pub fn set_rect(&mut self, rect: Rect) {
        for (index, axis) in self.0.iter_mut().enumerate() {
            axis.state.x = rect.centre()[index];
            axis.state.z = rect.size()[index].max(LEAST_LENGTH_PX);
        }
    }

    pub fn set_velocity(&mut self, velocity: Vec2) {
        [self.0[0].state.y, self.0[1].state.y] = velocity.to_array();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPREAD: Spread = Spread {
        centre: Vec2::ONE,
        velocity: Vec2::splat(20.0),
        size: Vec2::ONE,
    };

    fn seen(at: f32) -> Edge {
        Edge::Seen { at, noise: 1.0 }
    }

    /// A box of 20 px that starts at 100, after two seconds of `edges` along x.
    fn after(edges: impl Fn(f32) -> [Edge; 2]) -> BoxFilter {
        let mut filter = BoxFilter::new(Rect::new(100.0, 0.0, 20.0, 50.0), Vec2::ZERO, SPREAD);
        for frame in 1..=20 {
            filter.predict(0.1, SPREAD);
            filter.correct_edges([edges(0.1 * frame as f32), [seen(0.0), seen(50.0)]], 2.0);
        }
        filter
    }

    #[test]
    fn one_edge_is_enough_for_the_velocity_and_the_box_stays_whole() {
        let filter = after(|time_s| [Edge::Hidden, seen(120.0 + 30.0 * time_s)]);
        assert!((filter.velocity().x - 30.0).abs() < 1.0, "{filter:?}");
        assert!((filter.rect().min.x - 160.0).abs() < 1.5, "{filter:?}");
    }

    #[test]
    fn an_object_that_comes_in_over_the_border_grows_at_its_full_speed() {
        let filter = after(|time_s| [Edge::Border { at: 100.0 }, seen(120.0 + 30.0 * time_s)]);
        assert!((filter.velocity().x - 30.0).abs() < 1.0, "{filter:?}");
        assert!((filter.rect().size().x - 80.0).abs() < 1.0, "{filter:?}");
    }

    #[test]
    fn an_edge_that_jumps_for_one_frame_hardly_moves_the_box() {
        let filter = after(|time_s| [seen(100.0), seen(if time_s > 1.95 { 180.0 } else { 120.0 })]);
        assert!(filter.rect().max.x < 124.0, "{filter:?}");
    }
}
