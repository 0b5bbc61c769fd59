//! From a file and the environment to keys, and from keys to their types.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use config::{ConfigError, FileFormat, Format, Map, Value, ValueKind};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Table, hide_addresses};
use flowsentry_rules::name::fold;

const MAX_FILE_BYTES: u64 = 1 << 20;
const VARIABLE_PREFIX: &str = "FLOWSENTRY__";
/// Their variables are text even where it looks like a list.
const LOGIN_KEYS: [&str; 3] = ["username", "password", "token"];

/// Each variable that sets a key, without its prefix, and a table before the keys in it.
pub(crate) fn variables() -> impl Iterator<Item = (String, OsString)> {
    let mut variables = Vec::from_iter(std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_string_lossy();
        Some((name.strip_prefix(VARIABLE_PREFIX)?.to_owned(), value))
    }));
    variables.sort_by_key(|(key, _)| key.len());
    variables.into_iter()
}

pub(crate) fn keys(file: Option<&Path>) -> Result<Table, String> {
    let text = file.map(read_text).transpose()?.unwrap_or_default();
    let mut table = FileFormat::Toml
        .parse(None, &text)
        .map_err(|error| explain_syntax(&*error, &text))?;
    for (key, value) in variables() {
        let refuse = |cause: &str| format!("the variable {VARIABLE_PREFIX}{key}: {cause}");
        let value = value.into_string().map_err(|_| refuse("it is not UTF-8"))?;
        override_key(&mut table, &key, value).map_err(|cause| refuse(&cause))?;
    }
    let mut keys = Value::new(None, table).try_deserialize().map_err(explain)?;
    keep_nan(&mut keys);
    serde_json::from_value(keys).map_err(|error| error.to_string())
}

/// JSON turns `nan` and `inf` into `null`, which would pass for a key that was left out.
fn keep_nan(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::Null => *value = "nan".into(),
        serde_json::Value::Array(items) => items.iter_mut().for_each(keep_nan),
        serde_json::Value::Object(table) => table.values_mut().for_each(keep_nan),
        _ => {}
    }
}

/// A refusal begins with the key at fault.
pub fn from_table<'a, T: DeserializeOwned>(
    table: impl serde::Deserializer<'a>,
) -> Result<T, String> {
    let value = Value::deserialize(table).map_err(|error| error.to_string())?;
    (value.try_deserialize()).map_err(|error| hide_addresses(&explain(error)))
}

/// A small UTF-8 file, without its byte order mark.
pub(crate) fn read_text(path: &Path) -> Result<String, String> {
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

/// The faulty line may be the one with the password. So it is not quoted, and only a character in
/// it that cannot be told from the right one by eye is named.
fn explain_syntax(error: &(dyn std::error::Error + 'static), text: &str) -> String {
    let Some(error) = error.downcast_ref::<toml::de::Error>() else {
        return "it is not TOML".to_owned();
    };
    let before = (error.span())
        .and_then(|span| text.get(..span.start))
        .unwrap_or_default();
    let number = before.split('\n').count();
    let column = before
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .count()
        + 1;
    let line = text.lines().nth(number - 1).unwrap_or_default();
    let lookalike = line.chars().find_map(|character| {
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
    let (cause, lookalike) = (error.message(), lookalike.unwrap_or_default());
    format!("TOML parse error at line {number}, column {column}: {cause}{lookalike}")
}

/// Sets the key that `MQTT__PASSWORD` or the like stands for.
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
        (None, kind) => *kind = parse_variable(&part, value)?,
    }
    Ok(())
}

/// A list or a table is TOML. All else stays text until its field asks for a number, so the
/// password `007` keeps its zeros.
fn parse_variable(key: &str, value: String) -> Result<ValueKind, String> {
    let is_enclosed = matches!(value.trim().as_bytes(), [b'[', .., b']'] | [b'{', .., b'}']);
    if !is_enclosed || LOGIN_KEYS.contains(&key) {
        return Ok(ValueKind::String(value));
    }
    let table = FileFormat::Toml.parse(None, &format!("key = {}", value.trim()));
    let value = table.ok().and_then(|mut table| table.swap_remove("key"));
    let cure = r#"write a list or a table as in TOML, like ["person", "car"] or {keep = "7d"}"#;
    Ok(value.ok_or(cure)?.kind)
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
