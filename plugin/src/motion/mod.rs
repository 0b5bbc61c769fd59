//! `oclmotion`: after `oclflow`, attaches the movers that have really travelled.

mod detector;
mod distance;
mod ignore;
mod imp;
mod scene;
mod settings;
mod stream;

use gst::glib;
use gst::prelude::*;

glib::wrapper! {
    pub(crate) struct OclMotion(ObjectSubclass<imp::OclMotion>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub(crate) fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(
        Some(plugin),
        "oclmotion",
        gst::Rank::NONE,
        OclMotion::static_type(),
    )
}
