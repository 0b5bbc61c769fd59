//! Samples a frame's colour for the background model, whatever its format.

use flowsentry_kernels::Size;
use gst_video::prelude::*;
use gst_video::{VideoFrameRef, VideoInfo};

use crate::failure::{Failure, Result};
use crate::input;

/// BT.601's U and V from red, green and blue, in 256ths.
const TO_UV: [[i32; 3]; 2] = [[-38, -74, 112], [112, -94, -18]];

pub(super) struct ChromaSampler {
    info: VideoInfo,
    size: Size,
    /// Pixels of the frame from one sample to the next.
    step: usize,
    samples: Vec<[u8; 2]>,
    /// Each component of one row of samples.
    rows: [Vec<u8>; 3],
}

impl ChromaSampler {
    pub fn new(info: &VideoInfo, size: Size, step: usize) -> Self {
        Self {
            info: info.clone(),
            size,
            step,
            samples: vec![[0; 2]; size.area()],
            rows: std::array::from_fn(|_| vec![0; size.width]),
        }
    }

    /// U and V row by row, or `None` for a grey format.
    pub fn sample(&mut self, buffer: &gst::BufferRef) -> Result<Option<&[[u8; 2]]>> {
        let format = self.info.format_info();
        if format.is_gray() {
            return Ok(None);
        }
        let frame = VideoFrameRef::from_buffer_ref_readable(buffer, &self.info)?;
        for (y, samples) in self.samples.chunks_mut(self.size.width).enumerate() {
            for component in usize::from(format.is_yuv())..3 {
                read_row(&frame, component, y, self.step, &mut self.rows[component])?;
            }
            let [first, second, third] = &self.rows;
            if format.is_yuv() {
                samples
                    .iter_mut()
                    .zip(second.iter().zip(third))
                    .for_each(|(sample, (&u, &v))| *sample = [u, v]);
                continue;
            }
            for (x, sample) in samples.iter_mut().enumerate() {
                let [red, green, blue] = [first[x], second[x], third[x]].map(i32::from);
                *sample =
                    TO_UV.map(|[r, g, b]| (128 + ((r * red + g * green + b * blue) >> 8)) as u8);
            }
        }
        Ok(Some(&self.samples))
    }
}

/// Fills `row` with a component of every `step`th pixel, in the `y`th of such rows.
fn read_row(
    frame: &VideoFrameRef<&gst::BufferRef>,
    component: usize,
    y: usize,
    step: usize,
    row: &mut [u8],
) -> Result<()> {
    let format = frame.format_info();
    let (bytes, stride) = input::plane(frame, format.plane()[component] as usize)?;
    let shift = input::word_shift(frame.info());
    let start = ((y * step) >> format.h_sub()[component]) * stride
        + input::component_offset(frame.info(), component);
    let step_bytes =
        (step >> format.w_sub()[component]) * format.pixel_stride()[component] as usize;
    let bytes =
        bytes.get(start..=start + (row.len() - 1) * step_bytes + usize::from(shift.is_some()));
    let bytes =
        bytes.ok_or_else(|| Failure::Stream("a frame is smaller than its caps say".into()))?;
    if step_bytes == 1 {
        row.copy_from_slice(bytes);
        return Ok(());
    }
    for (level, sample) in row.iter_mut().zip(bytes.chunks(step_bytes)) {
        *level = input::level(sample, shift);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use gst_video::{VideoConverter, VideoFormat};

    use super::*;

    #[test]
    fn every_format_gives_the_same_colours() {
        gst::init().unwrap();
        let info = |format| VideoInfo::builder(format, 37, 33).build().unwrap();
        let rgb = info(VideoFormat::Rgbx);
        let pixel = |at: usize| {
            if at % 37 < 16 {
                [200, 40, 40, 0]
            } else {
                [40, 40, 200, 0]
            }
        };
        let picture = gst::Buffer::from_slice(Vec::from_iter((0..37 * 33).flat_map(pixel)));
        for format in crate::formats::FORMATS {
            let info = info(format);
            let mut buffer = gst::Buffer::with_size(info.size()).unwrap();
            VideoConverter::new(&rgb, &info, None).unwrap().frame_ref(
                &VideoFrameRef::from_buffer_ref_readable(picture.as_ref(), &rgb).unwrap(),
                &mut VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &info).unwrap(),
            );
            for (step, size) in [(2, Size::new(19, 17)), (4, Size::new(10, 9))] {
                let mut sampler = ChromaSampler::new(&info, size, step);
                let samples = sampler.sample(&buffer).unwrap();
                assert_eq!(samples.is_none(), info.is_gray(), "{format}");
                let corners = samples.map(|samples| [samples[0], samples[size.area() - 1]]);
                for (seen, true_level) in
                    corners.iter().flatten().flatten().zip([104, 198, 198, 117])
                {
                    assert!(seen.abs_diff(true_level) <= 3, "{format}: {corners:?}");
                }
            }
        }
    }
}
