//! A decoded frame, and what is known about it.

use std::time::{Duration, Instant};

use gst_video::VideoInfo;

use super::regions::Region;
use super::{Failure, Orientation};
use crate::event::Position;

pub(crate) struct Frame {
    /// As the decoder gave it, with its own timestamp, and not yet turned: see [`Orientation::of`].
    /// It may lie in memory that is slow to read.
    pub(crate) sample: gst::Sample,
    /// The same at the analysis size, if hardware has scaled it.
    pub(super) scaled: Option<gst::Sample>,
    /// The stream's width and height as stored. Rockchip's decoder gives a smaller `sample`.
    pub(super) stored_size: (u32, u32),
    /// The other view of a stereo pair that comes as two streams.
    pub(super) right: Option<gst::Sample>,
    /// An outside detector's boxes: this frame's, or those of the latest frame that was left out.
    pub(super) regions: Vec<Region>,
    pub(crate) position: Position,
    /// Whether it is to be analysed, or is thinned out.
    pub(crate) is_due: bool,
    /// When it left the decoder.
    pub(crate) decoded: Instant,
    /// When it was taken, on a scale that the two sources of a stereo pair share.
    pub(super) taken: Duration,
    /// The time between the source's frames.
    pub(crate) step: Duration,
}

impl Frame {
    /// The stream's width and height, upright.
    pub(crate) fn size(&self) -> (u32, u32) {
        Orientation::of(&self.sample).turn_size(self.stored_size)
    }

    /// The smallest picture of it that there is.
    pub(super) fn for_analysis(&self) -> &gst::Sample {
        self.scaled.as_ref().unwrap_or(&self.sample)
    }
}

pub(crate) fn video_info(sample: &gst::Sample) -> Result<VideoInfo, Failure> {
    let caps = (sample.caps()).ok_or_else(|| Failure::camera("a frame has no format"))?;
    Ok(VideoInfo::from_caps(caps)?)
}
