//! The exchange with a detector upstream: its boxes come in, and requests for a look go out.

use flowsentry_tracker::UpstreamBox;

use super::regions;
use super::settings::Detections;
use crate::meta::detections::DetectionsMeta;

/// Another maker's detector attaches nothing where it finds nothing. One that has been silent for
/// this long is taken to have looked.
const LONGEST_SILENCE_S: f32 = 1.0;

#[derive(Default)]
pub(super) struct Looks {
    /// Seconds since such a detector's latest boxes.
    silent_s: Option<f32>,
    requested: Option<bool>,
    has_ignored: bool,
}

impl Looks {
    /// The boxes on a frame that came `step_s` after the one before, if a detector looked at it.
    pub fn boxes(&mut self, buffer: &gst::BufferRef, step_s: f32) -> Option<Vec<UpstreamBox>> {
        if let Some(boxes) = regions::read(buffer) {
            let marks_looks = matches!(DetectionsMeta::get(buffer), Ok(Some(_)));
            self.silent_s = (!marks_looks).then_some(0.0);
            return Some(boxes);
        }
        let silent_s = self.silent_s.as_mut()?;
        *silent_s += step_s;
        (*silent_s > LONGEST_SILENCE_S).then(|| {
            *silent_s = 0.0;
            Vec::new()
        })
    }

    /// Whether this is the first frame whose boxes are passed over.
    pub fn begins_to_ignore(&mut self, buffer: &gst::BufferRef, detections: Detections) -> bool {
        let begins = !self.has_ignored
            && detections == Detections::Own
            && regions::read(buffer).is_some_and(|boxes| !boxes.is_empty());
        self.has_ignored |= begins;
        begins
    }

    /// As the detector does at a new segment.
    pub fn forget_request(&mut self) {
        self.requested = None;
    }

    /// The event that tells the detector, unless it knows.
    pub fn request(&mut self, wanted: bool) -> Option<gst::Event> {
        (self.requested.replace(wanted) != Some(wanted)).then(|| crate::look::request(wanted))
    }
}
