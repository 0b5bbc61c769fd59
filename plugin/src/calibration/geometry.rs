//! Lenses and stereo rigs. Pixel centres lie at whole numbers; x is right, y down, z forward.

use std::array::from_fn;
use std::f64::consts::FRAC_PI_2;

use glam::{DMat3, DQuat, DVec3};

pub(super) fn from_rows(values: [f64; 9]) -> DMat3 {
    DMat3::from_cols_array(&values).transpose()
}

pub(super) fn is_rotation(matrix: DMat3) -> bool {
    // Room for values that were written with three decimals.
    const TOLERANCE: f64 = 0.01;
    (matrix * matrix.transpose()).abs_diff_eq(DMat3::IDENTITY, TOLERANCE)
        && matrix.determinant() > 0.0
}

/// The rotation about `axis` by its length, in radians.
pub(super) fn rotation(axis: DVec3) -> DMat3 {
    DMat3::from_quat(DQuat::from_scaled_axis(axis))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Pinhole {
    pub focal_px: [f64; 2],
    pub centre_px: [f64; 2],
    pub skew_px: f64,
}

impl Pinhole {
    fn pixel(self, [x, y]: [f64; 2]) -> [f64; 2] {
        [
            self.focal_px[0] * x + self.skew_px * y + self.centre_px[0],
            self.focal_px[1] * y + self.centre_px[1],
        ]
    }

    fn ray(self, [x, y]: [f64; 2]) -> DVec3 {
        let y = (y - self.centre_px[1]) / self.focal_px[1];
        let x = (x - self.centre_px[0] - self.skew_px * y) / self.focal_px[0];
        DVec3::new(x, y, 1.0)
    }

    /// For the same picture, resized by `scale`.
    fn scaled(self, scale: [f64; 2]) -> Self {
        Self {
            focal_px: from_fn(|axis| self.focal_px[axis] * scale[axis]),
            centre_px: from_fn(|axis| (self.centre_px[axis] + 0.5) * scale[axis] - 0.5),
            skew_px: self.skew_px * scale[0],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Distortion {
    /// k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, in OpenCV's order.
    Polynomial([f64; 12]),
    /// k1 to k4 of the equidistant model.
    Fisheye([f64; 4]),
}

impl Distortion {
    pub const NONE: Self = Self::Polynomial([0.0; 12]);

    /// What the lens multiplies a distance from the axis by.
    fn radial_factor(self, radius: f64) -> f64 {
        let series = |square: f64, terms: &[f64]| {
            1.0 + (terms.iter().rev()).fold(0.0, |sum, term| (sum + term) * square)
        };
        match self {
            Self::Polynomial([k1, k2, _, _, k3, k4, k5, k6, ..]) => {
                series(radius * radius, &[k1, k2, k3]) / series(radius * radius, &[k4, k5, k6])
            }
            Self::Fisheye(_) if radius == 0.0 => 1.0,
            Self::Fisheye(terms) => {
                let angle = radius.atan();
                angle * series(angle * angle, &terms) / radius
            }
        }
    }

    /// A fitted polynomial turns back beyond what was calibrated, and would show a mirrored ghost
    /// of the picture there. This is the radius up to which it grows.
    fn max_radius(self) -> f64 {
        const STEPS: usize = 1000;
        let radius = |step: usize| (FRAC_PI_2 * step as f64 / STEPS as f64).tan();
        let distorted = |step: usize| radius(step) * self.radial_factor(radius(step));
        let growing = (1..STEPS).take_while(|&step| distorted(step) > distorted(step - 1));
        radius(growing.last().unwrap_or(0))
    }

    fn distort(self, [x, y]: [f64; 2], max_radius: f64) -> [f64; 2] {
        let square = x * x + y * y;
        let radial_factor = self.radial_factor(square.sqrt().min(max_radius));
        match self {
            Self::Polynomial([_, _, p1, p2, .., s1, s2, s3, s4]) => [
                x * (radial_factor + 2.0 * (p1 * y + p2 * x)) + square * (p2 + s1 + s2 * square),
                y * (radial_factor + 2.0 * (p1 * y + p2 * x)) + square * (p1 + s3 + s4 * square),
            ],
            Self::Fisheye(_) => [x * radial_factor, y * radial_factor],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Lens {
    pub pinhole: Pinhole,
    pub distortion: Distortion,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct View {
    pub lens: Lens,
    /// From the camera's axes to the rectified view's.
    pub rotation: DMat3,
    pub rectified: Pinhole,
}

impl View {
    pub fn already_rectified(pinhole: Pinhole) -> Self {
        let distortion = Distortion::NONE;
        Self {
            lens: Lens {
                pinhole,
                distortion,
            },
            rotation: DMat3::IDENTITY,
            rectified: pinhole,
        }
    }

    pub fn is_rectified(&self) -> bool {
        *self == Self::already_rectified(self.rectified)
    }

    /// From a rectified pixel to the camera's own.
    pub fn map(self) -> impl Fn([f64; 2]) -> [f64; 2] {
        let (back, max_radius) = (self.rotation.transpose(), self.lens.distortion.max_radius());
        move |pixel| {
            let DVec3 { x, y, z } = back * self.rectified.ray(pixel);
            // What is behind the camera lands far outside its picture.
            let z = z.max(1e-6);
            let distorted = self.lens.distortion.distort([x / z, y / z], max_radius);
            self.lens.pinhole.pixel(distorted)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rig {
    /// Left and right.
    pub views: [View; 2],
    /// Where the right camera stands, in the rectified left view's axes and the file's unit.
    pub baseline: [f64; 2],
}

impl Rig {
    /// Rectifies a pair in which `turn * point + shift` leads from the left camera's axes to the
    /// right one's. Both views look along the cameras' mean direction and keep their mean focal
    /// length; infinity has no disparity.
    pub fn from_pose(lenses: [Lens; 2], turn: DMat3, shift: DVec3) -> Self {
        let right_camera = -(turn.transpose() * shift);
        let x = right_camera.normalize();
        let y = (DVec3::Z + turn.row(2)).cross(x).normalize();
        let left = DMat3::from_cols(x, y, x.cross(y)).transpose();
        let rotations = [left, left * turn.transpose()];

        let mean = |value: &dyn Fn(usize) -> f64| (value(0) + value(1)) / 2.0;
        let focal_px = mean(&|side| lenses[side].pinhole.focal_px[1]);
        // On average, each camera's axis stays where it was in the picture.
        let centre_px = from_fn(|axis| {
            mean(&|side| {
                let axis_ray = rotations[side].z_axis;
                lenses[side].pinhole.centre_px[axis] - focal_px * axis_ray[axis] / axis_ray[2]
            })
        });
        let rectified = Pinhole {
            focal_px: [focal_px; 2],
            centre_px,
            skew_px: 0.0,
        };
        let length = shift.length();
        let is_sideways = right_camera[0].abs() >= right_camera[1].hypot(right_camera[2]);
        Self {
            views: from_fn(|side| View {
                lens: lenses[side],
                rotation: rotations[side],
                rectified,
            }),
            baseline: match is_sideways {
                true => [length.copysign(right_camera[0]), 0.0],
                false => [0.0, length],
            },
        }
    }

    pub fn scaled(mut self, scale: [f64; 2]) -> Self {
        for view in &mut self.views {
            view.lens.pinhole = view.lens.pinhole.scaled(scale);
            view.rectified = view.rectified.scaled(scale);
        }
        self
    }
}
