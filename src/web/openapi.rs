//! The OpenAPI file. A route's query, body and reply are read off its handler's signature.

use std::sync::LazyLock;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, NoContent, Response};
use axum::{Extension, Json};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::extract::{Body, Query, Switch};
use super::{Refusal, routes};
use crate::schema_style;

const SCHEMAS: &str = "/components/schemas";
const JSON: &str = "application/json";

/// Anybody may ask, so it is made only once.
pub(super) async fn serve() -> impl IntoResponse {
    static TEXT: LazyLock<String> = LazyLock::new(|| document().to_string());
    ([(header::CONTENT_TYPE, JSON)], TEXT.as_str())
}

pub(crate) fn document() -> Value {
    let generator = |mut settings: SchemaSettings| {
        settings.definitions_path = SCHEMAS.into();
        settings.into_generator()
    };
    let mut operation = Operation {
        json: Value::Null,
        requests: generator(schema_style::settings()),
        replies: generator(schema_style::settings().for_serialize()),
    };
    let mut paths = json!({});
    for route in routes::all() {
        let method = route.method.as_str().to_lowercase();
        let name = route.path.trim_start_matches("/api").replace('/', "_");
        let text = route.text.trim().replace("\n ", " ");
        let (summary, more) = text.split_once(". ").unwrap_or((&text, ""));
        let role = route.access.role;
        operation.json = json!({
            "operationId": format!("{method}{name}"),
            "summary": summary.trim_end_matches('.'),
            "description": format!("Needs the role `{role}`. {more}").trim(),
            "security": [{"token": [role]}],
            "parameters": [],
            "responses": {"default": {"$ref": "#/components/responses/Refusal"}},
        });
        (route.describe)(&mut operation);
        paths[route.path][method] = operation.json.take();
    }
    // What goes both ways, as a drawing does, has one name: a client sends back what it has read.
    let mut schemas = operation.replies.take_definitions(true);
    schemas.extend(operation.requests.take_definitions(true));
    drop_unused(&mut schemas, &paths);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "flowsentry", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": {"Refusal": {
                "description": "The cause: 400 for a bad query, 401 without a token, 403 for too low \
                    a role, 404 for what is not there, 409 for a conflict and 422 for a bad value.",
                "content": {"text/plain": {"schema": {"type": "string"}}},
            }},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}

/// A table of the config brings the types of all its keys, also of those that no route takes.
fn drop_unused(schemas: &mut Map<String, Value>, paths: &Value) {
    let (text, before) = (crate::to_json(&(&*schemas, paths)), schemas.len());
    schemas.retain(|name, _| text.contains(&format!("{SCHEMAS}/{name}\"")));
    if schemas.len() < before {
        drop_unused(schemas, paths);
    }
}

/// The route that is being described, and the types of all so far.
pub(super) struct Operation {
    json: Value,
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

impl Operation {
    pub(super) fn handler<Parts, H: Signature<Parts>>(&mut self, _: H) {
        H::describe(self);
    }

    pub(super) fn query<T: JsonSchema>(&mut self) {
        let query = finished(T::json_schema, &mut self.requests);
        let required = query["required"].as_array().cloned().unwrap_or_default();
        for (name, mut schema) in query["properties"].as_object().cloned().unwrap_or_default() {
            // A query has no `null`.
            if schema["type"].is_array() {
                schema["type"] = schema["type"][0].take();
            }
            let required = required.contains(&json!(name));
            let mut parameter = json!({"name": name, "in": "query", "required": required});
            if let Some(text) = schema
                .as_object_mut()
                .and_then(|it| it.remove("description"))
            {
                parameter["description"] = text;
            }
            parameter["schema"] = schema;
            if let Some(parameters) = self.json["parameters"].as_array_mut() {
                parameters.push(parameter);
            }
        }
    }

    pub(super) fn takes(&mut self, media_type: &str) {
        self.body(media_type, raw(media_type));
    }

