//! What a stereo camera sees of the space before it: which points stand above the ground.

use glam::{Mat3, Vec2, Vec3};

/// Planes that are tried for the ground. If it is a third of the picture's lower half, one in 27 lies on it.
const GROUND_TRIALS: usize = 150;
/// About this many samples judge each.
const JUDGES: usize = 500;
/// A plane that holds less of the known samples is not taken for the ground.
const LEAST_GROUND_SHARE: f32 = 0.05;
/// The cosine of the steepest that a camera may look down, 60°. A wall is steeper than any ground.
const LEAST_UPRIGHTNESS: f32 = 0.5;
/// What is lower than this share of the camera's own height is ground: a kerb for a car, a cable
/// for a small robot.
const LEAST_HEIGHT_SHARE: f32 = 0.1;
/// And so is what differs from the ground by no more than the error of a match.
const NOISE_PX: f32 = 1.0;
/// Nothing is seen through the ground, so a point below a plane outweighs this many on it.
const SUNKEN_PENALTY: isize = 3;

/// Depths on a grid over the picture.
#[derive(Clone, Debug)]
pub struct DepthMap {
    pub columns: usize,
    /// Metres along the optical axis, row by row.
    pub depths: Vec<Option<f32>>,
    /// The ray through the first sample, at a depth of 1, and its step to the next column and row.
    pub first_ray: Vec2,
    pub ray_step: Vec2,
    /// The focal length times the baseline, by which a depth is a disparity.
    pub disparity_px_at_1_m: f32,
}

/// A plane, as the vector whose product with a ray is the disparity at which that meets it.
#[derive(Clone, Copy)]
struct Plane(Vec3);

/// A ray at a depth of 1, and the disparity that was found along it.
type Sample = (Vec3, f32);

impl DepthMap {
    /// The middle of each sample, in fractions of the picture.
    pub(crate) fn places(&self) -> impl Iterator<Item = Vec2> {
        let cells = Vec2::new(
            self.columns as f32,
            (self.depths.len() / self.columns) as f32,
        );
        (0..self.depths.len()).map(move |at| (self.cell(at) + 0.5) / cells)
    }

    /// The square metres that a sample covers at a depth.
    pub(crate) fn area_m2(&self, depth_m: f32) -> f32 {
        self.ray_step.element_product() * depth_m * depth_m
    }

    /// For each sample its depth, if it stands above the ground. Where no ground is seen, all do.
    pub(crate) fn above_ground(&self) -> Vec<Option<f32>> {
        let ground = self.ground();
        let is_above = |sample| ground.is_none_or(|ground| ground.side_of(sample) > 0);
        let all = self.depths.iter().enumerate();
        Vec::from_iter(
            all.map(|(at, depth)| depth.filter(|_| self.sample(at).is_some_and(is_above))),
        )
    }

    fn cell(&self, at: usize) -> Vec2 {
        Vec2::new((at % self.columns) as f32, (at / self.columns) as f32)
    }

    fn sample(&self, at: usize) -> Option<Sample> {
        let ray = (self.first_ray + self.ray_step * self.cell(at)).extend(1.0);
        Some((ray, self.disparity_px_at_1_m / self.depths[at]?))
    }

    /// By random sample consensus (Fischler and Bolles), anew in each frame, since the camera may move.
    fn ground(&self) -> Option<Plane> {
        let count = self.depths.len();
        let lower = Vec::from_iter((count / 2..count).filter_map(|at| self.sample(at)));
        // An odd step does not keep to a few columns.
        let judges = (0..count).step_by((count / JUDGES) | 1);
        let judges = Vec::from_iter(judges.filter_map(|at| self.sample(at)));
        let mut random = fastrand::Rng::with_seed(0);
        let mut trial = || {
            let mut pick = || random.choice(&lower).copied();
            let rough = Plane::fit([pick()?, pick()?, pick()?].into_iter())?;
            let plane = Plane::fit(judges.iter().copied().filter(|&it| rough.holds(it)))?;
            let worth = |&sample| match plane.side_of(sample) {
                ..0 => -SUNKEN_PENALTY,
                _ => plane.holds(sample).into(),
            };
            Some((judges.iter().map(worth).sum::<isize>(), plane))
        };
        let (score, plane) = (0..GROUND_TRIALS)
            .filter_map(|_| trial())
            .max_by_key(|it| it.0)?;
        (score as f32 >= LEAST_GROUND_SHARE * judges.len() as f32).then_some(plane)
    }
}

impl Plane {
    /// By least squares. None unless it lies below the camera, and is level enough.
    fn fit(samples: impl Iterator<Item = Sample>) -> Option<Self> {
        let (mut rays, mut disparities) = (Mat3::ZERO, Vec3::ZERO);
        for (ray, disparity) in samples {
            rays += Mat3::from_cols(ray * ray.x, ray * ray.y, ray * ray.z);
            disparities += ray * disparity;
        }
        let normal = rays.try_inverse()? * disparities;
        (normal.normalize().y >= LEAST_UPRIGHTNESS).then_some(Self(normal))
    }

    fn holds(self, (ray, disparity): Sample) -> bool {
        (disparity - self.0.dot(ray)).abs() <= NOISE_PX / 2.0
    }

    /// 1 for a sample that is clearly above it, -1 for one clearly below, and else 0. The share by
    /// which its disparity exceeds the plane's is its height over the camera's.
    fn side_of(self, (ray, disparity): Sample) -> isize {
        let excess = disparity - self.0.dot(ray);
        match excess.abs() > NOISE_PX.max(LEAST_HEIGHT_SHARE * disparity) {
            true => excess.signum() as isize,
            false => 0,
        }
    }
}
