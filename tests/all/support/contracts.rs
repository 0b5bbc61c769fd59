//! Holds traffic against what `flowsentry schema` prints. The subscriber, the webhook and the HTTP
//! client of the tests call this, so whatever passes through any test is validated.
//!
//! The published schemas allow further fields, as later releases may add some. These do not.
#![allow(
    dead_code,
    reason = "the unit tests and the binary's tests each use a part"
)]

use std::cell::{LazyCell, RefCell};

use boon::{Compiler, Schemas};
use serde_json::Value;

const LOCATION: &str = "urn:flowsentry:contract";
const JSON: &str = "application/json";

thread_local! {
    static MQTT: LazyCell<Contract> = LazyCell::new(|| Contract::strict("mqtt"));
    static WEBHOOK: LazyCell<Contract> = LazyCell::new(|| Contract::strict("webhook"));
    static OPENAPI: LazyCell<Contract> = LazyCell::new(|| Contract::strict("openapi"));
}

pub struct Contract {
    document: Value,
    compiled: RefCell<(Compiler, Schemas)>,
}

impl Contract {
    pub fn new(document: Value) -> Self {
        let mut compiler = Compiler::new();
        compiler.enable_format_assertions();
        compiler.add_resource(LOCATION, document.clone()).unwrap();
        let compiled = RefCell::new((compiler, Schemas::new()));
        Self { document, compiled }
    }

    pub fn strict(subject: &str) -> Self {
        let mut document = super::printed_schema(subject);
        forbid_further_fields(&mut document);
        Self::new(document)
    }

    /// `keys` lead to the schema within the document.
    pub fn validate(&self, keys: &[&str], value: &Value) -> Result<(), String> {
        let escaped = keys
            .iter()
            .map(|key| format!("/{}", key.replace('/', "~1")));
        let location = format!("{LOCATION}#{}", String::from_iter(escaped));
        let (compiler, schemas) = &mut *self.compiled.borrow_mut();
        let schema = (compiler.compile(&location, schemas)).map_err(|it| format!("{it:#}"))?;
        (schemas.validate(value, schema)).map_err(|error| format!("{error}\nin {value}"))
    }

    #[track_caller]
    fn check(&self, keys: &[&str], json: &[u8]) {
        let value = serde_json::from_slice(json).unwrap_or_else(|it| panic!("{keys:?}: {it}"));
        if let Err(fault) = self.validate(keys, &value) {
            panic!("{keys:?} breaks its contract: {fault}");
        }
    }
}

fn forbid_further_fields(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(forbid_further_fields),
        Value::Object(keywords) => {
            keywords.values_mut().for_each(forbid_further_fields);
            if keywords.contains_key("properties") {
                keywords
                    .entry("additionalProperties")
                    .or_insert(false.into());
            }
        }
        _ => {}
    }
}

/// Returns the topic's filter in the schema, or `None` if this is not JSON from a daemon.
#[track_caller]
pub fn check_message(topic: &str, payload: &[u8]) -> Option<String> {
    // Discovery is in Home Assistant's format.
    if !payload.starts_with(b"{") || topic.ends_with("/config") {
        return None;
    }
    MQTT.with(|contract| {
        let filters = contract.document["properties"].as_object().unwrap().keys();
        let is_match = |filter: &&String| {
            let mut levels = filter.rsplit('/').zip(topic.rsplit('/'));
            levels.all(|(wanted, level)| wanted == "+" || wanted == level)
        };
        let filter = filters.filter(is_match).max_by_key(|filter| filter.len());
        let filter = filter.unwrap_or_else(|| panic!("{topic} has no schema"));
        contract.check(&["properties", filter], payload);
        Some(filter.clone())
    })
}

#[track_caller]
pub fn check_webhook(body: &[u8]) {
    WEBHOOK.with(|contract| contract.check(&[], body));
}

/// A reply of the daemon must be one that its route declares, and so must a request that it met.
#[track_caller]
pub fn check_exchange(
    (method, target, body): (&str, &str, &[u8]),
    reply: &ureq::http::Response<Vec<u8>>,
) {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (method, status) = (method.to_lowercase(), reply.status());
    let header = |name: &str| reply.headers().get(name).map(|it| it.to_str().unwrap());
    let media_type = header("content-type").and_then(|it| it.split(';').next());
    if status.is_client_error() || status.is_server_error() {
        return assert_eq!(media_type, Some("text/plain"), "{method} {target}");
    } else if !status.is_success() {
        return;
    }
    OPENAPI.with(|contract| {
        let operation = &contract.document["paths"][path][&method];
        let check = |keys: &[&str], json: &[u8]| {
            let tail = ["content", JSON, "schema"];
            contract.check(&[&["paths", path, &method], keys, &tail].concat(), json);
        };
        let declared = &operation["responses"][status.as_str()];
        let is_declared = media_type
            .map_or(declared, |it| &declared["content"][it])
            .is_object();
        assert!(
            is_declared,
            "{method} {path} gave {status} with {media_type:?}"
        );
        if media_type == Some(JSON) {
            check(&["responses", status.as_str()], reply.body());
        }
        for (name, declared) in declared["headers"].as_object().into_iter().flatten() {
            if let Some(json) = header(name).filter(|_| declared["content"].is_object()) {
                check(&["responses", "200", "headers", name], json.as_bytes());
            }
        }

        if operation["requestBody"]["content"][JSON].is_object() {
            check(&["requestBody"], body);
        }
        let parameters = operation["parameters"].as_array().unwrap();
        for (key, _) in url::form_urlencoded::parse(query.as_bytes()) {
            let is_declared = key == "ticket" || parameters.iter().any(|it| it["name"] == *key);
            assert!(is_declared, "{method} {path} has no parameter {key}");
        }
    });
}
