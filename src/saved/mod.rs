//! What the page may see and set. Each edit becomes a new patch for the overlay, and is tried by
//! making a whole `Config` of it, so what is in force is always what a restart would give.

mod drawing;
mod file;
mod keys;
mod logins;
#[cfg(test)]
mod tests;

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) use self::drawing::{
    KEYS as DRAWING_KEYS, VisibleDrawing, revision as drawing_revision,
};
pub(crate) use self::file::migrate;
pub(crate) use self::keys::{
    BROKER_KEYS, CAMERA_KEYS, NOTIFIER_KEYS, STORAGE_TABLES, check_is_from_page,
};
use crate::config::overlay::{self, has_address};
use crate::config::{Camera, Config, Drawing, Mqtt, Name, Table};
use crate::rules::Id;

/// The revision of a camera or a broker that there is not.
const NO_REVISION: &str = "none";

/// Whether the history knows a camera of this id, or if one is given a line or zone of it.
pub(crate) type IsUsed<'a> = &'a dyn Fn(&Id, Option<&Id>) -> bool;

#[cfg_attr(test, derive(Debug))]
pub(crate) enum Edit {
    /// The default model has been fetched.
    Model,
    /// Adds or changes it. The key `name` renames it.
    Camera(Name, Table),
    RemoveCamera(Name),
    Drawing(Name, Drawing),
    Broker(Table),
    /// `None` removes it.
    Notifier(Name, Option<Table>),
    /// A merge patch on `history` and `clips`.
    Storage(Table),
    /// By its name. `None` goes back to the config's.
    TimeZone(Option<String>),
}

