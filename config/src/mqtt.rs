//! The `[mqtt]` table.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_with::DeserializeFromStr;
use strum::{Display, EnumString, VariantNames};
use url::Host;

use crate::tls::Tls;
use crate::{Address, Invalid, Name, Secret, check_range};
use flowsentry_rules::values::{OptionalDuration, Texts, no_choice, texts};

const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(15);
/// MQTT counts the bytes of a text in 16 bits.
const MAX_TEXT_BYTES: usize = u16::MAX as usize;
const MAX_PREFIX_LEVELS: usize = 8;
const MAX_ALPN_NAMES: usize = 16;
/// TLS counts the bytes of a protocol's name in 8 bits.
const MAX_ALPN_BYTES: usize = u8::MAX as usize;

/// Without this table, events go to standard output.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Mqtt {
    /// An `mqtt`, `mqtts`, `ws` or `wss` address.
    pub url: Address,
    pub username: Option<String>,
    pub password: Option<Secret>,
    password_file: Option<PathBuf>,
    /// Unset: version 5, or 3.1.1 if the broker rejects that.
    pub protocol: Option<Protocol>,
    client_id: Option<Name>,
    #[serde(default, with = "OptionalDuration")]
    keep_alive: Option<Duration>,
    /// The start of every topic.
    #[serde(default = "default_prefix")]
    pub prefix: String,
    #[serde(default = "on")]
    pub snapshots: bool,
    /// Whether the cameras are announced to Home Assistant.
    #[serde(default = "on")]
    pub discovery: bool,
    #[serde(default = "default_discovery_prefix")]
    pub discovery_prefix: String,
    /// How many events can wait for the broker.
    #[serde(default = "default_outbox_size")]
    pub outbox_size: usize,
    /// The protocols to offer in the TLS handshake.
    #[serde(default, deserialize_with = "texts")]
    #[schemars(with = "Texts")]
    alpn: Vec<String>,
    ca_file: Option<PathBuf>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    /// What those three files hold, so that a reload notices a renewed certificate.
    #[serde(skip)]
    tls: Option<Tls>,
}

fn default_prefix() -> String {
    Mqtt::DEFAULT_PREFIX.to_owned()
}

fn on() -> bool {
    true
}

fn default_discovery_prefix() -> String {
    "homeassistant".to_owned()
}

fn default_outbox_size() -> usize {
    Mqtt::DEFAULT_OUTBOX_SIZE
}

#[derive(
    Clone, Copy, Debug, PartialEq, DeserializeFromStr, Display, EnumString, VariantNames, JsonSchema,
)]
#[strum(parse_err_ty = String, parse_err_fn = no_choice::<Self>)]
#[schemars(inline, with = "serde_json::Value", extend("anyOf" = [{"enum": ["5", "3.1.1"]}, {"const": 5}]))]
pub enum Protocol {
    #[strum(to_string = "5", serialize = "5.0")]
    V5,
    #[strum(to_string = "3.1.1")]
    V3,
}

impl Mqtt {
    pub const DEFAULT_PREFIX: &str = "flowsentry";
    pub const DEFAULT_OUTBOX_SIZE: usize = 10_000;

