//! The one way from a camera or a recording to events, which `run` and `replay` share.
//!
//! ```text
//! source ! parse ! queue ! decode ! appsink          Feed: fails when the camera does
//!          appsrc ! scale ! [oclstereo] ! oclflow ! oclmotion ! appsink -> Rules
//!                                                    Watch: fails when the device does
//! ```
//!
//! They are two GStreamer pipelines so that frames are numbered, retimed, thinned and dropped in
//! plain Rust between them, and so that each frame's result is known before the next goes in.

mod analyser;
pub(crate) mod analysis;
mod feed;
mod inbox;
mod origin;
mod source;
mod stereo;
mod timeline;
mod watch;

use std::ops::Deref;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use gst::prelude::*;

pub(crate) use self::feed::Feed;
pub(crate) use self::inbox::{Frame, Next, Traffic};
pub(crate) use self::watch::{Outcome, Watch};
use crate::config::{self, Config, Invalid, hide_addresses};

/// The longest that any call here waits before its caller gets a turn.
pub(crate) const TICK: Duration = Duration::from_millis(100);
/// A pipeline that takes longer to stop is left to finish by itself.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

/// A cause and its cure, with no password in it.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// It concerns this camera alone.
    #[error("{0}")]
    Camera(String),
    /// OpenCL failed or hung, so every camera's context is in doubt.
    #[error("{0}")]
    Device(String),
}

impl Failure {
    fn camera(cause: impl ToString) -> Self {
        Self::Camera(hide_addresses(&cause.to_string()))
    }
}

impl From<gst::glib::BoolError> for Failure {
    fn from(error: gst::glib::BoolError) -> Self {
        Self::camera(error)
    }
}

/// Starts GStreamer with our elements in it. Calling it again costs nothing.
pub(crate) fn init() -> anyhow::Result<()> {
    gst::init()?;
    gstoclvision::register_static()?;
    source::prefer_hardware_decoders();
    Ok(())
}

/// Loads a config and adds the checks that only GStreamer can make. No camera or device is opened.
pub(crate) fn load_config(path: &Path) -> anyhow::Result<Config> {
    let mut config = Config::load(path)?;
    crate::saved::apply(&mut config)?;
    init()?;
    validate(&config).map_err(|reason| config::Error::new(path, reason))?;
    Ok(config)
}

fn validate(config: &Config) -> Result<(), Invalid> {
    for (name, camera) in &config.cameras {
        let key = |key| format!("cameras.{name}.{key}");
        if let Some(description) = &camera.pipeline {
            origin::custom(description).map_err(|cause| Invalid::new(key("pipeline"), cause))?;
        }
        if let Some(stereo) = &camera.stereo {
            stereo::validate(stereo).map_err(|error| error.under(key("stereo")))?;
        }
    }
    Ok(())
}

pub(crate) fn make(factory: &str) -> Result<gst::Element, Failure> {
    gst::ElementFactory::make(factory).build().map_err(|_| {
        Failure::camera(format!(
            "the GStreamer element {factory} is missing; install gstreamer1.0-plugins-base, \
             -good, -bad and -ugly, and gstreamer1.0-libav"
        ))
    })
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

    /// Adds `elements` and links them in a row.
    pub(crate) fn chain(&self, elements: &[&gst::Element]) -> Result<(), Failure> {
        self.add_many(elements.iter().filter(|element| element.parent().is_none()))?;
        Ok(gst::Element::link_many(elements)?)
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
        // Stopping waits for the elements' threads, and one may be stuck in a resolver or a driver.
        let (stopped, wait) = mpsc::channel();
        self.0.call_async(move |pipeline| {
            let _ = pipeline.set_state(gst::State::Null);
            let _ = stopped.send(());
        });
        let _ = wait.recv_timeout(STOP_PATIENCE);
    }
}
