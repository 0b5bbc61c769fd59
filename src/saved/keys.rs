//! The keys of a camera, the broker and a notifier that the page may set, and which it may read back.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::logins::{self, address};
use super::{Error, drawing, invalid};
use crate::config::overlay::entries;
use crate::config::{Location, Table};

/// The keys of one table that the page may set. None names a file or runs a pipeline.
pub(crate) struct Keys {
    plain: &'static [&'static str],
    /// Like `secret` these are never read back, since a path or a query may hold a password.
    addresses: &'static [&'static str],
    secret: &'static str,
    /// Keeps the stored secret from a server that it was not given for.
    carry_over: fn(&[&str], &Value, &mut Table),
}

pub(crate) const CAMERA_KEYS: Keys = Keys {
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
        "model",
        "detect",
        "active",
        "cooldown",
        "visit-gap",
        "record",
        "clips",
    ],
    addresses: &["uri", "record-uri"],
    secret: "password",
    carry_over: logins::carry_over,
};
pub(crate) const BROKER_KEYS: Keys = Keys {
    plain: &[
        "username",
        "protocol",
        "client-id",
        "keep-alive",
        "prefix",
        "discovery",
        "discovery-prefix",
        "snapshots",
        "outbox-size",
        "alpn",
    ],
    addresses: &["url"],
    secret: "password",
    carry_over: logins::carry_over,
};
pub(crate) const NOTIFIER_KEYS: Keys = Keys {
    plain: &["cameras", "labels", "link", "updates"],
    addresses: &["ntfy", "webhook"],
    secret: "token",
    carry_over: logins::carry_token_over,
};
pub(crate) const STORAGE_TABLES: [&str; 2] = ["history", "clips"];
/// Setting the first of a pair takes the second out, as the config allows only one of them.
const ALTERNATIVES: [(&str, &str); 2] = [("uri", "pipeline"), ("fingerprint", "ca-file")];

/// What the page may know of a table.
#[derive(Serialize, JsonSchema)]
pub(super) struct Visible {
    /// The keys that are set, but for addresses and the password.
    settings: Table,
    /// Scheme, host and port of each address.
    addresses: BTreeMap<&'static str, String>,
    has_password: bool,
}

impl Keys {
    pub(super) fn visible(&self, keys: &Value) -> Visible {
        let mut settings = keys.as_object().cloned().unwrap_or_default();
        settings
            .retain(|key, value| self.plain.contains(&key.as_str()) && !names_a_model(key, value));
        let secrets = [self.secret.to_owned(), self.secret_file()];
        let mut has_password = secrets.iter().any(|key| keys.get(key).is_some());
        let mut addresses = BTreeMap::new();
        for &key in self.addresses {
            if let Some(address) = address(&keys[key]) {
                has_password |= address.username.is_some() && address.password.is_some();
                addresses.insert(key, address.to_string());
            } else if let Some(location) = location(&keys[key]) {
                addresses.insert(key, location.to_string());
            }
        }
        Visible {
            settings,
            addresses,
            has_password,
        }
    }

    pub(crate) fn allowed(&self) -> Vec<&'static str> {
        [&self.write_only(), self.plain].concat()
    }

    fn write_only(&self) -> Vec<&'static str> {
        [self.addresses, &[self.secret]].concat()
    }

    fn secret_file(&self) -> String {
        format!("{}-file", self.secret)
    }

    fn check<'a>(&self, keys: impl Iterator<Item = (&'a String, &'a Value)>) -> Result<(), Error> {
        let allowed = self.allowed();
        for (key, value) in keys {
            if !allowed.contains(&key.as_str()) {
                let allowed = allowed.join(", ");
                return Err(invalid(format!(
                    "{key:.70}: the page cannot set this key; it can set {allowed}"
                )));
            } else if matches!(key.as_str(), "uri" | "record-uri") {
                check_is_no_file(key, value)?;
            } else if names_a_model(key, value) {
                return Err(invalid(
                    "model: give true or false; a file can be named in the config only",
                ));
            }
        }
        Ok(())
    }

    /// The differences from `written` that `request` asks for. A key that it leaves out goes back
    /// to the config's value, but for those that cannot be read back: they stay as in `current`.
    pub(super) fn changes(
        &self,
        written: &Value,
        current: &Value,
        request: Table,
    ) -> Result<Table, Error> {
        self.check(request.iter())?;
        let mut changes = request;
        (self.carry_over)(self.addresses, current, &mut changes);
        if changes.contains_key(self.secret) || current.get(self.secret_file()).is_none() {
            changes.insert(self.secret_file(), Value::Null);
        }
        for key in self.write_only() {
            let kept = current.get(key).cloned().unwrap_or_default();
            changes.entry(key).or_insert(kept);
        }
        for (key, other) in ALTERNATIVES {
            if changes.get(key).is_some_and(|value| !value.is_null()) {
                changes.insert(other.to_owned(), Value::Null);
            }
        }
        changes.retain(|key, value| written[key] != *value);
        Ok(changes)
    }
}

/// Refuses a patch that sets what no edit on the page can.
pub(crate) fn check_is_from_page(patch: &Value) -> Result<(), Error> {
    let set = |table| entries(table).filter(|(_, value)| !value.is_null());
    let is_setting = |(key, _): &(&String, _)| {
        !(drawing::KEYS.iter().chain(&["id", "name"])).any(|other| key == other)
    };
    set(patch).try_for_each(|(key, table)| match key.as_str() {
        "cameras" => set(table).try_for_each(|it| CAMERA_KEYS.check(set(it.1).filter(is_setting))),
        "notify" => set(table).try_for_each(|it| NOTIFIER_KEYS.check(set(it.1))),
        "mqtt" => BROKER_KEYS.check(set(table)),
        key if key == "timezone" || STORAGE_TABLES.contains(&key) => Ok(()),
        key => Err(invalid(format!("{key:.70}: the page cannot set this key"))),
    })
}

fn names_a_model(key: &str, value: &Value) -> bool {
    key == "model" && !(value.is_boolean() || value.is_null())
}

fn check_is_no_file(key: &str, value: &Value) -> Result<(), Error> {
    let is_video_device = |path: &Path| {
        let name = path.to_string_lossy();
        (name.starts_with("/dev/video") || name.starts_with("/dev/v4l/"))
            && path.components().all(|part| part != Component::ParentDir)
    };
    if value.is_null() {
        return Ok(());
    }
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
