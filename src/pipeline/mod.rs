//! The one way from a camera or a recording to events, which `run` and `replay` share.
//!
//! ```text
//! source ! parse ! queue ! decode ! appsink          Feed: fails when the camera does
//!          appsrc ! scale ! turn ! [oclstereo] ! oclflow ! [ocldetect] ! oclmotion ! appsink -> Rules
//!                                                    CameraAnalysis: fails when the device does
//! ```
//!
//! They are two GStreamer pipelines so that frames are numbered, retimed, thinned and dropped in
//! plain Rust between them, and so that each frame's result is known before the next goes in.

pub(crate) mod analysis;
mod camera_analysis;
mod driven;
mod elements;
mod feed;
mod frame;
mod frame_queue;
mod orientation;
pub(crate) mod picture;
mod probe;
mod regions;
mod running;
mod source;
mod stereo;

use std::time::Duration;

pub(crate) use self::camera_analysis::{CameraAnalysis, Outcome};
pub(crate) use self::driven::Driven;
pub(crate) use self::feed::{Feed, codec_name};
pub(crate) use self::frame::{Frame, video_info};
pub(crate) use self::frame_queue::{Next, Traffic};
pub(crate) use self::orientation::Orientation;
pub(crate) use self::probe::{next_frame, probe};
use self::running::pad;
pub(crate) use self::running::{Running, launch, make, named};
pub(crate) use self::source::{
    EncodedSource, Hardware, Inventory, Login, Scaling, Tap, choose_mode, keep_to_software,
};
pub(crate) use self::stereo::schemas as stereo_schemas;
use crate::config::{self, Config, Invalid, hide_addresses};
use crate::model;

/// The longest that any call here waits before its caller gets a turn.
pub(crate) const TICK: Duration = Duration::from_millis(100);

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
    Ok(())
}

/// Loads a config and adds the checks that only GStreamer can make. No camera or device is opened.
pub(crate) fn load_config(from: &config::ConfigSource) -> anyhow::Result<Config> {
    load_config_over(from, None)
}

/// With no config, every key has its default.
pub(crate) fn load_config_if_any(from: Option<&config::ConfigSource>) -> anyhow::Result<Config> {
    let Some(from) = from else {
        init()?;
        let config = Config::default().origin.with_patch(serde_json::json!({}));
        return config.and_then(model::load).map_err(anyhow::Error::msg);
    };
    load_config(from)
}

/// As [`load_config`], for a daemon that is `running` with a config.
pub(crate) fn load_config_over(
    from: &config::ConfigSource,
    running: Option<&Config>,
) -> anyhow::Result<Config> {
    let config = Config::load_over(from, running)?;
    config.origin.log_overruled();
    init()?;
    validate(&config).map_err(|reason| from.refuse(reason))?;
    Ok(model::load(config).map_err(|reason| from.refuse(reason))?)
}

fn validate(config: &Config) -> Result<(), Invalid> {
    for (name, camera) in &config.cameras {
        let key = |key| format!("cameras.{name}.{key}");
        if let Some(description) = &camera.pipeline {
            source::custom(description).map_err(|cause| Invalid::new(key("pipeline"), cause))?;
        }
        if let Some(path) = &camera.ca_file {
            source::authorities(path).map_err(|cause| Invalid::new(key("ca-file"), cause))?;
        }
        if let Some(stereo) = &camera.stereo {
            stereo::validate(stereo).map_err(|error| error.under(key("stereo")))?;
        }
    }
    Ok(())
}
