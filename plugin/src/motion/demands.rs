//! The event with which a camera's rules tell an `oclmotion` upstream what they need of it.

use flowsentry_config::Camera;
use flowsentry_rules::Drawing;
use glam::Vec2;
use gst::glib;

use super::ignore::Polygons;
use super::settings::Settings;

const NAME: &str = "oclrules-demands";

#[derive(Clone, Default, glib::Boxed)]
#[boxed_type(name = "GstOclDemands", allow_name_conflict)]
pub(super) struct Demands {
    sensitivity: Option<f64>,
    min_size: Option<f64>,
    masks: Polygons,
    min_stationary_s: f64,
}

/// For a camera that has this `drawing` now.
pub fn event(camera: &Camera, drawing: &Drawing) -> gst::Event {
    let masks = drawing.ignore.values();
    let masks = masks.map(|mask| mask.polygon.iter().copied().map(Vec2::from).collect());
    let demands = Demands {
        sensitivity: camera.sensitivity,
        min_size: camera.min_size,
        masks: Polygons(masks.collect()),
        min_stationary_s: drawing.min_stationary().as_secs_f64(),
    };
    gst::event::CustomUpstream::new(gst::Structure::builder(NAME).field(NAME, demands).build())
}

impl Demands {
    pub fn of(event: &gst::Event) -> Option<Self> {
        event.structure()?.get(NAME).ok()
    }

    pub fn apply(&self, settings: &mut Settings) {
        settings.sensitivity = self.sensitivity.unwrap_or(settings.sensitivity);
        settings.min_size = self.min_size.unwrap_or(settings.min_size);
        settings.ignore.0.extend_from_slice(&self.masks.0);
        settings.max_stationary_s = settings.max_stationary_s.max(self.min_stationary_s);
    }
}
