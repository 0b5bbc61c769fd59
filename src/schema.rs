//! `flowsentry schema`: the contracts, which are made from the types and their doc comments.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::{config, delivery, event, notify, pipeline, web};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Subject {
    /// JSON Schema of an event
    Events,
    /// JSON Schema of each topic's payload
    Mqtt,
    /// JSON Schema of what a webhook gets
    Webhook,
    /// JSON Schema of the config
    Config,
    /// OpenAPI of the HTTP routes
    Openapi,
}

pub(crate) fn print(subject: Subject) -> anyhow::Result<ExitCode> {
    writeln!(io::stdout(), "{:#}", document(subject)?)?;
    Ok(ExitCode::SUCCESS)
}

fn document(subject: Subject) -> anyhow::Result<Value> {
    Ok(match subject {
        Subject::Events => root::<event::Event>(settings().for_serialize()),
        Subject::Mqtt => root::<delivery::Payloads>(settings().for_serialize()),
        Subject::Webhook => root::<notify::WebhookBody>(settings().for_serialize()),
        Subject::Config => of_config()?,
        Subject::Openapi => web::openapi(),
    })
}

/// For what is read. What is written needs `for_serialize`.
pub(crate) fn settings() -> SchemaSettings {
    SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify))
}

fn root<T: JsonSchema>(settings: SchemaSettings) -> Value {
    settings.into_generator().root_schema_for::<T>().into()
}

/// Most keys of `stereo` are an element's properties, which only that knows.
fn of_config() -> anyhow::Result<Value> {
    pipeline::init()?;
    let mut config = root::<config::Config>(settings());
    let stereo = &mut config["$defs"]["Stereo"];
    for (key, schema) in pipeline::stereo_schemas()? {
        stereo["properties"][key] = schema;
    }
    stereo["additionalProperties"] = false.into();
    Ok(config)
}

/// Puts a schema into the plain forms that validators and client generators agree on.
fn simplify(schema: &mut Schema) {
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let mut merged = schema.as_value().clone();
        match variants.iter().all(|variant| variant["type"] == "string") {
            true => merge_words(&mut merged, &variants),
            false => merge_objects(&mut merged, &variants),
        }
        *schema = merged.try_into().unwrap_or_default();
    }
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, value| match keyword.as_str() {
            // Such a default only stands for a key that was left out.
            "default" | "description" => !value.is_null() && value != "",
            // The others are Rust's types of number.
            "format" => value == "date-time" || value == "uuid",
            _ => true,
        });
    }
}

/// An enum whose variants have doc comments is a union, of which generators make no enum.
fn merge_words(schema: &mut Value, variants: &[Value]) {
    let mut words = Vec::new();
    let mut text = schema["description"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    for variant in variants {
        words.extend(variant["enum"].as_array().into_iter().flatten());
        words.extend(variant.get("const"));
        if let (Some(word), Some(meaning)) =
            (variant["const"].as_str(), variant["description"].as_str())
        {
            text += &format!("\n- `{word}`: {meaning}");
        }
    }
    (schema["type"], schema["enum"]) = ("string".into(), json!(words));
    schema["description"] = text.trim().into();
}

/// A flattened enum is a union too, beside which generators drop the struct's own fields.
fn merge_objects(schema: &mut Value, variants: &[Value]) {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for variant in variants {
        for (key, field) in variant["properties"].as_object().into_iter().flatten() {
            fields.entry(key).or_default().push(field);
        }
    }
    for (key, mut forms) in fields {
        if let Some(required) = schema["required"].as_array_mut() {
            required.extend((forms.len() == variants.len()).then(|| json!(key)));
        }
        forms.dedup();
        schema["properties"][key] = match forms[..] {
            [form] => form.clone(),
            _ => json!({ "oneOf": forms }),
        };
    }
}

#[cfg(test)]
#[path = "../tests/all/support/contracts.rs"]
pub(crate) mod contracts;

#[cfg(test)]
fn printed_schema(subject: &str) -> Value {
    document(clap::ValueEnum::from_str(subject, false).unwrap()).unwrap()
}