    pub(crate) fn resolve(&mut self, folder: &Path) -> Result<(), Invalid> {
        self.resolve_login(folder)?;
        check_prefix("prefix", &mut self.prefix)?;
        check_prefix("discovery-prefix", &mut self.discovery_prefix)?;
        check_range("outbox-size", Some(self.outbox_size), 10, 1_000_000)?;
        if !(5..=3600).contains(&self.keep_alive().as_secs()) {
            return Err(Invalid::new(
                "keep-alive",
                "give a duration from \"5s\" to \"1h\"",
            ));
        }
        let files = [&self.ca_file, &self.cert_file, &self.key_file].map(Option::as_deref);
        let is_name = |name: &String| (1..=MAX_ALPN_BYTES).contains(&name.len());
        if self.alpn.len() > MAX_ALPN_NAMES || !self.alpn.iter().all(is_name) {
            let reason =
                format!("give up to {MAX_ALPN_NAMES} names of 1 to {MAX_ALPN_BYTES} bytes");
            return Err(Invalid::new("alpn", reason));
        }
        match self.url.url.scheme() {
            "mqtts" | "wss" => self.tls = Some(Tls::read(files, folder)?),
            "mqtt" | "ws" if files == [None; 3] && self.alpn.is_empty() => {}
            "mqtt" | "ws" => {
                let reason =
                    "with ca-file, cert-file, key-file or alpn its scheme must be mqtts or wss";
                return Err(Invalid::new("url", reason));
            }
            _ => {
                return Err(Invalid::new(
                    "url",
                    "its scheme must be mqtt or mqtts, or ws or wss",
                ));
            }
        }
        Ok(())
    }

    fn resolve_login(&mut self, folder: &Path) -> Result<(), Invalid> {
        let file = self.password_file.as_deref();
        Secret::resolve(&mut self.password, file, "password", folder)?;
        self.username = self.username.take().or(self.url.username.take());
        self.password = self.password.take().or(self.url.password.take());
        crate::check_text("username", self.username.as_deref())?;
        let password = self.password.as_ref().map(Secret::expose);
        if password.is_some() && self.username.is_none() {
            return Err(Invalid::new("username", "a password needs this key too"));
        }
        for (key, text) in [
            ("username", self.username.as_deref()),
            ("password", password),
        ] {
            if text.is_some_and(|text| text.len() > MAX_TEXT_BYTES) {
                return Err(Invalid::new(
                    key,
                    format!("it is over the limit of {MAX_TEXT_BYTES} bytes"),
                ));
            }
        }
        Ok(())
    }

    pub fn is_websocket(&self) -> bool {
        matches!(self.url.url.scheme(), "ws" | "wss")
    }

    /// A WebSocket's whole address; or else the host, an IPv6 address without its brackets.
    pub fn endpoint(&self) -> String {
        match self.url.url.host() {
            _ if self.is_websocket() => self.url.url.to_string(),
            Some(Host::Ipv6(address)) => address.to_string(),
            _ => self.url.url.host_str().unwrap_or_default().to_owned(),
        }
    }

    pub fn port(&self) -> u16 {
        let usual = if self.tls.is_some() { 8883 } else { 1883 };
        self.url.url.port_or_known_default().unwrap_or(usual)
    }

    pub fn client_id(&self, node: &str) -> String {
        self.client_id.as_ref().map_or_else(
            || format!("{}-{node}", self.prefix.replace('/', "-")),
            Name::to_string,
        )
    }

    pub fn keep_alive(&self) -> Duration {
        self.keep_alive.unwrap_or(DEFAULT_KEEP_ALIVE)
    }

    /// `None` for `mqtt://` and `ws://`.
    pub fn tls(&self) -> Result<Option<rustls::ClientConfig>, Invalid> {
        let mut config = self.tls.as_ref().map(Tls::client_config).transpose()?;
        if let Some(config) = &mut config {
            config.alpn_protocols = self.alpn.iter().cloned().map(Into::into).collect();
        }
        Ok(config)
    }
}

/// A prefix is a few names with `/` between them; one at its end is dropped.
fn check_prefix(key: &str, prefix: &mut String) -> Result<(), Invalid> {
    prefix.truncate(prefix.trim_end_matches('/').len());
    if prefix.starts_with('$') {
        return Err(Invalid::new(
            key,
            "topics that begin with $ belong to the broker",
        ));
    }
    if prefix.split('/').count() > MAX_PREFIX_LEVELS {
        return Err(Invalid::new(
            key,
            format!("at most {MAX_PREFIX_LEVELS} levels are allowed"),
        ));
    }
    for level in prefix.split('/') {
        Name::try_from(level.to_owned()).map_err(|reason| Invalid::new(key, reason))?;
    }
    Ok(())
}