    /// The body has these keys of the config's table `T`, each of which may be left out or `null`.
    pub(super) fn takes_keys<T: JsonSchema>(&mut self, keys: &[&str]) {
        let table = finished(T::json_schema, &mut self.requests);
        let mut changes = json!({"type": "object", "additionalProperties": false});
        for key in keys {
            let mut schema = table["properties"][key].clone();
            // A client would send it, and so override the config's value.
            schema.as_object_mut().map(|it| it.remove("default"));
            let is_optional = schema["type"].is_array() || schema["anyOf"].is_array();
            changes["properties"][key] = match is_optional {
                true => schema,
                false => json!({"anyOf": [schema, {"type": "null"}]}),
            };
        }
        let name = format!("{}Changes", T::schema_name());
        self.body(JSON, json!({"$ref": format!("#{SCHEMAS}/{name}")}));
        self.requests.definitions_mut().insert(name, changes);
    }

    fn takes_json<T: JsonSchema>(&mut self) {
        let schema = finished(SchemaGenerator::subschema_for::<T>, &mut self.requests);
        self.body(JSON, schema);
    }

    fn body(&mut self, media_type: &str, schema: Value) {
        self.json["requestBody"] =
            json!({"required": true, "content": {media_type: {"schema": schema}}});
    }

    pub(super) fn gives(&mut self, status: u16, media_type: &str) {
        self.reply(status)["content"][media_type]["schema"] = raw(media_type);
    }

    pub(super) fn gives_json<T: JsonSchema>(&mut self) {
        let schema = finished(SchemaGenerator::subschema_for::<T>, &mut self.replies);
        self.reply(200)["content"][JSON]["schema"] = schema;
    }

    /// A header of the reply. `T` is what it holds as JSON.
    pub(super) fn json_header<T: JsonSchema>(&mut self, name: &str) {
        let schema = finished(SchemaGenerator::subschema_for::<T>, &mut self.replies);
        self.reply(200)["headers"][name] = json!({"content": {JSON: {"schema": schema}}});
    }

    pub(super) fn header(&mut self, name: &str) {
        self.reply(200)["headers"][name] = json!({"schema": {"type": "string"}});
    }

    /// It has no body until it is given one.
    pub(super) fn reply(&mut self, status: u16) -> &mut Value {
        let status = StatusCode::from_u16(status).unwrap_or_default();
        let reply = &mut self.json["responses"][status.as_str()];
        reply["description"] = status.canonical_reason().into();
        reply
    }
}

/// The generator itself transforms only its definitions.
fn finished(make: fn(&mut SchemaGenerator) -> Schema, generator: &mut SchemaGenerator) -> Value {
    let mut schema = make(generator);
    (generator.transforms_mut()).for_each(|transform| transform.transform(&mut schema));
    schema.into()
}

/// The schema of a body that is not JSON.
fn raw(media_type: &str) -> Value {
    match media_type.starts_with("text/") {
        true => json!({"type": "string"}),
        false => json!({"type": "string", "format": "binary"}),
    }
}

/// An argument or the result of a handler.
pub(super) trait Part {
    fn describe(_: &mut Operation) {}
}

impl<T> Part for State<T> {}
impl<T> Part for Extension<T> {}
// What a route does with these, its entry in the table says.
impl Part for Uri {}
impl Part for HeaderMap {}
impl Part for Request {}
impl Part for Response {}

impl<T: JsonSchema> Part for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

impl<T: JsonSchema> Part for Body<T> {
    fn describe(operation: &mut Operation) {
        operation.takes_json::<T>();
    }
}

impl Part for Switch {
    fn describe(operation: &mut Operation) {
        operation.takes_json::<bool>();
    }
}

impl<T: JsonSchema> Part for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.gives_json::<T>();
    }
}

impl Part for NoContent {
    fn describe(operation: &mut Operation) {
        operation.reply(204);
    }
}

impl<T: Part> Part for Result<T, Refusal> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

/// A handler with the arguments `Parts`.
pub(super) trait Signature<Parts> {
    fn describe(operation: &mut Operation);
}

macro_rules! signature {
    ($($part:ident),+) => {
        impl<H: FnOnce($($part),+) -> R, R: Future<Output: Part>, $($part: Part),+> Signature<($($part,)+)> for H {
            fn describe(operation: &mut Operation) {
                $($part::describe(operation);)+
                R::Output::describe(operation);
            }
        }
    };
}

signature!(A);
signature!(A, B);
signature!(A, B, C);
signature!(A, B, C, D);
