//! A camera's analysis and rules together: frames in, decisions out.

use gstoclvision::meta::candidates::CandidatesMeta;
use gstoclvision::meta::tracks::TracksMeta;

use super::analyser::Analyser;
use super::{Failure, Frame};
use crate::config::{Camera, Drawing, Point};
use crate::event::{Kind, Track};
use crate::rules::{Decision, Moment, Observation, Rejected, Rules};

pub(crate) struct Outcome {
    pub(crate) decisions: Vec<Decision>,
    /// What the tracks' boxes refer to: the source frame, or a stereo camera's left view.
    pub(crate) picture: gst::Sample,
    /// The picture at the analysis size, with the elements' metas on it.
    pub(crate) analysed: gst::Sample,
    /// Width and height of one view in the source's own pixels.
    pub(crate) source_size: (u32, u32),
    pub(crate) rejected: Vec<Rejected>,
}

pub(crate) struct Watch {
    camera: Camera,
    device: String,
    explain: bool,
    analyser: Option<Analyser>,
    rules: Rules,
    /// Ends from a change of size, kept until an outcome or `close` can carry them.
    owed: Vec<Decision>,
}

impl Watch {
    /// With `explain`, outcomes also list what the detector rejected.
    pub(crate) fn new(camera: &Camera, device: &str, explain: bool) -> Self {
        Self {
            camera: camera.clone(),
            device: device.to_owned(),
            explain,
            analyser: None,
            rules: Rules::for_camera(camera),
            owed: Vec::new(),
        }
    }

    /// Waits for the frame's result. `None` if `is_cancelled` said so first; then `reset` is due.
    pub(crate) fn analyse(
        &mut self,
        frame: &Frame,
        wall: Option<std::time::SystemTime>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<Outcome>, Failure> {
        let source_size = super::analyser::view_size(&self.camera, frame)?;
        let size = super::analysis::size(&self.camera, source_size);
        let analyser = match self
            .analyser
            .take()
            .filter(|analyser| analyser.size == size)
        {
            Some(analyser) => analyser,
            None => {
                self.owed.extend(self.rules.close());
                let analyser = Analyser::new(&self.camera, &self.device, size, self.explain)?;
                analyser.ignore(self.rules.drawing());
                analyser
            }
        };
        let Some(analysed) = self
            .analyser
            .insert(analyser)
            .analyse(frame, is_cancelled)?
        else {
            return Ok(None);
        };
        let buffer = analysed
            .sample
            .buffer()
            .ok_or_else(|| Failure::camera("a result is empty"))?;
        let (movers, mut rejected) = (movers(buffer, size)?, candidates(buffer, size)?);

        let mut decisions = std::mem::take(&mut self.owed);
        decisions.extend(
            analysed
                .tampers
                .iter()
                .map(|reason| Decision::because(Kind::Tamper, reason)),
        );
        let aspect = size.1 as f32 / size.0 as f32;
        let time = frame.position.time;
        decisions.extend(self.rules.update(Moment { time, wall, aspect }, &movers));
        rejected.extend_from_slice(self.rules.rejected());
        let picture = if self.camera.stereo.is_some() {
            &analysed.sample
        } else {
            &frame.sample
        }
        .clone();
        Ok(Some(Outcome {
            decisions,
            picture,
            analysed: analysed.sample,
            source_size,
            rejected,
        }))
    }

    /// Swaps lines, zones and ignore masks at once. Tracks go on.
    pub(crate) fn redraw(&mut self, drawing: Drawing) -> Vec<Decision> {
        if let Some(analyser) = &self.analyser {
            analyser.ignore(&drawing);
        }
        self.rules.redraw(drawing)
    }

    /// Gives every open start its end.
    pub(crate) fn close(&mut self) -> Vec<Decision> {
        self.owed.drain(..).chain(self.rules.close()).collect()
    }

    /// Forgets the scene and frees its memory on the device, for a stream that has ended.
    pub(crate) fn reset(&mut self) {
        self.analyser = None;
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }
}

fn movers(buffer: &gst::BufferRef, size: (u32, u32)) -> Result<Vec<Observation>, Failure> {
    let tracks = TracksMeta::get(buffer)?.map_or(Vec::new(), |meta| meta.tracks);
    let movers = tracks.iter().map(|track| {
        let [x, y] = fractions([track.origin_x, track.origin_y], size);
        let track = Track {
            id: track.id.into(),
            bounds: fractions([track.x, track.y, track.width, track.height], size),
            velocity: fractions([track.vx, track.vy], size),
            age: rounded(track.age, 1e2),
            distance: track
                .distance
                .is_finite()
                .then(|| rounded(track.distance, 1e2)),
            ..Track::default()
        };
        Observation {
            track,
            origin: Point(x, y),
            origin_height: track.bounds[3],
        }
    });
    Ok(movers.collect())
}

fn candidates(buffer: &gst::BufferRef, size: (u32, u32)) -> Result<Vec<Rejected>, Failure> {
    let candidates = CandidatesMeta::get(buffer)?.map_or(Vec::new(), |meta| meta.candidates);
    let rejected = candidates.iter().map(|found| Rejected {
        bounds: fractions([found.x, found.y, found.width, found.height], size),
        reason: found.reason().as_str(),
    });
    Ok(rejected.collect())
}

/// `pixels` are x and y in turn.
fn fractions<const N: usize>(pixels: [f32; N], (width, height): (u32, u32)) -> [f32; N] {
    std::array::from_fn(|index| rounded(pixels[index] / [width, height][index % 2] as f32, 1e4))
}

/// Keeps digits that mean nothing, and the sign of zero, out of the payloads.
fn rounded(value: f32, steps_per_unit: f32) -> f32 {
    (value * steps_per_unit).round() / steps_per_unit + 0.0
}
