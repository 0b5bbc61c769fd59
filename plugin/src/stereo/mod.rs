//! `oclstereo`: passes the left view on with its disparity.

mod engine;
mod imp;
mod layout;
mod pairing;
mod settings;

use gst::glib;
use gst::prelude::*;

glib::wrapper! {
    pub(crate) struct OclStereo(ObjectSubclass<imp::OclStereo>) @extends gst_base::Aggregator, gst::Element, gst::Object;
}

pub(crate) fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(
        Some(plugin),
        "oclstereo",
        gst::Rank::NONE,
        OclStereo::static_type(),
    )
}
