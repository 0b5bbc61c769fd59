//! What follows either algorithm: the left-right check, speckle removal, the interpolation of failed
//! matches, the vote that gives every pixel of the frame its value, and the optional filters.

use super::describe::Descriptors;
use super::plan::{self, Plan};
use super::temporal::TemporalFilter;
use super::{Disparity, Settings};
use crate::device::{Grid, Kernel, launch};
use crate::frame::PITCH_MULTIPLE;
use crate::{Buffer, Device, Image, Pool, Result, Size};

/// Around a map of cells, as in `common.cl`.
const BORDER_ROWS: usize = 3;
const BORDER_COLUMNS: usize = 16;
/// How far a cell looks for a match where its own has failed, and to fill any hole, in px.
const MISMATCH_REACH_PX: usize = 32;
const FILL_REACH_PX: usize = 96;
/// How much of the vote must agree on a failed match. Less will do where the right view was matched
/// too, since that tells occlusions better.
const AGREEING_SIXTEENTHS: [i32; 2] = [13, 8];

/// An algorithm's result for each cell.
pub(super) struct Matches {
    pub matches: Buffer<i16>,
    pub confidence: Buffer<u8>,
    /// For each cell of the right view, the match that holds there.
    pub claims: Buffer<u32>,
}

pub(super) struct PostProcessor {
    device: Device,
    plan: Plan,
    pub found: Matches,
    kept: Buffer<i16>,
    interpolated: Buffer<i16>,
    values: Pool<f32>,
    confidence: Pool<u8>,
    check: Kernel,
    remove_speckles: Kernel,
    vote: Kernel,
    interpolate: Kernel,
    fill: Option<Kernel>,
    pub temporal: Option<TemporalFilter>,
}

impl PostProcessor {
    pub fn new(device: &Device, plan: &Plan, settings: &Settings) -> Result<Self> {
        let cells = plan.cells();
        let pitch = cells.width.next_multiple_of(PITCH_MULTIPLE) + BORDER_COLUMNS;
        let len = pitch * (cells.height + 2 * BORDER_ROWS) + BORDER_COLUMNS;
        let sources = [
            include_str!("winner.cl"),
            include_str!("check.cl"),
            include_str!("fill.cl"),
        ];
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
            interpolated: device.buffer(len)?,
            values: Pool::new(device, plan.frame.area()),
            confidence: Pool::new(device, plan.frame.area()),
            check: checks.kernel("check_left_right")?,
            remove_speckles: filters.kernel("remove_speckles")?,
            vote: filters.kernel("vote_on_pixels")?,
            interpolate: checks.kernel("interpolate_cells")?,
            temporal: (settings.temporal)
                .then(|| TemporalFilter::new(device, plan))
                .transpose()?,
            fill: (settings.fill_holes)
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
        )?;
        self.vote(left, frame, false, &result)?;
        if let Some(temporal) = &self.temporal {
            temporal.apply(left, &result)?;
        }
        if let Some(fill) = &self.fill {
            self.vote(left, frame, true, &result)?;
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
        found.claims.clear()?;
        self.device.flush()?;
        Ok(result)
    }

    /// The kept matches with those that failed interpolated, or with `any_hole` occlusions too.
    fn interpolate(&self, left: &Descriptors, any_hole: bool) -> Result<&Buffer<i16>> {
        let plan = &self.plan;
        let reach_px = if any_hole {
            FILL_REACH_PX
        } else {
            MISMATCH_REACH_PX
        };
        launch!(self.interpolate, plan::rows_or_items(&self.device, plan.cells()),
            kept: &self.kept,
            claims: &self.found.claims,
            guide: &left.features,
            cells: plan.cells(),
            cell_px: plan.cell_px,
            width_px: plan.width_px(),
            min_disparity_px: plan.min_disparity_px(),
            reach_cells: reach_px / plan.cell_px,
            any_hole: any_hole,
            agreeing_sixteenths: AGREEING_SIXTEENTHS[plan.roles.len() - 1],
            result: &self.interpolated,
        )?;
        Ok(&self.interpolated)
    }

    /// Gives every pixel its value, or with `fills` only those that are still unknown.
    fn vote(
        &self,
        left: &Descriptors,
        frame: &Image<u8>,
        fills: bool,
        result: &Disparity,
    ) -> Result<()> {
        let (plan, found) = (&self.plan, &self.found);
        let (cells, lanes) = (plan.cells(), plan::filter_lanes(&self.device));
        // On halved views, interpolation adds more wrong matches than it mends.
        let kept = match fills || plan.level == 0 {
            true => self.interpolate(left, fills)?,
            false => &self.kept,
        };
        launch!(self.vote, Grid::over(plan.frame.cells(lanes, 1)),
            kept: kept,
            cell_confidence: &found.confidence,
            guide: &left.features,
            width_px: plan.width_px(),
            cells: cells,
            frame: frame,
            frame_size: plan.frame,
            min_disparity_px: plan.min_disparity_px(),
            limits: [plan.range.start as f32, (plan.range.end - 1) as f32],
            only_unknown: fills,
            disparity: &result.values,
            confidence: &result.confidence,
        )
    }
}
