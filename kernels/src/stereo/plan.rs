//! At what size the views are matched, and what the stages must agree on.

use std::ops::Range;

use bytemuck::Pod;

use super::Settings;
use crate::device::{Grid, Program};
use crate::frame::PITCH_MULTIPLE;
use crate::{Buffer, Device, KernelShape, Quality, Result, Size};

/// Cells around a map, which is as far as any window reaches.
const MAP_BORDER: usize = 16;
/// The values of a match; see `common.cl`.
const UNKNOWN: i32 = 1;
const LOWEST_MATCH: i32 = 256;
const STEPS_PER_PX: i32 = 32;

/// Which view is matched against the other; the values are those of `winner.cl`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    LeftAlone = 0,
    LeftOfBoth = 1,
    RightOfBoth = 2,
}

#[derive(Clone)]
pub(super) struct Plan {
    pub frame: Size,
    /// In pixels of the frame.
    pub range: Range<i32>,
    /// The views are halved this many times. A "px" is a pixel at that size.
    pub level: usize,
    /// One disparity is found for a square of this many px, 1 or 2.
    pub cell_px: usize,
    pub absolute: bool,
    pub roles: &'static [Role],
}

impl Plan {
    pub fn new(frame: Size, settings: &Settings) -> Result<Self> {
        frame.check_frame()?;
        let absolute = settings.uses_colour();
        let (level, cell_px) = match settings.quality {
            _ if absolute => (0, 1),
            Quality::Fast => (1, 2),
            Quality::Balanced => (0, 2),
            Quality::Accurate => (0, 1),
        };
        let roles: &[_] = match settings.quality {
            Quality::Accurate => &[Role::RightOfBoth, Role::LeftOfBoth],
            _ => &[Role::LeftAlone],
        };
        Ok(Self {
            frame,
            range: settings.range(frame)?,
            level,
            cell_px,
            absolute,
            roles,
        })
    }

    /// In px.
    pub fn view(&self) -> Size {
        self.frame.cells(1 << self.level, 1 << self.level)
    }

    pub fn width_px(&self) -> usize {
        self.view().width
    }

    pub fn cells(&self) -> Size {
        let side = self.cell_px << self.level;
        self.frame.cells(side, side)
    }

    /// There is a descriptor for each px of each row of cells.
    pub fn descriptors(&self) -> Size {
        Size::new(self.width_px(), self.cells().height)
    }

    pub fn min_disparity_px(&self) -> i32 {
        self.range.start >> self.level
    }

    /// How many places in the other view a cell is compared with.
    pub fn shifts(&self) -> usize {
        (((self.range.end - 1) >> self.level) + 1 - self.min_disparity_px()) as usize
    }

    /// How far to the right the first of those places lies.
    pub fn first_shift_px(&self, role: Role) -> i32 {
        match role {
            Role::RightOfBoth => self.min_disparity_px(),
            _ => 1 - self.shifts() as i32 - self.min_disparity_px(),
        }
    }

    /// The match in a map that stands for a disparity in pixels of the frame.
    pub fn match_of(&self, disparity: i32) -> i32 {
        LOWEST_MATCH + ((disparity * STEPS_PER_PX) >> self.level)
            - self.min_disparity_px() * STEPS_PER_PX
    }

    /// The reverse; none for a mark.
    pub fn disparity_of(&self, found: i32) -> Option<i32> {
        let steps = found - LOWEST_MATCH + self.min_disparity_px() * STEPS_PER_PX;
        (found > UNKNOWN).then(|| (steps << self.level) / STEPS_PER_PX)
    }

    /// A word for each cell, as `common.cl` lays them out.
    pub fn map<T: Pod>(&self, device: &Device) -> Result<Buffer<T>> {
        let cells = self.cells();
        let pitch = cells.width.next_multiple_of(PITCH_MULTIPLE) + MAP_BORDER;
        device.buffer(pitch * (cells.height + 2 * MAP_BORDER) + 2 * MAP_BORDER)
    }

    pub fn defines(&self) -> [(&'static str, usize); 2] {
        [("LEVEL", self.level), ("CELL", self.cell_px)]
    }

    /// The `search` of `winner.cl`.
    pub fn search(&self, role: Role) -> [i32; 4] {
        let (shifts, cell_px) = (self.shifts() as i32, self.cell_px as i32);
        [self.first_shift_px(role), shifts, cell_px, role as i32]
    }
}

/// Builds `common.cl` and then `sources`, for vectors of `lanes` values.
pub(super) fn program(
    device: &Device,
    name: &str,
    sources: &[&str],
    lanes: usize,
    defines: &[(&str, usize)],
) -> Result<Program> {
    let sources = [&[include_str!("common.cl")], sources].concat();
    let fixed = [
        ("LANES", lanes),
        ("MAX_DEPTH", Settings::MAX_DISPARITIES),
        ("MAP_BORDER", MAP_BORDER),
        ("LOWEST_MATCH", LOWEST_MATCH as usize),
        ("STEPS_PER_PX", STEPS_PER_PX as usize),
    ];
    let defines = fixed.iter().chain(defines);
    let defines: Vec<_> = defines.map(|&(name, value)| (name, value as i64)).collect();
    device.program(name, &sources, &defines)
}

/// Neighbouring values that an item works on: a CPU's vector, or else `on_gpu`.
pub(super) fn lanes(device: &Device, on_gpu: usize) -> usize {
    match device.shape() {
        KernelShape::Rows => 16,
        _ => on_gpu,
    }
}

/// For kernels that take a row at a time on a CPU, and else have an item for each of `items`.
pub(super) fn rows_or_items(device: &Device, items: Size) -> Grid {
    match device.shape() {
        KernelShape::Rows => Grid::groups([1, items.height], [1, 1]),
        _ => Grid::over(items),
    }
}
