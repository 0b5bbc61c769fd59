//! What is done on each level, from the settings and the frame's size.
//!
//! The numbers were chosen together, for the least error on real and rendered pairs with small and
//! large motion, blur, fog, changing shapes and small movers.

use std::cmp::Ordering;

use super::{Algorithm, FlowSettings};
use crate::pyramid::Pyramid;
use crate::{Quality, Size};

/// The pyramid ends before its shorter side falls below this.
const COARSEST_SIDE_PX: usize = 10;
/// A small frame is worked on at a finer level than its quality asks for, to keep this side.
const FINEST_SIDE_PX: usize = 24;

const TAU: f32 = 0.25;
const EPSILON_PX: f32 = 0.01;
/// A single Gauss-Newton step falls short by about this factor.
const STEP_GAIN: f32 = 1.12;
/// The `data_weight` at which the data count as much as the [`Tuning`] says.
const DATA_WEIGHT: f32 = 0.8;

/// The work on one level of the pyramid.
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub level: usize,
    /// Levels above the finest that is worked on.
    pub depth: usize,
    /// Without a search, the level starts from the coarser one's flow as it is.
    pub search: Option<SearchRecipe>,
    pub warps: usize,
    /// Whether a single warp ends with the median. Several always do, since it also makes the next.
    pub has_median: bool,
    pub iterations: usize,
    pub tau: f32,
    pub epsilon_px: f32,
    pub tuning: Tuning,
}

/// The arguments of `search_patches`, which describes them.
#[derive(Clone, Copy, Debug)]
pub(super) struct SearchRecipe {
    pub far_px: usize,
    pub reach_px: usize,
    pub rival_share: f32,
    pub step_gain: f32,
    pub dominant: Dominant,
}

/// What a level does about the motion that most of the picture shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dominant {
    Unknown,
    Fit,
    Follow,
}

/// Takes the hint where it fits better than rest does, and finds nothing of its own.
const HINT_ONLY: SearchRecipe = SearchRecipe {
    far_px: 0,
    reach_px: 0,
    rival_share: 0.85,
    step_gain: 0.0,
    dominant: Dominant::Unknown,
};

/// The weights of `tvl1.cl`, `median.cl` and `search.cl`, which describe them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    pub theta: f32,
    pub brightness_weight: f32,
    pub gradient_weight: f32,
    pub strong_curvature: f32,
    pub covering_px: f32,
    pub edge_grey: f32,
    pub weakest_link: f32,
    pub median_radii_px: [i32; 2],
    pub unlike_grey: f32,
    far_px: usize,
    rival_share: f32,
}

/// The last level is smoothed the most, since nothing comes after it.
const FINEST: Tuning = Tuning {
    theta: 0.125,
    brightness_weight: 0.05,
    gradient_weight: 2.85,
    strong_curvature: 1.8,
    covering_px: 0.65,
    edge_grey: 13.0,
    weakest_link: 0.67,
    median_radii_px: [2, 6],
    unlike_grey: 8.5,
    far_px: 5,
    rival_share: 0.8,
};

/// A quarter of the frame's width has little noise left, and objects of few pixels. The tracker's
/// scores were fitted to flow with these weights, so check it after a change.
const FINEST_OF_FAST: Tuning = Tuning {
    theta: 0.16,
    gradient_weight: 2.45,
    strong_curvature: 3.3,
    covering_px: 1.0,
    edge_grey: 11.0,
    weakest_link: 0.12,
    median_radii_px: [2, 3],
    unlike_grey: 10.0,
    far_px: 4,
    ..FINEST
};

/// One finer level follows to smooth it.
const HALF_OF_ACCURATE: Tuning = Tuning {
    theta: 0.21,
    gradient_weight: 2.5,
    strong_curvature: 2.6,
    edge_grey: 4.8,
    weakest_link: 0.3,
    median_radii_px: [2, 2],
    far_px: 4,
    ..FINEST
};

/// What this level smooths away is lost, so it follows the data closely.
const QUARTER: Tuning = Tuning {
    theta: 0.27,
    brightness_weight: 0.23,
    gradient_weight: 50.0,
    strong_curvature: 23.0,
    covering_px: 0.34,
    edge_grey: 7.5,
    weakest_link: 0.27,
    median_radii_px: [2, 3],
    unlike_grey: 11.0,
    far_px: 7,
    rival_share: 0.8,
};

/// Two finer levels follow to smooth it, so it keeps an object of three pixels.
const QUARTER_OF_ACCURATE: Tuning = Tuning {
    median_radii_px: [1, 1],
    ..QUARTER
};

