//! The TV-L1 warps on one level; see `tvl1.cl`.

use std::cell::Cell;

use super::level::{self, Level, LevelFlow, Pair, pitch};
use super::settings::MAX_WARPS;
use crate::device::{Grid, Kernel, Program, launch};
use crate::{Buffer, Device, Error, KernelShape, Result, Size};

/// Pixels that one work-item keeps in registers, as 2x2.
const ITEM_PX: usize = 4;
/// Largest first.
const TILES: [Size; 4] = [
    Size::new(32, 32),
    Size::new(32, 16),
    Size::new(16, 16),
    Size::new(16, 8),
];
/// Floats for each pixel of a `Cell` in `tvl1_rows.cl`.
const CELL_FLOATS: usize = 14;
/// More rows in flight than this would not fit a core's cache.
const MAX_ROW_ITERATIONS: usize = 16;
/// A band of fewer rows would be mostly halo.
const MIN_BAND_ROWS: usize = 24;
/// An iteration's share of the loads and stores of `solve_tiles` on a Mali, for the estimates.
const ITERATION_SHARE: f32 = 8.0 / 57.0;

enum Form {
    Rows { rings: Buffer<f32> },
    Tiles { tile: Size },
}

pub(super) struct TvL1 {
    solve: Kernel,
    filter: Kernel,
    form: Form,
    compute_units: usize,
    /// A warp runs if the one before has put the current stamp in its place here. Each place
    /// is a cache line, so that writing one does not slow the readers of another.
    turns: Buffer<[u32; 16]>,
    stamp: Cell<u32>,
}

impl TvL1 {
    pub fn new(device: &Device, program: &Program, finest: Size) -> Result<Self> {
        let compute_units = device.info().compute_units.max(1);
        let (solve, form) = if device.shape() == KernelShape::Rows {
            let sources = [include_str!("tvl1.cl"), include_str!("tvl1_rows.cl")];
            let ring_floats = (MAX_ROW_ITERATIONS + 2) * pitch(finest) * CELL_FLOATS;
            let rings = device.buffer(bands(finest, compute_units) * ring_floats)?;
            (
                level::program(device, "tvl1", &sources, &[])?.kernel("solve_rows")?,
                Form::Rows { rings },
            )
        } else {
            largest_tiles(device)?
        };
        Ok(Self {
            solve,
            filter: program.kernel("filter_flow")?,
            form,
            compute_units,
            turns: device.buffer(MAX_WARPS + 1)?,
            stamp: Cell::new(0),
        })
    }

