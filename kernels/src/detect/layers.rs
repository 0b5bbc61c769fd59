//! Launches the layers between the input and the heads, each in the tiles that suit it.

use super::model::{CHANNEL_MULTIPLE, MAX_DEPTHWISE_CHANNELS};
use super::plan::{Matrix, Step, StepKernel};
use super::weights::Order;
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, KernelShape, Result, Size};

/// The items of a group that shares a depthwise result.
const GROUP_ITEMS: usize = 64;
/// The most tiles of a group that splits their sums into parts.
const PART_ITEMS: usize = 32;
/// A compute unit is busy with this share of the largest group that its device allows. For fewer
/// items a smaller tile is faster (measured on an H200).
const BUSY_DIVISOR: usize = 8;

/// What a work-item sums in registers.
#[derive(Clone, Copy)]
struct Tile {
    cells: usize,
    lanes: usize,
    /// Turns of the loop over channels that are unrolled.
    unroll: usize,
    /// Items that share the sum of a dense convolution.
    parts: usize,
}

impl Tile {
    /// Twelve of AVX2's sixteen registers, or 24 of NEON's 32.
    const ROWS: [Self; 1] = [Self::new(6, 16, 2, 1)];
    /// The smaller ones hide the memory's latency on the last layers, which have 169 cells.
    const TILES: [Self; 3] = [
        Self::new(4, 8, 1, 1),
        Self::new(2, 4, 2, 1),
        Self::new(1, 4, 4, 4),
    ];
    /// The largest that a Mali's 64 registers hold.
    const DIRECT: [Self; 1] = [Self::new(4, 4, 1, 1)];

    const fn new(cells: usize, lanes: usize, unroll: usize, parts: usize) -> Self {
        Self {
            cells,
            lanes,
            unroll,
            parts,
        }
    }

    /// The largest first.
    fn all_for(shape: KernelShape) -> &'static [Self] {
        match shape {
            KernelShape::Rows => &Self::ROWS,
            KernelShape::Tiles => &Self::TILES,
            KernelShape::Direct => &Self::DIRECT,
        }
    }
}

/// How the kernels of a shape read their matrices.
pub(super) fn order(shape: KernelShape) -> Order {
    match shape {
        KernelShape::Rows => Order {
            depth: 1,
            strip: Some(Tile::ROWS[0].lanes),
        },
        KernelShape::Tiles | KernelShape::Direct => Order {
            depth: 8,
            strip: None,
        },
    }
}

/// The buffers of a network.
pub(super) struct Memory {
    pub arena: Buffer<u8>,
    pub weights: Buffer<f32>,
    /// Of a value in the arena.
    pub value_bytes: usize,
}

struct Convolver {
    tile: Tile,
    dense: Kernel,
    separable: Kernel,
}

pub(super) struct LayerKernels {
    is_for_cpu: bool,
    depth: usize,
    enough_items: usize,
    /// The last has the smallest tile.
    convolvers: Vec<Convolver>,
    max_pool: Kernel,
}

impl LayerKernels {
    pub fn new(device: &Device, max_pool: Kernel) -> Result<Self> {
        let depth = order(device.shape()).depth;
        let convolver = |tile: Tile| {
            let defines = [
                ("CELLS", tile.cells),
                ("LANES", tile.lanes),
                ("UNROLL", tile.unroll),
                ("PARTS", tile.parts),
                ("PART_ITEMS", PART_ITEMS),
                ("DEPTH", depth),
                ("MAX_DEPTHWISE_CHANNELS", MAX_DEPTHWISE_CHANNELS),
            ]
            .map(|(name, value)| (name, value as i64));
            let sources = [include_str!("values.cl"), include_str!("convolve.cl")];
            let program = device.program("convolve", &sources, &defines)?;
            Ok(Convolver {
                tile,
                dense: program.kernel("convolve")?,
                separable: program.kernel("convolve_separable")?,
            })
        };
        let tiles = Tile::all_for(device.shape()).iter().copied();
        let info = device.info();
        Ok(Self {
            is_for_cpu: device.shape() == KernelShape::Rows,
            depth,
            enough_items: info.compute_units * info.max_group_size / BUSY_DIVISOR,
            convolvers: tiles.map(convolver).collect::<Result<_>>()?,
            max_pool,
        })
    }

    pub fn launch(&self, step: &Step, memory: &Memory, input: Size) -> Result<()> {
        let cells = step.result.size(input).area();
        let items = |tile: Tile| cells.div_ceil(tile.cells) * (step.result.channels / tile.lanes);
        let fills_device = |it: &Convolver| items(it.tile) >= self.enough_items;
        let first_to_fill = self.convolvers.iter().position(fills_device);
        let convolver = &self.convolvers[first_to_fill.unwrap_or(self.convolvers.len() - 1)];
        let launch = Launch {
            kernels: self,
            step,
            memory,
            result: step.result.argument(input),
            cells,
            channels: step.sources.iter().map(|source| source[2] as usize).sum(),
        };
        match step.kernel {
            StepKernel::MaxPool { radius } => launch.max_pool(radius),
            StepKernel::Dense(matrix) => launch.dense(convolver, matrix),
            StepKernel::Separable(first, second) => launch.separable(convolver, first, second),
        }
    }
}

