//! One video stream, from its origin to decoded frames in a queue.
//!
//! ```text
//! origin ! [depayloader] ! parsebin -+- damage filter ! queue ! decoder ! [thinning ! scaler] ! appsink
//!                                    '- tap, for clips
//! ```

mod choice;
mod damage;
mod decode;
mod explain;
mod gates;
mod jpeg;
mod limits;
mod logins;
mod origin;
mod output;
mod parse;
mod poll;
mod rtsp;
mod tap;
#[cfg(test)]
mod tests;
mod trust;
mod usb;

use std::sync::Arc;
use std::time::Duration;

use gst::prelude::*;

pub(crate) use self::choice::{Chain, Hardware, Inventory, Scaling};
use self::decode::Decoding;
pub(crate) use self::decode::keep_to_software;
use self::explain::flow_return;
pub(crate) use self::logins::Login;
pub(super) use self::origin::custom;
use self::origin::{Contact, Origin};
use self::output::Output;
use self::tap::StreamOrientation;
pub(crate) use self::tap::{EncodedSource, Tap};
pub(super) use self::trust::authorities;
pub(crate) use self::usb::choose_mode;
use super::frame_queue::{FrameQueue, Next, Pace};
use super::{Failure, Running, analysis, make, pad};
use crate::config::{Camera, Location};

/// Encoded pictures of a recording that are read ahead of the decoder.
const READ_AHEAD_FRAMES: u32 = 8;

/// What a source is opened from.
#[derive(Clone)]
pub(super) struct Plan {
    pub(super) camera: Camera,
    /// With none, it is the camera's `pipeline`.
    pub(super) location: Option<Location>,
    pub(super) tap: Option<Tap>,
    pub(super) inventory: &'static Inventory,
    pub(super) hardware: Hardware,
}

pub(super) struct Source {
    plan: Plan,
    pub(super) frames: Arc<FrameQueue>,
    decoding: Arc<Decoding>,
    /// Whether it is an HTTP address that has not proved to be a still picture.
    may_be_polled: bool,
    /// Why it was opened again in software, until somebody has taken that.
    pub(super) hardware_fault: Option<String>,
    pipeline: Running,
}

impl Source {
    /// `queue` makes the frame queue for the pace that the origin calls for.
    pub(super) fn open(
        plan: Plan,
        queue: impl FnOnce(Pace) -> FrameQueue,
    ) -> Result<Self, Failure> {
        let origin = Origin::of(&plan.camera, plan.location.as_ref())?;
        let pace = match (origin::reads_files(&origin.element), plan.camera.realtime) {
            (_, true) => Pace::Realtime,
            (true, false) => Pace::Lossless,
            (false, false) => Pace::Live,
        };
        Self::start(plan, &origin, Arc::new(queue(pace)))
    }

    fn start(plan: Plan, origin: &Origin, frames: Arc<FrameQueue>) -> Result<Self, Failure> {
        let (camera, queue) = (&plan.camera, make("queue")?);
        let parsed = pad(&queue, "sink")?;
        let orientation = StreamOrientation::follow(&parsed, camera, &origin.element);
        let output = Arc::new(Output::new(camera, frames.clone(), orientation.clone()));
        let decoding = Arc::new(Decoding::new(&plan, output.clone()));
        let pipeline = Running::new({
            let (frames, decoding) = (frames.clone(), Arc::downgrade(&decoding));
            let contact = origin.contact.clone();
            move |message| {
                if let Some(decoding) = decoding.upgrade() {
                    end_on(message, &contact, &frames, &decoding);
                }
            }
        });
        pipeline.use_clock(Some(&gst::SystemClock::obtain()));
        let sink = output.sink();
        pipeline.add_many([&queue, decoding.bin.upcast_ref(), &sink])?;
        decoding.insert(&pad(&queue, "src")?, &sink)?;

        let (damage, counted) = (Arc::default(), frames.clone());
        parse::connect(&pipeline, origin, &queue, Arc::clone(&damage), move || {
            counted.count(|traffic| traffic.received += 1);
        })?;
        if let Some(tap) = plan.tap.clone() {
            tap::attach(&parsed, tap, orientation);
        }
        gates::hold_back_damage(&parsed, damage, frames.clone());
        queue.set_property("max-size-time", 0u64);
        match frames.pace {
            Pace::Live => {
                gates::skip_backlog(&queue, frames.clone(), analysis::min_interval(camera))?
            }
            Pace::Lossless | Pace::Realtime => {
                queue.set_property("max-size-buffers", READ_AHEAD_FRAMES)
            }
        }

        if pipeline.set_state(gst::State::Playing).is_err() {
            frames.end(Err(Failure::camera("the source does not start")));
        }
        Ok(Self {
            may_be_polled: plan.location.is_some()
                && origin::contains(&origin.element, &["souphttpsrc"]),
            plan,
            frames,
            decoding,
            hardware_fault: None,
            pipeline,
        })
    }

