//! The `[web]` table.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Invalid, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Web {
    #[serde(default = "default_listen")]
    pub(crate) listen: SocketAddr,
    pub(crate) token: Option<Secret>,
    token_file: Option<PathBuf>,
}

fn default_listen() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, 8420).into()
}

impl Web {
    pub(super) fn resolve(&mut self, folder: &Path) -> Result<(), Invalid> {
        Secret::resolve(&mut self.token, self.token_file.as_deref(), "token", folder)?;
        match &self.token {
            Some(token) if token.expose().is_empty() => Err(Invalid::new("token", "it is empty")),
            None if !self.listen.ip().is_loopback() => Err(Invalid::new(
                "listen",
                "an address other than loopback needs token or token-file",
            )),
            _ => Ok(()),
        }
    }
}
