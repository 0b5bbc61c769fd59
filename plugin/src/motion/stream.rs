//! Turns the buffers of one set of caps into metas and messages.

use flowsentry_kernels::flow::{Anchor, Flow};
use flowsentry_kernels::{Device, Size};
use flowsentry_tracker::{State, Tamper, TrackReport};
use gst::glib;
use gst_video::VideoInfo;

use super::analysis::Analysis;
use super::looks::Looks;
use super::settings::{Detections, Settings};
use super::{distance, regions};
use crate::failure::{Failure, Result};
use crate::input::{self, LumaInput};
use crate::meta::camera;
use crate::meta::candidates::{Candidate, CandidatesMeta};
use crate::meta::flow::FlowMeta;
use crate::meta::label::Label;
use crate::meta::tracks::{Track, TrackState, TracksMeta};

/// The step between frames of a stream that has neither timestamps nor a rate.
const ASSUMED_STEP_S: f32 = 0.1;
/// The first frame has no flow. When this many in a row have none, there is no source of it.
const MAX_FRAMES_WITHOUT_FLOW: u32 = 3;
const TRACK_START: &str = "oclmotion-track-start";
const TRACK_END: &str = "oclmotion-track-end";

/// What the element is to say after a frame.
pub(super) struct Outcome {
    pub messages: Vec<gst::Structure>,
    /// For a detector upstream.
    pub request: Option<gst::Event>,
    pub begins_to_ignore_boxes: bool,
}

pub(super) struct Stream {
    frame: Size,
    device: Device,
    input: LumaInput,
    analysis: Analysis,
    looks: Looks,
    /// Stands in for the flow of a first frame.
    no_flow: Flow,
    frames_without_flow: u32,
    /// The tracks of the latest frame, and its time.
    tracks: Vec<Track>,
    running_time: Option<gst::ClockTime>,
}

impl Stream {
    /// Ids go on from `last_id`.
    pub fn new(device: &Device, info: &VideoInfo, last_id: u32) -> Result<Self> {
        let frame = input::size(info);
        let zeros = vec![[0.0; 2]; frame.cells(8, 8).area()];
        Ok(Self {
            device: device.clone(),
            input: LumaInput::new(device, info)?,
            analysis: Analysis::new(device, info, last_id)?,
            looks: Looks::default(),
            no_flow: Flow::from_vectors(device, frame, 8, Anchor::Current, &zeros)?,
            frames_without_flow: 0,
            tracks: Vec::new(),
            running_time: None,
            frame,
        })
    }

    pub fn last_id(&self) -> u32 {
        self.analysis.tracker.last_id()
    }

    pub fn view(&self) -> Option<glib::Bytes> {
        self.analysis.tracker.view().map(glib::Bytes::from_owned)
    }

    /// Starts the history afresh, and gives the messages that end the open tracks.
    pub fn reset(&mut self) -> Vec<gst::Structure> {
        self.analysis.reset();
        self.looks.forget_request();
        self.frames_without_flow = 0;
        self.replace_tracks(Vec::new())
    }

