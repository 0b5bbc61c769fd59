//! `flowsentry doctor`: tries everything that the daemon needs, and says how to mend what fails.

mod broker;
mod cameras;
mod check;
mod decoders;
mod opencl;
mod permissions;

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

pub(crate) use self::check::check_config;
use crate::config::{self, Config};
use crate::pipeline;

/// Exits 0 unless a check fails. With a bad config it still checks the machine, then exits 78.
pub(crate) fn run(path: &Path) -> anyhow::Result<ExitCode> {
    pipeline::init()?;
    let is_unset =
        path == Path::new(config::DEFAULT_PATH) && matches!(path.try_exists(), Ok(false));
    let loaded = if is_unset {
        Ok(Config::default())
    } else {
        pipeline::load_config(path)
    };
    let shown = path.display();
    let of_config = match &loaded {
        Ok(_) if is_unset => Finding::warning(format!(
            "there is no {shown}; write one, or name yours with --config"
        )),
        Ok(_) => Finding::good(format!("{shown} is valid")),
        Err(_) => Finding::failure(format!(
            "{shown} cannot be used, so cameras and broker are not tried"
        )),
    };
    let config = loaded.as_ref().cloned().unwrap_or_default();

    let mut failures = 0;
    let mut report = |subject: &str, findings: Vec<Finding>| {
        findings.iter().try_for_each(|finding| {
            failures += usize::from(finding.grade == Grade::Failure);
            writeln!(
                io::stdout(),
                "{:<5} {subject}: {}",
                finding.grade,
                finding.text
            )
        })
    };
    report("config", vec![of_config])?;
    report("permissions", permissions::check(&config, path))?;
    report("OpenCL", opencl::check(&config.device))?;
    report("decoders", decoders::check())?;
    if loaded.is_ok() {
        report("cameras", cameras::check(&config))?;
        report("broker", broker::check(&config))?;
    }
    loaded?;
    Ok(if failures == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Grade {
    Good,
    /// The daemon runs, but not as well as it could.
    Warning,
    Failure,
}

impl Display for Grade {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Good => "ok",
            Self::Warning => "warn",
            Self::Failure => "FAIL",
        })
    }
}

/// The text of a warning or a failure has the cause, a semicolon, and the cure.
#[derive(Debug)]
struct Finding {
    grade: Grade,
    text: String,
}

impl Finding {
    fn good(text: impl Display) -> Self {
        Self {
            grade: Grade::Good,
            text: text.to_string(),
        }
    }

    fn warning(text: impl Display) -> Self {
        Self {
            grade: Grade::Warning,
            text: text.to_string(),
        }
    }

    fn failure(text: impl Display) -> Self {
        Self {
            grade: Grade::Failure,
            text: text.to_string(),
        }
    }
}