/// One step at one size of input.
struct Launch<'a> {
    kernels: &'a LayerKernels,
    step: &'a Step,
    memory: &'a Memory,
    result: [i32; 4],
    /// Of the result.
    cells: usize,
    /// Of the input.
    channels: usize,
}

impl Launch<'_> {
    fn max_pool(&self, radius: usize) -> Result<()> {
        let grid = Grid::line(self.cells * self.step.result.channels / 8);
        let loads = (2 * radius + 1).pow(2) as f32;
        launch!(self.kernels.max_pool, grid.moving(self.bytes(1, 0)).weighted((loads + 1.0) / 2.0),
            inputs: &self.memory.arena,
            source: self.step.sources[0],
            radius: radius,
            outputs: &self.memory.arena,
            result: self.result,
        )
    }

    fn dense(&self, Convolver { tile, dense, .. }: &Convolver, matrix: Matrix) -> Result<()> {
        let (tiles, rows) = (
            self.cells.div_ceil(tile.cells),
            matrix.taps() * self.channels,
        );
        let items = tiles * self.step.result.channels / tile.lanes;
        let grid = match tile.parts {
            _ if self.kernels.is_for_cpu => Grid::groups([tiles, 1], [1, 1]),
            1 => Grid::line(items),
            parts => {
                let across = PART_ITEMS.min(dense.max_group_size() / parts).max(1);
                Grid::groups([items.div_ceil(across), 1], [across, parts])
            }
        };
        let accesses = [rows / tile.parts, self.kernels.depth]
            .map(|rows| self.product_accesses(*tile, rows, 1));
        let grid = grid.moving(self.bytes(matrix.window[1], rows));
        let [source0, source1, source2, source3] = self.step.sources;
        launch!(dense, grid.weighted(accesses[0] / accesses[1]),
            inputs: &self.memory.arena,
            source0: source0,
            source1: source1,
            source2: source2,
            source3: source3,
            window: matrix.window,
            weights: &self.memory.weights,
            matrix: matrix.first,
            slope: matrix.slope,
            residual: self.step.residual,
            outputs: &self.memory.arena,
            result: self.result,
        )
    }

    fn separable(&self, convolver: &Convolver, depthwise: Matrix, pointwise: Matrix) -> Result<()> {
        let Convolver {
            tile, separable, ..
        } = convolver;
        let items = match self.kernels.is_for_cpu {
            true => 1,
            false => GROUP_ITEMS.min(separable.max_group_size()),
        };
        let staged_channels = self.channels.next_multiple_of(CHANNEL_MULTIPLE);
        let strips = [staged_channels, self.step.result.channels].map(|it| it / tile.lanes);
        let tiles = (items / strips[1]).clamp(1, MAX_DEPTHWISE_CHANNELS / staged_channels);
        let grid = Grid::groups([self.cells.div_ceil(tiles * tile.cells), 1], [items, 1]);

        let depthwise_accesses = |taps: usize| {
            let vectors = tile.lanes / 4;
            (vectors + taps * (vectors + tile.cells) + tile.cells * vectors) as f32
        };
        let [first, second] = strips.map(|strips| (tiles * strips) as f32 / items as f32);
        let accesses = first * depthwise_accesses(depthwise.taps())
            + second * self.product_accesses(*tile, self.channels, 2);
        let once = depthwise_accesses(1) + self.product_accesses(*tile, self.kernels.depth, 2);
        let grid = grid.moving(self.bytes(depthwise.window[1], self.channels));
        launch!(separable, grid.weighted(accesses / once),
            inputs: &self.memory.arena,
            source: self.step.sources[0],
            stride: depthwise.window[1],
            weights: &self.memory.weights,
            matrices: [depthwise.first, pointwise.first],
            slopes: [depthwise.slope, pointwise.slope],
            residual: self.step.residual,
            outputs: &self.memory.arena,
            result: self.result,
            tiles: tiles,
        )
    }

    /// The loads and stores of up to 16 bytes with which a GPU makes a tile of a product, if eight
    /// inputs take `input_loads`.
    fn product_accesses(&self, tile: Tile, rows: usize, input_loads: usize) -> f32 {
        let (weights, inputs) = (
            (rows + 1) * tile.lanes / 4,
            rows * tile.cells * input_loads / 8,
        );
        (weights + inputs + 2 * tile.cells) as f32
    }

    /// What is read and written once, with `rows` of weights.
    fn bytes(&self, stride: i32, rows: usize) -> usize {
        let outputs = self.step.result.channels;
        let written = outputs * (1 + usize::from(self.step.residual != [0; 2]));
        let values = self.cells * (self.channels * stride.pow(2) as usize + written);
        values * self.memory.value_bytes + rows * outputs * size_of::<f32>()
    }
}
