//! Queries and bodies, read like tables of the config so that a refusal names the key.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::Refusal;
use crate::config::{Table, from_table};

/// Enough for the most shapes with the most corners.
pub(super) const MAX_BODY_BYTES: usize = 1 << 20;

/// A key with no value counts as absent, as a form would send it.
pub(super) struct Query<T>(pub(super) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let table = query_table(parts.uri.query().unwrap_or_default())?;
        from_table(&table).map(Self).map_err(Refusal::bad_request)
    }
}

fn query_table(query: &str) -> Result<Table, Refusal> {
    let mut table = Table::new();
    for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
        if !value.is_empty() && table.insert(key.to_string(), value.into()).is_some() {
            return Err(Refusal::bad_request(format!(
                "{key:.70}: give it only once"
            )));
        }
    }
    Ok(table)
}

/// A JSON object.
pub(super) struct Body<T>(pub(super) T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let table: Table = read_json(request, "a JSON object").await?;
        from_table(&table).map(Self).map_err(Refusal::invalid)
    }
}

/// A body of `true` or `false`.
pub(super) struct Switch(pub(super) bool);

impl<S: Sync> FromRequest<S> for Switch {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        read_json(request, "true or false").await.map(Self)
    }
}

async fn read_json<T: DeserializeOwned>(request: Request, wanted: &str) -> Result<T, Refusal> {
    let parsed = Json::from_request(request, &()).await;
    parsed.map(|Json(value)| value).map_err(|rejection| {
        let reason = match rejection {
            JsonRejection::JsonDataError(_) => format!("send {wanted}"),
            JsonRejection::JsonSyntaxError(_) => format!("the body is not JSON; send {wanted}"),
            JsonRejection::MissingJsonContentType(_) => {
                "send the header Content-Type: application/json".to_owned()
            }
            _ if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                format!("the body is over the limit of {} MiB", MAX_BODY_BYTES >> 20)
            }
            _ => "the body was cut short".to_owned(),
        };
        Refusal::new(rejection.status(), reason)
    })
}
