//! The device memory of one pyramid level. `lanes.cl` describes each buffer.

use bytemuck::Pod;

use super::recipe::Recipe;
use crate::device::Grid;
use crate::frame::PITCH_MULTIPLE;
use crate::{Buffer, Device, Result, Shape, Size};

/// Unused values before the first row, for loads that begin left of it.
pub(super) const MARGIN: usize = 16;
/// Columns that repeat a texture's border, on each side.
pub(super) const APRON: usize = 16;

/// Half-precision floats, which only the kernels read.
pub(super) type Half = u16;

/// One frame, as the solver sees it.
pub(super) struct Features {
    pub texture: Buffer<i16>,
    pub links: Buffer<u8>,
    pub guide: Buffer<u8>,
}

pub(super) struct Level {
    pub recipe: Recipe,
    pub size: Size,
    /// Of the last two frames, which take turns.
    pub features: [Features; 2],
    /// The flow around which the current warp is linearised, and in the end the result.
    pub flow: Buffer<Half>,
    pub warped: Buffer<i16>,
    /// Launches read one of each pair and write the other.
    pub solved: [Buffer<Half>; 2],
    pub dual: [Buffer<i16>; 2],
    lanes: usize,
}

impl Level {
    pub fn new(device: &Device, size: Size, recipe: Recipe) -> Result<Self> {
        let features = || -> Result<Features> {
            let texture = device.buffer((pitch(size) + 2 * APRON) * size.height)?;
            Ok(Features {
                texture,
                links: planes(device, size, 2)?,
                guide: planes(device, size, 1)?,
            })
        };
        Ok(Self {
            recipe,
            size,
            features: [features()?, features()?],
            flow: planes(device, size, 2)?,
            warped: planes(device, size, 1)?,
            solved: [planes(device, size, 2)?, planes(device, size, 2)?],
            dual: [planes(device, size, 4)?, planes(device, size, 4)?],
            lanes: lanes(device),
        })
    }

    /// A work-item for each run of pixels.
    pub fn grid(&self) -> Grid {
        Grid::over(self.size.cells(self.lanes, 1))
    }

    /// The level's finished flow.
    pub fn result(&self) -> &Buffer<Half> {
        if self.recipe.snaps {
            &self.solved[0]
        } else {
            &self.flow
        }
    }

    /// Frame pixels along the side of one of this level's.
    pub fn scale(&self) -> f32 {
        (1 << self.recipe.level) as f32
    }
}

/// Pixels that a work-item handles at once.
pub(super) fn lanes(device: &Device) -> usize {
    if device.shape() == Shape::Rows { 16 } else { 1 }
}

pub(super) fn pitch(size: Size) -> usize {
    size.width.next_multiple_of(PITCH_MULTIPLE)
}

pub(super) fn planes<T: Pod>(device: &Device, size: Size, count: usize) -> Result<Buffer<T>> {
    device.buffer(MARGIN + count * pitch(size) * size.height)
}

/// Compiles `sources` on top of `lanes.cl`.
pub(super) fn program(
    device: &Device,
    name: &str,
    sources: &[&str],
    defines: &[(&str, usize)],
) -> Result<crate::device::Program> {
    let shared = [
        ("LANES", lanes(device)),
        ("MARGIN", MARGIN),
        ("APRON", APRON),
    ];
    let defines: Vec<_> = shared
        .iter()
        .chain(defines)
        .map(|&(name, value)| (name, value as i64))
        .collect();
    device.program(
        name,
        &[&[include_str!("lanes.cl")], sources].concat(),
        &defines,
    )
}

/// The two frames of a level, in the direction of the flow.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub level: &'a Level,
    pub first: &'a Features,
    pub second: &'a Features,
}

/// A finished field that the kernels may start from.
#[derive(Clone, Copy)]
pub(super) struct Hint<'a> {
    pub vectors: &'a Buffer<[f32; 2]>,
    pub cells: Size,
    pub grid: usize,
    /// 1, -1 if the kernels run against the field's direction, or 0 to ignore it.
    pub sign: f32,
}

impl Hint<'_> {
    pub fn cells_per_px(&self, level: &Level) -> f32 {
        level.scale() / self.grid as f32
    }

    pub fn gain(&self, level: &Level) -> f32 {
        self.sign / level.scale()
    }
}
