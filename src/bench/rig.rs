//! A case's elements between `appsrc` and `appsink`, fed with its scene.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use gst::prelude::*;
use gst_video::{VideoFormat, VideoInfo};
use parking_lot::Mutex;

use super::cases::{self, Case};
use super::scene::Scene;
use crate::pipeline::Running;

/// Long enough for a slow board to compile the kernels.
const PATIENCE: Duration = Duration::from_secs(300);
/// The metas whose data stays on the device until it is mapped.
const FIELD_METAS: [&str; 2] = ["GstOclFlowMeta", "GstOclDisparityMeta"];

/// The timestamp of an output frame and when its results were on the host, or an error's text.
type Arrival = Result<(Option<gst::ClockTime>, Instant), String>;

/// The output frames, if they are wanted. Keeping them makes the elements allocate.
type Results = Arc<Mutex<Option<Vec<gst::Buffer>>>>;

pub(super) struct Rig {
    scene: Scene,
    info: VideoInfo,
    step: gst::ClockTime,
    slowdown: u64,
    frames_played: usize,
    views: Vec<gst_app::AppSrc>,
    arrivals: Receiver<Arrival>,
    results: Results,
    _pipeline: Running,
}

impl Rig {
    pub fn new(case: &Case, scene: Scene, device: &str) -> anyhow::Result<Self> {
        let (sender, arrivals) = mpsc::channel();
        let (errors, results) = (sender.clone(), Results::default());
        let pipeline = Running::new(move |message| {
            if let gst::MessageView::Error(message) = message.view() {
                let _ = errors.send(Err(message.error().to_string()));
            }
        });

        let mut elements = Vec::new();
        for description in case.elements.split('!') {
            let element = gst::parse::launch(description)?;
            element.set_property("device", device);
            if let Some(model) = &case.model {
                element.set_property("model", model.to_str());
            }
            elements.push(element);
        }
        crate::pipeline::make("appsink")?;
        // The daemon leaves the fields on the device.
        elements.push(sink(sender, !case.is_camera(), results.clone()));
        pipeline.chain(&Vec::from_iter(&elements))?;

        let rate = cases::camera_rate().round() as i32;
        let (width, height) = (case.size.width as u32, case.size.height as u32);
        let info = VideoInfo::builder(VideoFormat::Nv12, width, height)
            .fps((rate, 1))
            .build()?;
        let pads: &[_] = match case.is_stereo() {
            true => &["sink_left", "sink_right"],
            false => &["sink"],
        };
        let mut views = Vec::new();
        for pad in pads {
            let view = gst_app::AppSrc::builder()
                .caps(&info.to_caps()?)
                .format(gst::Format::Time)
                .build();
            pipeline.add(&view)?;
            view.link_pads(None, &elements[0], Some(pad))?;
            views.push(view);
        }
        // A failure is among the arrivals.
        let _ = pipeline.set_state(gst::State::Playing);
        Ok(Self {
            scene,
            info,
            step: gst::ClockTime::SECOND / rate as u64,
            slowdown: case.slowdown(),
            frames_played: 0,
            views,
            arrivals,
            results,
            _pipeline: pipeline,
        })
    }

    pub fn keep_results(&self) {
        *self.results.lock() = Some(Vec::new());
    }

    pub fn take_results(&self) -> Vec<gst::Buffer> {
        self.results.lock().take().unwrap_or_default()
    }

    /// Plays the next `count` frames back to back, and gives the time that each took.
    pub fn play(&mut self, count: usize) -> anyhow::Result<Vec<Duration>> {
        let indices = self.frames_played..self.frames_played + count;
        self.frames_played = indices.end;
        let mut frames = Vec::new();
        for index in indices.clone() {
            let views = self.views.iter().enumerate();
            frames.extend(views.map(|(eye, view)| (view, self.frame(index, eye))));
        }
        let mut last = Instant::now();
        for (view, frame) in frames {
            let _ = view.push_buffer(frame);
        }
        let time_taken = |index| {
            let done = self.wait_for(self.step * index as u64 * self.slowdown)?;
            Ok(done - std::mem::replace(&mut last, done))
        };
        indices.map(time_taken).collect()
    }

    fn frame(&self, index: usize, eye: usize) -> gst::Buffer {
        let mut pixels = vec![128; self.info.size()];
        let stride = self.info.stride()[0] as usize;
        self.scene.paint(index, eye, &mut pixels, stride);
        let mut buffer = gst::Buffer::from_mut_slice(pixels);
        buffer.make_mut().set_pts(self.step * index as u64);
        buffer.make_mut().set_duration(self.step);
        buffer
    }

    fn wait_for(&self, timestamp: gst::ClockTime) -> anyhow::Result<Instant> {
        loop {
            let arrival = self.arrivals.recv_timeout(PATIENCE);
            let arrival = arrival.context("the device hangs; see the kernel log")?;
            let (arrived, done) = arrival.map_err(|error| anyhow!(error))?;
            if arrived > Some(timestamp.saturating_sub(self.step / 2)) || timestamp.is_zero() {
                return Ok(done);
            }
        }
    }
}

fn sink(arrivals: Sender<Arrival>, fetches_fields: bool, results: Results) -> gst::Element {
    let on_sample = move |sink: &gst_app::AppSink| {
        let sample = sink.pull_sample().map_err(|_| gst::FlowError::Flushing)?;
        let buffer = sample.buffer().ok_or(gst::FlowError::Error)?;
        if fetches_fields {
            fetch(buffer).map_err(|_| gst::FlowError::Error)?;
        }
        if let Some(results) = &mut *results.lock() {
            results.extend(sample.buffer_owned());
        }
        let _ = arrivals.send(Ok((buffer.pts(), Instant::now())));
        Ok(gst::FlowSuccess::Ok)
    };
    let callbacks = gst_app::AppSinkCallbacks::builder().new_sample(on_sample);
    gst_app::AppSink::builder()
        .sync(false)
        .async_(false)
        .enable_last_sample(false)
        .callbacks(callbacks.build())
        .build()
        .upcast()
}

/// Brings the picture and its fields to the host.
fn fetch(buffer: &gst::BufferRef) -> anyhow::Result<()> {
    buffer.map_readable()?;
    for name in FIELD_METAS {
        if let Ok(meta) = gst::meta::CustomMeta::from_buffer(buffer, name) {
            let data = meta.structure().get::<gst::Buffer>("data")?;
            data.map_readable()?;
        }
    }
    Ok(())
}
