//! At what size the views are matched, and what the stages must agree on.

use std::ops::Range;

use super::Settings;
use crate::device::{Grid, Program};
use crate::{Device, KernelShape, Quality, Result, Size};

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
    /// The views are halved this many times, 0 or 1. A "px" is a pixel at that size.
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

    pub fn width_px(&self) -> usize {
        self.frame.width.div_ceil(1 << self.level)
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
    let fixed = [("LANES", lanes), ("MAX_DEPTH", Settings::MAX_DISPARITIES)];
    let defines = fixed.iter().chain(defines);
    let defines: Vec<_> = defines.map(|&(name, value)| (name, value as i64)).collect();
    device.program(name, &sources, &defines)
}

/// Neighbouring pixels or cells that an item of an image filter works on.
pub(super) fn filter_lanes(device: &Device) -> usize {
    if device.shape() == KernelShape::Rows {
        16
    } else {
        1
    }
}

/// For kernels that take a row at a time on a CPU, and else have an item for each of `items`.
pub(super) fn rows_or_items(device: &Device, items: Size) -> Grid {
    match device.shape() {
        KernelShape::Rows => Grid::groups([1, items.height], [1, 1]),
        _ => Grid::over(items),
    }
}
