//! From the matches of cells to every pixel of the frame: the interpolation of failed matches, the
//! vote that gives each pixel its value, and the optional filters.

use super::cells::{CellMatcher, Matches};
use super::plan::{self, Plan};
use super::survey::Survey;
use super::temporal::TemporalFilter;
use super::{Disparity, Settings};
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, Image, Pool, Result, Size};

/// How far a cell looks for a match where its own has failed, and to fill any hole, in px.
const MISMATCH_REACH_PX: usize = 28;
const FILL_REACH_PX: usize = 96;
/// How much of the vote must agree on a failed match. Less will do where the right view was matched
/// too, since that tells occlusions better.
const AGREEING_SIXTEENTHS: [i32; 2] = [13, 8];

pub(super) struct PostProcessor {
    device: Device,
    interpolated: Buffer<i32>,
    values: Pool<f32>,
    confidence: Pool<u8>,
    interpolate: Kernel,
    vote: Kernel,
    fill: Option<Kernel>,
    pub temporal: Option<TemporalFilter>,
}

impl PostProcessor {
    pub fn new(device: &Device, plan: &Plan, settings: &Settings) -> Result<Self> {
        let sources = [include_str!("winner.cl"), include_str!("fill.cl")];
        let fill = plan::program(
            device,
            "stereo-fill",
            &sources,
            1,
            &[("CELL", plan.cell_px)],
        )?;
        let (sources, lanes) = ([include_str!("vote.cl")], plan::lanes(device, 1));
        let vote = plan::program(device, "stereo-vote", &sources, lanes, &plan.defines())?;
        Ok(Self {
            device: device.clone(),
            interpolated: plan.map(device)?,
            values: Pool::new(device, plan.frame.area()),
            confidence: Pool::new(device, plan.frame.area()),
            interpolate: fill.kernel("interpolate_cells")?,
            vote: vote.kernel("vote_on_pixels")?,
            temporal: (settings.temporal)
                .then(|| TemporalFilter::new(device, plan))
                .transpose()?,
            fill: (settings.fill_holes)
                .then(|| fill.kernel("fill_holes"))
                .transpose()?,
        })
    }

    pub fn finish(
        &mut self,
        plan: &Plan,
        cells: &CellMatcher,
        survey: &Survey,
        frame: &Image<u8>,
    ) -> Result<Disparity> {
        let result = Disparity {
            values: self.values.take()?,
            confidence: self.confidence.take()?,
            size: plan.frame,
        };
        self.interpolate(plan, &cells.found, survey, false)?;
        self.vote(plan, frame, false, &result)?;
        if let Some(temporal) = &self.temporal {
            temporal.apply(&cells.descriptors[0], &result)?;
        }
        if let Some(fill) = &self.fill {
            self.interpolate(plan, &cells.found, survey, true)?;
            self.vote(plan, frame, true, &result)?;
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
        self.device.flush()?;
        Ok(result)
    }

    /// Interpolates the matches that have failed, or with `any_hole` occlusions too.
    fn interpolate(
        &self,
        plan: &Plan,
        found: &Matches,
        survey: &Survey,
        any_hole: bool,
    ) -> Result<()> {
        let reach_px = match (any_hole, plan.level) {
            (true, _) => FILL_REACH_PX,
            (false, 0) => MISMATCH_REACH_PX,
            // On halved views, interpolation adds more wrong matches than it mends.
            (false, _) => 0,
        };
        let side = |plan: &Plan| plan.cell_px << plan.level;
        launch!(self.interpolate, plan::rows_or_items(&self.device, plan.cells()),
            map: &found.map,
            claims: &found.claims,
            cells: plan.cells(),
            width_px: plan.width_px(),
            min_disparity_px: plan.min_disparity_px(),
            shifts: plan.shifts(),
            survey: survey.map(),
            survey_width: survey.plan.cells().width,
            survey_bits: (side(&survey.plan) / side(plan)).ilog2(),
            surveyed_range: survey.matches_within(&plan.range),
            reach_cells: reach_px / plan.cell_px,
            any_hole: any_hole,
            agreeing_sixteenths: AGREEING_SIXTEENTHS[plan.roles.len() - 1],
            result: &self.interpolated,
        )
    }

    /// Gives every pixel its value, or with `fills` only those that are still unknown.
    fn vote(&self, plan: &Plan, frame: &Image<u8>, fills: bool, result: &Disparity) -> Result<()> {
        let grid = Grid::over(plan.cells().cells(plan::lanes(&self.device, 1), 1));
        launch!(self.vote, grid.looping((plan.cell_px << plan.level).pow(2)),
            map: &self.interpolated,
            cells: plan.cells(),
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
