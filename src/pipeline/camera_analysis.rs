//! A camera's analysis and rules together: frames in, decisions out.

use std::time::Duration;

use gst::prelude::*;
use gstoclvision::rules::{decide, demands, has_movement, rejected};

use super::elements::{Elements, Geometry};
use super::{Failure, Frame, Orientation, analysis, video_info};
use crate::config::{Camera, Drawing};
use crate::rules::{Conditions, Decision, Moment, Rejected, Rules};

pub(crate) struct Outcome {
    pub(crate) decisions: Vec<Decision>,
    /// What the tracks' boxes refer to: the source frame, once turned, or a stereo camera's left view.
    pub(crate) picture: gst::Sample,
    /// The picture at the analysis size, with the elements' metas on it.
    pub(crate) analysed: gst::Sample,
    /// Width and height of one view in the source's own pixels, upright.
    pub(crate) source_size: (u32, u32),
    pub(crate) rejected: Vec<Rejected>,
    /// Whether something moves that has a track, or may be about to get one.
    pub(crate) has_movement: bool,
}

pub(crate) struct CameraAnalysis {
    camera: Camera,
    device: String,
    explain: bool,
    elements: Option<Elements>,
    /// What the camera saw before it went away, so that a turn meanwhile gives `tamper`.
    view: Option<gst::glib::Bytes>,
    rules: Rules,
    /// The ends from a change of size, kept until an outcome or `close` can carry them.
    owed: Vec<Decision>,
}

impl CameraAnalysis {
    /// With `explain`, outcomes also list what the tracker rejected.
    pub(crate) fn new(camera: &Camera, device: &str, explain: bool) -> Self {
        Self {
            camera: camera.clone(),
            device: device.to_owned(),
            explain,
            elements: None,
            view: None,
            rules: camera.rules(),
            owed: Vec::new(),
        }
    }

    /// Waits for the frame's result. `conditions` are asked for once that has come.
    /// `None` if `is_cancelled` said so first; then `reset` is due.
    pub(crate) fn analyse(
        &mut self,
        frame: &Frame,
        conditions: &dyn Fn() -> Conditions,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<Outcome>, Failure> {
        let orientation = Orientation::of(&frame.sample);
        let source_size = analysis::view_size(&self.camera, orientation, frame.stored_size);
        let size = analysis::size(&self.camera, source_size);
        let geometry = Geometry {
            size,
            orientation,
            stereo_size: self.camera.stereo.as_ref().map(|_| source_size),
        };
        let elements = match self.elements.take_if(|it| it.geometry == geometry) {
            Some(elements) => elements,
            None => self.new_elements(geometry)?,
        };
        let elements = self.elements.insert(elements);
        let Some(analysed) = elements.analyse(frame, is_cancelled)? else {
            return Ok(None);
        };
        let buffer = (analysed.buffer()).ok_or_else(|| Failure::camera("a result is empty"))?;
        let pixel = video_info(&frame.sample)?.par();
        let pixel =
            orientation.turn_size((pixel.numer().max(1) as f32, pixel.denom().max(1) as f32));
        let aspect = (size.1 as f32 * pixel.1) / (size.0 as f32 * pixel.0);
        let moment = Moment {
            time: frame.position.time,
            aspect,
            conditions: conditions(),
        };
        let mut decisions = std::mem::take(&mut self.owed);
        decisions.extend(decide(&mut self.rules, buffer, moment)?);
        let picture = match self.camera.stereo {
            Some(_) => analysed.clone(),
            None => frame.sample.clone(),
        };
        Ok(Some(Outcome {
            decisions,
            picture,
            source_size,
            rejected: rejected(&self.rules, buffer)?,
            has_movement: has_movement(buffer)?,
            analysed,
        }))
    }

    fn new_elements(&mut self, geometry: Geometry) -> Result<Elements, Failure> {
        self.reset();
        self.owed.extend(self.rules.close());
        let elements = Elements::new(&self.camera, &self.device, geometry, self.explain)?;
        (elements.motion).send_event(demands(&self.camera, self.rules.drawing()));
        elements.motion.set_property("view", &self.view);
        Ok(elements)
    }

    /// How long the next frame has waited for its turn. Once frames queue up the detector yields,
    /// so that tracking need not.
    pub(crate) fn note_wait(&self, waited: Duration) {
        if let Some(elements) = &self.elements {
            elements.report_lateness(waited > analysis::min_interval(&self.camera));
        }
    }

    /// Swaps lines, zones and ignore masks at once. Tracks go on.
    pub(crate) fn redraw(&mut self, drawing: Drawing) -> Vec<Decision> {
        if let Some(elements) = &self.elements {
            elements.motion.send_event(demands(&self.camera, &drawing));
        }
        self.rules.redraw(drawing)
    }

    /// Gives every open start its end.
    pub(crate) fn close(&mut self) -> Vec<Decision> {
        self.owed.drain(..).chain(self.rules.close()).collect()
    }

    /// Forgets the background and frees its memory on the device, for a stream that has ended.
    pub(crate) fn reset(&mut self) {
        let view = self
            .elements
            .take()
            .and_then(|it| it.motion.property("view"));
        self.view = view.or(self.view.take());
    }

    /// So that track ids do not repeat after a restart.
    pub(crate) fn continue_ids_after(&mut self, last: u64) {
        self.rules.continue_ids_after(last);
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }
}