/// For the log, so with none of its keys.
impl fmt::Display for Edit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Model => write!(out, "the model was fetched"),
            Self::Camera(name, _) => write!(out, "camera {name} was set"),
            Self::RemoveCamera(name) => write!(out, "camera {name} was removed"),
            Self::Drawing(name, _) => write!(out, "camera {name}: saved what was drawn"),
            Self::Broker(_) => write!(out, "the broker was set"),
            Self::Notifier(name, _) => write!(out, "notifier {name} was changed"),
            Self::Storage(_) => write!(out, "the limits on the disk were set"),
            Self::TimeZone(_) => write!(out, "the time zone was set"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("there is no camera {:?}", &**.0)]
    NoCamera(Name),
    #[error("the {0} was changed elsewhere in the meantime")]
    Stale(&'static str),
    #[error("{0:#}")]
    Storage(#[from] anyhow::Error),
}

/// What the page may know of a camera, the broker or a notifier.
#[derive(Serialize, JsonSchema)]
pub(crate) struct VisibleSettings {
    /// `none` if it does not exist.
    revision: String,
    #[serde(flatten)]
    keys: keys::Visible,
}

impl VisibleSettings {
    fn new(allowed: &keys::Keys, keys: &Value) -> Self {
        Self {
            revision: revision(keys),
            keys: allowed.visible(keys),
        }
    }

    pub(crate) fn of_camera(config: &Config, name: &Name) -> Result<Self, Error> {
        let keys = camera_keys(config, camera(config, name)?);
        Ok(Self::new(&CAMERA_KEYS, &keys))
    }

    pub(crate) fn of_broker(config: &Config) -> Self {
        Self::new(&BROKER_KEYS, &broker_keys(config))
    }

    pub(crate) fn of_notifier(config: &Config, name: &Name) -> Self {
        Self::new(&NOTIFIER_KEYS, &notifier_keys(config, name))
    }
}

/// Stores `edit`, whole or not at all, and returns the config with it. With the revision that was
/// `edited`, it does not write over what somebody else has saved since.
pub(crate) fn save(
    running: &Config,
    edit: &Edit,
    edited: Option<&str>,
    is_used: IsUsed,
) -> Result<Config, Error> {
    let config = &running.with_stored_overlay().map_err(anyhow::Error::from)?;
    let (subject, current) = match edit {
        Edit::Camera(name, _) | Edit::RemoveCamera(name) => {
            let keys = config.cameras.get(name).map(|it| camera_keys(config, it));
            ("camera", revision(&keys.unwrap_or(json!({}))))
        }
        Edit::Drawing(name, _) => ("drawing", drawing::revision(config, camera(config, name)?)),
        Edit::Broker(_) => ("broker", revision(&broker_keys(config))),
        Edit::Notifier(name, _) => ("notifier", revision(&notifier_keys(config, name))),
        Edit::Model | Edit::Storage(_) | Edit::TimeZone(_) => ("setting", NO_REVISION.to_owned()),
    };
    if edited.is_some_and(|edited| edited != current) {
        return Err(Error::Stale(subject));
    }
    let mut next = match edit {
        Edit::Camera(name, request) => with_camera(config, name, request, is_used)?,
        Edit::RemoveCamera(name) => {
            with_entry(config, "cameras", &camera(config, name)?.table, Value::Null)?
        }
        Edit::Drawing(name, drawn) => {
            with_drawing(config, camera(config, name)?, drawn.clone(), is_used)?
        }
        Edit::Broker(request) => with_broker(config, request)?,
        Edit::TimeZone(name) => with_key(config, "timezone", name.clone().map(Value::from), "")?,
        Edit::Notifier(name, request) => with_notifier(config, name, request.as_ref())?,
        Edit::Storage(request) => with_storage(config, request)?,
        Edit::Model => config.clone(),
    };
    if matches!(edit, Edit::Camera(..) | Edit::Model) || next.model != running.model {
        next = crate::model::load(next).map_err(Error::Invalid)?;
    }
    file::write(&config.state_dir, &next.origin.patch)?;
    Ok(next)
}

/// The camera that saving `request` would give.
pub(crate) fn try_camera(
    config: &Config,
    name: Option<Name>,
    mut request: Table,
) -> Result<Camera, Error> {
    let name = name.map_or_else(|| Name::try_from(random_id()).map_err(invalid), Ok)?;
    request.remove("name");
    camera(&with_camera(config, &name, &request, &|_, _| false)?, &name).cloned()
}

/// The same for the broker.
pub(crate) fn try_broker(config: &Config, request: &Table) -> Result<Mqtt, Error> {
    (with_broker(config, request)?.mqtt).ok_or_else(no_broker)
}

fn with_camera(
    config: &Config,
    name: &Name,
    request: &Table,
    is_used: IsUsed,
) -> Result<Config, Error> {
    let (existing, mut request) = (config.cameras.get(name), request.clone());
    let new_name = request.remove("name").filter(|name| !name.is_null());
    let new_name = new_name.unwrap_or(json!(name));
    let drawn = DRAWING_KEYS.map(|key| request.remove_entry(key));
    let drawn = Table::from_iter(drawn.into_iter().flatten());
    let table = match existing {
        Some(camera) => camera.table.clone(),
        // A camera that was renamed has kept its table.
        None if config.cameras.values().any(|it| it.table == **name) => random_id(),
        None => name.to_string(),
    };
    let [written, before] = layers(config, "cameras", &table);
    let current = existing.map_or(Value::Null, |camera| camera_keys(config, camera));
    let mut patch = Value::from(CAMERA_KEYS.changes(written, &current, request)?);
    for (key, value) in overlay::entries(before) {
        if key == "id" || DRAWING_KEYS.contains(&key.as_str()) {
            patch[key] = value.clone();
        }
    }
    // One that left the config and still has changes here is coming back. Any other is new.
    if existing.is_none() && before.is_null() {
        let is_taken =
            |id: &Id| is_used(id, None) || config.cameras.values().any(|it| it.id == *id);
        let id = new_id(&table, is_taken);
        if *id != table || written.get("id").is_some() {
            patch["id"] = json!(id);
        }
    }
    if new_name != *written.get("name").unwrap_or(&json!(table)) {
        patch["name"] = new_name;
    }
    if !has_address(&merged([written, &patch])) {
        return Err(invalid("uri: give the camera's address"));
    }
    let next = with_entry(config, "cameras", &table, patch)?;
    match next.cameras.values().find(|camera| camera.table == table) {
        Some(camera) if !drawn.is_empty() => {
            with_drawing(&next, camera, drawing::with_tables(camera, drawn)?, is_used)
        }
        _ => Ok(next),
    }
}

fn with_drawing(
    config: &Config,
    camera: &Camera,
    drawn: Drawing,
    is_used: IsUsed,
) -> Result<Config, Error> {
    let [_, patch] = layers(config, "cameras", &camera.table);
    let mut patch = patch.as_object().cloned().unwrap_or_default();
    patch.retain(|key, _| !DRAWING_KEYS.contains(&key.as_str()));
    patch.extend(drawing::changes(config, camera, drawn, is_used));
    with_entry(config, "cameras", &camera.table, patch.into())
}

/// Gives a camera or a notifier this patch. `null` removes it.
fn with_entry(config: &Config, table: &str, name: &str, patch: Value) -> Result<Config, Error> {
    let origin = &config.origin;
    let mut entries = origin.patch[table].as_object().cloned().unwrap_or_default();
    let changes_nothing =
        patch == json!({}) || (patch.is_null() && origin.written[table][name].is_null());
    match changes_nothing {
        true => entries.remove(name),
        false => entries.insert(name.to_owned(), patch),
    };
    with_table(config, table, entries, &format!("{table}.{name}."))
}

/// The config that saving `request` would give. With a request, it has that notifier.
pub(crate) fn with_notifier(
    config: &Config,
    name: &Name,
    request: Option<&Table>,
) -> Result<Config, Error> {
    let Some(request) = request else {
        return with_entry(config, "notify", name, Value::Null);
    };
    let ([written, _], current) = (layers(config, "notify", name), notifier_keys(config, name));
    let patch = Value::from(NOTIFIER_KEYS.changes(written, &current, request.clone())?);
    if !has_address(&merged([written, &patch])) {
        let reason = "give the address of an ntfy topic, or of a webhook";
        return Err(invalid(reason));
    }
    with_entry(config, "notify", name, patch)
}

fn with_broker(config: &Config, request: &Table) -> Result<Config, Error> {
    let written = &config.origin.written["mqtt"];
    let mut changes = BROKER_KEYS.changes(written, &broker_keys(config), request.clone())?;
    if merged([written, &changes.clone().into()])["url"].is_null() {
        request.get("url").ok_or_else(no_broker)?;
        // No password is kept for a broker that is gone.
        changes = overlay::entries(written)
            .map(|(key, _)| (key.clone(), Value::Null))
            .collect();
    }
    with_table(config, "mqtt", changes, "mqtt.")
}

/// None of these tables' keys names a file, so the page may set them all.
fn with_storage(config: &Config, request: &Table) -> Result<Config, Error> {
    let mut patch = config.origin.patch.clone();
    for (name, table) in request {
        if !STORAGE_TABLES.contains(&name.as_str()) {
            return Err(invalid(format!("{name:.70}: give history or clips")));
        }
        match (&mut patch[name], table) {
            (Value::Object(known), Value::Object(keys)) => known.extend(keys.clone()),
            (place, table) => *place = table.clone(),
        }
    }
    config.origin.with_patch(patch).map_err(invalid)
}

fn with_table(config: &Config, key: &str, changes: Table, prefix: &str) -> Result<Config, Error> {
    let changes = (!changes.is_empty()).then(|| changes.into());
    with_key(config, key, changes, prefix)
}

/// `None` takes the key out of the patch. A refusal begins with the key at fault, without `prefix`.
fn with_key(
    config: &Config,
    key: &str,
    value: Option<Value>,
    prefix: &str,
) -> Result<Config, Error> {
    let mut patch = config.origin.patch.as_object().cloned().unwrap_or_default();
    match value {
        None => patch.remove(key),
        Some(value) => patch.insert(key.to_owned(), value),
    };
    let next = config.origin.with_patch(patch.into());
    next.map_err(|reason| invalid(reason.strip_prefix(prefix).unwrap_or(&reason)))
}

fn camera<'a>(config: &'a Config, name: &Name) -> Result<&'a Camera, Error> {
    (config.cameras.get(name)).ok_or_else(|| Error::NoCamera(name.clone()))
}