    /// Attaches the metas.
    pub fn analyse(
        &mut self,
        buffer: &mut gst::BufferRef,
        running_time: Option<gst::ClockTime>,
        settings: &Settings,
    ) -> Result<Outcome> {
        let frame = self.frame;
        let luma = self.input.share_luma(buffer)?;
        let (flow, step_s) = self.flow(buffer, frame)?;
        let is_own = settings.detections == Detections::Own;
        let begins_to_ignore_boxes = self.looks.begins_to_ignore(buffer, settings.detections);
        let boxes = (!is_own)
            .then(|| self.looks.boxes(buffer, step_s))
            .flatten();
        let report = self
            .analysis
            .analyse(buffer, &luma, &flow, step_s, boxes, settings)?;
        // Boxes that are not for this element are for another, which wants them all.
        let request = self.looks.request(is_own || report.wants_look);

        let mut tracks = Vec::from_iter(report.tracks.iter().map(track));
        distance::measure(buffer, frame, &mut tracks)?;
        TracksMeta::attach(buffer, frame, &tracks)?;
        regions::write(buffer, &tracks, running_time);
        if settings.report_candidates {
            let candidates = Vec::from_iter(
                (report.rejected.iter()).map(|&(rect, reason)| Candidate::new(rect, reason)),
            );
            CandidatesMeta::attach(buffer, frame, &candidates)?;
        }

        let tamper = report.tamper.map(|tamper| match tamper {
            Tamper::Covered => "covered",
            Tamper::Turned => "turned",
        });
        camera::attach(buffer, frame, self.analysis.camera, tamper)?;

        self.running_time = running_time;
        let mut messages = self.replace_tracks(tracks);
        messages.extend(tamper.map(|reason| {
            gst::Structure::builder("oclmotion-tamper")
                .field("reason", reason)
                .field("running-time", running_time)
                .build()
        }));
        Ok(Outcome {
            messages,
            request,
            begins_to_ignore_boxes,
        })
    }

    /// The flow that leads to this frame, and the seconds that it spans.
    fn flow(&mut self, buffer: &gst::BufferRef, frame: Size) -> Result<(Flow, f32)> {
        let Some(meta) = FlowMeta::get(buffer)? else {
            self.frames_without_flow += 1;
            if self.frames_without_flow >= MAX_FRAMES_WITHOUT_FLOW {
                return Err(Failure::Stream(
                    "oclmotion gets no dense flow: put oclflow before it, with any algorithm but lk, and no crop or flip between them".into(),
                ));
            }
            return Ok((self.no_flow.clone(), ASSUMED_STEP_S));
        };
        self.frames_without_flow = 0;
        if meta.frame != frame {
            return Err(Failure::Stream(format!(
                "oclmotion gets frames of {frame} with flow for {}: scale the video before oclflow, or after oclmotion",
                meta.frame
            )));
        }
        let step_s = match meta.interval {
            gst::ClockTime::ZERO => ASSUMED_STEP_S,
            interval => interval.seconds_f32(),
        };
        Ok((meta.on_device(&self.device)?, step_s))
    }

    /// Gives a message for each track that this ends or starts.
    fn replace_tracks(&mut self, tracks: Vec<Track>) -> Vec<gst::Structure> {
        let before = std::mem::replace(&mut self.tracks, tracks);
        let changes = [
            (TRACK_END, &before, &self.tracks),
            (TRACK_START, &self.tracks, &before),
        ];
        let mut messages = Vec::new();
        for (name, these, others) in changes {
            for track in these
                .iter()
                .filter(|track| others.iter().all(|other| other.id != track.id))
            {
                let message = gst::Structure::builder(name)
                    .field("id", track.id)
                    .field("x", f64::from(track.x))
                    .field("y", f64::from(track.y))
                    .field("width", f64::from(track.width))
                    .field("height", f64::from(track.height))
                    .field("running-time", self.running_time)
                    .field_if_some("label", track.label())
                    .field_if_some("score", track.score().map(f64::from));
                messages.push(message.build());
            }
        }
        messages
    }
}

fn track(report: &TrackReport) -> Track {
    let TrackReport {
        rect,
        origin,
        velocity,
        ..
    } = report;
    Track {
        id: report.id,
        x: rect.min.x,
        y: rect.min.y,
        width: rect.size().x,
        height: rect.size().y,
        vx: velocity.x,
        vy: velocity.y,
        age: report.age_s,
        distance: f32::NAN,
        origin_x: origin.centre().x,
        origin_y: origin.max.y,
        origin_height: origin.size().y,
        state: match report.state {
            State::Moving => TrackState::Moving,
            State::Stationary => TrackState::Stationary,
            State::Occluded => TrackState::Occluded,
        } as u32,
        label: Label::new(report.label.as_ref().map_or("", |label| &label.name)),
        score: report.label.as_ref().map_or(0.0, |label| label.score),
    }
}
