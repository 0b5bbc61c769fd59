//! A camera that has only a JPEG address, fetched again and again.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use gst::prelude::*;

use crate::config::{Address, Camera};
use crate::pipeline::frame_queue::FrameQueue;
use crate::pipeline::{Failure, Running, TICK, analysis, make};

/// An answer that is longer than this is no still picture.
const MAX_JPEG_BYTES: usize = 32 << 20;
/// The same picture again is passed on only this often. Between the pictures of a camera that
/// renews its JPEG slowly, everything would seem to stand still.
const REPEAT_INTERVAL: Duration = Duration::from_secs(1);

/// An origin with the pictures at `address`, at the analysis rate or less, until `frames` has ended.
pub(super) fn origin(
    camera: &Camera,
    address: &Address,
    frames: Arc<FrameQueue>,
) -> Result<gst::Element, Failure> {
    make("appsrc")?;
    let output = gst_app::AppSrc::builder()
        .caps(&gst::Caps::new_empty_simple("image/jpeg"))
        .format(gst::Format::Time)
        .is_live(true)
        .do_timestamp(true)
        .build();
    let period = Duration::from_secs_f64(analysis::rate(camera).recip());
    let (camera, address, origin) = (camera.clone(), address.clone(), output.clone().upcast());
    let poll = move || {
        let mut latest: Option<(Arc<[u8]>, Instant)> = None;
        while !frames.has_ended() {
            let began = Instant::now();
            // Such cameras fail now and then. If it lasts, the camera's timeout ends this source.
            if let Some(jpeg) = fetch(&camera, &address, &frames)
                && (latest.as_ref())
                    .is_none_or(|(last, at)| *last != jpeg || at.elapsed() >= REPEAT_INTERVAL)
            {
                let _ = output.push_buffer(gst::Buffer::from_slice(jpeg.clone()));
                latest = Some((jpeg, Instant::now()));
            }
            thread::sleep(period.saturating_sub(began.elapsed()));
        }
    };
    (thread::Builder::new()
        .name("jpeg-poll".to_owned())
        .spawn(poll))
    .map_err(Failure::camera)?;
    Ok(origin)
}

fn fetch(camera: &Camera, address: &Address, frames: &FrameQueue) -> Option<Arc<[u8]>> {
    let (sender, errors) = mpsc::channel();
    let pipeline = Running::new(move |message| {
        if message.type_() == gst::MessageType::Error {
            let _ = sender.send(());
        }
    });
    let http = super::origin::network(address, camera).ok()?;
    let body = gst_app::AppSink::builder()
        .sync(false)
        .max_buffers(4)
        .build();
    pipeline.chain(&[&http, body.upcast_ref()]).ok()?;
    pipeline.set_state(gst::State::Playing).ok()?;
    let mut jpeg = Vec::new();
    loop {
        let piece = body.try_pull_sample(gst::ClockTime::try_from(TICK).ok());
        if errors.try_recv().is_ok() || frames.has_ended() || jpeg.len() > MAX_JPEG_BYTES {
            return None;
        }
        match piece {
            Some(piece) => jpeg.extend_from_slice(&piece.buffer()?.map_readable().ok()?),
            None if body.is_eos() => return jpeg.starts_with(&[0xff, 0xd8]).then(|| jpeg.into()),
            None => {}
        }
    }
}
