//! Turns each view into what the matching cost compares.

use super::plan::{self, Plan};
use crate::device::{Grid, Kernel, launch};
use crate::frame::PITCH_MULTIPLE;
use crate::{Buffer, Device, Image, KernelShape, Result, Size};

/// Values before the first descriptor, as in `common.cl`.
pub(super) const DESCRIPTOR_LEAD: usize = 16;

/// Green, red and blue, or three times the luma.
pub(super) type View<'a> = [&'a Image<u8>; 3];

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

/// Columns that an item of `shrink_views` takes.
const SHRUNK_RUN_PX: usize = 16;

pub(super) struct DescriptorExtractor {
    lanes: usize,
    describe: Kernel,
    /// With the views that it makes, unless the plan is for their full size.
    shrink: Option<(Kernel, [Image<u8>; 2])>,
}

impl DescriptorExtractor {
    pub fn new(device: &Device, plan: &Plan) -> Result<Self> {
        let lanes = plan::lanes(device, 4);
        let defines = [
            ("FAR_PX", if plan.level == 0 { 2 } else { 1 }),
            ("CELL", plan.cell_px),
            ("ABSOLUTE", plan.absolute.into()),
        ];
        let sources = [include_str!("describe.cl")];
        let program = plan::program(device, "stereo-describe", &sources, lanes, &defines)?;
        let shrink = || -> Result<_> {
            let (sources, defines) = ([include_str!("shrink.cl")], [("LEVEL", plan.level)]);
            let program =
                plan::program(device, "stereo-shrink", &sources, SHRUNK_RUN_PX, &defines)?;
            let view = || Image::new(device, plan.view());
            Ok((program.kernel("shrink_views")?, [view()?, view()?]))
        };
        Ok(Self {
            lanes,
            describe: program.kernel("describe_views")?,
            shrink: (plan.level > 0).then(shrink).transpose()?,
        })
    }

    /// Also clears `claims`.
    pub fn describe<'a>(
        &'a self,
        plan: &Plan,
        mut views: [View<'a>; 2],
        into: &[Descriptors; 2],
        claims: &Buffer<u32>,
    ) -> Result<()> {
        if let Some((shrink, small)) = &self.shrink {
            let runs = Size::new(
                plan.frame.width.div_ceil(SHRUNK_RUN_PX),
                2 * plan.view().height,
            );
            launch!(shrink, Grid::over(runs),
                left: views[0][0],
                right: views[1][0],
                frame_size: plan.frame,
                small_left: &small[0],
                small_right: &small[1],
                small_size: plan.view(),
            )?;
            views = small.each_ref().map(|view| [view; 3]);
        }
        let (size, [left, right]) = (plan.descriptors(), views);
        let runs = Size::new(size.width.div_ceil(self.lanes), 2 * size.height);
        let bytes =
            plan.view().area() + size_of::<u32>() * into[0].census.len() + into[0].features.len();
        launch!(self.describe, Grid::over(runs).moving(2 * bytes + size_of::<u32>() * claims.len()),
            left0: left[0], left1: left[1], left2: left[2],
            right0: right[0], right1: right[1], right2: right[2],
            view_size: plan.view(),
            left_census: &into[0].census,
            left_features: &into[0].features,
            right_census: &into[1].census,
            right_features: &into[1].features,
            size: size,
            claims: claims,
        )
    }
}