/// Blur and changing shapes mislead the data here. The flow is smooth, but for the picture's edges.
const EIGHTH: Tuning = Tuning {
    theta: 0.85,
    brightness_weight: 0.05,
    gradient_weight: 4.0,
    strong_curvature: 11.0,
    covering_px: 0.26,
    edge_grey: 1.7,
    weakest_link: 0.055,
    median_radii_px: [1, 1],
    unlike_grey: 130.0,
    far_px: 6,
    rival_share: 0.85,
};

/// A mistake on these levels is seldom mended, so they trust the data least.
const COARSEST: Tuning = Tuning {
    theta: 2.0,
    brightness_weight: 0.025,
    gradient_weight: 0.5,
    covering_px: 0.16,
    edge_grey: 4.0,
    weakest_link: 0.1,
    unlike_grey: 12.0,
    far_px: 3,
    rival_share: 0.57,
    ..EIGHTH
};

/// Lists run from the finest level that is worked on; their last value holds for the rest.
struct Schedule {
    finest_level: usize,
    /// With the search, and without.
    warps: [&'static [usize]; 2],
    iterations: &'static [usize],
    reach_px: &'static [usize],
    /// The last but one has the widest search, and the dominant motion is fitted to that.
    tuning: &'static [Tuning],
}

fn schedule(quality: Quality) -> Schedule {
    match quality {
        Quality::Fast => Schedule {
            finest_level: 2,
            warps: [&[1], &[2, 3]],
            iterations: &[10],
            reach_px: &[0, 4, 2],
            tuning: &[FINEST_OF_FAST, EIGHTH, COARSEST],
        },
        Quality::Balanced => Schedule {
            finest_level: 1,
            warps: [&[2, 2, 3, 1], &[3, 4]],
            iterations: &[10, 5, 10],
            reach_px: &[0, 3, 5, 2],
            tuning: &[FINEST, QUARTER, EIGHTH, COARSEST],
        },
        Quality::Accurate => Schedule {
            finest_level: 0,
            warps: [&[3], &[3, 4]],
            iterations: &[10, 12],
            reach_px: &[0, 0, 4, 5, 2],
            tuning: &[
                FINEST,
                HALF_OF_ACCURATE,
                QUARTER_OF_ACCURATE,
                EIGHTH,
                COARSEST,
            ],
        },
    }
}

fn at<T: Copy>(values: &[T], depth: usize) -> T {
    values[depth.min(values.len() - 1)]
}

/// From the finest level to the coarsest; never empty for checked settings.
pub(super) fn recipes(frame: Size, settings: &FlowSettings) -> Vec<Recipe> {
    let schedule = schedule(settings.quality);
    let finest = schedule
        .finest_level
        .min(Pyramid::coarsest_level(frame, FINEST_SIDE_PX));
    let levels = (Pyramid::coarsest_level(frame, COARSEST_SIDE_PX) + 1 - finest)
        .min(settings.levels.unwrap_or(usize::MAX));
    let widest = schedule.tuning.len() - 2;
    let recipe = |depth: usize| {
        let mut tuning = at(schedule.tuning, depth);
        let (search, warps) = match settings.algorithm {
            // The search holds large motion better at every quality, for the same error otherwise.
            Algorithm::Auto | Algorithm::Dis => {
                let search = SearchRecipe {
                    far_px: tuning.far_px,
                    reach_px: at(schedule.reach_px, depth),
                    rival_share: tuning.rival_share,
                    step_gain: STEP_GAIN,
                    dominant: match depth.cmp(&widest) {
                        Ordering::Equal => Dominant::Fit,
                        Ordering::Less if widest < levels => Dominant::Follow,
                        _ => Dominant::Unknown,
                    },
                };
                (Some(search), schedule.warps[0])
            }
            Algorithm::TvL1 => (
                (depth + 1 == levels).then_some(HINT_ONLY),
                schedule.warps[1],
            ),
        };
        let data_gain = settings.data_weight.unwrap_or(DATA_WEIGHT) / DATA_WEIGHT;
        tuning.brightness_weight *= data_gain;
        tuning.gradient_weight *= data_gain;
        tuning.theta = settings.theta.unwrap_or(tuning.theta);
        Recipe {
            level: finest + depth,
            depth,
            search,
            warps: settings.warps.unwrap_or(at(warps, depth)),
            has_median: depth <= widest,
            iterations: settings
                .iterations
                .unwrap_or(at(schedule.iterations, depth)),
            tau: settings.tau.unwrap_or(TAU),
            epsilon_px: settings.epsilon.unwrap_or(EPSILON_PX),
            tuning,
        }
    };
    (0..levels).map(recipe).collect()
}
