//! `oclvisualize`: draws what is attached to a buffer onto its picture.

mod blend;
mod colours;
mod imp;
mod painter;
mod rules;

use gst::glib;

glib::wrapper! {
    pub(crate) struct Visualize(ObjectSubclass<imp::Visualize>)
        @extends gst_video::VideoFilter, gst_base::BaseTransform, gst::Element, gst::Object;
}

#[glib::flags(name = "GstOclVisualizeMode")]
pub(crate) enum Mode {
    #[flags_value(name = "Whatever is attached", nick = "auto")]
    AUTO = 1,
    #[flags_value(name = "Flow as colours", nick = "flow")]
    FLOW = 2,
    #[flags_value(name = "Flow as arrows", nick = "arrows")]
    ARROWS = 4,
    #[flags_value(name = "Points with their trails", nick = "points")]
    POINTS = 8,
    #[flags_value(name = "Disparity, from blue (far) to red (near)", nick = "disparity")]
    DISPARITY = 16,
    #[flags_value(name = "Tracks as boxes with their trails", nick = "tracks")]
    TRACKS = 32,
    #[flags_value(name = "A detector's boxes", nick = "detections")]
    DETECTIONS = 64,
    #[flags_value(name = "Lines, zones and masks with their counts", nick = "rules")]
    RULES = 128,
    #[flags_value(name = "What got no track or no alert, and why", nick = "candidates")]
    CANDIDATES = 256,
    #[flags_value(name = "The frame's number and the latest events", nick = "events")]
    EVENTS = 512,
}

impl Default for Mode {
    fn default() -> Self {
        Self::AUTO
    }
}
