//! A frame as RGB pixels to draw on, for snapshots and `replay`.

use anyhow::Context;
use flowsentry_kernels::Size;
use gst_video::{VideoConverter, VideoFormat, VideoFrameRef, VideoInfo, VideoInfoBuilder};
use gstoclvision::canvas::{Canvas, Ink};

use super::{Orientation, video_info};

/// Below 90 the encoder halves the colour's resolution, which halves its time too.
const JPEG_QUALITY: u8 = 85;
/// A stream that claims pixels of a more extreme shape is wrong, and would need a huge picture.
const MAX_PIXEL_STRETCH: f64 = 4.0;

pub(crate) struct Picture {
    pub(crate) canvas: Canvas,
}

impl Picture {
    pub(crate) fn info((width, height): (u32, u32)) -> VideoInfoBuilder<'static> {
        VideoInfo::builder(VideoFormat::Rgbx, width, height)
    }

    /// Converts a raw frame, turned upright and scaled to `size`.
    pub(crate) fn of(sample: &gst::Sample, size: (u32, u32)) -> anyhow::Result<Self> {
        let orientation = Orientation::of(sample);
        let (width, height) = orientation.turn_size(size);
        let source_info = video_info(sample)?;
        let buffer = sample.buffer().context("the frame is empty")?;
        let source = VideoFrameRef::from_buffer_ref_readable(buffer, &source_info)?;
        // The converter refuses to change the frame rate or the interlacing.
        let info = Self::info((width, height))
            .fps(source_info.fps())
            .interlace_mode(source_info.interlace_mode())
            .build()?;
        let mut target = gst::Buffer::with_size(info.size())?;
        VideoConverter::new(&source_info, &info, None)?.frame_ref(
            &source,
            &mut VideoFrameRef::from_buffer_ref_writable(target.make_mut(), &info)?,
        );
        let stored = bytemuck::pod_collect_to_vec(&target.map_readable()?);
        let upright = turned(stored, (width, height), orientation);
        Ok(Self {
            canvas: Canvas::over(Size::new(size.0 as usize, size.1 as usize), upright),
        })
    }

    pub(crate) fn into_buffer(self) -> gst::Buffer {
        gst::Buffer::from_mut_slice(self.canvas.into_pixels().into_flattened())
    }

    pub(crate) fn into_jpeg(self) -> anyhow::Result<Vec<u8>> {
        let (Size { width, height }, mut jpeg) = (self.canvas.size(), Vec::new());
        jpeg_encoder::Encoder::new(&mut jpeg, JPEG_QUALITY).encode(
            self.canvas.into_pixels().as_flattened(),
            width.try_into()?,
            height.try_into()?,
            jpeg_encoder::ColorType::Rgba,
        )?;
        Ok(jpeg)
    }
}

fn turned(stored: Vec<Ink>, (width, height): (u32, u32), orientation: Orientation) -> Vec<Ink> {
    if orientation == Orientation::default() {
        return stored;
    }
    let mut upright = stored.clone();
    let (across, down) = orientation.turn_size((width, height));
    let centre = |at: u32, side: u32| (at as f32 + 0.5) / side as f32;
    for (at, pixel) in (0..).zip(stored) {
        let (x, y) =
            orientation.turn_point((centre(at % width, width), centre(at / width, height)));
        let to = (y * down as f32) as usize * across as usize + (x * across as f32) as usize;
        upright[to] = pixel;
    }
    upright
}

/// The size of a frame that is upright, has square pixels, and is scaled to a width within
/// `narrowest..=widest`. Encoders want it even.
pub(crate) fn fitted_size(
    sample: &gst::Sample,
    narrowest: u32,
    widest: u32,
) -> anyhow::Result<(u32, u32)> {
    let info = video_info(sample)?;
    let stretch = f64::from(info.par().numer()) / f64::from(info.par().denom());
    let stretch = stretch.clamp(MAX_PIXEL_STRETCH.recip(), MAX_PIXEL_STRETCH);
    let (across, down) = Orientation::of(sample)
        .turn_size((f64::from(info.width()) * stretch, f64::from(info.height())));
    let width = (across.round() as u32).clamp(narrowest, widest);
    let height = (down * f64::from(width) / across).round() as u32;
    Ok((width.next_multiple_of(2), height.max(1).next_multiple_of(2)))
}
