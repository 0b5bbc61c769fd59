//! Dense inverse search on one level; see `search.cl` and `densify.cl`.

use std::cell::Cell;

use super::Flow;
use super::level::{Level, LevelFlow, Pair};
use super::recipe::{Dominant, SearchRecipe};
use crate::device::{Grid, Kernel, Program, launch};
use crate::{Buffer, Device, KernelShape, Result, Size};

const PATCH_PX: usize = 4;
/// Patches in a GPU's work-group: a Mali warp, so that its lanes all do the same part of the work.
pub(super) const GROUP_PATCHES: usize = 16;
/// The most work-items that share a patch. More would idle until the offsets are tried.
const MAX_SHARERS: usize = 16;
/// Patches in a group, and their sharers, where compute units would idle otherwise.
const IDLE_GROUP: [usize; 2] = [4, 64];
/// Vectors that a patch tries before the offsets.
const RIVALS: usize = 11;
/// For the estimates, a Mali's loads and stores in `search_patches`: of each sharer whatever it tries, of
/// a rival, of an offset, of the descent with what follows it, and of the kernel with each loop counted once.
const LOADS: [usize; 5] = [18, 15, 8, 42, 51];
/// The most work-items that fit the dominant motion, and about the most patches that they take.
pub(super) const FIT_ITEMS: usize = 64;
const FITTED_PATCHES: usize = 512;

/// A finished field that the search may start from.
#[derive(Clone, Copy)]
pub(super) struct Hint<'a> {
    pub flow: &'a Flow,
    /// 1, or -1 if the search runs against the field's direction.
    pub sign: f32,
}

/// The claims on the places of one level's patches. Each run uses one buffer and clears the other.
struct Claims {
    buffers: [Buffer<u32>; 2],
    turn: Cell<usize>,
}

pub(super) struct Search {
    search: Kernel,
    densify: Kernel,
    fit: Kernel,
    /// See `dominant.cl`.
    dominant: Buffer<[f32; 2]>,
    /// A record for each patch. The levels use it in turn.
    matches: Buffer<[u32; 4]>,
    /// By depth, as the levels.
    claims: Vec<Claims>,
    no_hint: Buffer<[f32; 2]>,
    shape: KernelShape,
    compute_units: usize,
}

impl Search {
    pub fn new(device: &Device, program: &Program, levels: &[Level]) -> Result<Self> {
        let claims = |level: &Level| -> Result<Claims> {
            let buffer = || device.buffer(patch_count(level).area());
            Ok(Claims {
                buffers: [buffer()?, buffer()?],
                turn: Cell::new(0),
            })
        };
        Ok(Self {
            search: program.kernel("search_patches")?,
            densify: program.kernel("densify_patches")?,
            fit: program.kernel("fit_dominant_motion")?,
            dominant: device.buffer(3)?,
            matches: device.buffer(patch_count(&levels[0]).area())?,
            claims: levels.iter().map(claims).collect::<Result<_>>()?,
            no_hint: device.buffer(1)?,
            shape: device.shape(),
            compute_units: device.info().compute_units,
        })
    }

    /// Makes the level's flow from the coarser one's, and warps the second frame by it.
    pub fn run(
        &self,
        pair: Pair,
        recipe: &SearchRecipe,
        coarser: Option<LevelFlow>,
        hint: Option<Hint>,
    ) -> Result<()> {
        let (level, count) = (pair.level, patch_count(pair.level));
        let Claims { buffers, turn } = &self.claims[level.recipe.depth];
        let (claims, next_claims) = (&buffers[turn.get()], &buffers[1 - turn.get()]);
        let (patches, pixels) = self.grids(level, recipe);
        let start = coarser.unwrap_or(level.flow_in(&level.flow));
        // Both frames and the coarser flow; a match, two claims and a hint for each patch.
        launch!(self.search, patches.moving(5 * level.size.area() + 32 * count.area()),
            first: pair.first,
            second: pair.second,
            size_px: level.size,
            coarse_flow: start.plane,
            coarse_size_px: start.size,
            coarse_gain: if coarser.is_some() { 2.0 } else { 0.0 },
            hint: hint.map_or(&self.no_hint, |hint| hint.flow.vectors()),
            hint_cells: hint.map_or(Size::new(1, 1), |hint| hint.flow.cells()),
            hint_cells_per_px: hint.map_or(0.0, |hint| level.scale() / hint.flow.grid() as f32),
            hint_gain: hint.map_or(0.0, |hint| hint.sign / level.scale()),
            dominant: &self.dominant,
            has_dominant: recipe.dominant == Dominant::Follow,
            far_px: recipe.far_px,
            reach_px: recipe.reach_px,
            rival_share: recipe.rival_share,
            step_gain: recipe.step_gain,
            matches: &self.matches,
            patch_count: count,
            claims: claims,
            next_claims: next_claims,
        )?;
        turn.set(1 - turn.get());
        if recipe.dominant == Dominant::Fit {
            let items = match self.shape {
                KernelShape::Rows => 1,
                _ => self.fit.max_group_size().min(FIT_ITEMS),
            };
            launch!(self.fit, Grid::groups([1, 1], [items, 1]).looping(items),
                matches: &self.matches,
                patch_count: count,
                step: count.area().div_ceil(FITTED_PATCHES) | 1,
                size_px: level.size,
                dominant: &self.dominant,
            )?;
        }
        launch!(self.densify, pixels.moving(12 * level.size.area() + 20 * count.area()),
            matches: &self.matches,
            patch_count: count,
            claims: claims,
            first: pair.first,
            second: pair.second,
            size_px: level.size,
            flow: &level.flow,
            warped: &level.warped[0],
        )
    }

    /// Of the search, and of the way from its patches to pixels.
    fn grids(&self, level: &Level, recipe: &SearchRecipe) -> (Grid, Grid) {
        let (size, count) = (level.size, patch_count(level));
        if self.shape == KernelShape::Rows {
            let shifted = Size::new(size.width + PATCH_PX / 2, size.height + PATCH_PX / 2);
            return (
                Grid::over(count),
                Grid::over(shifted.cells(PATCH_PX, PATCH_PX)),
            );
        }
        // A level with many patches fills the device without sharing them out widely.
        let wanted = if count.area() > 2048 { 4 } else { MAX_SHARERS };
        let is_free = count.cells(IDLE_GROUP[0], 1).area() <= 2 * self.compute_units;
        let [across, wanted] = match is_free && recipe.reach_px > 0 {
            true => IDLE_GROUP,
            false => [GROUP_PATCHES, wanted],
        };
        let sharers = (self.search.max_group_size() / across).clamp(1, wanted);
        let groups = [count.width.div_ceil(across), count.height];
        // The worst case, in which every patch tries every rival and offset.
        let [for_each_sharer, rival, offset, descent, compiled] = LOADS;
        let offsets = (2 * recipe.reach_px + 1).pow(2) - 1;
        let shared = RIVALS * rival + offsets * offset + descent;
        let turns = (for_each_sharer + shared.div_ceil(sharers)) as f32 / compiled as f32;
        let patches = Grid::groups(groups, [across, sharers]);
        (patches.weighted(turns), Grid::over(size))
    }
}

fn patch_count(level: &Level) -> Size {
    level.size.cells(PATCH_PX, PATCH_PX)
}
