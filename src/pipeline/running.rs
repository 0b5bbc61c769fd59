//! GStreamer pipelines and elements, with failures in the owner's words.

use std::ops::Deref;
use std::sync::mpsc;
use std::time::Duration;

use gst::prelude::*;

use super::Failure;

/// A pipeline that takes longer to stop is left to finish by itself.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

const INSTALL: &str =
    "install gstreamer1.0-plugins-base, -good, -bad and -ugly, and gstreamer1.0-libav";

pub(crate) fn make(factory: &str) -> Result<gst::Element, Failure> {
    gst::ElementFactory::make(factory).build().map_err(|_| {
        Failure::camera(format!(
            "the GStreamer element {factory} is missing; {INSTALL}"
        ))
    })
}

/// `line` must have no text of a user's in it: that is set as a property.
pub(crate) fn launch(line: &str) -> Result<gst::Bin, Failure> {
    let flags = gst::ParseFlags::FATAL_ERRORS;
    let bin = gst::parse::bin_from_description_full(line, false, None, flags)
        .map_err(|cause| Failure::camera(format!("{cause}; {INSTALL}")))?;
    (bin.downcast()).map_err(|_| Failure::camera("a launch line gave no bin"))
}

pub(crate) fn named<E: IsA<gst::Element>>(bin: &gst::Bin, name: &str) -> Result<E, Failure> {
    (bin.by_name(name).and_dynamic_cast().ok())
        .ok_or_else(|| Failure::camera(format!("there is no element {name}")))
}

pub(super) fn pad(element: &gst::Element, name: &str) -> Result<gst::Pad, Failure> {
    (element.static_pad(name))
        .ok_or_else(|| Failure::camera(format!("{} has no pad {name}", element.name())))
}

/// A pipeline that stops when dropped.
pub(crate) struct Running(gst::Pipeline);

impl Running {
    /// `on_message` is called from any thread. Nothing is left to pile up on the bus.
    pub(crate) fn new(on_message: impl Fn(&gst::Message) + Send + Sync + 'static) -> Self {
        let pipeline = gst::Pipeline::new();
        if let Some(bus) = pipeline.bus() {
            bus.set_sync_handler(move |_, message| {
                on_message(message);
                gst::BusSyncReply::Drop
            });
        }
        Self(pipeline)
    }

    pub(super) fn stop(&self) {
        // Stopping waits for the elements' threads, and one may be stuck in a resolver or a driver.
        let (stopped, wait) = mpsc::channel();
        self.0.call_async(move |pipeline| {
            let _ = pipeline.set_state(gst::State::Null);
            let _ = stopped.send(());
        });
        let _ = wait.recv_timeout(STOP_PATIENCE);
    }
}

impl Deref for Running {
    type Target = gst::Pipeline;

    fn deref(&self) -> &gst::Pipeline {
        &self.0
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}
