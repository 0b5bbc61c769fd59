//! A `[notify.<name>]` table.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use url::Position;

use crate::{Address, Config, Invalid, Secret};
use flowsentry_rules::values::{Texts, texts};

/// Each has a connection and a queue.
pub(crate) const MAX_NOTIFIERS: usize = 16;
/// ntfy's own limit.
const MAX_TOPIC_LENGTH: usize = 64;

/// Tells a phone or a program of visits. It has either `ntfy` or `webhook`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Notifier {
    pub ntfy: Option<Address>,
    webhook: Option<Address>,
    /// Names or ids. By default all.
    #[serde(deserialize_with = "texts")]
    #[schemars(with = "Texts")]
    cameras: Vec<String>,
    /// Only visits with one of these.
    #[serde(deserialize_with = "texts")]
    #[schemars(with = "Texts")]
    labels: Vec<String>,
    pub token: Option<Secret>,
    token_file: Option<PathBuf>,
    /// The page's address, as the one who is notified reaches it.
    pub link: Option<Address>,
    /// Whether ntfy's notifications are brought up to date.
    pub updates: Option<bool>,
}

impl Notifier {
    pub(crate) fn resolve(&mut self, folder: &Path) -> Result<(), Invalid> {
        if self.ntfy.is_some() == self.webhook.is_some() {
            return Err(Invalid::new("ntfy", "give either ntfy or webhook"));
        }
        let addresses = [
            ("ntfy", &self.ntfy),
            ("webhook", &self.webhook),
            ("link", &self.link),
        ];
        for (key, address) in addresses {
            if address
                .iter()
                .any(|it| !matches!(it.url.scheme(), "http" | "https"))
            {
                return Err(Invalid::new(key, "it must begin with https:// or http://"));
            }
        }
        let has_more =
            |it: &Address| it.username.is_some() || !it.url[Position::AfterPath..].is_empty();
        if self.link.as_ref().is_some_and(has_more) {
            let reason = "give the page's address alone, with no login and nothing from ? or # on";
            return Err(Invalid::new("link", reason));
        }
        if let Some(Address { url, .. }) = &mut self.ntfy {
            let path = url.path().trim_end_matches('/').to_owned();
            let topic = path.rsplit('/').next().unwrap_or_default();
            let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
            if !(1..=MAX_TOPIC_LENGTH).contains(&topic.len()) || !topic.chars().all(is_allowed) {
                let topic = format!("up to {MAX_TOPIC_LENGTH} letters, digits, - and _");
                let reason = format!("it must end in /<topic>, which has {topic}");
                return Err(Invalid::new("ntfy", reason));
            }
            url.set_path(&path);
        }
        Secret::resolve(&mut self.token, self.token_file.as_deref(), "token", folder)?;
        let mut token = self.token.iter().flat_map(|it| it.expose().trim().chars());
        match token.all(|it| it.is_ascii_graphic()) {
            true => Ok(()),
            false => Err(Invalid::new("token", "it must be one word of ASCII")),
        }
    }

    /// There is one once it is resolved.
    pub fn address(&self) -> Option<&Address> {
        self.ntfy.as_ref().or(self.webhook.as_ref())
    }

    pub fn wants_camera(&self, config: &Config, name: &str) -> bool {
        self.cameras.is_empty() || (self.cameras.iter()).any(|it| stands_for(it, name, config))
    }

    pub fn wants_any<'a>(&self, mut labels: impl Iterator<Item = &'a str>) -> bool {
        let is_wanted = |label: &str| {
            (self.labels.iter()).any(|it| it.trim().to_lowercase() == label.to_lowercase())
        };
        self.labels.is_empty() || labels.any(is_wanted)
    }

    /// What it waits for in vain. That is no bad config, since cameras come and go on the page.
    pub fn vain_wish(&self, config: &Config) -> Option<String> {
        let exists = |it: &&String| {
            config
                .cameras
                .keys()
                .any(|name| stands_for(it, name, config))
        };
        if let Some(camera) = self.cameras.iter().find(|it| !exists(it)) {
            return Some(format!("there is no camera {camera:?}"));
        }
        let mut cameras = (config.cameras.iter()).filter(|it| self.wants_camera(config, it.0));
        let is_given = cameras.any(|(_, camera)| match &camera.known_labels()[..] {
            [] => camera.can_have_labels(),
            known => self.wants_any(known.iter().map(String::as_str)),
        });
        (!is_given && !self.labels.is_empty())
            .then(|| "none of its cameras has a model that gives one of its labels".to_owned())
    }
}

/// By its id, a camera is still meant after it has been renamed.
fn stands_for(wish: &str, name: &str, config: &Config) -> bool {
    wish == name || config.cameras.get(name).is_some_and(|it| *it.id == *wish)
}
