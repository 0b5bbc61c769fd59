//! `oclrules`: after `oclmotion`, attaches the events of a camera's lines, zones and visits. The
//! daemon runs the same rules itself, with what is exported here.

mod imp;
mod metas;
mod stream;

use gst::glib;

pub use self::metas::{decide, has_movement, rejected};
pub(crate) use self::metas::{fractions, observations, without_track};
pub use crate::meta::scene::Scene;
pub use crate::motion::demands::event as demands;

glib::wrapper! {
    pub(crate) struct OclRules(ObjectSubclass<imp::OclRules>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}
