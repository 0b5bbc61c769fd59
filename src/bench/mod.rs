//! `flowsentry bench`: what each algorithm costs on this device, and how many cameras it carries.

mod cases;
mod decoding;
mod measure;
mod report;
mod rig;
mod scene;
mod self_test;
mod support_report;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::PossibleValuesParser;
use flowsentry_kernels::{Device, Size};
use indicatif::{ProgressBar, ProgressFinish};

use self::cases::Case;
use self::report::{Report, Row};
use crate::pipeline;

const MAX_SECONDS: f64 = 600.0;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure [default: everything]
    #[arg(value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(cases::names()))]
    names: Vec<String>,
    /// The frame size for the algorithms; the camera is always 640x360
    #[arg(long, value_name = "WxH", default_value = "640x480", value_parser = parse_size)]
    size: Size,
    /// A YOLOX model with COCO's classes, for `detect`
    #[arg(long, value_name = "FILE", conflicts_with = "report")]
    model: Option<PathBuf>,
    /// auto, gpu, cpu, or part of a device's name
    #[arg(long, default_value = "auto")]
    device: String,
    /// How long to time each
    #[arg(long, default_value = "0.5", value_parser = parse_seconds)]
    seconds: Duration,
    /// Also list each algorithm's kernels
    #[arg(long)]
    kernels: bool,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Also test the results, time decoding, and write a file to send with a bug report
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "flowsentry-report.json", conflicts_with = "json")]
    report: Option<PathBuf>,
    /// Time this config's cameras for the report [default: the daemon's, if it can be read]
    #[arg(short, long, value_name = "FILE", requires = "report")]
    config: Option<PathBuf>,
    /// Internal: be the new process whose start is timed.
    #[arg(long, hide = true)]
    time_start: bool,
}

pub(crate) fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let cases = cases::select(&options.names, options.size, options.model.as_deref());
    let names_detect = (options.names.iter()).any(|name| name.eq_ignore_ascii_case(cases::DETECT));
    ensure!(
        !names_detect || options.model.is_some(),
        "detect needs --model"
    );
    if let Some(path) = &options.report {
        let (summary, passed) = support_report::write(path, &cases, options)?;
        writeln!(io::stdout(), "{summary}")?;
        return Ok(ExitCode::from(u8::from(!passed)));
    }
    let text = match &cases[..] {
        [case] if options.time_start => measure::start(case, &options.device)?
            .as_secs_f64()
            .to_string(),
        _ if options.json => serde_json::to_string_pretty(&survey(&cases, options)?)?,
        _ => survey(&cases, options)?.table(options.kernels),
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}

fn survey(cases: &[Case], options: &Options) -> anyhow::Result<Report> {
    pipeline::init()?;
    let progress = ProgressBar::new(2 * cases.len() as u64).with_finish(ProgressFinish::AndClear);
    let selector = &options.device;

    let device = Device::open(selector)?;
    let copy_rate = measure::copy_rate(&device).context("copying on the device")?;
    let mut timings = Vec::new();
    for case in cases {
        let timing = measure::frame_time(case, selector, options.seconds).context(case.name)?;
        let start = measure::start_in_new_process(case, selector, options.size);
        timings.push((timing, start.context(case.name)?));
        progress.inc(1);
    }

    // Timing each kernel slows the frames, so it has a pass and a context of its own.
    let device = Device::open_profiled(selector)?;
    let mut rows = Vec::new();
    for (case, (timing, start)) in cases.iter().zip(timings) {
        let work = measure::work(case, selector, &device, timing.frames).context(case.name)?;
        rows.push(Row::new(case, timing, start, &work, copy_rate));
        progress.inc(1);
    }
    Ok(Report::new(&device, copy_rate, rows))
}

fn parse_size(text: &str) -> Result<Size, String> {
    let (min, max) = (Size::MIN_SIDE, Size::MAX_SIDE);
    let side = |text: &str| (text.trim().parse().ok()).filter(|side| (min..=max).contains(side));
    text.split_once(['x', 'X'])
        .and_then(|(width, height)| Some(Size::new(side(width)?, side(height)?)))
        .ok_or(format!("give a size from {min}x{min} to {max}x{max}"))
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok();
    seconds
        .filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or(format!("give a number from 0 to {MAX_SECONDS}"))
}
