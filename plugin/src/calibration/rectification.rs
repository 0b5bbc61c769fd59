//! Rectifies the two views of a stream on the device.

use flowsentry_kernels::rectify::{Channel, Rectifier};
use flowsentry_kernels::{Device, Image, ImagePool, PixelLayout, Pool, Size, Uploader};
use gst_video::prelude::*;
use gst_video::{VideoColorRange, VideoFrameRef, VideoInfo};

use super::geometry::Rig;
use crate::failure::{Failure, Result};
use crate::{input, memory};

const ALPHA: usize = 3;

/// A view's pixels: a whole frame, or the half of a packed one that begins at `origin_px`.
#[derive(Clone, Copy)]
pub(crate) struct ViewPixels<'a> {
    pub frame: &'a VideoFrameRef<&'a gst::BufferRef>,
    pub origin_px: [usize; 2],
}

impl ViewPixels<'_> {
    /// The plane of `component` from the view's first pixel on, and its stride.
    fn plane(&self, component: usize) -> Result<(&[u8], usize)> {
        let format = self.frame.format_info();
        let plane = format.plane()[component];
        // A negative stride becomes 0, which an upload refuses.
        let stride = usize::try_from(self.frame.plane_stride()[plane as usize]).unwrap_or(0);
        let column = self.origin_px[0] >> format.w_sub()[component];
        let row = self.origin_px[1] >> format.h_sub()[component];
        let start = row * stride + column * format.pixel_stride()[component] as usize;
        let bytes = self.frame.plane_data(plane)?.get(start..);
        let outside = || Failure::Stream("a view lies outside its frame".into());
        Ok((bytes.ok_or_else(outside)?, stride))
    }
}

pub(crate) struct Rectified {
    /// Left and right.
    pub luma: [Image<u8>; 2],
    /// The left view, laid out as its `VideoInfo` says, with no timestamps or metas. It stays on
    /// the device until somebody maps it.
    pub left_frame: gst::Buffer,
}

pub(crate) struct Rectification {
    info: VideoInfo,
    uploader: Uploader,
    /// Left and right.
    full_size: [Rectifier; 2],
    /// For the left view's colour, where that has fewer samples.
    subsampled: Option<Rectifier>,
    planes: Vec<ImagePool<u8>>,
    frames: Pool<u8>,
}

impl Rectification {
    pub(super) fn new(device: &Device, info: &VideoInfo, rig: &Rig) -> Result<Self> {
        let (size, format) = (input::size(info), info.format_info());
        let [left, right] = rig.views.map(|view| view.map());
        let samples = |component: usize| {
            let sides = [format.w_sub(), format.h_sub()].map(|bits| 1 << bits[component]);
            size.cells(sides[0], sides[1])
        };
        let subsampled = (info.is_yuv() && samples(1) != size).then(|| {
            let step = [format.w_sub()[1], format.h_sub()[1]].map(|bits| f64::from(1 << bits));
            Rectifier::new(device, samples(1), |sample| {
                let source = left([0, 1].map(|axis| (sample[axis] + 0.5) * step[axis] - 0.5));
                [0, 1].map(|axis| (source[axis] + 0.5) / step[axis] - 0.5)
            })
        });
        let plane = |plane: usize| {
            let bytes = components(info, plane).map(|component| {
                let step = format.pixel_stride()[component] as usize;
                Size::new(samples(component).width * step, samples(component).height)
            });
            let widest = bytes.max_by_key(|bytes| bytes.width);
            ImagePool::new(device, widest.unwrap_or(size))
        };
        Ok(Self {
            info: info.clone(),
            uploader: Uploader::new(device, size, input::pixel_layout(info))?,
            subsampled: subsampled.transpose()?,
            full_size: [
                Rectifier::new(device, size, &left)?,
                Rectifier::new(device, size, right)?,
            ],
            planes: (0..info.n_planes() as usize).map(plane).collect(),
            frames: Pool::new(device, info.size()),
        })
    }

    pub fn apply(&mut self, left: ViewPixels, right: ViewPixels) -> Result<Rectified> {
        // An upload may wait for the device, so all of them come before the first launch.
        let mut upload = |view: ViewPixels| -> Result<_> {
            let (bytes, stride) = view.plane(0)?;
            Ok(self.uploader.upload(bytes, stride)?)
        };
        let raw = [upload(left)?, upload(right)?];
        let is_luma = input::pixel_layout(&self.info) == PixelLayout::GREY;
        let mut planes = Vec::new();
        for (plane, pool) in self.planes.iter_mut().enumerate() {
            let (bytes, stride) = left.plane(components(&self.info, plane).next().unwrap_or(0))?;
            planes.push(match plane {
                0 if is_luma => raw[0].clone(),
                _ => pool.upload(bytes, stride)?,
            });
        }

        let frame = self.frames.take()?;
        for (index, plane) in planes.iter().enumerate() {
            for component in components(&self.info, index) {
                let rectifier = match &mut self.subsampled {
                    Some(subsampled) if component > 0 => subsampled,
                    _ => &mut self.full_size[0],
                };
                rectifier.rectify_channel(plane, channel(&self.info, component), &frame)?;
            }
        }
        Ok(Rectified {
            luma: [
                self.full_size[0].rectify(&raw[0])?,
                self.full_size[1].rectify(&raw[1])?,
            ],
            left_frame: memory::wrap_result(frame, ()),
        })
    }
}

fn components(info: &VideoInfo, plane: usize) -> impl Iterator<Item = usize> {
    let all = 0..info.n_components() as usize;
    all.filter(move |&component| info.format_info().plane()[component] as usize == plane)
}

fn channel(info: &VideoInfo, component: usize) -> Channel {
    let format = info.format_info();
    let plane = format.plane()[component] as usize;
    let depth_bits = format.depth()[component] as usize;
    let is_limited = info.colorimetry().range() == VideoColorRange::Range16_235;
    let black = match component {
        ALPHA => 255,
        0 if info.is_yuv() && is_limited => 16,
        1 | 2 if info.is_yuv() => 128,
        _ => 0,
    };
    Channel {
        offset_bytes: input::component_offset(info, component),
        step_bytes: format.pixel_stride()[component] as usize,
        depth_bits,
        black: black << (depth_bits - 8),
        target_plane_bytes: info.offset()[plane],
        target_pitch_bytes: info.stride()[plane] as usize,
    }
}
