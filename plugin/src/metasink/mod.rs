//! `oclmetasink`: writes what is attached to a buffer to files.

mod encode;
mod files;
mod imp;
mod location;
mod ply;

use gst::glib;

glib::wrapper! {
    pub(crate) struct MetaSink(ObjectSubclass<imp::MetaSink>)
        @extends gst_base::BaseSink, gst::Element, gst::Object;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclMetaSinkFormat")]
pub(crate) enum Format {
    #[default]
    #[enum_value(name = "By the location's extension", nick = "auto")]
    Auto,
    #[enum_value(name = "Flow, in the Middlebury format", nick = "flo")]
    Flo,
    #[enum_value(name = "Disparity in pixels, infinity where unknown", nick = "pfm")]
    Pfm,
    #[enum_value(name = "256 x disparity in 16 bits, 0 where unknown", nick = "png")]
    Png,
    #[enum_value(
        name = "Points, tracks and events, a line for each buffer",
        nick = "jsonl"
    )]
    Jsonl,
    #[enum_value(
        name = "Depth in millimetres as a 16-bit PNG, 0 where unknown",
        nick = "depth"
    )]
    Depth,
    #[enum_value(name = "A coloured point cloud in metres", nick = "ply")]
    Ply,
    #[enum_value(name = "The events of oclrules, a line for each", nick = "events")]
    Events,
}
