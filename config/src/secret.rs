//! Passwords and tokens: held so that they cannot be printed, and read from files.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Invalid, load};

/// Has no `Display` or `Serialize`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Fills `secret`, the value of `key`, from the file that `<key>-file` names.
    pub fn resolve(
        secret: &mut Option<Self>,
        file: Option<&Path>,
        key: &str,
        folder: &Path,
    ) -> Result<(), Invalid> {
        if let Some(file) = file {
            let file_key = format!("{key}-file");
            if secret.is_some() {
                let reason = format!("give either {key} or {file_key}, not both");
                return Err(Invalid::new(file_key, reason));
            }
            let path = folder.join(file);
            let text = load::read_text(&path)
                .map_err(|cause| Invalid::new(file_key, format!("{}: {cause}", path.display())))?;
            *secret = Some(Self::new(text.trim_end_matches(['\r', '\n'])));
        }
        crate::check_text(key, secret.as_ref().map(Self::expose))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<hidden>")
    }
}
