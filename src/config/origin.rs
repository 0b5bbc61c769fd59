//! What a `Config` is made of, and the one function that makes it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Config, Error, from_table, load, overlay};

/// Keys that only a restart changes.
const FIXED_KEYS: [&str; 3] = ["state-dir", "device", "web"];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Origin {
    /// Holds the config file; relative paths start there.
    folder: PathBuf,
    /// The file's keys with the environment's, not yet checked.
    pub(crate) written: Value,
    /// What the page has saved: see [`overlay`].
    pub(crate) patch: Value,
}

impl fmt::Debug for Origin {
    /// It may hold passwords.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<hidden>")
    }
}

impl Origin {
    /// Every `Config` comes from here: at the start, on a reload, and for a test or a save on the page.
    pub(crate) fn with_patch(&self, patch: Value) -> Result<Config, String> {
        let mut config: Config = from_table(overlay::lay(&patch, &self.written))?;
        config
            .resolve(&self.folder)
            .map_err(|error| error.to_string())?;
        config.origin = Self {
            patch,
            ..self.clone()
        };
        Ok(config)
    }

    pub(crate) fn log_overruled(&self) {
        overlay::log_overruled(&self.patch, &self.written);
    }
}

impl Config {
    /// Reads the file, overrides from the environment, lays the overlay on top, and validates. In
    /// the result every path is absolute, and every password is in its `password` field, wherever
    /// it was written.
    pub(crate) fn load(path: &Path) -> Result<Self, Error> {
        Self::load_over(path, None)
    }

    /// The same for a daemon that is `running` with a config, whose fixed keys stay.
    pub(crate) fn load_over(path: &Path, running: Option<&Self>) -> Result<Self, Error> {
        let in_file = |reason| Error::new(path, reason);
        let mut written = load::keys(path, std::env::vars_os()).map_err(in_file)?;
        let absolute = std::path::absolute(path).map_err(|cause| in_file(cause.to_string()))?;
        let folder = absolute.parent().unwrap_or(&absolute).to_owned();
        let build = |written: Value| {
            let origin = Origin {
                folder: folder.clone(),
                written,
                patch: Value::Null,
            };
            origin.with_patch(json!({})).map_err(in_file)
        };
        // The file must be sound by itself, and says where the overlay is.
        let mut plain = build(written.clone().into())?;
        if let Some(old) = running.map(|config| &config.origin.written) {
            for key in FIXED_KEYS
                .into_iter()
                .filter(|key| old.get(key) != plain.origin.written.get(key))
            {
                log::warn!("a change of {key} takes a restart");
                written.remove(key);
                written.extend(old.get(key).map(|value| (key.to_owned(), value.clone())));
            }
            plain = build(written.into())?;
        }
        plain.with_stored_overlay()
    }

    /// With the overlay as it is on the disk now.
    pub(crate) fn with_stored_overlay(&self) -> Result<Self, Error> {
        let patch = overlay::read(&self.state_dir, &self.origin.written)?;
        let refuse = |reason: &str| {
            let cure =
                "make the config fit what was set on the page, or take that out of this file";
            Error::new(
                &self.state_dir.join(overlay::FILE_NAME),
                format!("{reason}; {cure}"),
            )
        };
        if let Some(key) = FIXED_KEYS.iter().find(|key| patch.get(key).is_some()) {
            return Err(refuse(&format!("{key} can be set in the config only")));
        }
        (self.origin.with_patch(patch)).map_err(|reason| refuse(&reason))
    }
}
