//! From two views to a match for each cell, of which only those are kept that can be trusted.

use super::csbp::Csbp;
use super::describe::{DescriptorExtractor, Descriptors, View};
use super::plan::{self, Plan, Role};
use super::sgm::Sgm;
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, Result};

/// Of the nearest samples of `remove_islands`, in pixels of the frame.
const SAMPLE_SPACING_PX: usize = 4;
const SAMPLE_ROWS: usize = 5;

pub(super) enum Optimiser {
    Sgm(Sgm),
    Csbp(Csbp),
}

pub(super) struct Matches {
    /// A word for each cell of the left view; see `common.cl`.
    pub map: Buffer<i32>,
    /// For each cell of the right view, the match that holds there.
    pub claims: Buffer<u32>,
}

pub(super) struct CellMatcher {
    device: Device,
    extractor: DescriptorExtractor,
    /// Left and right.
    pub descriptors: [Descriptors; 2],
    optimiser: Optimiser,
    pub found: Matches,
    despeckled: Buffer<i32>,
    check: Kernel,
    remove_speckles: Kernel,
    remove_islands: Kernel,
}

impl CellMatcher {
    pub fn new(device: &Device, plan: &Plan, optimiser: Optimiser) -> Result<Self> {
        let defines = [("CELL", plan.cell_px), ("SHRUNK", plan.level.min(1))];
        let sources = [
            include_str!("cost.cl"),
            include_str!("winner.cl"),
            include_str!("check.cl"),
        ];
        let check = plan::program(device, "stereo-check", &sources, 1, &defines)?;
        let (sources, lanes) = ([include_str!("support.cl")], plan::lanes(device, 1));
        let spacing = (SAMPLE_SPACING_PX >> plan.level)
            .div_ceil(plan.cell_px)
            .max(1);
        let defines = [("CELL", plan.cell_px), ("SPACING", spacing)];
        let support = plan::program(device, "stereo-support", &sources, lanes, &defines)?;
        Ok(Self {
            device: device.clone(),
            extractor: DescriptorExtractor::new(device, plan)?,
            descriptors: [
                Descriptors::new(device, plan)?,
                Descriptors::new(device, plan)?,
            ],
            optimiser,
            found: Matches {
                map: plan.map(device)?,
                claims: plan.map(device)?,
            },
            despeckled: plan.map(device)?,
            check: check.kernel("check_left_right")?,
            remove_speckles: support.kernel("remove_speckles")?,
            remove_islands: support.kernel("remove_islands")?,
        })
    }

    /// Leaves the result in `found`.
    pub fn run(&self, plan: &Plan, views: [View; 2]) -> Result<()> {
        let ([left, right], found, cells) = (&self.descriptors, &self.found, plan.cells());
        self.extractor
            .describe(plan, views, &self.descriptors, &found.claims)?;
        for &role in plan.roles {
            let views = match role {
                Role::RightOfBoth => [right, left],
                _ => [left, right],
            };
            match &self.optimiser {
                Optimiser::Sgm(sgm) => sgm.run(plan, role, views, found)?,
                Optimiser::Csbp(csbp) => csbp.run(plan, role, views, found)?,
            }
        }
        launch!(self.check, plan::rows_or_items(&self.device, cells),
            map: &found.map,
            claims: &found.claims,
            census: &left.census,
            features: &left.features,
            size: plan.descriptors(),
            cells: cells,
            min_disparity_px: plan.min_disparity_px(),
        )?;
        let grid = Grid::over(cells.cells(plan::lanes(&self.device, 1), 1));
        launch!(self.remove_speckles, grid, map: &found.map, cells: cells, kept: &self.despeckled)?;
        launch!(self.remove_islands, grid.looping(SAMPLE_ROWS), map: &self.despeckled, cells: cells, kept: &found.map)
    }
}
