//! Small files in `state-dir` that are replaced whole or not at all.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAX_BYTES: u64 = 16 << 20;

/// A JSON file of a format up to `newest`, or `None` if there is no file.
pub(super) fn read<T: DeserializeOwned>(path: &Path, newest: u64) -> anyhow::Result<Option<T>> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    match fs::metadata(path) {
        Ok(file) => ensure!(file.len() <= MAX_BYTES, "it is over the limit of 16 MiB"),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(cause) => bail!("cannot read it: {cause}"),
    }
    const DAMAGED: &str = "it is damaged; mend it, or move it away to go on with the config alone";
    let bytes = fs::read(path).context("cannot read it")?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let Header { version } = serde_json::from_slice(json).context(DAMAGED)?;
    ensure!(
        version <= newest,
        "it has format {version}, from a newer flowsentry; upgrade, or move it away"
    );
    serde_json::from_slice(json).context(DAMAGED)
}

pub(super) fn write(path: &Path, content: &impl Serialize) -> anyhow::Result<()> {
    let text = serde_json::to_string_pretty(content)? + "\n";
    ensure!(
        text.len() as u64 <= MAX_BYTES,
        "it would be over the limit of 16 MiB"
    );
    crate::state_dir::replace(path, text).context("state-dir must be writable and have room")
}
