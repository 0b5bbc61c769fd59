//! What is done on each level, from the settings and the frame's size.

use super::{Algorithm, FlowSettings};
use crate::pyramid::Pyramid;
use crate::{Quality, Size};

/// The work on one level of the pyramid.
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub level: usize,
    /// How much of the local mean is taken out of the picture.
    pub high_pass_share: f32,
    /// The step in grey between neighbours that halves the smoothing between them.
    pub edge_grey: f32,
    pub weakest_link: f32,
    /// Passes of the patch search; none for plain TV-L1.
    pub search_passes: usize,
    pub search_steps: usize,
    pub warps: usize,
    pub iterations: usize,
    pub tau: f32,
    pub data_weight: f32,
    pub theta: f32,
    pub epsilon_px: f32,
}

pub(super) fn tune(name: &str, depth: usize, default: &[f32]) -> f32 {
    let given: Option<Vec<f32>> = std::env::var(name)
        .ok()
        .map(|text| text.split(',').map(|v| v.parse().unwrap()).collect());
    let values = given.as_deref().unwrap_or(default);
    values[depth.min(values.len() - 1)]
}

/// From the finest level to the coarsest.
pub(super) fn recipes(frame: Size, settings: &FlowSettings) -> Vec<Recipe> {
    let wanted_finest = match settings.quality {
        Quality::Fast => 2,
        Quality::Balanced => 1,
        Quality::Accurate => 0,
    };
    let finest = wanted_finest.min(Pyramid::coarsest_level(frame, 24));
    let coarsest = Pyramid::coarsest_level(frame, tune("MINSIDE", 0, &[10.0]) as usize);
    let searches = settings.algorithm != Algorithm::TvL1;
    let recipe = |(depth, level)| Recipe {
        level,
        high_pass_share: tune("HP", depth, &[0.5]),
        edge_grey: tune("EDGE", depth, &[10.0]),
        weakest_link: tune("WEAK", depth, &[0.2]),
        search_passes: if searches {
            tune("PASSES", depth, &[1.0]) as usize
        } else {
            0
        },
        search_steps: tune("STEPS", depth, &[3.0]) as usize,
        warps: settings
            .warps
            .unwrap_or(tune("WARPS", depth, &[3.0]) as usize),
        iterations: settings
            .iterations
            .unwrap_or(tune("ITERS", depth, &[10.0]) as usize),
        tau: settings.tau.unwrap_or(0.25),
        data_weight: settings
            .data_weight
            .unwrap_or(tune("LAMBDA", depth, &[0.3])),
        theta: settings.theta.unwrap_or(tune("THETA", depth, &[0.3])),
        epsilon_px: settings.epsilon.unwrap_or(0.01),
    };
    (finest..=coarsest)
        .take(settings.levels.unwrap_or(usize::MAX))
        .enumerate()
        .map(recipe)
        .collect()
}
