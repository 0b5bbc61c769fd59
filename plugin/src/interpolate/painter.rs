//! Buffers to the interpolator and back.

use flowsentry_kernels::interpolate::{Interpolator, Plane};
use flowsentry_kernels::{Device, Image, Quality};
use gst_video::prelude::*;
use gst_video::{VideoFrameRef, VideoInfo};

use crate::failure::Result;
use crate::{formats, input};

pub(super) struct Painter {
    info: VideoInfo,
    /// Whether the caps are of DMA-BUFs, whose layout downstream need not understand.
    copies_input: bool,
    interpolator: Interpolator,
}

impl Painter {
    pub fn new(device: &Device, caps: &gst::CapsRef, quality: Quality) -> Result<Self> {
        let info = &formats::video_info(caps)?;
        let format = input::format(info)?;
        Ok(Self {
            info: info.clone(),
            copies_input: formats::is_dma_buf(caps),
            interpolator: Interpolator::new(device, input::size(info), &format, quality)?,
        })
    }

    pub fn info(&self) -> &VideoInfo {
        &self.info
    }

    /// Gives the frame as it may go downstream.
    pub fn push(&mut self, buffer: gst::Buffer) -> Result<gst::Buffer> {
        let plane = |index| input::dma_buf_plane(&buffer, &self.info, index);
        let planes: Option<Vec<_>> = (0..self.info.n_planes() as usize).map(plane).collect();
        if !planes.map_or(Ok(false), |planes| self.interpolator.import(&planes))? {
            self.upload(&buffer)?;
        }
        if !self.copies_input {
            return Ok(buffer);
        }
        let copy = self.fetch(self.interpolator.last_frame())?;
        input::with_metadata_of(&buffer, copy)
    }

    fn upload(&mut self, buffer: &gst::BufferRef) -> Result<()> {
        let frame = VideoFrameRef::from_buffer_ref_readable(buffer, &self.info)?;
        let plane = |index| {
            let (bytes, stride) = input::plane(&frame, index)?;
            Ok(Plane { bytes, stride })
        };
        let planes = (0..frame.n_planes() as usize)
            .map(plane)
            .collect::<Result<Vec<_>>>()?;
        Ok(self.interpolator.push(&planes)?)
    }

    /// A new frame, `instant` of the way from the last buffer but one to the last.
    pub fn paint(&mut self, instant: f32) -> Result<gst::Buffer> {
        let planes = self.interpolator.frame_at(instant)?;
        self.fetch(&planes)
    }

    fn fetch(&self, planes: &[Image<u8>]) -> Result<gst::Buffer> {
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