/// Those in force, without the drawing's.
fn camera_keys(config: &Config, camera: &Camera) -> Value {
    let keys = merged(layers(config, "cameras", &camera.table));
    let settings = overlay::entries(&keys).filter(|it| !DRAWING_KEYS.contains(&it.0.as_str()));
    settings.map(|(key, value)| (key, value.clone())).collect()
}

fn broker_keys(config: &Config) -> Value {
    merged([&config.origin.written["mqtt"], &config.origin.patch["mqtt"]])
}

fn notifier_keys(config: &Config, name: &str) -> Value {
    match config.notify.contains_key(name) {
        true => merged(layers(config, "notify", name)),
        false => json!({}),
    }
}

/// A camera's or a notifier's keys as the config has them, and the page's patch on those.
fn layers<'a>(config: &'a Config, table: &str, name: &str) -> [&'a Value; 2] {
    [&config.origin.written, &config.origin.patch].map(|keys| &keys[table][name])
}

/// A table that is absent counts as empty.
fn merged(layers: [&Value; 2]) -> Value {
    let mut keys = json!({});
    for table in layers.into_iter().filter(|table| table.is_object()) {
        json_patch::merge(&mut keys, table);
    }
    keys
}

/// Keyed, so that it says nothing of a password. It holds until the daemon restarts.
fn revision(keys: &Value) -> String {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    match keys == &json!({}) {
        true => NO_REVISION.to_owned(),
        false => format!("{:016x}", HASHER.hash_one(keys.to_string())),
    }
}

/// The name, as in the config file, unless that would inherit another's events.
fn new_id(name: &str, is_taken: impl Fn(&Id) -> bool) -> Id {
    (Some(name.into()).filter(|id| !is_taken(id))).unwrap_or_else(|| random_id().as_str().into())
}

fn random_id() -> String {
    format!("{:016x}", uuid::Uuid::now_v7().as_u64_pair().1)
}

fn no_broker() -> Error {
    invalid("url: give the broker's address")
}

fn invalid(reason: impl ToString) -> Error {
    Error::Invalid(reason.to_string())
}
