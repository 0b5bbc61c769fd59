//! The properties of `oclstereo`, but for those of the calibration.

use flowsentry_kernels::Size;
use flowsentry_kernels::stereo::{self, CsbpSettings};
use gst::glib;
use gst::prelude::*;

use super::layout::Layout;
use crate::properties::{self, Quality, amount, count, tuning_amount, tuning_count};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclStereoAlgorithm")]
pub(super) enum Algorithm {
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
pub(super) enum Cost {
    #[default]
    #[enum_value(name = "The order of neighbouring pixels", nick = "census")]
    Census,
    #[enum_value(name = "The absolute difference of pixels", nick = "absolute")]
    Absolute,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclStereoMessageType")]
pub(super) enum MessageType {
    #[default]
    #[enum_value(name = "16-bit integers", nick = "i16")]
    I16,
    #[enum_value(name = "32-bit floats", nick = "f32")]
    F32,
}

properties::settings! {
    "device" => device: Option<String> = Some(properties::DEFAULT_DEVICE.into()),
    "quality" => quality: Quality = Quality::default(),
    "algorithm" => algorithm: Algorithm = Algorithm::default(),
    "min-disparity" => min_disparity: i32 = 0,
    "disparities" => disparities: i32 = -1,
    "fill-holes" => fill_holes: bool = false,
    "max-skew" => max_skew: i64 = -1,
    "layout" => layout: Layout = Layout::default(),
    "cost" => cost: Cost = Cost::default(),
    "message-type" => message_type: MessageType = MessageType::default(),
    "iterations" => iterations: i32 = -1,
    "levels" => levels: i32 = -1,
    "planes" => planes: i32 = -1,
    "max-data-term" => max_data_term: f64 = -1.0,
    "data-weight" => data_weight: f64 = -1.0,
    "max-disc-term" => max_disc_term: f64 = -1.0,
    "disc-single-jump" => disc_single_jump: f64 = -1.0,
    "local-minima" => local_minima: bool = false,
}

pub(super) fn specs() -> Vec<glib::ParamSpec> {
    fn choice<T>(name: &str, blurb: &str) -> glib::ParamSpec
    where
        T: StaticType
            + glib::translate::FromGlib<i32>
            + glib::translate::IntoGlib<GlibType = i32>
            + Default,
    {
        let builder = glib::ParamSpecEnum::builder::<T>(name);
        builder.blurb(blurb).mutable_ready().build()
    }
    let switch = |name, blurb| {
        let builder = glib::ParamSpecBoolean::builder(name);
        builder.blurb(blurb).mutable_ready().build()
    };
    let term = |name, blurb| tuning_amount(name, blurb, CsbpSettings::MAX_AMOUNT.into());
    let farthest = Size::MAX_SIDE as i32 - 1;
    vec![
        properties::device(),
        properties::quality(),
        choice::<Algorithm>("algorithm", "How the views are matched"),
        glib::ParamSpecInt::builder("min-disparity")
            .blurb("The lowest disparity that is searched, in pixels")
            .minimum(-farthest)
            .maximum(farthest)
            .mutable_ready()
            .build(),
        glib::ParamSpecInt::builder("disparities")
            .blurb("How many disparities are searched (-1: a fifth of the width, at most 256)")
            .minimum(-1)
            .maximum(stereo::Settings::MAX_DISPARITIES as i32)
            .default_value(-1)
            .mutable_ready()
            .build(),
        switch(
            "fill-holes",
            "Give unknown pixels the disparity of the background beside them",
        ),
        glib::ParamSpecInt64::builder("max-skew")
            .blurb("The most nanoseconds between the frames of a pair (-1: half a frame)")
            .minimum(-1)
            .default_value(-1)
            .mutable_ready()
            .build(),
        choice::<Layout>("layout", "How the two views arrive"),
        choice::<Cost>("cost", "csbp: how the views are compared"),
        choice::<MessageType>("message-type", "csbp: how energies are stored"),
        tuning_count(
            "iterations",
            "csbp: iterations on each level",
            CsbpSettings::MAX_ITERATIONS as i32,
        ),
        tuning_count(
            "levels",
            "csbp: pyramid levels",
            CsbpSettings::MAX_LEVELS as i32,
        ),
        tuning_count(
            "planes",
            "csbp: disparities kept on the finest level",
            CsbpSettings::MAX_PLANES as i32,
        ),
        term("max-data-term", "csbp: the cap on the matching cost"),
        term("data-weight", "csbp: the weight of the matching cost"),
        term(
            "max-disc-term",
            "csbp: the cap on the penalty between neighbours",
        ),
        term(
            "disc-single-jump",
            "csbp: the penalty for each pixel of disparity between neighbours",
        ),
        switch(
            "local-minima",
            "csbp: take the first candidates from the cost's local minima",
        ),
    ]
}

impl Settings {
    pub fn max_skew(&self) -> Option<gst::ClockTime> {
        u64::try_from(self.max_skew)
            .ok()
            .map(gst::ClockTime::from_nseconds)
    }

    pub fn matching(&self) -> stereo::Settings {
        let mut settings = stereo::Settings::default();
        settings.algorithm = match self.algorithm {
            Algorithm::Auto => stereo::Algorithm::Auto,
            Algorithm::Csbp => stereo::Algorithm::Csbp,
            Algorithm::Sgm => stereo::Algorithm::Sgm,
        };
        settings.quality = self.quality.into();
        settings.min_disparity = self.min_disparity;
        settings.disparities = count(self.disparities);
        settings.fill_holes = self.fill_holes;

        let csbp = &mut settings.csbp;
        csbp.cost = match self.cost {
            Cost::Census => stereo::Cost::Census,
            Cost::Absolute => stereo::Cost::Absolute,
        };
        csbp.message_type = match self.message_type {
            MessageType::I16 => stereo::MessageType::I16,
            MessageType::F32 => stereo::MessageType::F32,
        };
        csbp.iterations = count(self.iterations);
        csbp.levels = count(self.levels);
        csbp.planes = count(self.planes);
        csbp.max_data_term = amount(self.max_data_term);
        csbp.data_weight = amount(self.data_weight);
        csbp.max_disc_term = amount(self.max_disc_term);
        csbp.disc_single_jump = amount(self.disc_single_jump);
        csbp.local_minima = self.local_minima;
        settings
    }
}
