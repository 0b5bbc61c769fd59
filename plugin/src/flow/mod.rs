//! `oclflow`: attaches dense flow, or tracked points, to every frame but the first.

mod engine;
mod imp;
mod settings;

use gst::glib;
use gst::prelude::*;

glib::wrapper! {
    pub(crate) struct OclFlow(ObjectSubclass<imp::OclFlow>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub(crate) fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(
        Some(plugin),
        "oclflow",
        gst::Rank::NONE,
        OclFlow::static_type(),
    )
}
