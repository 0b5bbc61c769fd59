use std::ops::Range;

use super::csbp::Csbp;
use super::describe::{DescriptorExtractor, Descriptors};
use super::plan::{Plan, Role};
use super::post_process::PostProcessor;
use super::sgm::Sgm;
use super::{Algorithm, Disparity, Settings};
use crate::{Device, Image, Result, Size};

enum Optimiser {
    Sgm(Sgm),
    Csbp(Csbp),
}

/// Finds the disparity of rectified pairs of one size. Nothing carries over between pairs,
/// unless [`Settings::temporal`] is set.
pub struct Matcher {
    plan: Plan,
    extractor: DescriptorExtractor,
    left: Descriptors,
    right: Descriptors,
    optimiser: Optimiser,
    post_processor: PostProcessor,
}

impl Matcher {
    pub fn new(device: &Device, frame: Size, settings: &Settings) -> Result<Self> {
        let plan = Plan::new(frame, settings)?;
        let optimiser = match settings.algorithm {
            Algorithm::Auto | Algorithm::Sgm => Optimiser::Sgm(Sgm::new(device, &plan)?),
            Algorithm::Csbp => Optimiser::Csbp(Csbp::new(device, &plan, &settings.csbp)?),
        };
        Ok(Self {
            optimiser,
            left: Descriptors::new(device, &plan)?,
            right: Descriptors::new(device, &plan)?,
            extractor: DescriptorExtractor::new(device, &plan)?,
            post_processor: PostProcessor::new(device, &plan, settings)?,
            plan,
        })
    }

    /// The disparities that are searched.
    pub fn range(&self) -> Range<i32> {
        self.plan.range.clone()
    }

    /// Forgets the pairs so far, as after a cut in the video.
    pub fn reset(&mut self) -> Result<()> {
        let temporal = self.post_processor.temporal.as_ref();
        temporal.map_or(Ok(()), |filter| filter.reset())
    }

    /// Enqueues the matching of two views' luma.
    pub fn compute(&mut self, left: &Image<u8>, right: &Image<u8>) -> Result<Disparity> {
        self.compute_rgb([left; 3], [right; 3])
    }

    /// From red, green and blue. Unless [`Settings::uses_colour`], only green is looked at.
    pub fn compute_rgb(
        &mut self,
        left: [&Image<u8>; 3],
        right: [&Image<u8>; 3],
    ) -> Result<Disparity> {
        for ([red, green, blue], into) in [(left, &self.left), (right, &self.right)] {
            self.extractor.describe([green, red, blue], into)?;
        }
        for &role in self.plan.roles {
            let views = match role {
                Role::RightOfBoth => [&self.right, &self.left],
                _ => [&self.left, &self.right],
            };
            match &self.optimiser {
                Optimiser::Sgm(sgm) => sgm.run(role, views, &self.post_processor.found)?,
                Optimiser::Csbp(csbp) => csbp.run(role, views, &self.post_processor.found)?,
            }
        }
        self.post_processor.finish(&self.left, left[1])
    }
}
