//! The `[web]` table.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Identity, Invalid, Secret};

/// Without this table there is no page and no API.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Web {
    #[serde(default = "default_listen")]
    pub listen: SocketAddr,
    /// The admin's. By default one is generated.
    pub token: Option<Secret>,
    token_file: Option<PathBuf>,
    /// Says aloud what holds without `token` anyway.
    #[serde(default)]
    generate_token: bool,
    /// Loopback needs no token.
    #[serde(default)]
    pub open: bool,
    /// `false` serves plain HTTP beyond loopback too.
    #[serde(default = "default_tls")]
    pub tls: bool,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    /// What those two hold.
    #[serde(skip)]
    pub identity: Option<Identity>,
    /// Further names by which the page may be opened.
    #[serde(default)]
    pub hosts: Vec<String>,
}

fn default_listen() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, 8420).into()
}

fn default_tls() -> bool {
    true
}

impl Web {
    pub(crate) fn resolve(&mut self, folder: &Path) -> Result<(), Invalid> {
        Secret::resolve(&mut self.token, self.token_file.as_deref(), "token", folder)?;
        if !self.tls && self.cert_file.is_some() {
            return Err(Invalid::new(
                "cert-file",
                "it is of no use with tls = false",
            ));
        }
        self.identity =
            Identity::read(self.cert_file.as_deref(), self.key_file.as_deref(), folder)?;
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
            _ => Ok(()),
        }
    }
}