    /// Goes on by itself with less hardware if that fails, and by polling after a single JPEG.
    pub(super) fn next(&mut self) -> Result<Next, Failure> {
        let next = self.frames.next();
        if matches!(next, Ok(Next::Frame(_) | Next::Waiting)) {
            return next;
        }
        let mut hardware_fault = self.decoding.hardware_fault.lock().take();
        let is_still_picture = self.may_be_polled
            && next.is_ok()
            && self.media_type().as_deref() == Some("image/jpeg")
            && self.frames.traffic().decoded == 1;
        if hardware_fault.is_none() && !is_still_picture {
            return next;
        }

        // Some cameras serve one client only, and a V4L2 device opens once.
        self.pipeline.stop();
        let (mut plan, frames) = (
            self.plan.clone(),
            Arc::new(self.frames.successor(self.is_recording())),
        );
        let has_scaled = self
            .chain()
            .is_some_and(|chain| chain.scaling != Scaling::Cpu);
        if let Some(fault) = hardware_fault.take_if(|_| has_scaled) {
            let source = plan.camera.describe_source();
            log::warn!("{source} is scaled on the CPU until it reconnects, because {fault}");
            plan.hardware = Hardware::Decodes;
        } else if hardware_fault.is_some() {
            plan.hardware = Hardware::Unused;
        }
        let origin = match &plan.location {
            Some(Location::Network(address)) if is_still_picture => {
                poll::origin(&plan.camera, address, frames.clone())?
            }
            location => Origin::of(&plan.camera, location.as_ref())?,
        };
        let hardware_fault = hardware_fault.or(self.hardware_fault.take());
        *self = Self::start(plan, &origin, frames.clone()).inspect_err(|_| frames.end(Ok(())))?;
        self.hardware_fault = hardware_fault;
        Ok(Next::Waiting)
    }

    /// Whether its end is final. A camera's is not.
    pub(super) fn is_recording(&self) -> bool {
        origin::reads_files(self.pipeline.upcast_ref())
    }

    pub(super) fn media_type(&self) -> Option<String> {
        self.decoding.media_type()
    }

    pub(super) fn chain(&self) -> Option<Chain> {
        self.decoding.chain()
    }

    pub(super) fn duration(&self) -> Option<Duration> {
        (self.pipeline.query_duration::<gst::ClockTime>()).map(Duration::from)
    }

    /// The length that a recording's own header gives.
    pub(super) fn stated_duration(&self) -> Option<Duration> {
        self.duration()
            .filter(|_| origin::states_its_length(&self.pipeline))
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        // Releases a decoder that waits for room, so that the pipeline can stop.
        self.frames.end(Ok(()));
    }
}

fn end_on(message: &gst::Message, contact: &Contact, frames: &FrameQueue, decoding: &Decoding) {
    match message.view() {
        gst::MessageView::Error(error) => {
            let failure = contact.note_error(error);
            let is_in_chain =
                (message.src()).is_some_and(|from| from.has_as_ancestor(&decoding.bin));
            if is_in_chain || flow_return(error) == Some(gst::ffi::GST_FLOW_NOT_NEGOTIATED) {
                decoding.give_up_hardware(&failure);
            }
            frames.end(Err(failure));
        }
        gst::MessageView::Eos(_) => {
            decoding.give_up_if_silent();
            frames.end(Ok(()));
        }
        _ => {}
    }
}
