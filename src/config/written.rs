//! The cameras' and the broker's keys as the file has them. The page's keys are laid over these.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Camera, Mqtt, Name, load};

/// Keys of the config with their values, not yet checked. It may hold a password.
pub(crate) type Table = serde_json::Map<String, serde_json::Value>;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Written {
    pub(crate) cameras: BTreeMap<Name, Table>,
    pub(crate) mqtt: Table,
    /// Holds the config file; relative paths start there.
    #[serde(skip)]
    pub(super) folder: PathBuf,
}

impl Written {
    /// The camera that `keys` would give if they stood in the file.
    pub(crate) fn camera(&self, keys: &Table) -> Result<Camera, String> {
        let mut camera: Camera = load::from_table(keys)?;
        camera
            .resolve(&self.folder)
            .map_err(|error| error.to_string())?;
        Ok(camera)
    }

    /// The same for the broker. Without a `url` there is none.
    pub(crate) fn broker(&self, keys: &Table) -> Result<Option<Mqtt>, String> {
        if !keys.contains_key("url") {
            return Ok(None);
        }
        let mut mqtt: Mqtt = load::from_table(keys)?;
        mqtt.resolve(&self.folder)
            .map_err(|error| error.to_string())?;
        Ok(Some(mqtt))
    }
}

impl fmt::Debug for Written {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<hidden>")
    }
}
