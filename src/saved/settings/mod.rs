//! `settings.json`: the cameras and the broker as they were set on the page, key by key.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{drawings, file};
use crate::config::{self, Address, Camera, Config, Drawing, Location, Mqtt, Name, Table};

const FILE_NAME: &str = "settings.json";
const VERSION: u64 = 1;

/// The keys of one table that the page may set. None names a file or runs a pipeline.
struct Keys {
    plain: &'static [&'static str],
    /// Like `password` these are never read back, since a path or a query may hold a password.
    addresses: &'static [&'static str],
}

const CAMERA_KEYS: Keys = Keys {
    plain: &[
        "username",
        "transport",
        "decoder",
        "timeout",
        "fingerprint",
        "rotate",
        "analysis-width",
        "analysis-rate",
        "sensitivity",
        "min-size",
        "max-size",
        "min-speed",
        "max-speed",
        "detections",
        "active",
        "cooldown",
        "clips",
    ],
    addresses: &["uri", "record-uri"],
};
const BROKER_KEYS: Keys = Keys {
    plain: &[
        "username",
        "protocol",
        "client-id",
        "keep-alive",
        "prefix",
        "discovery",
        "discovery-prefix",
        "outbox-size",
        "alpn",
    ],
    addresses: &["url"],
};
/// A camera's keys that go to `drawings.json`.
const DRAWING_KEYS: [&str; 4] = ["lines", "zones", "ignore", "ground"];
/// Setting the first of a pair takes the second out, as the config allows only one of them.
const ALTERNATIVES: [(&str, &str); 3] = [
    ("uri", "pipeline"),
    ("password", "password-file"),
    ("fingerprint", "ca-file"),
];

/// In each table, `null` takes out a key of the config's.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u64,
    /// `None` stands for a camera of the config's that was removed.
    cameras: BTreeMap<Name, Option<Table>>,
    mqtt: Table,
}

#[cfg_attr(test, derive(Debug))]
pub(crate) enum Edit {
    Camera(Name, Table),
    RemoveCamera(Name),
    Broker(Table),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("there is no camera {:?}", &**.0)]
    NoCamera(Name),
    #[error("{0:#}")]
    Storage(#[from] anyhow::Error),
}

/// What the page may know of a table.
#[derive(Serialize)]
pub(crate) struct Visible {
    settings: Table,
    /// Scheme, host and port of each address.
    addresses: BTreeMap<&'static str, String>,
    has_password: bool,
}

/// The config in force with the stored settings behind it.
pub(crate) struct Settings<'a> {
    config: &'a Config,
    stored: Stored,
}

impl<'a> Settings<'a> {
    pub(crate) fn read(config: &'a Config) -> Result<Self, Error> {
        let path = config.state_dir.join(FILE_NAME);
        let stored = read(&path).with_context(|| path.display().to_string())?;
        Ok(Self { config, stored })
    }

    pub(crate) fn visible_camera(&self, name: &Name) -> Result<Visible, Error> {
        let keys = self.camera_keys(name);
        let keys = keys.ok_or_else(|| Error::NoCamera(name.clone()))?;
        Ok(CAMERA_KEYS.visible(&keys))
    }

    pub(crate) fn visible_broker(&self) -> Visible {
        BROKER_KEYS.visible(&self.broker_keys())
    }

    /// The camera that saving `request` would give, with the changes to store for it.
    pub(crate) fn try_camera(
        &self,
        name: Option<&Name>,
        request: &Table,
    ) -> Result<(Camera, Table), Error> {
        let written = name.and_then(|name| self.config.written.cameras.get(name));
        let written = written.cloned().unwrap_or_default();
        let current = name.and_then(|name| self.camera_keys(name));
        let mut request = request.clone();
        request.retain(|key, _| !DRAWING_KEYS.contains(&key.as_str()));
        for key in CAMERA_KEYS.addresses {
            check_is_no_file(key, request.get(*key))?;
        }
        let changes = CAMERA_KEYS.changes(&written, &current.unwrap_or_default(), request)?;
        let keys = merged(&written, &changes);
        if !has_source(&keys) {
            return Err(Error::Invalid("uri: give the camera's address".to_owned()));
        }
        let camera = self.config.written.camera(&keys);
        Ok((camera.map_err(Error::Invalid)?, changes))
    }

    /// The same for the broker.
    pub(crate) fn try_broker(&self, request: &Table) -> Result<(Option<Mqtt>, Table), Error> {
        let written = &self.config.written;
        let changes = BROKER_KEYS.changes(&written.mqtt, &self.broker_keys(), request.clone())?;
        let mqtt = written.broker(&merged(&written.mqtt, &changes));
        match mqtt.map_err(Error::Invalid)? {
            Some(mqtt) => Ok((Some(mqtt), changes)),
            // No password is kept for a broker that is gone.
            None if request.contains_key("url") => {
                let keys = written.mqtt.keys();
                Ok((None, keys.map(|key| (key.clone(), Value::Null)).collect()))
            }
            None => Err(Error::Invalid("url: give the broker's address".to_owned())),
        }
    }

