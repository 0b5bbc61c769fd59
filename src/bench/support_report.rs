//! `--report`: one file about this box that its owner can send. It has no name, address, path or
//! password from the config, and no picture.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Serialize;

use super::cases::Case;
use super::report::Report;
use super::{Options, decoding, self_test};
use crate::{config, pipeline};

#[derive(Serialize)]
struct SupportReport {
    system: System,
    self_test: Vec<self_test::Verdict>,
    decoding: Vec<decoding::Run>,
    /// What `--json` prints.
    bench: Option<Report>,
    /// Why a part is missing.
    errors: Vec<String>,
}

#[derive(Serialize)]
struct System {
    flowsentry: &'static str,
    architecture: &'static str,
    /// From the device tree or the firmware.
    model: Option<String>,
    cores: usize,
    kernel: Option<String>,
    distribution: Option<String>,
    gstreamer: String,
    opencl_devices: Vec<String>,
}

/// Gives a summary, and whether every self-test passed. What fails is reported, and the rest goes on.
pub(super) fn write(
    path: &Path,
    cases: &[Case],
    options: &Options,
) -> anyhow::Result<(String, bool)> {
    let source = config::ConfigSource::find(options.config.as_deref()).filter(|source| {
        options.config.is_some() || source.file().is_none_or(|path| File::open(path).is_ok())
    });
    let config = pipeline::load_config_if_any(source.as_ref())?;
    let failure = || format!("cannot write {}", path.display());
    // `--report site.toml` is an easy slip.
    let is_json = path
        .extension()
        .is_some_and(|extension| extension == "json");
    ensure!(
        is_json || !path.is_file(),
        "{} exists and is no report; give another name",
        path.display()
    );
    // Before the work, which takes a while. An earlier report stays until this one is whole.
    let mut file = File::options()
        .append(true)
        .create(true)
        .open(path)
        .with_context(failure)?;

    let device = &options.device;
    let _held = flowsentry_kernels::Device::open(device);
    let mut report = SupportReport {
        system: System::read(),
        self_test: cases
            .iter()
            .map(|case| self_test::run(case, device))
            .collect(),
        decoding: Vec::new(),
        bench: None,
        errors: Vec::new(),
    };
    match decoding::of_clip(device) {
        Ok(runs) => report.decoding = runs,
        Err(cause) => report.errors.push(format!("no made clip: {cause:#}")),
    }
    for (number, camera) in (1..).zip(config.cameras.values()) {
        report.decoding.push(decoding::run(
            format!("camera {number}"),
            camera,
            Some(device),
        ));
    }
    match super::survey(cases, options) {
        Ok(bench) => report.bench = Some(bench),
        Err(cause) => report.errors.push(format!("no timings: {cause:#}")),
    }
    // A pipe or a terminal has no length.
    let _ = file.set_len(0);
    writeln!(file, "{}", serde_json::to_string_pretty(&report)?).with_context(failure)?;
    let passed = report.bench.is_some() && report.self_test.iter().all(|verdict| verdict.passed);
    Ok((
        format!(
            "{}\n\nThe report is in {}.",
            report.summary(options),
            path.display()
        ),
        passed,
    ))
}

impl SupportReport {
    fn summary(&self, options: &Options) -> String {
        let mut lines = Vec::from_iter(
            self.bench
                .iter()
                .map(|bench| bench.table(options.kernels) + "\n"),
        );
        let failed = Vec::from_iter(
            self.self_test
                .iter()
                .filter(|it| !it.passed)
                .map(|it| it.name),
        );
        lines.push(match failed.is_empty() {
            true => format!("Self-test: all {} pass.", self.self_test.len()),
            false => format!("Self-test: these FAIL: {}.", failed.join(", ")),
        });
        lines.extend(self.decoding.iter().map(|run| match &run.timing {
            Some(it) => format!(
                "{}: {}x{} {} {}: {:.2} ms of CPU a frame",
                run.source, it.width, it.height, it.codec, it.decoder, it.cpu_ms
            ),
            None => format!("{}: failed", run.source),
        }));
        lines.extend(self.errors.iter().cloned());
        lines.join("\n")
    }
}

impl System {
    fn read() -> Self {
        let text = |path: &str| {
            Some(
                fs::read_to_string(path)
                    .ok()?
                    .trim_end_matches(['\0', '\n'])
                    .to_owned(),
            )
        };
        let devices = flowsentry_kernels::Device::list().into_iter();
        Self {
            flowsentry: env!("CARGO_PKG_VERSION"),
            architecture: std::env::consts::ARCH,
            model: text("/proc/device-tree/model")
                .or_else(|| text("/sys/class/dmi/id/product_name")),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            kernel: text("/proc/sys/kernel/osrelease"),
            distribution: text("/etc/os-release").and_then(|release| {
                let name = release
                    .lines()
                    .find_map(|line| line.strip_prefix("PRETTY_NAME="))?;
                Some(name.trim_matches('"').to_owned())
            }),
            gstreamer: gst::version_string().into(),
            opencl_devices: devices
                .map(|it| format!("{} ({}, driver {})", it.name, it.platform, it.driver))
                .collect(),
        }
    }
}
