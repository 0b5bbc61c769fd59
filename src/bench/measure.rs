//! The measurements.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::ensure;
use flowsentry_kernels::{Device, Size, Usage};

use super::cases::Case;
use super::rig::Rig;
use super::scene::Scene;
use crate::pipeline;

/// Larger than any GPU's cache.
const COPY_BYTES: u64 = 128 << 20;
const COPY_TRIES: usize = 5;
/// Until the kernels are built and the pools are full.
const WARM_UP_FRAMES: usize = 3;
/// Until the detector knows the scene as well.
const CAMERA_WARM_UP_FRAMES: usize = 40;
const MIN_TIMED_FRAMES: usize = 7;
/// Bounds on the frames that wait in memory.
const MAX_BATCH_FRAMES: usize = 32;
const MAX_BATCH_PIXELS: usize = 64 << 20;

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub median: Duration,
    pub frames: usize,
}

/// What the device did for some frames.
pub(super) struct Work {
    pub usage: Usage,
    pub frames: usize,
}

/// Bytes read and written a second by the device's own copy, at best.
pub(super) fn copy_rate(device: &Device) -> anyhow::Result<f64> {
    let info = device.info();
    let bytes = COPY_BYTES.min(info.max_buffer_bytes / 2);
    let values = vec![1u8; bytes as usize];
    let (source, target) = (device.upload(&values)?, device.upload(&values)?);
    let mut best = Duration::MAX;
    for _ in 0..COPY_TRIES {
        let start = Instant::now();
        target.copy_from(&source)?;
        source.copy_from(&target)?;
        device.finish()?;
        best = best.min(start.elapsed());
    }
    Ok(4.0 * bytes as f64 / best.as_secs_f64())
}

pub(super) fn frame_time(case: &Case, device: &str, budget: Duration) -> anyhow::Result<Timing> {
    let mut rig = warm_rig(case, device)?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < MIN_TIMED_FRAMES || start.elapsed() < budget {
        // Doubling keeps a slow case near its budget.
        times.extend(rig.play(batch(case, times.len() + 1))?);
    }
    times.sort();
    Ok(Timing {
        median: times[times.len() / 2],
        frames: times.len(),
    })
}

/// `profiled` is the device that `selector` opens.
pub(super) fn work(
    case: &Case,
    selector: &str,
    profiled: &Device,
    frames: usize,
) -> anyhow::Result<Work> {
    let (mut rig, frames) = (warm_rig(case, selector)?, batch(case, frames));
    profiled.take_usage()?;
    rig.play(frames)?;
    let usage = profiled.take_usage()?;
    Ok(Work { usage, frames })
}

/// [`start`] in a process that has loaded neither GStreamer's plugins nor the driver.
pub(super) fn start_in_new_process(
    case: &Case,
    device: &str,
    size: Size,
) -> anyhow::Result<Duration> {
    let child = Command::new(std::env::current_exe()?)
        .args(["bench", "--time-start", case.name])
        .args([format!("--size={size}"), format!("--device={device}")])
        .args(
            case.model
                .iter()
                .flat_map(|model| [Path::new("--model"), model]),
        )
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(child.status.success(), "a new process: {}", child.status);
    let seconds = str::from_utf8(&child.stdout)?.trim().parse()?;
    Ok(Duration::try_from_secs_f64(seconds)?)
}

/// From starting GStreamer to the first result on the host.
pub(super) fn start(case: &Case, device: &str) -> anyhow::Result<Duration> {
    let scene = Scene::new(case.size, case.action);
    let start = Instant::now();
    pipeline::init()?;
    let mut rig = Rig::new(case, scene, device, false)?;
    rig.play(if case.is_stereo() { 1 } else { 2 })?;
    Ok(start.elapsed())
}

fn warm_rig(case: &Case, device: &str) -> anyhow::Result<Rig> {
    let mut rig = Rig::new(case, Scene::new(case.size, case.action), device, false)?;
    rig.play(match case.is_camera() {
        true => CAMERA_WARM_UP_FRAMES,
        false => WARM_UP_FRAMES,
    })?;
    Ok(rig)
}

fn batch(case: &Case, wanted: usize) -> usize {
    wanted.min((MAX_BATCH_PIXELS / case.size.area()).clamp(1, MAX_BATCH_FRAMES))
}
