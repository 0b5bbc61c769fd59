//! A camera that has only a JPEG address, fetched again and again.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use gst::prelude::*;

use super::explain::is_refused_login;
use super::limits::{MAX_PICTURE_BYTES, oversized_picture};
use super::origin::Origin;
use crate::config::{Address, Camera};
use crate::pipeline::frame_queue::FrameQueue;
use crate::pipeline::{Failure, Running, TICK, analysis, make};

/// The same picture again is passed on only this often. Between the pictures of a camera that
/// renews its JPEG slowly, everything would seem to stand still.
const REPEAT_INTERVAL: Duration = Duration::from_secs(1);

/// An origin with the pictures at `address`, at the analysis rate or less, until `frames` has ended.
pub(super) fn origin(
    camera: &Camera,
    address: &Address,
    frames: Arc<FrameQueue>,
) -> Result<Origin, Failure> {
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
    Origin::new(origin, None)
}

/// Ends `frames` on a failure that asking again would only make worse.
fn fetch(camera: &Camera, address: &Address, frames: &FrameQueue) -> Option<Arc<[u8]>> {
    let give_up = |failure| frames.end(Err(failure));
    let http = Origin::network(address, camera).map_err(give_up).ok()?;
    let ((sender, errors), contact) = (mpsc::channel(), http.contact.clone());
    let pipeline = Running::new(move |message| {
        if let gst::MessageView::Error(error) = message.view() {
            let _ =
                sender.send(Some(contact.note_error(error)).filter(|_| is_refused_login(error)));
        }
    });
    let body = gst_app::AppSink::builder()
        .sync(false)
        .max_buffers(4)
        .build();
    pipeline.add_many([&http.element, body.upcast_ref()]).ok()?;
    http.element.link(&body).ok()?;
    pipeline.set_state(gst::State::Playing).ok()?;
    let mut jpeg = Vec::new();
    loop {
        let piece = body.try_pull_sample(gst::ClockTime::try_from(TICK).ok());
        if let Ok(lasting) = errors.try_recv() {
            lasting.into_iter().for_each(give_up);
            return None;
        }
        if jpeg.len() > MAX_PICTURE_BYTES {
            give_up(Failure::camera(oversized_picture()));
        }
        if frames.has_ended() {
            return None;
        }
        match piece {
            Some(piece) => {
                http.contact.note_data();
                jpeg.extend_from_slice(&piece.buffer()?.map_readable().ok()?);
            }
            None if body.is_eos() => return jpeg.starts_with(&[0xff, 0xd8]).then(|| jpeg.into()),
            None => {}
        }
    }
}
