//! The forms that values of a config take, and how a faulty one is refused.

use std::fmt::Display;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serializer, de};
use serde_with::{As, OneOrMany, Same};
use strum::VariantNames;

/// A key whose value is not allowed, and what is.
#[derive(Debug, thiserror::Error)]
#[error("{key}: {reason}")]
pub struct Invalid {
    key: String,
    reason: String,
}

impl Invalid {
    pub fn new(key: impl Display, reason: impl Display) -> Self {
        Self {
            key: key.to_string(),
            reason: reason.to_string(),
        }
    }

    /// Puts the key in its table.
    pub fn under(self, table: impl Display) -> Self {
        Self::new(format!("{table}.{}", self.key), self.reason)
    }
}

/// Refuses a value outside `low..=high`, and NaN.
pub fn check_range<T: PartialOrd + Display>(
    key: &str,
    value: Option<T>,
    low: T,
    high: T,
) -> Result<(), Invalid> {
    match value {
        Some(value) if !(value >= low && value <= high) => Err(Invalid::new(
            key,
            format!("{value} is not allowed; give a number from {low} to {high}"),
        )),
        _ => Ok(()),
    }
}

/// For strum's `parse_err_fn`: names the words that are allowed.
pub fn no_choice<T: VariantNames>(text: &str) -> String {
    let (last, others) = T::VARIANTS.split_last().unwrap_or((&"", &[]));
    format!(
        "{text:.40?} is not allowed; give {} or {last}",
        others.join(", ")
    )
}

serde_with::serde_conv!(
    pub Humantime,
    Duration,
    |duration: &Duration| humantime::format_duration(*duration).to_string(),
    |text: String| humantime::parse_duration(&text).map_err(|_| format!(
        "{text:?} is no duration; give a number with a unit, as \"500ms\", \"20s\" or \"2m\""
    ))
);

/// An optional duration as `"20s"` or `"1m 30s"`, for `#[serde(with)]`.
#[derive(JsonSchema)]
#[schemars(rename = "Duration", with = "Option<String>")]
#[schemars(description = "With a unit, as `500ms`, `1m 30s` or `14d`.")]
pub struct OptionalDuration;

impl OptionalDuration {
    pub fn serialize<S: Serializer>(value: &Option<Duration>, out: S) -> Result<S::Ok, S::Error> {
        As::<Option<Humantime>>::serialize(value, out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
        As::<Option<Humantime>>::deserialize(input)
    }
}

/// A list of texts. One may stand alone, as it must in an environment variable.
pub fn texts<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    As::<OneOrMany<Same>>::deserialize(input)
        .map_err(|_| de::Error::custom("give text or a list of texts"))
}

/// The same, for `#[serde(try_from)]` and `#[schemars(with)]`.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(
    description = "A list of texts, or one alone.",
    schema_with = "texts_schema"
)]
pub struct Texts(#[serde(deserialize_with = "texts")] pub Vec<String>);

fn texts_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "string"}]})
}
