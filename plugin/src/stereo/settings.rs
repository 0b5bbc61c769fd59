//! From the properties of `oclstereo` to the matcher's settings.

use flowsentry_kernels::stereo;
use gst::glib;

use super::OclStereo;
use super::layout::Layout;
use crate::properties::{amount, count};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclStereoAlgorithm")]
pub(crate) enum Algorithm {
    #[default]
    #[enum_value(name = "The best algorithm for the quality", nick = "auto")]
    Auto,
    #[enum_value(name = "Constant-space belief propagation", nick = "csbp")]
    Csbp,
    #[enum_value(name = "Semi-global matching", nick = "sgm")]
    Sgm,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclStereoCost")]
pub(crate) enum Cost {
    #[default]
    #[enum_value(name = "The order of neighbouring pixels", nick = "census")]
    Census,
    #[enum_value(name = "The absolute difference of pixels", nick = "absolute")]
    Absolute,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclStereoMessageType")]
pub(crate) enum MessageType {
    #[default]
    #[enum_value(name = "16-bit integers", nick = "i16")]
    I16,
    #[enum_value(name = "32-bit floats", nick = "f32")]
    F32,
}

/// The properties as they were when the element started.
pub(super) struct Settings {
    pub layout: Layout,
    pub max_skew: Option<gst::ClockTime>,
    pub matching: stereo::Settings,
}

impl Settings {
    pub fn of(element: &OclStereo) -> Self {
        let mut settings = stereo::Settings::default();
        settings.algorithm = match element.algorithm() {
            Algorithm::Auto => stereo::Algorithm::Auto,
            Algorithm::Csbp => stereo::Algorithm::Csbp,
            Algorithm::Sgm => stereo::Algorithm::Sgm,
        };
        settings.quality = element.quality().into();
        settings.min_disparity = element.min_disparity();
        settings.disparities = count(element.disparities());
        settings.fill_holes = element.fill_holes();
        settings.temporal = element.temporal();

        let csbp = &mut settings.csbp;
        csbp.cost = match element.cost() {
            Cost::Census => stereo::Cost::Census,
            Cost::Absolute => stereo::Cost::Absolute,
        };
        csbp.message_type = match element.message_type() {
            MessageType::I16 => stereo::MessageType::I16,
            MessageType::F32 => stereo::MessageType::F32,
        };
        csbp.iterations = count(element.iterations());
        csbp.levels = count(element.levels());
        csbp.planes = count(element.planes());
        csbp.max_data_term = amount(element.max_data_term());
        csbp.data_weight = amount(element.data_weight());
        csbp.max_disc_term = amount(element.max_disc_term());
        csbp.disc_single_jump = amount(element.disc_single_jump());
        csbp.local_minima = element.local_minima();
        Self {
            layout: element.layout(),
            max_skew: element
                .max_skew()
                .try_into()
                .ok()
                .map(gst::ClockTime::from_nseconds),
            matching: settings,
        }
    }
}
