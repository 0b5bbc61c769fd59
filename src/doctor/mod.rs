//! `flowsentry doctor`: tries everything that the daemon needs, and says how to mend what fails.

mod broker;
mod cameras;
mod check;
mod decoders;
mod opencl;
mod permissions;

use std::io::{self, Write};
use std::process::ExitCode;

use self::Finding::{Failure, Good, Warning};
pub(crate) use self::check::check_config;
use crate::config::{ConfigSource, DEFAULT_PATH};
use crate::pipeline;

/// Exits 0 unless a check fails. With a bad config it still checks the machine, then exits 78.
pub(crate) fn run(source: Option<&ConfigSource>) -> anyhow::Result<ExitCode> {
    pipeline::init()?;
    let loaded = pipeline::load_config_if_any(source);
    let of_config = match (source, &loaded) {
        (None, _) => Warning(format!(
            "there is no {DEFAULT_PATH}; write one, or name yours with --config"
        )),
        (Some(source), Ok(_)) => Good(format!("{source} is valid")),
        (Some(source), Err(_)) => Failure(format!(
            "{source} cannot be used, so cameras and broker are not tried"
        )),
    };
    let config = loaded.as_ref().cloned().unwrap_or_default();

    let mut has_failed = false;
    let mut report = |subject: &str, findings: Vec<Finding>| {
        findings.into_iter().try_for_each(|finding| {
            has_failed |= matches!(finding, Failure(_));
            match finding {
                Good(text) => writeln!(io::stdout(), "ok    {subject}: {text}"),
                Warning(text) => writeln!(io::stdout(), "warn  {subject}: {text}"),
                Failure(text) => writeln!(io::stdout(), "FAIL  {subject}: {text}"),
            }
        })
    };
    report("config", vec![of_config])?;
    report("permissions", permissions::check(&config))?;
    report("OpenCL", opencl::check(&config.device))?;
    report("OpenCL", Vec::from_iter(opencl::check_for_clover()))?;
    report("decoders", decoders::check())?;
    if loaded.is_ok() {
        report("cameras", cameras::check(&config))?;
        report("broker", broker::check(&config))?;
    }
    loaded?;
    Ok(ExitCode::from(u8::from(has_failed)))
}

/// The text of a warning or a failure has the cause, a semicolon, and the cure.
enum Finding {
    Good(String),
    /// The daemon runs, but not as well as it could.
    Warning(String),
    Failure(String),
}
