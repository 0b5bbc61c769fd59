//! `ocldetect`: attaches the objects that a YOLOX model finds.

mod classes;
mod imp;
mod networks;
mod schedule;
mod stream;

use gst::glib;

pub use self::classes::Classes;

glib::wrapper! {
    pub(crate) struct OclDetect(ObjectSubclass<imp::OclDetect>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}
