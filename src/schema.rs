//! `flowsentry schema`: the contracts, which are made from the types and their doc comments.

use std::io::{self, Write};
use std::process::ExitCode;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::schema_style::settings;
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

#[cfg(test)]
#[path = "../tests/all/support/contracts.rs"]
pub(crate) mod contracts;

#[cfg(test)]
fn printed_schema(subject: &str) -> Value {
    document(clap::ValueEnum::from_str(subject, false).unwrap()).unwrap()
}
