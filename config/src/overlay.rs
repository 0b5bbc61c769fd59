//! `overlay.json`: what the page has saved, as one JSON merge patch (RFC 7396) on the config file.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, Table};

pub const FILE_NAME: &str = "overlay.json";
const VERSION: u64 = 1;
/// What the releases up to 0.1 kept in its place. Both had format 1.
pub const OLDER_FILES: [&str; 2] = ["settings.json", "drawings.json"];
const MAX_BYTES: u64 = 16 << 20;
/// A camera's tables of shapes. With `ground` they are its drawing.
pub const SHAPE_TABLES: [&str; 3] = ["lines", "zones", "ignore"];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u64,
    patch: Table,
}

/// The patch in `state_dir`, which is empty if there is none. It only reads.
///
/// A file that cannot be used is an error: without its lines a camera would be online and blind.
pub fn read(state_dir: &Path, written: &Value) -> Result<Value, Error> {
    if is_out_of_reach(state_dir) {
        let folder = state_dir.display();
        log::warn!("this user cannot open {folder}, so what was set on the page does not apply");
        return Ok(json!({}));
    }
    match read_file::<Stored>(&state_dir.join(FILE_NAME))? {
        Some(stored) => Ok(stored.patch.into()),
        None => read_older_files(state_dir, written),
    }
}

/// Somebody who tries the service's config may not be let into the service's folder.
pub(crate) fn is_out_of_reach(state_dir: &Path) -> bool {
    fs::metadata(state_dir.join(FILE_NAME))
        .is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied)
}

/// What the file holds for this patch.
pub fn to_text(patch: &Value) -> anyhow::Result<String> {
    let text = serde_json::to_string_pretty(&json!({"version": VERSION, "patch": patch}))? + "\n";
    ensure!(
        text.len() as u64 <= MAX_BYTES,
        "{FILE_NAME} would be over the limit of 16 MiB"
    );
    Ok(text)
}

/// The config's keys with the patch laid over them.
pub fn lay(patch: &Value, written: &Value) -> Value {
    let mut keys = written.clone();
    json_patch::merge(&mut keys, patch);
    // Changes to what has left the config are kept for when it is back.
    for table in ["cameras", "notify"] {
        if let Some(Value::Object(entries)) = keys.get_mut(table) {
            entries.retain(|key, entry| has_address(entry) || !written[table][key].is_null());
        }
    }
    if patch.get("mqtt").is_some() && keys["mqtt"]["url"].is_null() {
        json_patch::merge(&mut keys, &json!({"mqtt": null}));
    }
    keys
}

/// Of a camera's keys, or a notifier's.
pub fn has_address(keys: &Value) -> bool {
    (["uri", "pipeline", "ntfy", "webhook"].iter()).any(|key| !keys[key].is_null())
}

/// The patch that puts `shape` whole in the place of `written`, and stands by itself if that goes.
pub fn replacing(written: &Value, mut shape: Value) -> Value {
    if let Value::Object(shape) = &mut shape {
        for (key, _) in entries(written) {
            shape.entry(key).or_insert(Value::Null);
        }
    }
    shape
}

/// Warns of what the config file says in vain.
pub(crate) fn log_overruled(patch: &Value, written: &Value) {
    fn overruled(prefix: &str, patch: &Value, written: &Value) -> Vec<String> {
        let keys = entries(patch).filter(|(key, _)| !written[key].is_null());
        keys.flat_map(|(key, value)| {
            match SHAPE_TABLES.contains(&key.as_str()) && prefix.is_empty() {
                true => overruled(&format!("{key}."), value, &written[key]),
                false => vec![format!("{prefix}{key}")],
            }
        })
        .collect()
    }
    let warn = |subject: &str, keys: Vec<String>| {
        if !keys.is_empty() {
            log::warn!(
                "{subject}the page's changes win over the config's {}",
                keys.join(", ")
            );
        }
    };
    for (table, kind) in [("cameras", "camera"), ("notify", "notifier")] {
        for (name, keys) in entries(&patch[table]) {
            let written = &written[table][name];
            if keys.is_null() && !written.is_null() {
                log::warn!("{kind} {name} is in the config, but was removed on the page");
            }
            warn(&format!("{kind} {name}: "), overruled("", keys, written));
        }
    }
    if patch.get("timezone").is_some() && !written["timezone"].is_null() {
        warn("", vec!["timezone".to_owned()]);
    }
    for table in ["mqtt", "history", "clips"] {
        warn(
            "",
            overruled(&format!("{table}."), &patch[table], &written[table]),
        );
    }
}

/// None if it is no table.
pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn read_older_files(state_dir: &Path, written: &Value) -> Result<Value, Error> {
    #[derive(Default, Deserialize)]
    struct Older {
        cameras: std::collections::BTreeMap<String, Option<Table>>,
        #[serde(default)]
        mqtt: Table,
    }
    let [settings, drawings] = OLDER_FILES.map(|name| read_file::<Older>(&state_dir.join(name)));
    let Older { mut cameras, mqtt } = settings?.unwrap_or_default();
    for (name, drawing) in drawings?.unwrap_or_default().cameras {
        let written = &written["cameras"][&name];
        let Some(camera) = cameras.entry(name).or_insert(Some(Table::new())) else {
            continue;
        };
        for (key, value) in drawing.unwrap_or_default() {
            let whole = |(name, shape): (&String, &Value)| {
                (name.clone(), replacing(&written[&key][name], shape.clone()))
            };
            let patch = match key == "ground" {
                true => replacing(&written[&key], value),
                false => entries(&value).map(whole).collect(),
            };
            camera.extend((patch != json!({})).then_some((key, patch)));
        }
    }
    let mut patch = json!({"cameras": cameras});
    if !mqtt.is_empty() {
        patch["mqtt"] = mqtt.into();
    }
    Ok(patch)
}

/// `None` if there is no file.
fn read_file<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    const DAMAGED: &str = "it is damaged; mend it, or move it away to go on with the config alone";
    let read = || {
        match fs::metadata(path) {
            Ok(file) => ensure!(file.len() <= MAX_BYTES, "it is over the limit of 16 MiB"),
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            Err(cause) => bail!("cannot read it: {cause}"),
        }
        let bytes = fs::read(path).context("cannot read it")?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let Header { version } = serde_json::from_slice(json).context(DAMAGED)?;
        ensure!(
            version <= VERSION,
            "it has format {version}, from a newer flowsentry; upgrade, or move it away"
        );
        serde_json::from_slice(json).context(DAMAGED)
    };
    read().map_err(|cause| Error::new(path, format!("{cause:#}")))
}
