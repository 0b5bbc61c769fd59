//! Takes one picture from a camera, in the way that the daemon does.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::picture::{self, Picture};
use super::{EncodedSource, Failure, Feed, Frame, Login, Next, Orientation, TICK};
use crate::config::{Camera, Location};

/// For a camera that sends nothing at all, unless it has a `timeout`.
const ANSWER_PATIENCE: Duration = Duration::from_secs(8);
/// Cameras may send keyframes this far apart, and decoding begins at one.
const KEYFRAME_PATIENCE: Duration = Duration::from_secs(20);
const CHECK_ADDRESS: &str = "check the address and the port, and that the camera is on";
const SEND_KEYFRAMES: &str = "shorten its keyframe interval";
const MAX_JPEG_WIDTH: u32 = 960;

#[derive(Debug)]
pub(crate) struct Probe {
    pub(crate) jpeg: Vec<u8>,
    pub(crate) orientation: Orientation,
    /// Of the upright picture.
    pub(crate) width: u32,
    pub(crate) height: u32,
    pub(crate) codec: String,
    /// Such as `in hardware, by vah264dec and vapostproc`.
    pub(crate) decoder: String,
}

/// Also tries `record-uri`. Blocks for up to 20 s for each. A failure has a plain cause and its cure.
pub(crate) fn probe(camera: &Camera) -> Result<Probe, Failure> {
    for login in camera.addresses().filter_map(Login::of) {
        login.shorten_rest();
    }
    let mut feed = Feed::open(camera, None, None)?;
    let frame = (next_frame(&mut feed, camera)?)
        .ok_or_else(|| Failure::camera("it ended without a picture; check its address"))?;
    let jpeg = picture::fitted_size(&frame.sample, 1, MAX_JPEG_WIDTH)
        .and_then(|size| Picture::of(&frame.sample, size)?.into_jpeg())
        .map_err(|cause| Failure::camera(format!("{cause:#}")))?;
    let (width, height) = frame.size();
    let probe = Probe {
        jpeg,
        orientation: Orientation::of(&frame.sample),
        width,
        height,
        codec: feed.codec(),
        decoder: feed.decoder(),
    };
    drop(feed);
    if let Some(location) = (camera.record_uri.as_ref()).filter(|_| camera.clips != Some(false)) {
        await_encoded(camera, location)
            .map_err(|cause| Failure::camera(format!("record-uri: {cause}")))?;
    }
    Ok(probe)
}

fn await_encoded(camera: &Camera, location: &Location) -> Result<(), Failure> {
    let (sender, pictures) = mpsc::sync_channel(1);
    let tap = Arc::new(move |_: &gst::Sample, _| {
        let _ = sender.try_send(());
    });
    let (source, start) = (EncodedSource::open(camera, location, tap)?, Instant::now());
    while pictures.recv_timeout(TICK).is_err() {
        if let Some(failure) = source.failure() {
            return Err(failure);
        }
        if start.elapsed() >= KEYFRAME_PATIENCE {
            let patience = humantime::format_duration(KEYFRAME_PATIENCE);
            return Err(Failure::camera(format!(
                "no picture in {patience}; check its address"
            )));
        }
    }
    Ok(())
}

/// For a caller that does not reconnect. `None` at the end of the stream.
pub(crate) fn next_frame(feed: &mut Feed, camera: &Camera) -> Result<Option<Frame>, Failure> {
    let start = Instant::now();
    let answer_patience = KEYFRAME_PATIENCE.min(camera.timeout.unwrap_or(ANSWER_PATIENCE));
    loop {
        match feed.next()? {
            Next::Frame(frame) => return Ok(Some(frame)),
            Next::Ended => return Ok(None),
            Next::Waiting => {}
        }
        let (patience, cause, cure) = match feed.traffic().received {
            0 => (answer_patience, "no answer", CHECK_ADDRESS),
            _ => (
                KEYFRAME_PATIENCE,
                "data came, but no picture",
                SEND_KEYFRAMES,
            ),
        };
        if start.elapsed() >= patience {
            let patience = humantime::format_duration(patience);
            return Err(Failure::camera(format!("{cause} in {patience}; {cure}")));
        }
    }
}
