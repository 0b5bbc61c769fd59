//! A frame as RGB pixels to draw on, for snapshots and overlays.

use std::convert::Infallible;

use anyhow::Context;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Polyline, PrimitiveStyle, Rectangle};
use gst_video::{VideoConverter, VideoFormat, VideoFrameRef, VideoInfo};

use crate::pipeline::{Orientation, video_info};

pub(crate) const TRACK_COLOUR: Rgb888 = Rgb888::new(0, 230, 118);
pub(crate) const LINE_COLOUR: Rgb888 = Rgb888::new(255, 214, 0);
const ENCODING_PATIENCE: gst::ClockTime = gst::ClockTime::from_seconds(60);
/// A stream that claims pixels of a more extreme shape is wrong, and would need a huge picture.
const MAX_PIXEL_STRETCH: f64 = 4.0;
const BYTES_PER_PIXEL: usize = 4;

pub(crate) struct Picture {
    info: VideoInfo,
    pixels: Vec<u8>,
}

impl Picture {
    /// Converts a raw frame, turned upright and scaled to `size`.
    pub(crate) fn of(sample: &gst::Sample, size: (u32, u32)) -> anyhow::Result<Self> {
        let orientation = Orientation::of(sample);
        let (width, height) = orientation.turn_size(size);
        let source_info = video_info(sample)?;
        let buffer = sample.buffer().context("the frame is empty")?;
        let source = VideoFrameRef::from_buffer_ref_readable(buffer, &source_info)?;
        // The converter refuses to change the frame rate or the interlacing.
        let info = VideoInfo::builder(VideoFormat::Rgbx, width, height)
            .fps(source_info.fps())
            .interlace_mode(source_info.interlace_mode())
            .build()?;
        let mut target = gst::Buffer::from_mut_slice(vec![0; info.size()]);
        VideoConverter::new(&source_info, &info, None)?.frame_ref(
            &source,
            &mut VideoFrameRef::from_buffer_ref_writable(target.make_mut(), &info)?,
        );
        let pixels = turned(&target.map_readable()?, (width, height), orientation);
        Ok(Self {
            info: VideoInfo::builder(VideoFormat::Rgbx, size.0, size.1).build()?,
            pixels,
        })
    }

    /// The pixel at a position given in fractions of the picture.
    pub(crate) fn locate(&self, x: f32, y: f32) -> Point {
        let pixel = |fraction: f32, side: u32| {
            (fraction.clamp(0.0, 1.0) * (side - 1) as f32).round() as i32
        };
        Point::new(pixel(x, self.info.width()), pixel(y, self.info.height()))
    }

    /// Outlines a box given in fractions, and returns it in pixels.
    pub(crate) fn outline(
        &mut self,
        [left, top, width, height]: [f32; 4],
        colour: Rgb888,
        stroke: u32,
    ) -> Rectangle {
        let area = Rectangle::with_corners(
            self.locate(left, top),
            self.locate(left + width, top + height),
        );
        let Ok(()) = area
            .into_styled(PrimitiveStyle::with_stroke(colour, stroke))
            .draw(self);
        area
    }

    /// Joins points that are given in pixels.
    pub(crate) fn stroke(&mut self, points: &[Point], colour: Rgb888, width: u32) {
        // The library's own thick lines overflow at the corners of a large shape.
        for centre in Polyline::new(points).points() {
            let Ok(()) = self.fill_solid(
                &Rectangle::with_center(centre, Size::new_equal(width)),
                colour,
            );
        }
    }

    pub(crate) fn into_buffer(self) -> gst::Buffer {
        gst::Buffer::from_mut_slice(self.pixels)
    }

    pub(crate) fn into_jpeg(self) -> anyhow::Result<Vec<u8>> {
        let caps = self.info.to_caps()?;
        let sample = gst::Sample::builder()
            .caps(&caps)
            .buffer(&self.into_buffer())
            .build();
        let jpeg = gst_video::convert_sample(
            &sample,
            &gst::Caps::new_empty_simple("image/jpeg"),
            Some(ENCODING_PATIENCE),
        )?;
        Ok(jpeg
            .buffer()
            .context("the encoder gave nothing")?
            .map_readable()?
            .to_vec())
    }
}

impl OriginDimensions for Picture {
    fn size(&self) -> Size {
        Size::new(self.info.width(), self.info.height())
    }
}

impl DrawTarget for Picture {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        let Size { width, height } = self.size();
        for Pixel(Point { x, y }, colour) in pixels {
            if (x as u32) < width && (y as u32) < height {
                let start = (y as usize * width as usize + x as usize) * BYTES_PER_PIXEL;
                self.pixels[start..start + 3].copy_from_slice(&[
                    colour.r(),
                    colour.g(),
                    colour.b(),
                ]);
            }
        }
        Ok(())
    }
}

fn turned(stored: &[u8], (width, height): (u32, u32), orientation: Orientation) -> Vec<u8> {
    let mut upright = stored.to_vec();
    if orientation == Orientation::default() {
        return upright;
    }
    let (across, down) = orientation.turn_size((width, height));
    let centre = |at: u32, side: u32| (at as f32 + 0.5) / side as f32;
    for (at, pixel) in (0..).zip(stored.chunks_exact(BYTES_PER_PIXEL)) {
        let (x, y) =
            orientation.turn_point((centre(at % width, width), centre(at / width, height)));
        let to = (y * down as f32) as usize * across as usize + (x * across as f32) as usize;
        upright[to * BYTES_PER_PIXEL..][..BYTES_PER_PIXEL].copy_from_slice(pixel);
    }
    upright
}

/// The `video-direction` with which `videoflip` turns a frame upright.
pub(crate) fn orientation(sample: &gst::Sample) -> gst_video::VideoOrientationMethod {
    Orientation::of(sample).method()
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
