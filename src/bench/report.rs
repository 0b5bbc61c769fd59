//! The figures, as JSON and as a table. Counts and times are for one frame.

use std::time::Duration;

use flowsentry_kernels::{Device, KernelUsage};
use serde::Serialize;

use super::cases::{self, BUSY_CAMERA, CAMERA_SIZE, Case, STILL_CAMERA};
use super::measure::{Timing, Work};

const SCHEMA: u32 = 1;

#[derive(Serialize)]
pub(super) struct Report {
    schema: u32,
    version: &'static str,
    device: Hardware,
    results: Vec<Row>,
    cameras: Cameras,
}

#[derive(Serialize)]
struct Hardware {
    name: String,
    platform: String,
    driver: String,
    is_gpu: bool,
    compute_units: usize,
    memory_bytes: u64,
    kernel_shape: String,
    copy_bytes_per_second: f64,
}

#[derive(Serialize)]
pub(super) struct Row {
    name: &'static str,
    elements: String,
    width: usize,
    height: usize,
    frames: usize,
    frame_ms: f64,
    #[serde(flatten)]
    total: Cost,
    uploaded_bytes: u64,
    downloaded_bytes: u64,
    memory_bytes: u64,
    first_result_ms: f64,
    /// The slowest first.
    kernels: Vec<Kernel>,
}

#[derive(Serialize)]
struct Kernel {
    name: &'static str,
    /// Work-items times the turns of their loops.
    item_turns: f64,
    #[serde(flatten)]
    cost: Cost,
}

#[derive(Serialize)]
struct Cost {
    kernel_ms: f64,
    launches: f64,
    moved_bytes: u64,
    /// None for work that the driver does not time.
    bandwidth_share: Option<f64>,
}

#[derive(Serialize)]
struct Cameras {
    width: u32,
    height: u32,
    frames_per_second: f64,
    busy: Option<u64>,
    still: Option<u64>,
}

impl Cost {
    fn new(usage: &KernelUsage, frames: usize, copy_rate: f64) -> Self {
        let seconds = usage.time.as_secs_f64();
        Self {
            kernel_ms: ms(usage.time) / frames as f64,
            launches: usage.launches as f64 / frames as f64,
            moved_bytes: usage.bytes / frames as u64,
            bandwidth_share: (seconds > 0.0).then(|| usage.bytes as f64 / seconds / copy_rate),
        }
    }

    fn cells(&self) -> String {
        let share =
            (self.bandwidth_share).map_or("-".to_owned(), |share| format!("{:.0}%", 100.0 * share));
        let (time, launches, moved) = (self.kernel_ms, self.launches, megabytes(self.moved_bytes));
        format!("{time:>9.3}{launches:>10.1}{moved:>8.2}{share:>8}")
    }
}

impl Row {
    pub fn new(case: &Case, timing: Timing, start: Duration, work: &Work, copy_rate: f64) -> Self {
        let Work { usage, frames } = work;
        let mut kernels = Vec::from_iter(usage.kernels.iter().map(|(&name, usage)| Kernel {
            name,
            item_turns: usage.item_turns as f64 / *frames as f64,
            cost: Cost::new(usage, *frames, copy_rate),
        }));
        kernels.sort_by(|one, other| other.cost.kernel_ms.total_cmp(&one.cost.kernel_ms));
        Self {
            name: case.name,
            elements: case.elements.clone(),
            width: case.size.width,
            height: case.size.height,
            frames: timing.frames,
            frame_ms: ms(timing.median),
            total: Cost::new(&usage.total(), *frames, copy_rate),
            uploaded_bytes: usage.uploaded_bytes / *frames as u64,
            downloaded_bytes: usage.downloaded_bytes / *frames as u64,
            memory_bytes: usage.peak_memory_bytes,
            first_result_ms: ms(start),
            kernels,
        }
    }

    fn line(&self) -> String {
        format!(
            "{:16}{:>10}{:>9.3}{}{:>8.1}{:>8.0}",
            self.name,
            format!("{}x{}", self.width, self.height),
            self.frame_ms,
            self.total.cells(),
            megabytes(self.memory_bytes),
            self.first_result_ms,
        )
    }
}

impl Report {
    pub fn new(device: &Device, copy_rate: f64, results: Vec<Row>) -> Self {
        let (info, rate) = (device.info(), cases::camera_rate());
        let carried = |name| {
            let row = results.iter().find(|row| row.name == name)?;
            let by_time = (1e3 / (row.frame_ms * rate)) as u64;
            Some(by_time.min(info.memory_bytes / row.memory_bytes.max(1)))
        };
        Self {
            schema: SCHEMA,
            version: env!("CARGO_PKG_VERSION"),
            device: Hardware {
                name: info.name.clone(),
                platform: info.platform.clone(),
                driver: info.driver.clone(),
                is_gpu: info.is_gpu,
                compute_units: info.compute_units,
                memory_bytes: info.memory_bytes,
                kernel_shape: format!("{:?}", device.shape()).to_lowercase(),
                copy_bytes_per_second: copy_rate.round(),
            },
            cameras: Cameras {
                width: CAMERA_SIZE.0,
                height: CAMERA_SIZE.1,
                frames_per_second: rate,
                busy: carried(BUSY_CAMERA),
                still: carried(STILL_CAMERA),
            },
            results,
        }
    }

    pub fn table(&self, with_kernels: bool) -> String {
        let (device, cameras) = (&self.device, &self.cameras);
        let mut lines = vec![
            format!("{} ({}, driver {})", device.name, device.platform, device.driver),
            format!(
                "{} with {} compute units; it copies {:.1} GB/s\n",
                if device.is_gpu { "A GPU" } else { "A CPU" },
                device.compute_units,
                device.copy_bytes_per_second / 1e9
            ),
            "                              frame  kernels             moved of copy  memory   first\n\
             name                  size       ms       ms  launches      MB    rate      MB      ms"
                .to_owned(),
        ];
        for row in &self.results {
            lines.push(row.line());
            let kernels = row.kernels.iter().filter(|_| with_kernels);
            lines.extend(kernels.map(|it| format!("  {:33}{}", it.name, it.cost.cells())));
        }
        let counts = [(cameras.busy, "busy"), (cameras.still, "still")].into_iter();
        let counts = counts.filter_map(|(count, scene)| Some(format!("{} {scene}", count?)));
        let counts = Vec::from_iter(counts).join(" or ");
        if !counts.is_empty() {
            lines.push(format!(
                "\nThis device can analyse {counts} cameras of {}x{} at {} frames a second.\n\
                 Decoding and scaling are not counted.",
                cameras.width, cameras.height, cameras.frames_per_second
            ));
        }
        lines.join("\n")
    }
}

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}
