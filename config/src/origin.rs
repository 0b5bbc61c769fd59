//! What a `Config` is made of, and the one function that makes it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Config, Error, from_table, load, overlay};

/// Keys that only a restart changes.
const FIXED_KEYS: [&str; 3] = ["state-dir", "device", "web"];

#[derive(Clone, Default, PartialEq)]
pub struct Origin {
    /// Of the config file. Relative paths start at its folder.
    pub path: PathBuf,
    /// The file's keys with the environment's, not yet checked.
    pub written: Value,
    /// What the page has saved: see [`overlay`].
    pub patch: Value,
    /// Why the fetched model is not to be used, once the daemon has read it.
    pub model_problem: Option<String>,
}

impl fmt::Debug for Origin {
    /// It may hold passwords.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<hidden>")
    }
}

impl Origin {
    /// Every `Config` comes from here: at the start, on a reload, and for a test or a save on the page.
    pub fn with_patch(&self, patch: Value) -> Result<Config, String> {
        let mut config: Config = from_table(overlay::lay(&patch, &self.written))?;
        config.origin = Self {
            patch,
            ..self.clone()
        };
        (config.resolve(self.path.parent().unwrap_or(&self.path))).map_err(|it| it.to_string())?;
        Ok(config)
    }

    pub fn log_overruled(&self) {
        overlay::log_overruled(&self.patch, &self.written);
    }
}

impl Config {
    /// Reads the file, overrides from the environment, lays the overlay on top, and validates. In
    /// the result every path is absolute, and every password is in its `password` field, wherever
    /// it was written.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::load_over(path, None)
    }

    /// The same for a daemon that is `running` with a config, whose fixed keys stay.
    pub fn load_over(path: &Path, running: Option<&Self>) -> Result<Self, Error> {
        // The file must be sound by itself, and says where the overlay is.
        let mut plain = Self::load_without_overlay(path)?;
        if let Some(old) = running.map(|config| &config.origin.written) {
            let new = &plain.origin.written;
            let mut written = new.as_object().cloned().unwrap_or_default();
            for key in FIXED_KEYS.into_iter().filter(|key| old[key] != new[key]) {
                log::warn!("a change of {key} takes a restart");
                written.remove(key);
                written.extend(old.get(key).map(|value| (key.to_owned(), value.clone())));
            }
            plain = Self::of_keys(path, written.into())?;
        }
        plain.with_stored_overlay()
    }

    pub fn load_without_overlay(path: &Path) -> Result<Self, Error> {
        let written = load::keys(path, std::env::vars_os());
        Self::of_keys(path, written.map_err(|it| Error::new(path, it))?.into())
    }

    fn of_keys(path: &Path, written: Value) -> Result<Self, Error> {
        let origin = Origin {
            path: std::path::absolute(path).map_err(|cause| Error::new(path, cause))?,
            written,
            ..Origin::default()
        };
        (origin.with_patch(json!({}))).map_err(|reason| Error::new(path, reason))
    }

    /// What it would be with the overlay and the model in `folder`.
    pub fn with_state_of(&self, folder: &Path) -> Result<Self, Error> {
        let mut written = self.origin.written.clone();
        written["state-dir"] = folder.to_string_lossy().into();
        Self::of_keys(&self.origin.path, written)?.with_stored_overlay()
    }

    /// With the overlay as it is on the disk now.
    pub fn with_stored_overlay(&self) -> Result<Self, Error> {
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
