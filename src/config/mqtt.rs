//! The `[mqtt]` table.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Address, Invalid, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Mqtt {
    pub(crate) url: Address,
    pub(crate) username: Option<String>,
    pub(crate) password: Option<Secret>,
    password_file: Option<PathBuf>,
}

impl Mqtt {
    pub(super) fn resolve(&mut self, folder: &Path) -> Result<(), Invalid> {
        if !matches!(self.url.url.scheme(), "mqtt" | "mqtts") {
            return Err(Invalid::new("url", "its scheme must be mqtt or mqtts"));
        }
        let file = self.password_file.as_deref();
        Secret::resolve(&mut self.password, file, "password", folder)?;
        self.username = self.username.take().or(self.url.username.take());
        self.password = self.password.take().or(self.url.password.take());
        Ok(())
    }
}
