//! What a `Config` is made of, and the one function that makes it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Config, DEFAULT_PATH, Error, from_table, hide_addresses, load, overlay};

/// Keys that only a restart changes.
const FIXED_KEYS: [&str; 3] = ["state-dir", "device", "web"];

/// Where a config is written.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ConfigSource {
    /// Variables override its keys.
    File(PathBuf),
    #[default]
    Environment,
}

impl ConfigSource {
    /// The file that was `named`, else the daemon's, else the environment if it has any key.
    pub fn find(named: Option<&Path>) -> Option<Self> {
        let default = Path::new(DEFAULT_PATH);
        let is_absent = matches!(default.try_exists(), Ok(false));
        match named.or((!is_absent).then_some(default)) {
            Some(path) => Some(Self::File(path.to_owned())),
            None => load::variables().next().map(|_| Self::Environment),
        }
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Environment => None,
        }
    }

    pub fn refuse(&self, reason: impl fmt::Display) -> Error {
        Error {
            place: self.clone(),
            reason: hide_addresses(&reason.to_string()),
        }
    }
}

impl fmt::Display for ConfigSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(out),
            Self::Environment => out.write_str("the config in the environment"),
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Origin {
    pub source: ConfigSource,
    /// Where relative paths start: the file's folder, or else the working one.
    pub folder: PathBuf,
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
        config.resolve(&self.folder).map_err(|it| it.to_string())?;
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
        Self::load_over(&ConfigSource::File(path.to_owned()), None)
    }

    /// The same from any source. If a daemon is `running` with a config, its fixed keys stay.
    pub fn load_over(source: &ConfigSource, running: Option<&Self>) -> Result<Self, Error> {
        // The file must be sound by itself, and says where the overlay is.
        let mut plain = Self::load_without_overlay(source)?;
        if let Some(old) = running.map(|config| &config.origin.written) {
            let new = &plain.origin.written;
            let mut written = new.as_object().cloned().unwrap_or_default();
            for key in FIXED_KEYS.into_iter().filter(|key| old[key] != new[key]) {
                log::warn!("a change of {key} takes a restart");
                written.remove(key);
                written.extend(old.get(key).map(|value| (key.to_owned(), value.clone())));
            }
            plain = Self::of_keys(source, written.into())?;
        }
        plain.with_stored_overlay()
    }

    pub fn load_without_overlay(source: &ConfigSource) -> Result<Self, Error> {
        let written = load::keys(source.file()).map_err(|it| source.refuse(it))?;
        Self::of_keys(source, written.into())
    }

    fn of_keys(source: &ConfigSource, written: Value) -> Result<Self, Error> {
        let folder = source
            .file()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""));
        let folder = std::path::absolute(Path::new(".").join(folder));
        let origin = Origin {
            source: source.clone(),
            folder: folder.map_err(|cause| source.refuse(cause))?,
            written,
            ..Origin::default()
        };
        (origin.with_patch(json!({}))).map_err(|reason| source.refuse(reason))
    }

    /// What it would be with the overlay and the model in `folder`.
    pub fn with_state_of(&self, folder: &Path) -> Result<Self, Error> {
        let mut written = self.origin.written.clone();
        written["state-dir"] = folder.to_string_lossy().into();
        Self::of_keys(&self.origin.source, written)?.with_stored_overlay()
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
