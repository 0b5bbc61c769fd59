//! Takes one picture from a camera, in the way that the daemon does.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Failure, Feed, Frame, Next};
use crate::config::Camera;
use crate::picture::{self, Picture};

/// For a camera that sends nothing at all, unless it has a `timeout`.
const ANSWER_PATIENCE: Duration = Duration::from_secs(8);
/// Cameras may send keyframes this far apart, and decoding begins at one.
const KEYFRAME_PATIENCE: Duration = Duration::from_secs(20);
const MAX_JPEG_WIDTH: u32 = 960;

#[derive(Debug, Serialize)]
pub(crate) struct Probe {
    #[serde(skip)]
    pub(crate) jpeg: Vec<u8>,
    /// Of the upright picture.
    pub(crate) width: u32,
    pub(crate) height: u32,
    pub(crate) codec: String,
    /// Such as `in hardware, by vah264dec and vapostproc`.
    pub(crate) decoder: String,
}

/// Blocks for up to 20 s. A failure has a plain cause and its cure.
pub(crate) fn probe(camera: &Camera) -> Result<Probe, Failure> {
    let mut feed = Feed::open(camera, None, None)?;
    let frame = first_frame(&mut feed, camera)?;
    let jpeg = picture::fitted_size(&frame.sample, 1, MAX_JPEG_WIDTH)
        .and_then(|size| Picture::of(&frame.sample, size)?.into_jpeg())
        .map_err(|cause| Failure::camera(format!("{cause:#}")))?;
    let (width, height) = frame.size();
    Ok(Probe {
        jpeg,
        width,
        height,
        codec: feed.codec(),
        decoder: feed.decoder(),
    })
}

fn first_frame(feed: &mut Feed, camera: &Camera) -> Result<Frame, Failure> {
    let start = Instant::now();
    loop {
        match feed.next()? {
            Next::Frame(frame) => return Ok(frame),
            Next::Ended => {
                return Err(Failure::camera("it ended without a picture; check its uri"));
            }
            Next::Waiting => {}
        }
        let (patience, cause, cure) = match feed.traffic().received {
            0 => (
                camera
                    .timeout
                    .unwrap_or(ANSWER_PATIENCE)
                    .min(KEYFRAME_PATIENCE),
                "no answer",
                "check the address and the port, and that the camera is on",
            ),
            _ => (
                KEYFRAME_PATIENCE,
                "data came, but no picture",
                "shorten its keyframe interval",
            ),
        };
        if start.elapsed() >= patience {
            let patience = humantime::format_duration(patience);
            return Err(Failure::camera(format!("{cause} in {patience}; {cure}")));
        }
    }
}
