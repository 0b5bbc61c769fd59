//! What follows either algorithm: the left-right check, speckle removal, the vote that gives every
//! pixel of the frame its value, and the filling of holes.

use super::Disparity;
use super::describe::Descriptors;
use super::plan::{self, Plan};
use crate::device::{Grid, Kernel, launch};
use crate::frame::PITCH_MULTIPLE;
use crate::{Buffer, Device, Image, Pool, Result, Size};

/// Around a map of cells, as in `common.cl`.
const BORDER_ROWS: usize = 3;
const BORDER_COLUMNS: usize = 16;

/// An algorithm's result for each cell.
pub(super) struct Matches {
    pub matches: Buffer<i16>,
    pub confidence: Buffer<u8>,
    /// For each cell of the right view, the match that holds there.
    pub claims: Buffer<u32>,
}

pub(super) struct CleanUp {
    device: Device,
    plan: Plan,
    pub found: Matches,
    kept: Buffer<i16>,
    values: Pool<f32>,
    confidence: Pool<u8>,
    check: Kernel,
    remove_speckles: Kernel,
    vote: Kernel,
    fill: Option<Kernel>,
}

impl CleanUp {
    pub fn new(device: &Device, plan: &Plan, fill_holes: bool) -> Result<Self> {
        let cells = plan.cells();
        let pitch = cells.width.next_multiple_of(PITCH_MULTIPLE) + BORDER_COLUMNS;
        let len = pitch * (cells.height + 2 * BORDER_ROWS) + BORDER_COLUMNS;
        let sources = [include_str!("winner.cl"), include_str!("check.cl")];
        let checks = plan::program(device, "stereo-check", &sources, 1, &[])?;
        let (sources, lanes) = ([include_str!("filter.cl")], plan::filter_lanes(device));
        let defines = [("LEVEL", plan.level), ("CELL", plan.cell_px)];
        let filters = plan::program(device, "stereo-filter", &sources, lanes, &defines)?;
        Ok(Self {
            device: device.clone(),
            plan: plan.clone(),
            found: Matches {
                matches: device.buffer(len)?,
                confidence: device.buffer(len)?,
                claims: device.buffer(len)?,
            },
            kept: device.buffer(len)?,
            values: Pool::new(device, plan.frame.area()),
            confidence: Pool::new(device, plan.frame.area()),
            check: checks.kernel("check_left_right")?,
            remove_speckles: filters.kernel("remove_speckles")?,
            vote: filters.kernel("vote_on_pixels")?,
            fill: fill_holes
                .then(|| checks.kernel("fill_holes"))
                .transpose()?,
        })
    }

    pub fn finish(&mut self, left: &Descriptors, frame: &Image<u8>) -> Result<Disparity> {
        let (plan, found) = (&self.plan, &self.found);
        let (cells, lanes) = (plan.cells(), plan::filter_lanes(&self.device));
        let result = Disparity {
            values: self.values.take()?,
            confidence: self.confidence.take()?,
            size: plan.frame,
        };
        launch!(self.check, plan::rows_or_items(&self.device, cells),
            matches: &found.matches,
            confidence: &found.confidence,
            claims: &found.claims,
            census: &left.census,
            cells: cells,
            cell_px: plan.cell_px,
            width_px: plan.width_px(),
            min_disparity_px: plan.min_disparity_px(),
        )?;
        launch!(self.remove_speckles, Grid::over(cells.cells(lanes, 1)),
            matches: &found.matches,
            confidence: &found.confidence,
            cells: cells,
            kept: &self.kept,
            claims: &found.claims,
        )?;
        launch!(self.vote, Grid::over(plan.frame.cells(lanes, 1)),
            kept: &self.kept,
            cell_confidence: &found.confidence,
            guide: &left.features,
            width_px: plan.width_px(),
            cells: cells,
            frame: frame,
            frame_size: plan.frame,
            min_disparity_px: plan.min_disparity_px(),
            limits: [plan.range.start as f32, (plan.range.end - 1) as f32],
            disparity: &result.values,
            confidence: &result.confidence,
        )?;
        if let Some(fill) = &self.fill {
            // The columns then fill the rows in which nothing was known.
            let Size { width, height } = plan.frame;
            for (lines, length, steps) in [(height, width, [1, width]), (width, height, [width, 1])]
            {
                launch!(fill, Grid::line(lines),
                    disparity: &result.values,
                    lines: lines,
                    length: length,
                    steps: steps.map(|step| step as i32),
                )?;
            }
        }
        Ok(result)
    }
}
