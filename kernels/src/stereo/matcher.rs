use std::ops::Range;

use super::cells::{CellMatcher, Optimiser};
use super::csbp::Csbp;
use super::plan::Plan;
use super::post_process::PostProcessor;
use super::sgm::Sgm;
use super::survey::Survey;
use super::{Algorithm, Disparity, Settings};
use crate::{Device, Image, Result, Size};

/// The search widens by whole vectors of the cost volume.
const RANGE_STEP: usize = 16;

/// Finds the disparity of rectified pairs of one size. Nothing carries over between pairs,
/// unless [`Settings::temporal`] is set.
pub struct Matcher {
    plan: Plan,
    /// The fewest and the most disparities that are searched.
    counts: [usize; 2],
    survey: Survey,
    cells: CellMatcher,
    post_processor: PostProcessor,
}

impl Matcher {
    pub fn new(device: &Device, frame: Size, settings: &Settings) -> Result<Self> {
        let plan = Plan::new(frame, settings)?;
        let survey = Survey::new(device, &plan)?;
        let surveyed = (survey.plan.range.end - plan.range.start) as usize;
        let most = match settings.disparities {
            Some(count) => count,
            None => surveyed.clamp(plan.range.len(), Settings::MAX_DISPARITIES),
        };
        let optimiser = match settings.algorithm {
            Algorithm::Auto | Algorithm::Sgm => Optimiser::Sgm(Sgm::new(device, &plan, most)?),
            Algorithm::Csbp => Optimiser::Csbp(Csbp::new(device, &plan, &settings.csbp)?),
        };
        Ok(Self {
            counts: [plan.range.len(), most],
            survey,
            cells: CellMatcher::new(device, &plan, optimiser)?,
            post_processor: PostProcessor::new(device, &plan, settings)?,
            plan,
        })
    }

    /// The disparities that were searched in the latest pair.
    pub fn range(&self) -> Range<i32> {
        self.plan.range.clone()
    }

    /// Whether most of the latest pair lies below the lowest disparity, as it does if left and right
    /// are swapped. Waits for the device.
    pub fn seems_swapped(&self) -> Result<bool> {
        self.survey.is_mostly_below(self.plan.range.start)
    }

    /// Forgets the pairs so far, as after a cut in the video.
    pub fn reset(&mut self) -> Result<()> {
        let temporal = self.post_processor.temporal.as_ref();
        temporal.map_or(Ok(()), |filter| filter.reset())
    }

    /// Enqueues the matching of two views' luma. Unless [`Settings::disparities`] is set, it first
    /// waits for a coarse pass that tells how many the scene needs.
    pub fn compute(&mut self, left: &Image<u8>, right: &Image<u8>) -> Result<Disparity> {
        self.compute_rgb([left; 3], [right; 3])
    }

    /// From red, green and blue. Unless [`Settings::uses_colour`], only green is looked at.
    pub fn compute_rgb(
        &mut self,
        left: [&Image<u8>; 3],
        right: [&Image<u8>; 3],
    ) -> Result<Disparity> {
        for channel in left.into_iter().chain(right) {
            channel.size().check_is(self.plan.frame)?;
        }
        let views = [left, right].map(|[red, green, blue]| [green, red, blue]);
        self.survey.run(views)?;
        let ([fewest, most], start) = (self.counts, self.plan.range.start);
        if fewest < most {
            let needed = self
                .survey
                .beyond_nearest()?
                .map_or(0, |end| (end - start).max(0) as usize);
            let count = needed.next_multiple_of(RANGE_STEP).clamp(fewest, most);
            self.plan.range.end = start + count as i32;
        }
        self.cells.run(&self.plan, views)?;
        self.post_processor
            .finish(&self.plan, &self.cells, &self.survey, left[1])
    }
}