    /// Stores `edit` and returns the config that a restart would now give.
    pub(crate) fn save(mut self, edit: &Edit) -> Result<Config, Error> {
        let mut next = self.config.clone();
        let mut redrawn = None;
        match edit {
            Edit::Camera(name, request) => {
                let (camera, changes) = self.try_camera(Some(name), request)?;
                next.cameras.insert(name.clone(), camera);
                next.check_cameras().map_err(invalid)?;
                drawings::apply(&mut next, |other| other == name).map_err(invalid)?;
                if let Some(camera) = next.cameras.get_mut(name)
                    && let Some(drawing) = requested_drawing(camera, request)?
                {
                    camera.set_drawing(drawing.clone());
                    redrawn = Some((name, next.written_drawings[name].clone(), drawing));
                }
                self.stored.cameras.insert(name.clone(), Some(changes));
            }
            Edit::RemoveCamera(name) => {
                let removed = next.cameras.remove(name);
                removed.ok_or_else(|| Error::NoCamera(name.clone()))?;
                redrawn = Some((name, Drawing::default(), Drawing::default()));
                self.stored.cameras.insert(name.clone(), None);
            }
            Edit::Broker(request) => (next.mqtt, self.stored.mqtt) = self.try_broker(request)?,
        }
        self.stored.cameras.retain(|name, changes| match changes {
            Some(changes) => !changes.is_empty(),
            None => next.written.cameras.contains_key(name),
        });
        let path = next.state_dir.join(FILE_NAME);
        file::write(&path, &self.stored)
            .with_context(|| format!("cannot save to {}", path.display()))?;
        if let Some((name, written, drawn)) = redrawn {
            drawings::save(&next.state_dir, name, &written, &drawn)?;
        }
        Ok(next)
    }

    /// The keys in force, or `None` if there is no such camera.
    fn camera_keys(&self, name: &Name) -> Option<Table> {
        self.config.cameras.get(name)?;
        let written = self.config.written.cameras.get(name).cloned();
        let changes = self.stored.cameras.get(name).cloned().flatten();
        Some(merged(
            &written.unwrap_or_default(),
            &changes.unwrap_or_default(),
        ))
    }

    fn broker_keys(&self) -> Table {
        merged(&self.config.written.mqtt, &self.stored.mqtt)
    }
}

impl Keys {
    fn visible(&self, keys: &Table) -> Visible {
        let mut settings = keys.clone();
        settings.retain(|key, _| self.plain.contains(&key.as_str()));
        let shown = |key: &&'static str| {
            let value = keys.get(*key)?;
            let network = address(value).map(|address| address.to_string());
            Some((
                *key,
                network.or_else(|| Some(location(value)?.to_string()))?,
            ))
        };
        Visible {
            settings,
            addresses: self.addresses.iter().filter_map(shown).collect(),
            has_password: keys.contains_key("password")
                || keys.contains_key("password-file")
                || self.addresses_in(keys).any(|it| it.password.is_some()),
        }
    }

    fn addresses_in(&self, keys: &Table) -> impl Iterator<Item = Address> {
        let values = self.addresses.iter().filter_map(|key| keys.get(*key));
        values.filter_map(address)
    }

    /// The differences from `written` that `request` asks for. A key that it leaves out goes back
    /// to the config's value, but for those that cannot be read back: they stay as in `current`.
    fn changes(&self, written: &Table, current: &Table, request: Table) -> Result<Table, Error> {
        let write_only = [self.addresses, &["password"]].concat();
        let allowed = [&write_only, self.plain].concat();
        if let Some(key) = request.keys().find(|key| !allowed.contains(&key.as_str())) {
            let allowed = allowed.join(", ");
            return Err(invalid(format!(
                "{key:.70}: the page cannot set this key; it can set {allowed}"
            )));
        }
        // A stored password goes only to the servers that it was given for.
        let servers = Vec::from_iter(self.addresses_in(current).map(|it| it.to_string()));
        let keeps_password = (self.addresses_in(&request))
            .all(|it| it.password.is_none() && servers.contains(&it.to_string()));
        let mut changes = request;
        if !keeps_password {
            changes.entry("password").or_insert(Value::Null);
        }
        if changes.contains_key("password") || !current.contains_key("password-file") {
            changes.insert("password-file".to_owned(), Value::Null);
        }
        for key in write_only {
            let kept = current.get(key).cloned().unwrap_or_default();
            changes.entry(key).or_insert(kept);
        }
        for (key, other) in ALTERNATIVES {
            if changes.get(key).is_some_and(|value| !value.is_null()) {
                changes.insert(other.to_owned(), Value::Null);
            }
        }
        changes.retain(|key, value| written.get(key).unwrap_or(&Value::Null) != value);
        Ok(changes)
    }
}

