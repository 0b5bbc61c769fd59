//! From two frames to the left view with its disparity, for one format of the left view.

use flowsentry_kernels::stereo::{self, Matcher};
use flowsentry_kernels::{Device, Image, PixelLayout, Uploader};
use gst_video::{VideoFrameRef, VideoInfo};

use super::pairing::TimedView;
use crate::calibration::{Calibration, Rectification};
use crate::failure::{Failure, Result};
use crate::input::{self, LumaInput};
use crate::meta;
use crate::meta::disparity::{DepthScale, DisparityMeta};

pub(super) struct Engine {
    device: Device,
    matcher: Matcher,
    uses_colour: bool,
    scale: Option<DepthScale>,
    rectification: Option<Rectification>,
    left: ViewInput,
    right: ViewInput,
}

impl Engine {
    pub fn new(
        device: &Device,
        view: &VideoInfo,
        settings: &stereo::Settings,
        calibration: Option<&Calibration>,
    ) -> Result<Self> {
        let fitted = calibration.map(|calibration| calibration.fit(device, view));
        let (scale, rectification) = fitted.transpose()?.unzip();
        // No match lies further off than the view is wide.
        let (mut settings, farthest) = (*settings, view.width() as i32 - 1);
        settings.min_disparity = settings.min_disparity.clamp(-farthest, farthest);
        Ok(Self {
            device: device.clone(),
            matcher: Matcher::new(device, input::size(view), &settings)?,
            uses_colour: settings.uses_colour(),
            scale,
            rectification: rectification.flatten(),
            left: ViewInput::new(device, view)?,
            right: ViewInput::new(device, view)?,
        })
    }

    pub fn view(&self) -> &VideoInfo {
        &self.left.info
    }

    pub fn reset(&mut self) -> Result<()> {
        Ok(self.matcher.reset()?)
    }

    pub fn seems_swapped(&self) -> Result<bool> {
        Ok(self.matcher.seems_swapped()?)
    }

    pub fn rectifies(&self) -> bool {
        self.rectification.is_some()
    }

    /// The left view, rectified if need be, and with a disparity if there is a `right` one.
    pub fn analyse(&mut self, left: TimedView, right: Option<TimedView>) -> Result<gst::Buffer> {
        let luma = self.left.luma.luma(&left.buffer)?;
        let views = right.map(|right| self.upload(&left, &luma, &right));
        let mut views = views.transpose()?;
        let (mut buffer, luma) = match &mut self.rectification {
            None => (left.buffer, luma),
            Some(rectification) => {
                let buffer = input::with_metadata_of(
                    &left.buffer,
                    rectification.left_frame(&left.buffer, &luma)?,
                )?;
                for (side, planes) in views.iter_mut().flatten().enumerate() {
                    for plane in planes {
                        *plane = rectification.plane(side, plane)?;
                    }
                }
                match views.as_ref().map(|[left, _]| &left[..]) {
                    Some([rectified]) => (buffer, rectified.clone()),
                    _ => (buffer, rectification.plane(0, &luma)?),
                }
            }
        };
        meta::frame::attach(buffer.make_mut(), &luma)?;
        let Some([left, right]) = views else {
            return Ok(buffer);
        };
        let disparity = match (&left[..], &right[..]) {
            ([r, g, b], [right_r, right_g, right_b]) => self
                .matcher
                .compute_rgb([r, g, b], [right_r, right_g, right_b])?,
            _ => self.matcher.compute(&left[0], &right[0])?,
        };
        DisparityMeta::attach(
            buffer.make_mut(),
            &disparity,
            self.matcher.range(),
            self.scale,
        )?;
        Ok(buffer)
    }

    /// What is compared of each view: its luma, or its red, green and blue.
    fn upload(
        &mut self,
        left: &TimedView,
        left_luma: &Image<u8>,
        right: &TimedView,
    ) -> Result<[Vec<Image<u8>>; 2]> {
        let (left_size, right_size) = (input::size(&left.info), input::size(&right.info));
        if left_size != right_size {
            return Err(Failure::Stream(format!(
                "the left view is {left_size} and the right view {right_size}: scale both to one size"
            )));
        }
        if self.right.info != right.info {
            self.right = ViewInput::new(&self.device, &right.info)?;
        }
        if self.uses_colour && left.info.is_rgb() && right.info.is_rgb() {
            return Ok([
                self.left.colours(&left.buffer)?,
                self.right.colours(&right.buffer)?,
            ]);
        }
        Ok([
            vec![left_luma.clone()],
            vec![self.right.luma.luma(&right.buffer)?],
        ])
    }
}

struct ViewInput {
    info: VideoInfo,
    luma: LumaInput,
    /// For red, green and blue, if the format has them. They allocate when first used.
    colours: Vec<Uploader>,
}

impl ViewInput {
    fn new(device: &Device, info: &VideoInfo) -> Result<Self> {
        let mut colours = Vec::new();
        if let PixelLayout::Rgb { step, offsets } = input::pixel_layout(info) {
            for offset in offsets {
                let layout = PixelLayout::Luma { step, offset };
                colours.push(Uploader::new(device, input::size(info), layout)?);
            }
        }
        Ok(Self {
            info: info.clone(),
            luma: LumaInput::new(device, info)?,
            colours,
        })
    }

    fn colours(&mut self, buffer: &gst::BufferRef) -> Result<Vec<Image<u8>>> {
        let frame = VideoFrameRef::from_buffer_ref_readable(buffer, &self.info)?;
        let (bytes, stride) = input::plane(&frame, 0)?;
        let upload = |colour: &mut Uploader| Ok(colour.upload(bytes, stride)?);
        self.colours.iter_mut().map(upload).collect()
    }
}
