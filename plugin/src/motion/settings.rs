//! The properties of `oclmotion`.

use gst::glib;
use gst::prelude::*;

use super::detector::Tuning;
use super::ignore::Polygons;
use crate::failure::{Failure, Result};
use crate::properties;

const DEFAULT_SENSITIVITY: f64 = 0.5;
const DEFAULT_MIN_SIZE: f64 = 0.001;

const DEFAULT_MAX_STATIONARY_S: f64 = 75.0;

/// Where the boxes that are tracked come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclMotionDetections")]
pub(super) enum Detections {
    #[default]
    #[enum_value(name = "What differs from the background", nick = "own")]
    Own,
    #[enum_value(name = "The boxes of a detector upstream", nick = "upstream")]
    Upstream,
    #[enum_value(name = "Both, fused", nick = "both")]
    Both,
}

pub(super) struct Settings {
    detections: Detections,
    max_stationary_s: f64,
    view: Option<glib::Bytes>,
    pub device: Option<String>,
    pub tuning: Tuning,
    pub report_candidates: bool,
    /// `ignore` as it was given, and what is wrong with it.
    ignore: Option<String>,
    ignore_fault: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            detections: Detections::Own,
            max_stationary_s: DEFAULT_MAX_STATIONARY_S,
            view: None,
            device: Some(properties::DEFAULT_DEVICE.into()),
            tuning: Tuning {
                sensitivity: DEFAULT_SENSITIVITY,
                min_size: DEFAULT_MIN_SIZE,
                ignore: Polygons::default(),
            },
            report_candidates: false,
            ignore: None,
            ignore_fault: None,
        }
    }
}

pub(super) fn specs() -> Vec<glib::ParamSpec> {
    let share = |name, blurb, default| {
        glib::ParamSpecDouble::builder(name)
            .blurb(blurb)
            .minimum(0.0)
            .maximum(1.0)
            .default_value(default)
            .mutable_playing()
            .build()
    };
    vec![
        properties::device(),
        glib::ParamSpecEnum::builder::<Detections>("detections").build(),
        glib::ParamSpecDouble::builder("max-stationary")
            .minimum(0.0)
            .default_value(DEFAULT_MAX_STATIONARY_S)
            .build(),
        glib::ParamSpecBoxed::builder::<glib::Bytes>("view").build(),
        share(
            "sensitivity",
            "Higher takes fainter movers, after a shorter way",
            DEFAULT_SENSITIVITY,
        ),
        share(
            "min-size",
            "The least box that starts a track, as a share of the picture's area",
            DEFAULT_MIN_SIZE,
        ),
        glib::ParamSpecString::builder("ignore")
            .blurb("Polygons in which nothing counts, in fractions of the picture: \"0,0 0.3,0 0.3,0.1; ...\"")
            .mutable_playing()
            .build(),
        glib::ParamSpecBoolean::builder("report-candidates")
            .blurb("Attach GstOclCandidatesMeta: the changes that got no track, and why")
            .mutable_playing()
            .build(),
    ]
}

impl Settings {
    /// GObject has checked the name and the value's type.
    pub fn set(&mut self, name: &str, value: &glib::Value) {
        match name {
            "detections" => self.detections = value.get().unwrap_or_default(),
            "max-stationary" => self.max_stationary_s = value.get().unwrap_or_default(),
            "view" => self.view = value.get().unwrap_or_default(),
            "device" => self.device = value.get().unwrap_or_default(),
            "sensitivity" => self.tuning.sensitivity = value.get().unwrap_or_default(),
            "min-size" => self.tuning.min_size = value.get().unwrap_or_default(),
            "report-candidates" => self.report_candidates = value.get().unwrap_or_default(),
            _ => {
                self.ignore = value.get().unwrap_or_default();
                let parsed = self.ignore.as_deref().unwrap_or_default().parse();
                self.ignore_fault = parsed.map(|polygons| self.tuning.ignore = polygons).err();
            }
        }
    }

    pub fn get(&self, name: &str) -> glib::Value {
        match name {
            "detections" => self.detections.to_value(),
            "max-stationary" => self.max_stationary_s.to_value(),
            "view" => self.view.to_value(),
            "device" => self.device.to_value(),
            "sensitivity" => self.tuning.sensitivity.to_value(),
            "min-size" => self.tuning.min_size.to_value(),
            "report-candidates" => self.report_candidates.to_value(),
            _ => self.ignore.to_value(),
        }
    }

    /// A setter cannot fail, so a bad `ignore` is reported when it would be used.
    pub fn check(&self) -> Result<()> {
        self.ignore_fault
            .clone()
            .map(Failure::Settings)
            .map_or(Ok(()), Err)
    }
}
