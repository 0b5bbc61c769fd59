//! Turns the buffers of one set of caps into metas and messages.

use flowsentry_kernels::flow::{Anchor, Flow};
use flowsentry_kernels::{Device, Size};
use gst_video::{VideoInfo, VideoRegionOfInterestMeta};

use super::detector::{Detector, Tuning};
use super::distance;
use super::scene::{Findings, Tamper, Traveller};
use crate::failure::{Failure, Result};
use crate::input::{self, LumaInput};
use crate::meta::candidates::{Candidate, CandidatesMeta};
use crate::meta::flow::FlowMeta;
use crate::meta::tracks::{Track, TracksMeta};

/// The step between frames of a stream that has neither timestamps nor a rate.
const ASSUMED_STEP_S: f32 = 0.1;
/// The first frame has no flow. When this many in a row have none, there is no source of it.
const MAX_FRAMES_WITHOUT_FLOW: u32 = 3;
const TRACK_START: &str = "oclmotion-track-start";
const TRACK_END: &str = "oclmotion-track-end";

pub(super) struct Stream {
    pub info: VideoInfo,
    device: Device,
    input: LumaInput,
    detector: Detector,
    /// Stands in for the flow of a first frame.
    no_flow: Flow,
    frames_without_flow: u32,
    /// The tracks of the latest frame, and its time.
    tracks: Vec<Track>,
    running_time: Option<gst::ClockTime>,
}

impl Stream {
    /// Ids go on from `last_id`.
    pub fn new(device: &Device, info: VideoInfo, last_id: u32) -> Result<Self> {
        let frame = input::size(&info);
        let zeros = vec![[0.0; 2]; frame.cells(8, 8).area()];
        Ok(Self {
            device: device.clone(),
            input: LumaInput::new(device, &info)?,
            detector: Detector::new(device, frame, last_id)?,
            no_flow: Flow::from_vectors(device, frame, 8, Anchor::Current, &zeros)?,
            frames_without_flow: 0,
            tracks: Vec::new(),
            running_time: None,
            info,
        })
    }

    pub fn last_id(&self) -> u32 {
        self.detector.last_id()
    }

    /// Starts the history afresh, and gives the messages that end the open tracks.
    pub fn reset(&mut self) -> Vec<gst::Structure> {
        self.detector.reset();
        self.frames_without_flow = 0;
        self.replace_tracks(Vec::new())
    }

    /// Attaches the metas, and gives the messages to post.
    pub fn analyse(
        &mut self,
        buffer: &mut gst::BufferRef,
        running_time: Option<gst::ClockTime>,
        tuning: &Tuning,
        report_candidates: bool,
    ) -> Result<Vec<gst::Structure>> {
        let frame = input::size(&self.info);
        let luma = self.input.share_luma(buffer)?;
        let (flow, step_s) = self.flow(buffer, frame)?;
        let Findings {
            travellers,
            rejected,
            tamper,
        } = self.detector.watch(&luma, &flow, step_s, tuning)?;

        let mut tracks: Vec<_> = travellers.iter().map(track).collect();
        distance::measure(buffer, frame, &mut tracks)?;
        TracksMeta::attach(buffer, frame, &tracks)?;
        for track in &tracks {
            let mut region = VideoRegionOfInterestMeta::add(buffer, "motion", whole_pixels(track));
            // SAFETY: the meta was just added to a writable buffer; the bindings have no setter.
            unsafe { (*region.as_mut_ptr()).id = track.id as i32 };
        }
        if report_candidates {
            let candidates = rejected.into_iter().map(|(rect, reason)| {
                Candidate::new(
                    reason,
                    [rect.min.x, rect.min.y, rect.size().x, rect.size().y],
                )
            });
            CandidatesMeta::attach(buffer, frame, &candidates.collect::<Vec<_>>())?;
        }

        self.running_time = running_time;
        let mut messages = self.replace_tracks(tracks);
        messages.extend(tamper.map(|tamper| {
            let reason = match tamper {
                Tamper::Covered => "covered",
                Tamper::Turned => "turned",
            };
            gst::Structure::builder("oclmotion-tamper")
                .field("reason", reason)
                .field("running-time", running_time)
                .build()
        }));
        Ok(messages)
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
                    .field("running-time", self.running_time);
                messages.push(message.build());
            }
        }
        messages
    }
}

fn track(traveller: &Traveller) -> Track {
    let Traveller {
        id,
        rect,
        velocity,
        origin,
        age_s,
    } = *traveller;
    Track {
        id,
        x: rect.min.x,
        y: rect.min.y,
        width: rect.size().x,
        height: rect.size().y,
        vx: velocity.x,
        vy: velocity.y,
        age: age_s,
        distance: f32::NAN,
        origin_x: origin.centre().x,
        origin_y: origin.max.y,
        origin_height: origin.size().y,
        state: 0,
        label: Track::label_field(""),
    }
}

fn whole_pixels(track: &Track) -> (u32, u32, u32, u32) {
    let (x, y) = (track.x as u32, track.y as u32);
    let (right, bottom) = (track.x + track.width, track.y + track.height);
    (x, y, right.round() as u32 - x, bottom.round() as u32 - y)
}
