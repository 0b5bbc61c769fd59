//! Steadies the disparity of what stands still, over frames.

use super::Disparity;
use super::describe::{DESCRIPTOR_LEAD, Descriptors};
use super::plan::{self, Plan};
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, Result};

pub(super) struct TemporalFilter {
    plan: Plan,
    /// The last left view's plane of brightness.
    last_guide: Buffer<u8>,
    means: Buffer<f32>,
    /// Each mean's weight and confidence. With no weight, it is not used.
    states: Buffer<[u8; 2]>,
    steady: Kernel,
}

impl TemporalFilter {
    pub fn new(device: &Device, plan: &Plan) -> Result<Self> {
        let sources = [include_str!("temporal.cl")];
        let program = plan::program(device, "stereo-temporal", &sources, 1, &[])?;
        let plane = Descriptors::pitch(plan) * plan.descriptors().height;
        Ok(Self {
            plan: plan.clone(),
            last_guide: device.buffer(DESCRIPTOR_LEAD + plane)?,
            means: device.buffer(plan.frame.area())?,
            states: device.buffer(plan.frame.area())?,
            steady: program.kernel("steady_disparity")?,
        })
    }

    pub fn apply(&self, left: &Descriptors, result: &Disparity) -> Result<()> {
        let plan = &self.plan;
        launch!(self.steady, Grid::over(plan.frame),
            guide: &left.features,
            last_guide: &self.last_guide,
            guide_size: plan.descriptors(),
            level_and_cell_px: [plan.level as i32, plan.cell_px as i32],
            frame_size: plan.frame,
            means: &self.means,
            states: &self.states,
            disparity: &result.values,
            confidence: &result.confidence,
        )?;
        self.last_guide.copy_from(&left.features)
    }

    pub fn reset(&self) -> Result<()> {
        self.states.clear()
    }
}
