//! Dense inverse search on one level; see `search.cl`.

use super::level::{Half, Hint, Pair, planes};
use super::recipe::tune;
use crate::device::{Grid, Kernel, Program, launch};
use crate::{Buffer, Device, Result, Shape, Size};

const STRIDE_PX: usize = 4;
/// On a GPU: the rows of a patch, by patches.
const GROUP: [usize; 2] = [8, 4];

pub(super) struct Search {
    search: Kernel,
    densify: Kernel,
    /// Passes read one and write the other. They are sized for the finest level.
    patches: [Buffer<Half>; 2],
    shape: Shape,
}

impl Search {
    pub fn new(device: &Device, program: &Program, finest: Size) -> Result<Self> {
        let patches = || planes(device, finest.cells(STRIDE_PX, STRIDE_PX), 2);
        Ok(Self {
            search: program.kernel("search_patches")?,
            densify: program.kernel("densify_patches")?,
            patches: [patches()?, patches()?],
            shape: device.shape(),
        })
    }

    /// Replaces the level's flow, and warps the second frame by it.
    pub fn run(
        &self,
        Pair {
            level,
            first,
            second,
        }: Pair,
        hint: Hint,
    ) -> Result<()> {
        let count = level.size.cells(STRIDE_PX, STRIDE_PX);
        let grid = match self.shape {
            Shape::Rows => Grid::over(count),
            _ => Grid::groups([count.width.div_ceil(GROUP[1]), count.height], GROUP),
        };
        let mut seeds = (&level.flow, level.size, STRIDE_PX);
        for pass in 0..level.recipe.search_passes {
            let patches = &self.patches[pass % 2];
            launch!(self.search, grid.moving(4 * level.size.area() + 24 * count.area()),
                first: &first.texture,
                second: &second.texture,
                size_px: level.size,
                seeds: seeds.0,
                seed_size: seeds.1,
                seeds_per_patch: seeds.2,
                neighbour_patches: tune("REACH", pass, &[2.0, 1.0]) as usize,
                hint: hint.vectors,
                hint_cells: hint.cells,
                hint_cells_per_px: hint.cells_per_px(level),
                hint_gain: if pass == 0 { hint.gain(level) } else { 0.0 },
                steps: level.recipe.search_steps,
                damping: tune("DAMP", 0, &[0.1]),
                loyalty: tune("LOYAL", 0, &[1.0]),
                patches: patches,
                patch_count: count,
            )?;
            seeds = (patches, count, 1);
        }
        launch!(self.densify, level.grid().moving(10 * level.size.area() + 4 * count.area()),
            patches: seeds.0,
            patch_count: count,
            first: &first.texture,
            second: &second.texture,
            size_px: level.size,
            tolerance_grey: tune("TOL", 0, &[1.0]),
            flow: &level.flow,
            warped: &level.warped,
        )
    }
}
