//! Lays a canvas over a frame in the frame's own format. What is not drawn on keeps its bytes.

use gst_video::prelude::*;
use gst_video::{VideoColorRange, VideoFrameRef, VideoInfo};

use crate::canvas::Canvas;
use crate::failure::Result;
use crate::input;

pub(super) fn blend(canvas: &Canvas, frame: &mut VideoFrameRef<&mut gst::BufferRef>) -> Result<()> {
    let (info, format) = (frame.info().clone(), frame.format_info());
    // An alpha channel, the fourth, stays as it is.
    for component in 0..format.n_components().min(3) as usize {
        let plane = format.plane()[component];
        let stride = usize::try_from(info.stride()[plane as usize]).unwrap_or(0);
        let step = format.pixel_stride()[component] as usize;
        let (first, shift) = (
            input::component_offset(&info, component),
            input::word_shift(&info),
        );
        let [wide, high] = [format.w_sub(), format.h_sub()].map(|bits| 1_usize << bits[component]);
        let weights = weights(&info, component).map(|weight| (weight * 256.0).round() as i32);

        let rows = frame.plane_data_mut(plane)?.chunks_mut(stride.max(1));
        for (y, row) in (0..canvas.size().height).step_by(high).zip(rows) {
            let (upper, lower) = (canvas.row(y), canvas.row(y + high - 1));
            let samples = row.get_mut(first..).unwrap_or_default().chunks_mut(step);
            for (x, sample) in (0..upper.len()).step_by(wide).zip(samples) {
                // Two opposite corners stand for the pixels that share the sample.
                let inks = [upper[x], lower[(x + wide).min(lower.len()) - 1]];
                if inks[0][3] | inks[1][3] == 0 {
                    continue;
                }
                let twice = |part: usize| i32::from(inks[0][part]) + i32::from(inks[1][part]);
                let drawn: i32 = (0..4).map(|part| weights[part] * twice(part)).sum();
                let kept = i32::from(input::level(sample, shift)) * (510 - twice(3)) * 257 / 256;
                let level = ((drawn + kept + 256) >> 9).clamp(0, 255) as u16;
                match shift {
                    Some(shift) => sample[..2].copy_from_slice(&(level << shift).to_le_bytes()),
                    None => sample[0] = level as u8,
                }
            }
        }
    }
    Ok(())
}

/// A component as a sum of red, green, blue and one.
fn weights(info: &VideoInfo, component: usize) -> [f64; 4] {
    if info.is_rgb() {
        return std::array::from_fn(|part| f64::from(part == component));
    }
    let (red, blue) = (info.colorimetry().matrix().kr_kb()).unwrap_or((0.299, 0.114));
    let green = 1.0 - red - blue;
    let (black, luma_span, chroma_span) = match info.colorimetry().range() {
        VideoColorRange::Range16_235 => (16.0, 219.0, 224.0),
        _ => (0.0, 255.0, 255.0),
    };
    let ([r, g, b], span, zero) = match component {
        0 => ([red, green, blue], luma_span, black),
        1 => (
            [-red, -green, 1.0 - blue],
            chroma_span / (2.0 - 2.0 * blue),
            128.0,
        ),
        _ => (
            [1.0 - red, -green, -blue],
            chroma_span / (2.0 - 2.0 * red),
            128.0,
        ),
    };
    [r * span, g * span, b * span, zero].map(|weight| weight / 255.0)
}
