//! What is done on each level, from the settings and the frame's size.

use super::{Algorithm, FlowSettings};
use crate::pyramid::Pyramid;
use crate::{Quality, Size};

/// The pyramid ends before its shorter side falls below this.
const COARSEST_SIDE_PX: usize = 10;
/// A small frame is worked on at a finer level than its quality asks for, to keep this side.
const FINEST_SIDE_PX: usize = 24;

const TAU: f32 = 0.25;
const THETA: f32 = 0.3;
const EPSILON_PX: f32 = 0.01;

/// The work on one level of the pyramid.
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub level: usize,
    /// How much of the local mean is taken out of the picture.
    pub high_pass_share: f32,
    /// Descent steps of the patch search, if there is one.
    pub search_steps: Option<usize>,
    pub warps: usize,
    pub iterations: usize,
    pub tau: f32,
    pub data_weight: f32,
    pub theta: f32,
    pub epsilon_px: f32,
    /// Whether the level ends with the weighted median.
    pub snaps: bool,
}

/// Lists run from the finest level that is worked on; their last value holds for the rest.
///
/// Coarse levels are cheap and a mistake there is never mended, so they get more iterations and
/// trust the data less.
struct Schedule {
    finest_level: usize,
    high_pass_share: &'static [f32],
    search_steps: &'static [Option<usize>],
    warps: &'static [usize],
    iterations: &'static [usize],
    data_weight: &'static [f32],
    snapping_levels: usize,
}

fn schedule(algorithm: Algorithm, quality: Quality) -> Schedule {
    // The search holds large motion better at every quality, for about the same error otherwise.
    let searches = matches!(algorithm, Algorithm::Auto | Algorithm::Dis);
    match (quality, searches) {
        (Quality::Fast, true) => Schedule {
            finest_level: 2,
            high_pass_share: &[0.6],
            search_steps: &[Some(2)],
            warps: &[1],
            iterations: &[12],
            data_weight: &[0.6, 0.35],
            snapping_levels: 1,
        },
        (Quality::Fast, false) => Schedule {
            finest_level: 2,
            high_pass_share: &[0.5],
            search_steps: &[None],
            warps: &[2, 3],
            iterations: &[12],
            data_weight: &[0.6, 0.25],
            snapping_levels: 1,
        },
        (Quality::Balanced, true) => Schedule {
            finest_level: 1,
            high_pass_share: &[0.7],
            search_steps: &[Some(2), Some(3)],
            warps: &[2],
            iterations: &[10, 14],
            data_weight: &[0.8, 0.35],
            snapping_levels: 1,
        },
        (Quality::Balanced, false) => Schedule {
            finest_level: 1,
            high_pass_share: &[0.6, 0.5, 0.7],
            search_steps: &[None],
            warps: &[3, 4],
            iterations: &[10, 14],
            data_weight: &[0.8, 0.3, 0.2],
            snapping_levels: 1,
        },
        (Quality::Accurate, true) => Schedule {
            finest_level: 0,
            high_pass_share: &[0.7, 0.5, 0.5, 0.7],
            search_steps: &[None, Some(3)],
            warps: &[3, 4],
            iterations: &[15],
            data_weight: &[0.6, 0.6, 0.35],
            snapping_levels: 3,
        },
        (Quality::Accurate, false) => Schedule {
            finest_level: 0,
            high_pass_share: &[0.7, 0.5, 0.5, 0.7],
            search_steps: &[None],
            warps: &[3, 4, 6],
            iterations: &[15],
            data_weight: &[0.6, 0.6, 0.3, 0.2],
            snapping_levels: 3,
        },
    }
}

fn at<T: Copy>(values: &[T], depth: usize) -> T {
    values[depth.min(values.len() - 1)]
}

/// From the finest level to the coarsest; never empty for checked settings.
pub(super) fn recipes(frame: Size, settings: &FlowSettings) -> Vec<Recipe> {
    let schedule = schedule(settings.algorithm, settings.quality);
    let finest = schedule
        .finest_level
        .min(Pyramid::coarsest_level(frame, FINEST_SIDE_PX));
    let coarsest = Pyramid::coarsest_level(frame, COARSEST_SIDE_PX);
    let recipe = |(depth, level)| Recipe {
        level,
        high_pass_share: at(schedule.high_pass_share, depth),
        search_steps: at(schedule.search_steps, depth),
        warps: settings.warps.unwrap_or(at(schedule.warps, depth)),
        iterations: settings
            .iterations
            .unwrap_or(at(schedule.iterations, depth)),
        tau: settings.tau.unwrap_or(TAU),
        data_weight: settings
            .data_weight
            .unwrap_or(at(schedule.data_weight, depth)),
        theta: settings.theta.unwrap_or(THETA),
        epsilon_px: settings.epsilon.unwrap_or(EPSILON_PX),
        snaps: depth < schedule.snapping_levels,
    };
    (finest..=coarsest)
        .take(settings.levels.unwrap_or(usize::MAX))
        .enumerate()
        .map(recipe)
        .collect()
}
