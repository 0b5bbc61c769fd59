//! The `oclvision` GStreamer plugin: optical flow, stereo depth, frame interpolation, object
//! detection and motion tracking on OpenCL. Its interface is its elements and their metas.

mod analytics;
mod calibration;
#[doc(hidden)]
pub mod canvas;
mod detect;
mod element;
mod failure;
mod flow;
mod formats;
mod frame_pool;
mod input;
mod interpolate;
mod look;
mod memory;
pub mod meta;
mod metasink;
mod motion;
mod properties;
#[doc(hidden)]
pub mod rules;
mod stereo;
mod visualize;

use gst::glib;
use gst::prelude::*;

/// For the daemon, which checks a config without a device.
#[doc(hidden)]
pub use detect::Classes;
/// For the daemon, which carries a detector's boxes across frames that it leaves out.
#[doc(hidden)]
pub use motion::regions::read as read_detections;

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    meta::register();
    let elements = [
        ("ocldetect", detect::OclDetect::static_type()),
        ("oclflow", flow::OclFlow::static_type()),
        ("oclinterpolate", interpolate::OclInterpolate::static_type()),
        ("oclmetasink", metasink::MetaSink::static_type()),
        ("oclmotion", motion::OclMotion::static_type()),
        ("oclrules", rules::OclRules::static_type()),
        ("oclstereo", stereo::OclStereo::static_type()),
        ("oclvisualize", visualize::Visualize::static_type()),
    ];
    let register = |(name, kind)| gst::Element::register(Some(plugin), name, gst::Rank::NONE, kind);
    elements.into_iter().try_for_each(register)
}

gst::plugin_define!(
    oclvision,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    // The nearest name that GStreamer knows for MIT OR Apache-2.0.
    "MIT/X11",
    env!("CARGO_PKG_NAME"),
    "flowsentry",
    // The manual, as the package installs it.
    "file:///usr/share/doc/gstreamer1.0-oclvision/integrating.md"
);

/// Makes the elements available to this process without an installed plugin. Call it after
/// `gst::init`, as often as you like.
///
/// If the installed plugin is already loaded, its elements are used: a type can be registered once.
pub fn register_static() -> Result<(), glib::BoolError> {
    static REGISTERED: std::sync::OnceLock<Result<(), glib::BoolError>> =
        std::sync::OnceLock::new();
    let register = || match glib::Type::from_name("GstOclFlow") {
        Some(_) => Ok(()),
        None => plugin_register_static(),
    };
    REGISTERED.get_or_init(register).clone()
}
