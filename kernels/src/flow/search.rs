//! Dense inverse search on one level; see `search.cl`.

use super::level::{Half, Hint, Pair, planes};
use crate::device::{Grid, Kernel, Program, launch};
use crate::{Buffer, Device, Result, Shape, Size};

const STRIDE_PX: usize = 4;
/// On a GPU: the rows of a patch, by patches.
const GROUP: [usize; 2] = [8, 4];

pub(super) struct Search {
    search: Kernel,
    densify: Kernel,
    /// A flow with a vector for each patch. The levels use it in turn.
    patches: Buffer<Half>,
    shape: Shape,
}

impl Search {
    pub fn new(device: &Device, program: &Program, finest: Size) -> Result<Self> {
        Ok(Self {
            search: program.kernel("search_patches")?,
            densify: program.kernel("densify_patches")?,
            patches: planes(device, finest.cells(STRIDE_PX, STRIDE_PX), 2)?,
            shape: device.shape(),
        })
    }

    /// Replaces the level's flow, and warps the second frame by it.
    pub fn run(&self, pair: Pair, hint: Hint, steps: usize) -> Result<()> {
        let Pair {
            level,
            first,
            second,
        } = pair;
        let count = level.size.cells(STRIDE_PX, STRIDE_PX);
        let grid = match self.shape {
            Shape::Rows => Grid::over(count),
            _ => Grid::groups([count.width.div_ceil(GROUP[1]), count.height], GROUP),
        };
        launch!(self.search, grid.moving(5 * level.size.area() + 12 * count.area()),
            first: &first.texture,
            second: &second.texture,
            flow: &level.flow,
            size_px: level.size,
            hint: hint.vectors,
            hint_cells: hint.cells,
            hint_cells_per_px: hint.cells_per_px(level),
            hint_gain: hint.gain(level),
            steps: steps,
            patches: &self.patches,
            patch_count: count,
        )?;
        launch!(self.densify, level.grid().moving(10 * level.size.area() + 4 * count.area()),
            patches: &self.patches,
            patch_count: count,
            first: &first.texture,
            second: &second.texture,
            size_px: level.size,
            flow: &level.flow,
            warped: &level.warped,
        )
    }
}
