//! The TV-L1 warps on one level; see `tvl1.cl`.

use std::cell::Cell;

use super::level::{self, Level, Pair, pitch};
use super::settings::MAX_WARPS;
use crate::device::{Grid, Kernel, Program, launch};
use crate::{Buffer, Device, Error, Result, Shape, Size};

/// Rows of a tile that one work-item keeps in registers.
const STRIP: usize = 4;
/// Largest first. A tile has a work-item for each strip.
const TILES: [Size; 4] = [
    Size::new(32, 32),
    Size::new(32, 16),
    Size::new(16, 16),
    Size::new(16, 8),
];
/// Floats for each pixel of a `Cell` in `tvl1_rows.cl`.
const CELL_FLOATS: usize = 12;
/// More rows in flight than this would not fit a core's cache.
const MAX_ROW_ITERATIONS: usize = 16;
/// A band of fewer rows would be mostly halo.
const MIN_BAND_ROWS: usize = 24;

enum Form {
    Rows { rings: Buffer<f32> },
    Tiles { tile: Size },
}

pub(super) struct TvL1 {
    solve: Kernel,
    settle: Kernel,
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
        let (solve, form) = if device.shape() == Shape::Rows {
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
            settle: program.kernel("settle_warp")?,
            form,
            compute_units,
            turns: device.buffer(MAX_WARPS + 1)?,
            stamp: Cell::new(0),
        })
    }

    /// Refines the level's flow, starting from the first dual buffer. Gives the one that is current.
    pub fn run<'a>(&self, pair: Pair<'a>) -> Result<&'a Buffer<i16>> {
        let (level, recipe) = (pair.level, &pair.level.recipe);
        self.stamp.set(self.stamp.get().wrapping_add(1));
        let launches = recipe.iterations.div_ceil(self.most_iterations(level.size));
        let mut turn = 0;
        for warp in 0..recipe.warps {
            for launch in 0..launches {
                let iterations = (recipe.iterations + launch) / launches;
                self.iterate(pair, warp, launch == 0, turn, iterations)?;
                turn = 1 - turn;
            }
            launch!(self.settle, level.grid(),
                solved: &level.solved[turn],
                size_px: level.size,
                flow: &level.flow,
                with_warp: warp + 1 < recipe.warps || recipe.snaps,
                second: &pair.second.texture,
                warped: &level.warped,
                epsilon_px: recipe.epsilon_px,
                turns: &self.turns,
                warp: warp,
                stamp: self.stamp.get(),
            )?;
        }
        // If warps were skipped, this is at worst one launch behind on a level that had settled.
        Ok(&level.dual[turn])
    }

    fn iterate(
        &self,
        pair: Pair,
        warp: usize,
        begins_warp: bool,
        turn: usize,
        iterations: usize,
    ) -> Result<()> {
        let level: &Level = pair.level;
        // Texture, warped frame, links and the warp's flow; the flow and the duals both ways.
        let bytes = level.size.area() * (if begins_warp { 6 } else { 10 } + 2 * 12);
        macro_rules! solve {
            ($grid:expr, $($name:ident: $value:expr),+) => {
                launch!(self.solve, $grid.moving(bytes),
                    first: &pair.first.texture,
                    warped: &level.warped,
                    links: &pair.first.links,
                    warp_flow: &level.flow,
                    size_px: level.size,
                    flow_in: if begins_warp { &level.flow } else { &level.solved[turn] },
                    dual_in: &level.dual[turn],
                    flow_out: &level.solved[1 - turn],
                    dual_out: &level.dual[1 - turn],
                    iterations: iterations,
                    tau: level.recipe.tau,
                    theta: level.recipe.theta,
                    data_weight: level.recipe.data_weight,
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
                solve!(Grid::groups([count.width, count.height], [tile.width, tile.height / STRIP]), halo_px: halo)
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
        let items = tile.area() / STRIP;
        let local_bytes = (2 * tile.area() + items) * size_of::<[f32; 2]>();
        if items > info.max_group_size || local_bytes as u64 > info.local_memory_bytes {
            continue;
        }
        let sources = [include_str!("tvl1.cl"), include_str!("tvl1_tiles.cl")];
        let defines = [
            ("TILE_WIDTH", tile.width),
            ("TILE_HEIGHT", tile.height),
            ("STRIP", STRIP),
        ];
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
