//! `flowsentry check`: validates a config, and opens no camera, broker or device.

use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::config::{Camera, ConfigSource, Invalid, Location};
use crate::pipeline;

pub(crate) fn check_config(source: &ConfigSource) -> anyhow::Result<ExitCode> {
    let config = pipeline::load_config(source)?;
    if let Some(problem) = &config.origin.model_problem {
        return Err(source.refuse(problem).into());
    }
    for (name, camera) in &config.cameras {
        (find_recordings(camera).and_then(|()| camera.check_wanted_labels()))
            .map_err(|fault| source.refuse(fault.under(format!("cameras.{name}"))))?;
    }
    writeln!(io::stdout(), "{source} is valid")?;
    for (name, camera) in &config.cameras {
        writeln!(
            io::stdout(),
            "camera {name}: {}; lines: {}, zones: {}, ignore masks: {}",
            camera.describe_source(),
            camera.lines.len(),
            camera.zones.len(),
            camera.ignore.len(),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A missing recording never comes back, as a camera may. `run` fails that camera alone, and
/// `replay` does not need it, so only `check` refuses the config.
fn find_recordings(camera: &Camera) -> Result<(), Invalid> {
    for (key, location) in camera.locations() {
        let Location::File(path) = location else {
            continue;
        };
        let fault = match path.metadata() {
            Ok(found) if found.is_dir() => Some("it is a folder".to_owned()),
            // Opening a pipe would wait for its writer.
            Ok(found) if !found.is_file() => None,
            _ => File::open(path).err().map(|cause| cause.to_string()),
        };
        if let Some(fault) = fault {
            return Err(Invalid::new(
                key,
                format!("cannot open {}: {fault}", path.display()),
            ));
        }
    }
    Ok(())
}
