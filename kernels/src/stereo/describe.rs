//! Turns each view into what the matching cost compares.

use super::plan::{self, Plan};
use crate::device::{Grid, Kernel, launch};
use crate::frame::PITCH_MULTIPLE;
use crate::{Buffer, Device, Image, KernelShape, Result};

/// Values before the first descriptor, as in `common.cl`.
pub(super) const DESCRIPTOR_LEAD: usize = 16;

pub(super) struct Descriptors {
    pub census: Buffer<u32>,
    /// It begins with the plane of brightness.
    pub features: Buffer<u8>,
}

impl Descriptors {
    pub fn new(device: &Device, plan: &Plan) -> Result<Self> {
        let plane = Self::pitch(plan) * plan.descriptors().height;
        // The layouts of `common.cl`.
        let (words, planes) = match device.shape() {
            KernelShape::Rows => (1, 3),
            _ => (2, 1),
        };
        Ok(Self {
            census: device.buffer(words * (DESCRIPTOR_LEAD + plane))?,
            features: device.buffer(DESCRIPTOR_LEAD + planes * plane)?,
        })
    }

    pub fn pitch(plan: &Plan) -> usize {
        plan.width_px().next_multiple_of(PITCH_MULTIPLE)
    }
}

pub(super) struct DescriptorExtractor {
    plan: Plan,
    lanes: usize,
    describe: Kernel,
}

impl DescriptorExtractor {
    pub fn new(device: &Device, plan: &Plan) -> Result<Self> {
        let lanes = plan::filter_lanes(device);
        let defines = [
            ("LEVEL", plan.level),
            ("CELL", plan.cell_px),
            ("ABSOLUTE", plan.absolute.into()),
        ];
        let sources = [include_str!("describe.cl")];
        let program = plan::program(device, "stereo-describe", &sources, lanes, &defines)?;
        Ok(Self {
            plan: plan.clone(),
            lanes,
            describe: program.kernel("describe_view")?,
        })
    }

    /// `channels` are green, red and blue, or three times the luma.
    pub fn describe(&self, channels: [&Image<u8>; 3], into: &Descriptors) -> Result<()> {
        for channel in channels {
            channel.size().check_is(self.plan.frame)?;
        }
        let size = self.plan.descriptors();
        let bytes =
            self.plan.frame.area() + size_of::<u32>() * into.census.len() + into.features.len();
        launch!(self.describe, Grid::over(size.cells(self.lanes, 1)).moving(bytes),
            channel0: channels[0],
            channel1: channels[1],
            channel2: channels[2],
            frame_size: self.plan.frame,
            census: &into.census,
            features: &into.features,
            size: size,
        )
    }
}
