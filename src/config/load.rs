//! From a file and the environment to a `Config`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use config::{ConfigError, FileFormat, Format, Map, Value, ValueKind};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Config, Table, hide_addresses, name::fold};

const MAX_FILE_BYTES: u64 = 1 << 20;
const VARIABLE_PREFIX: &str = "FLOWSENTRY__";

pub(super) fn load(
    path: &Path,
    environment: impl Iterator<Item = (OsString, OsString)>,
) -> Result<Config, String> {
    let text = read_text(path)?;
    let mut table = FileFormat::Toml
        .parse(None, &text)
        .map_err(|error| explain_syntax(&error.to_string()))?;
    for (variable, value) in environment {
        let variable = variable.to_string_lossy();
        if let Some(key) = variable.strip_prefix(VARIABLE_PREFIX) {
            let value = value
                .into_string()
                .map_err(|_| format!("the variable {variable} is not UTF-8"))?;
            override_key(&mut table, key, value)
                .map_err(|cause| format!("the variable {variable}: {cause}"))?;
        }
    }
    let table = Value::new(None, table);
    let mut config: Config = table.clone().try_deserialize().map_err(explain)?;
    config.written = table.try_deserialize().map_err(explain)?;
    let path = std::path::absolute(path).map_err(|cause| cause.to_string())?;
    let folder = path.parent().unwrap_or(&path);
    config.resolve(folder).map_err(|error| error.to_string())?;
    config.written.folder = folder.to_owned();
    Ok(config)
}

/// Reads keys that came as JSON, with the messages that the file would get.
pub(crate) fn from_table<T: DeserializeOwned>(table: &Table) -> Result<T, String> {
    let value = Value::deserialize(table).map_err(|error| error.to_string())?;
    (value.try_deserialize()).map_err(|error| hide_addresses(&explain(error)))
}

/// A small UTF-8 file, without its byte order mark.
pub(super) fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| format!("cannot read it: {cause}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("it is over the limit of 1 MiB".to_owned());
    }
    match std::str::from_utf8(&bytes) {
        Ok(text) if !text.contains('\0') => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        _ => Err("it is not UTF-8 text; save it with the encoding UTF-8".to_owned()),
    }
}

/// The parser quotes the faulty line, which may be the one with the password. So the line is left
/// out, and only a character in it that cannot be told from the right one by eye is named.
fn explain_syntax(message: &str) -> String {
    let is_quote = |line: &&str| {
        line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ')
            .starts_with('|')
    };
    let (quoted, kept): (Vec<_>, Vec<_>) = message.lines().partition(is_quote);
    let lookalike = quoted.concat().chars().find_map(|character| {
        let (name, cure) = match character {
            '\u{a0}' | '\u{202f}' => ("a non-breaking space", "type an ordinary space"),
            '\u{200b}'..='\u{200f}' | '\u{feff}' => ("an invisible character", "delete it"),
            '“' | '”' | '„' | '‘' | '’' => ("a curly quote", "type a straight one"),
            _ if character.is_whitespace() && !character.is_ascii() => {
                ("an unusual space", "type an ordinary space")
            }
            _ => return None,
        };
        let code = u32::from(character);
        Some(format!("; the line has {name} (U+{code:04X}): {cure}"))
    });
    kept.join(": ") + &lookalike.unwrap_or_default()
}

/// Sets the key that `MQTT__PASSWORD` or the like stands for. The value stays text until its
/// field asks for a number, so the password `007` keeps its zeros.
fn override_key(table: &mut Map<String, Value>, key: &str, value: String) -> Result<(), String> {
    let (part, rest) = match key.split_once("__") {
        Some((part, rest)) => (fold(part), Some(rest)),
        None => (fold(key), None),
    };
    let known = table.keys().find(|known| fold(known) == part).cloned();
    let entry = table
        .entry(known.unwrap_or(part.clone()))
        .or_insert_with(|| Value::new(None, Map::<String, Value>::new()));
    match (rest, &mut entry.kind) {
        (Some(rest), ValueKind::Table(inner)) => return override_key(inner, rest, value),
        (Some(_), _) => return Err(format!("{part} is not a table")),
        (None, kind) => *kind = ValueKind::String(value),
    }
    Ok(())
}

/// Puts the key first, as in every other message about the config.
fn explain(error: ConfigError) -> String {
    match error {
        ConfigError::At {
            error,
            key: Some(key),
            ..
        } => format!("{key}: {error}"),
        ConfigError::Type {
            unexpected,
            expected,
            key: Some(key),
            ..
        } => format!("{key}: expected {expected}, found {unexpected}"),
        ConfigError::NotFound(key) => format!("{key}: this key is required"),
        other => other.to_string(),
    }
}
