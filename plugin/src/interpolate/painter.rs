//! Buffers to the interpolator and back.

use flowsentry_kernels::interpolate::{Component, Format, Interpolator, Plane};
use flowsentry_kernels::{Device, Quality};
use gst_video::prelude::*;
use gst_video::{VideoFrameRef, VideoInfo};

use crate::failure::Result;
use crate::input;

pub(super) struct Painter {
    info: VideoInfo,
    interpolator: Interpolator,
}

impl Painter {
    pub fn new(device: &Device, info: &VideoInfo, quality: Quality) -> Result<Self> {
        let format = info.format_info();
        let component = |index: usize| Component {
            plane: format.plane()[index] as usize,
            offset: input::component_offset(info, index),
            step: format.pixel_stride()[index] as usize,
            halved: [format.w_sub()[index] > 0, format.h_sub()[index] > 0],
            bits: format.depth()[index] as usize,
        };
        let components: Vec<_> = (0..format.n_components() as usize).map(component).collect();
        let format = Format::new(&components, input::pixel_layout(info))?;
        Ok(Self {
            info: info.clone(),
            interpolator: Interpolator::new(device, input::size(info), &format, quality)?,
        })
    }

    pub fn push(&mut self, buffer: &gst::BufferRef) -> Result<()> {
        let frame = VideoFrameRef::from_buffer_ref_readable(buffer, &self.info)?;
        let plane = |(index, &stride): (u32, &i32)| {
            Ok(Plane {
                bytes: frame.plane_data(index)?,
                // A negative stride becomes 0, which the upload refuses.
                stride: usize::try_from(stride).unwrap_or(0),
            })
        };
        let planes = (0..)
            .zip(frame.plane_stride())
            .map(plane)
            .collect::<Result<Vec<_>>>()?;
        Ok(self.interpolator.push(&planes)?)
    }

    /// A new frame, `instant` of the way from the last buffer but one to the last.
    pub fn paint(&mut self, instant: f32) -> Result<gst::Buffer> {
        let planes = self.interpolator.frame_at(instant)?;
        // Zeroed, so that the padding of rows is the same on every run.
        let mut bytes = vec![0; self.info.size()];
        for ((plane, &offset), &stride) in planes
            .iter()
            .zip(self.info.offset())
            .zip(self.info.stride())
        {
            plane.read_into(&mut bytes[offset..], stride as usize)?;
        }
        Ok(gst::Buffer::from_mut_slice(bytes))
    }

    pub fn reset(&mut self) {
        self.interpolator.reset();
    }
}
