//! The site's time zone, and those that it can be set to.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::setup::save;
use super::{App, Body, Refusal, in_background};
use crate::saved::Edit;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TimeZones")]
pub(super) struct Choice {
    /// `null` while the box's own applies.
    timezone: Option<String>,
    known: Vec<String>,
}

pub(super) async fn get(State(app): State<Arc<App>>) -> Result<Json<Choice>, Refusal> {
    in_background(move || {
        let zone = app.live.config().timezone.clone();
        let known = jiff::tz::db().available().map(|name| name.to_string());
        Ok(Json(Choice {
            timezone: zone.and_then(|zone| zone.iana_name().map(str::to_owned)),
            known: known.collect(),
        }))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "TimeZoneChoice")]
pub(super) struct Wanted {
    /// As `Europe/Berlin`. `null` goes back to the config's.
    timezone: Option<String>,
}

pub(super) async fn put(
    State(app): State<Arc<App>>,
    Body(Wanted { timezone }): Body<Wanted>,
) -> Result<NoContent, Refusal> {
    save(&app, Edit::TimeZone(timezone), None).await?;
    Ok(NoContent)
}
