//! Rectifies the two views of a stream on the device.

use flowsentry_kernels::rectify::{Channel, Rectifier};
use flowsentry_kernels::{Device, Image, ImagePool, PixelLayout, Pool, Size};
use gst_video::{VideoColorRange, VideoFrameRef, VideoInfo};

use super::geometry::Rig;
use crate::failure::Result;
use crate::{input, memory};

const ALPHA: usize = 3;

pub(crate) struct Rectification {
    info: VideoInfo,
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
            subsampled: subsampled.transpose()?,
            full_size: [
                Rectifier::new(device, size, &left)?,
                Rectifier::new(device, size, right)?,
            ],
            planes: (0..info.n_planes() as usize).map(plane).collect(),
            frames: Pool::new(device, info.size()),
        })
    }

    /// A full-size plane of the left (0) or the right (1) view.
    pub fn plane(&mut self, side: usize, raw: &Image<u8>) -> Result<Image<u8>> {
        Ok(self.full_size[side].rectify(raw)?)
    }

    /// The whole left view, with no timestamps or metas. It stays on the device until somebody
    /// maps it. `raw_luma` saves an upload where that is the first plane.
    pub fn left_frame(
        &mut self,
        raw: &gst::BufferRef,
        raw_luma: &Image<u8>,
    ) -> Result<gst::Buffer> {
        let raw = VideoFrameRef::from_buffer_ref_readable(raw, &self.info)?;
        let is_luma = input::pixel_layout(&self.info) == PixelLayout::GREY;
        // An upload may wait for the device, so all of them come before the first launch.
        let mut planes = Vec::new();
        for (plane, pool) in self.planes.iter_mut().enumerate() {
            let (bytes, stride) = input::plane(&raw, plane)?;
            planes.push(match plane {
                0 if is_luma => raw_luma.clone(),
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
        Ok(memory::wrap_result(frame, ()))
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
        // Whole words are blended, and so their unused high bits stay zero.
        depth_bits: if input::is_in_low_bits(info) {
            16
        } else {
            depth_bits
        },
        black: black << (depth_bits - 8),
        target_plane_bytes: info.offset()[plane],
        target_pitch_bytes: info.stride()[plane] as usize,
    }
}
