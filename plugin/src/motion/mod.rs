//! `oclmotion`: after `oclflow`, attaches tracks of the objects that have really travelled.

mod analysis;
mod chroma;
pub(crate) mod demands;
mod distance;
mod ignore;
mod imp;
mod looks;
pub(crate) mod regions;
mod settings;
mod stream;

use gst::glib;

glib::wrapper! {
    pub(crate) struct OclMotion(ObjectSubclass<imp::OclMotion>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}
