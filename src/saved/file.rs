//! Writes `overlay.json`.

use std::fs;
use std::path::Path;

use anyhow::Context;
use serde_json::Value;

use crate::config::overlay::{self, FILE_NAME, OLDER_FILES};
use crate::state_dir;

/// Returns once the patch is on the disk. After a failure or a power cut the old one is whole.
pub(super) fn write(state_dir: &Path, patch: &Value) -> anyhow::Result<()> {
    let path = state_dir.join(FILE_NAME);
    state_dir::replace(&path, overlay::to_text(patch)?).with_context(|| {
        format!(
            "cannot save to {}; state-dir must be writable and have room",
            path.display()
        )
    })?;
    for name in OLDER_FILES {
        // They are not read any more, and one has passwords.
        let _ = fs::remove_file(state_dir.join(name));
    }
    Ok(())
}

/// Stores the patch that was read from the older files, if it was.
pub(crate) fn migrate(state_dir: &Path, patch: &Value) -> anyhow::Result<()> {
    let exists = |name: &str| state_dir.join(name).exists();
    if !exists(FILE_NAME) && OLDER_FILES.into_iter().any(exists) {
        write(state_dir, patch)?;
        log::info!("what was set on the page has moved to {FILE_NAME}");
    }
    Ok(())
}
