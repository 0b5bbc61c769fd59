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
    /// Every route needs the token that the daemon makes.
    #[serde(default)]
    pub(crate) generate_token: bool,
    /// Further names by which the page may be opened.
    #[serde(default)]
    pub(crate) hosts: Vec<String>,
}

fn default_listen() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, 8420).into()
}

impl Web {
    pub(super) fn resolve(&mut self, folder: &Path) -> Result<(), Invalid> {
        Secret::resolve(&mut self.token, self.token_file.as_deref(), "token", folder)?;
        let is_name = |host: &&String| url::Host::parse(host).is_ok() && host.is_ascii();
        if let Some(host) = self.hosts.iter().find(|host| !is_name(host)) {
            let reason = format!("{host:?} is not allowed; give a name alone, as \"gate.lan\"");
            return Err(Invalid::new("hosts", reason));
        }
        match self.token.as_ref().map(|token| token.expose().trim()) {
            Some("") => Err(Invalid::new("token", "it is empty")),
            Some(token) if token.contains(char::is_control) => {
                Err(Invalid::new("token", "it must be one line of text"))
            }
            Some(_) if self.generate_token => Err(Invalid::new(
                "generate-token",
                "take it out to use token or token-file",
            )),
            None if !self.listen.ip().is_loopback() && !self.generate_token => Err(Invalid::new(
                "listen",
                "an address other than loopback needs token or token-file, or generate-token = true",
            )),
            _ => Ok(()),
        }
    }
}
