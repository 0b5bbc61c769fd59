//! Times the daemon's own path from encoded video to tracks, on a made clip and on real cameras.

use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Context;
use gst::prelude::*;
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use crate::config::{Camera, Decoder, Location};
use crate::pipeline::{CameraAnalysis, Feed, Running, launch, make, next_frame};

/// A usual camera's main stream, of a still scene.
const CLIP: &str = "videotestsrc num-buffers=125 pattern=smpte75 \
    ! video/x-raw,format=I420,width=1920,height=1080,framerate=25/1 \
    ! x264enc speed-preset=superfast tune=zerolatency key-int-max=50 bitrate=4000 \
    ! mp4mux ! filesink name=file";
/// Of the stream's own time: until decoder and kernels are ready, and then what is measured.
const WARM_UP: Duration = Duration::from_secs(1);
const MEASURED: Duration = Duration::from_secs(4);

/// It names no camera and no address.
#[derive(Serialize)]
pub(super) struct Run {
    pub source: String,
    /// `None` if it failed. The cause may name a host or a path, so it is only logged.
    pub timing: Option<Timing>,
}

#[derive(Serialize)]
pub(super) struct Timing {
    pub codec: String,
    pub width: u32,
    pub height: u32,
    pub decoder: String,
    /// Why hardware decoding was given up.
    hardware_fault: Option<String>,
    is_analysed: bool,
    frames: u64,
    dropped: u64,
    /// For one decoded frame, and of the whole process.
    pub cpu_ms: f64,
    wall_ms: f64,
}

/// The made clip as the daemon would decode it and in software, each alone and with the analysis.
pub(super) fn of_clip(device: &str) -> anyhow::Result<Vec<Run>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("clip.mp4");
    write_clip(&path)?;
    let mut runs = Vec::new();
    for decoder in [Decoder::Auto, Decoder::Software] {
        let mut camera = Camera::default();
        (camera.uri, camera.decoder) = (Some(Location::File(path.clone())), decoder);
        runs.push(run("made clip, decoded only".to_owned(), &camera, None));
        runs.push(run("made clip".to_owned(), &camera, Some(device)));
        let mut timings = runs.iter().map(|run| run.timing.as_ref());
        if timings.all(|it| it.is_some_and(|it| it.decoder.starts_with("in software"))) {
            break;
        }
    }
    Ok(runs)
}

/// With `device`, the frames that are due are analysed on it.
pub(super) fn run(source: String, camera: &Camera, device: Option<&str>) -> Run {
    let timing = time(camera, device).inspect_err(|cause| log::warn!("{source}: {cause:#}"));
    Run {
        source,
        timing: timing.ok(),
    }
}

fn time(camera: &Camera, device: Option<&str>) -> anyhow::Result<Timing> {
    let mut feed = Feed::open(camera, None, None)?;
    let mut analysis = device.map(|device| CameraAnalysis::new(camera, device, false));
    // Gives the size and the time of the last frame.
    let mut play_until = |feed: &mut Feed, end: Duration| {
        let mut last = None;
        while last.is_none_or(|(_, time)| time < end)
            && let Some(frame) = next_frame(feed, camera)?
        {
            if let Some(analysis) = analysis.as_mut().filter(|_| frame.is_due) {
                analysis.analyse(&frame, &Default::default, &|| false)?;
            }
            last = Some((frame.size(), frame.position.time));
        }
        last.context("it is too short")
    };
    let (_, warm) = play_until(&mut feed, WARM_UP)?;
    let (before, cpu_before, began) = (feed.traffic(), cpu_time(), Instant::now());
    let (size, _) = play_until(&mut feed, warm + MEASURED)?;
    let frames = feed.traffic().decoded - before.decoded;
    let per_frame = |time: Duration| time.as_secs_f64() * 1e3 / frames.max(1) as f64;
    Ok(Timing {
        cpu_ms: per_frame(cpu_time().saturating_sub(cpu_before)),
        wall_ms: per_frame(began.elapsed()),
        codec: feed.codec(),
        width: size.0,
        height: size.1,
        decoder: feed.decoder(),
        hardware_fault: feed.take_hardware_fault(),
        is_analysed: analysis.is_some(),
        frames,
        dropped: feed.traffic().dropped - before.dropped,
    })
}

fn write_clip(path: &Path) -> anyhow::Result<()> {
    make("x264enc")?;
    let (sender, end) = mpsc::channel();
    let pipeline = Running::new(move |message| match message.view() {
        gst::MessageView::Eos(_) => drop(sender.send(Ok(()))),
        gst::MessageView::Error(error) => drop(sender.send(Err(error.error()))),
        _ => {}
    });
    let clip = launch(CLIP)?;
    (clip.by_name("file")).inspect(|file| file.set_property("location", path.to_str()));
    pipeline.add(&clip)?;
    pipeline.set_state(gst::State::Playing)?;
    Ok(end.recv()??)
}

fn cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    Duration::try_from(time).unwrap_or_default()
}