pub(super) fn apply(config: &mut Config) -> Result<(), config::Error> {
    let path = config.state_dir.join(FILE_NAME);
    let clash = |table: &str, reason: String| {
        let cure = "make the config fit what was set on the page, or take that out of this file";
        config::Error::new(&path, format!("{table}{reason}; {cure}"))
    };
    let stored = read(&path).map_err(|cause| config::Error::new(&path, format!("{cause:#}")))?;
    for (name, changes) in stored.cameras {
        let written = config.written.cameras.get(&name);
        let Some(changes) = changes else {
            if config.cameras.remove(&name).is_some() {
                log::warn!("camera {name} is in the config, but was removed on the page");
            }
            continue;
        };
        let written = written.cloned().unwrap_or_default();
        let keys = merged(&written, &changes);
        // Else they are changes to a camera that has left the config, kept for when it is back.
        if has_source(&keys) {
            let table = format!("cameras.{name}.");
            warn_of_overruled(&table, &written, &changes);
            let camera = config.written.camera(&keys);
            let camera = camera.map_err(|reason| clash(&table, reason))?;
            config.cameras.insert(name, camera);
        }
    }
    if !stored.mqtt.is_empty() {
        let written = &config.written;
        warn_of_overruled("mqtt.", &written.mqtt, &stored.mqtt);
        let mqtt = written.broker(&merged(&written.mqtt, &stored.mqtt));
        config.mqtt = mqtt.map_err(|reason| clash("mqtt.", reason))?;
    }
    (config.check_cameras()).map_err(|error| clash("", error.to_string()))
}

fn warn_of_overruled(table: &str, written: &Table, changes: &Table) {
    let overruled = changes.keys().filter(|key| written.contains_key(*key));
    let keys = Vec::from_iter(overruled.map(|key| format!("{table}{key}"))).join(", ");
    if !keys.is_empty() {
        log::warn!("the page's changes win over the config's {keys}");
    }
}

fn read(path: &Path) -> anyhow::Result<Stored> {
    Ok(file::read(path, VERSION)?.unwrap_or(Stored {
        version: VERSION,
        cameras: BTreeMap::new(),
        mqtt: Table::new(),
    }))
}

fn merged(written: &Table, changes: &Table) -> Table {
    let mut keys = written.clone();
    keys.extend(changes.clone());
    keys.retain(|_, value| !value.is_null());
    keys
}

fn has_source(camera: &Table) -> bool {
    camera.contains_key("uri") || camera.contains_key("pipeline")
}

/// The camera's drawing with the tables that `request` replaces, if it has any.
fn requested_drawing(camera: &Camera, request: &Table) -> Result<Option<Drawing>, Error> {
    let mut tables = request.clone();
    tables.retain(|key, _| DRAWING_KEYS.contains(&key.as_str()));
    if tables.is_empty() {
        return Ok(None);
    }
    let current = serde_json::to_value(camera.drawing()).and_then(serde_json::from_value);
    let keys = merged(&current.map_err(invalid)?, &tables);
    let drawing: Drawing = config::from_table(&keys).map_err(Error::Invalid)?;
    drawing.validate(camera.has_depth()).map_err(invalid)?;
    Ok(Some(drawing))
}

fn check_is_no_file(key: &str, value: Option<&Value>) -> Result<(), Error> {
    let is_video_device = |path: &Path| {
        let name = path.to_string_lossy();
        (name.starts_with("/dev/video") || name.starts_with("/dev/v4l/"))
            && path.components().all(|part| part != Component::ParentDir)
    };
    let Some(value) = value.filter(|value| !value.is_null()) else {
        return Ok(());
    };
    match Location::try_from(value.as_str().unwrap_or_default().to_owned()) {
        Ok(Location::Network(_)) => Ok(()),
        Ok(Location::Device(path)) if is_video_device(&path) => Ok(()),
        Ok(_) => Err(invalid(format!(
            "{key}: give an address that begins with rtsp://, rtsps://, http:// or https://, or a \
             device such as /dev/video0; a file can be named in the config only"
        ))),
        Err(reason) => Err(invalid(format!("{key}: {reason}"))),
    }
}

fn location(value: &Value) -> Option<Location> {
    value.as_str()?.to_owned().try_into().ok()
}

fn address(value: &Value) -> Option<Address> {
    value.as_str()?.to_owned().try_into().ok()
}

fn invalid(reason: impl ToString) -> Error {
    Error::Invalid(reason.to_string())
}