    /// Refines the level's flow, by which the first of its warped planes was made.
    pub fn run<'a>(&self, pair: Pair<'a>) -> Result<LevelFlow<'a>> {
        let (level, recipe) = (pair.level, &pair.level.recipe);
        self.stamp.set(self.stamp.get().wrapping_add(1));
        let launches = recipe.iterations.div_ceil(self.most_iterations(level.size));
        for warp in 0..recipe.warps {
            for launch in 0..launches {
                self.iterate(level, warp, launch, launches)?;
            }
            let solved = &level.solved[(warp + 1) * launches % 2];
            if recipe.warps == 1 && !recipe.has_median {
                return Ok(level.flow_in(solved));
            }
            let with_warp = warp + 1 < recipe.warps;
            launch!(self.filter, level.grid(if with_warp { 24 } else { 12 }),
                solved: solved,
                warped: &level.warped[warp % 2],
                size_px: level.size,
                radii_px: recipe.tuning.median_radii_px,
                unlike_grey: recipe.tuning.unlike_grey,
                flow: &level.flow,
                with_warp: with_warp,
                first: pair.first,
                second: pair.second,
                next_warped: &level.warped[1 - warp % 2],
                epsilon_px: recipe.epsilon_px,
                turns: &self.turns,
                warp: warp,
                stamp: self.stamp.get(),
            )?;
        }
        Ok(level.flow_in(&level.flow))
    }

    /// One of the `launches` that share a warp's iterations.
    fn iterate(&self, level: &Level, warp: usize, launch: usize, launches: usize) -> Result<()> {
        let (recipe, tuning) = (&level.recipe, &level.recipe.tuning);
        let iterations = (recipe.iterations + launch) / launches;
        let done = warp * launches + launch;
        let (from, to) = (done % 2, 1 - done % 2);
        let planes = 4 + usize::from(launch > 0) + usize::from(done > 0);
        macro_rules! solve {
            ($grid:expr, $($name:ident: $value:expr),+) => {
                launch!(self.solve, $grid.moving(planes * size_of::<u32>() * level.size.area()),
                    warped: &level.warped[warp % 2],
                    warp_flow: &level.flow,
                    size_px: level.size,
                    flow_in: if launch == 0 { &level.flow } else { &level.solved[from] },
                    dual_in: &level.dual[from],
                    has_dual: done > 0,
                    flow_out: &level.solved[to],
                    dual_out: &level.dual[to],
                    iterations: iterations,
                    tau: recipe.tau,
                    theta: tuning.theta,
                    weights: [tuning.brightness_weight, tuning.gradient_weight, tuning.strong_curvature, tuning.covering_px],
                    edges: [tuning.edge_grey, tuning.weakest_link],
                    turns: &self.turns,
                    warp: warp,
                    stamp: self.stamp.get(),
                    $($name: $value),+
                )
            };
        }
        match &self.form {
            Form::Rows { rings } => {
                let bands = bands(level.size, self.compute_units);
                solve!(Grid::groups([bands, 1], [1, 1]), band_rows: level.size.height.div_ceil(bands), rings: rings)
            }
            Form::Tiles { tile } => {
                let (halo, count) = tiling(level.size, *tile, iterations);
                let grid = Grid::groups(
                    [count.width, count.height],
                    [tile.width / 2, tile.height / 2],
                );
                let turns = 1.0 + (iterations as f32 - 1.0) * ITERATION_SHARE;
                solve!(grid.weighted(turns), link_step: tuning.theta / 255.0, halo_px: halo)
            }
        }
    }

    /// How many iterations one launch should run.
    fn most_iterations(&self, size: Size) -> usize {
        let Form::Tiles { tile } = self.form else {
            return MAX_ROW_ITERATIONS;
        };
        if size.width <= tile.width && size.height <= tile.height {
            return usize::MAX;
        }
        // A wide halo is wasted work, which is free only while the device has idle units.
        let (thrifty, widest) = ((tile.height / 6).max(2), tile.height / 2 - 2);
        let is_free =
            |&iterations: &usize| tiling(size, tile, iterations).1.area() <= 2 * self.compute_units;
        (thrifty..=widest).rev().find(is_free).unwrap_or(thrifty)
    }
}

fn bands(size: Size, compute_units: usize) -> usize {
    (size.height / MIN_BAND_ROWS).clamp(1, compute_units)
}

/// The halo that `iterations` need, and the tiles that then cover `size`.
fn tiling(size: Size, tile: Size, iterations: usize) -> (Size, Size) {
    let halo = |side, tile_side| if side <= tile_side { 0 } else { iterations };
    let halo = Size::new(halo(size.width, tile.width), halo(size.height, tile.height));
    (
        halo,
        size.cells(tile.width - 2 * halo.width, tile.height - 2 * halo.height),
    )
}

/// A kernel's own limit on its group is known only once it is compiled.
fn largest_tiles(device: &Device) -> Result<(Kernel, Form)> {
    let info = device.info();
    for tile in TILES {
        let items = tile.area() / ITEM_PX;
        let local_bytes = 4 * items * size_of::<[f32; 4]>();
        if items > info.max_group_size || local_bytes as u64 > info.local_memory_bytes {
            continue;
        }
        let sources = [include_str!("tvl1.cl"), include_str!("tvl1_tiles.cl")];
        let defines = [("TILE_WIDTH", tile.width), ("TILE_HEIGHT", tile.height)];
        let kernel = level::program(device, "tvl1", &sources, &defines)?.kernel("solve_tiles")?;
        if items <= kernel.max_group_size() {
            return Ok((kernel, Form::Tiles { tile }));
        }
    }
    Err(Error::Invalid(format!(
        "{} cannot run work-groups of 32: choose another device",
        info.name
    )))
}
