//! A case's elements between `appsrc` and `appsink`, fed with its scene.

use std::time::{Duration, Instant};

use anyhow::Context;
use gst::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

use super::cases::{self, Case};
use super::scene::Scene;
use crate::pipeline::Driven;

/// Long enough for a slow board to compile the kernels.
const PATIENCE: Duration = Duration::from_secs(300);
/// The metas whose data stays on the device until it is mapped.
const FIELD_METAS: [&str; 2] = ["GstOclFlowMeta", "GstOclDisparityMeta"];

/// An output frame.
struct Arrival {
    timestamp: Option<gst::ClockTime>,
    /// When its results were on the host.
    done: Instant,
    kept: Option<gst::Buffer>,
}

pub(super) struct Rig {
    scene: Scene,
    info: VideoInfo,
    step: gst::ClockTime,
    slowdown: u64,
    frames_played: usize,
    views: Vec<gst_app::AppSrc>,
    /// The output frames, if they are kept.
    pub results: Vec<gst::Buffer>,
    row: Driven<anyhow::Result<Arrival>>,
}

impl Rig {
    /// Keeping the results makes the elements allocate.
    pub fn new(case: &Case, scene: Scene, device: &str, keeps: bool) -> anyhow::Result<Self> {
        // The daemon leaves the fields on the device.
        let fetches_fields = !case.is_camera();
        let row = Driven::new(&case.elements, Some(device), move |sample| {
            let buffer = sample.buffer().context("a result is empty")?;
            if fetches_fields {
                fetch(buffer)?;
            }
            Ok(Arrival {
                timestamp: buffer.pts(),
                done: Instant::now(),
                kept: sample.buffer_owned().filter(|_| keeps),
            })
        })?;
        if let Some(model) = &case.model {
            row.first.set_property("model", model.to_str());
        }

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
            let view = row.add_input("", pad)?;
            view.set_caps(Some(&info.to_caps()?));
            views.push(view);
        }
        row.start()?;
        Ok(Self {
            scene,
            info,
            step: gst::ClockTime::SECOND / rate as u64,
            slowdown: case.slowdown(),
            frames_played: 0,
            views,
            results: Vec::new(),
            row,
        })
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

    fn wait_for(&mut self, timestamp: gst::ClockTime) -> anyhow::Result<Instant> {
        loop {
            let arrival = self.row.next(PATIENCE, |_| {})?;
            let arrival = arrival.context("the device hangs; see the kernel log")??;
            self.results.extend(arrival.kept);
            let earliest = timestamp.saturating_sub(self.step / 2);
            if arrival.timestamp > Some(earliest) || timestamp.is_zero() {
                return Ok(arrival.done);
            }
        }
    }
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
