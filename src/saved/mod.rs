//! What was set on the page. It is kept in `state-dir` as differences from the config, which is
//! never written. Where both set the same thing, the page wins.

pub(crate) mod drawings;
mod file;
pub(crate) mod settings;

use std::fs;
use std::io::ErrorKind;

use parking_lot::{Mutex, MutexGuard};

use crate::config::{self, Config};

/// Lays what was saved over the config. It only reads.
///
/// A file that cannot be used is an error: without its lines a camera would be online and blind.
pub(crate) fn apply(config: &mut Config) -> Result<(), config::Error> {
    // Somebody who tries the service's config may not be let into the service's folder.
    let inside = fs::metadata(config.state_dir.join(drawings::FILE_NAME));
    if inside.is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied) {
        let folder = config.state_dir.display();
        log::warn!("this user cannot open {folder}, so what was set on the page does not apply");
        return Ok(());
    }
    settings::apply(config)?;
    drawings::apply(config, |_| true)
}

/// Held from reading these files until they are in force, so that a reload cannot undo a save.
pub(crate) fn hold() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock()
}
