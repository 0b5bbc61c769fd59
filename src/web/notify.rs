//! Setting and testing notifiers, and the snooze.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::setup::{Target, probe_turn, save};
use super::{App, Body, Refusal, in_background};
use crate::config::{Name, Table};
use crate::live::Live;
use crate::rules::values::Humantime;
use crate::saved::{self, Edit, VisibleSettings};

/// So that one that is forgotten ends.
const LONGEST_SNOOZE: Duration = Duration::from_hours(7 * 24);

#[derive(Deserialize)]
pub(super) struct Named {
    name: Name,
}

/// Their part of `/api/state`, which any role may read.
pub(super) fn overview(live: &Live) -> Value {
    let config = live.config();
    let notifiers = config.notify.iter().map(|(name, notifier)| {
        json!({"name": name, "service": if notifier.ntfy.is_some() { "ntfy" } else { "webhook" }})
    });
    let until = live
        .notifiers
        .snoozed_until()
        .map(humantime::format_rfc3339_seconds);
    json!({"notifiers": Vec::from_iter(notifiers), "snoozed_until": until.map(|it| it.to_string())})
}

pub(super) async fn get(
    State(app): State<Arc<App>>,
    Query(Named { name }): Query<Named>,
) -> Json<VisibleSettings> {
    Json(VisibleSettings::of_notifier(&app.live.config(), &name))
}

pub(super) async fn put(
    State(app): State<Arc<App>>,
    Query(Named { name }): Query<Named>,
    Query(target): Query<Target>,
    Body(keys): Body<Table>,
) -> Result<Json<VisibleSettings>, Refusal> {
    let config = save(&app, Edit::Notifier(name.clone(), Some(keys)), target).await?;
    Ok(Json(VisibleSettings::of_notifier(&config, &name)))
}

pub(super) async fn remove(
    State(app): State<Arc<App>>,
    Query(Named { name }): Query<Named>,
    Query(target): Query<Target>,
) -> Result<StatusCode, Refusal> {
    save(&app, Edit::Notifier(name, None), target).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The stored address and token stand in for those that are left out.
pub(super) async fn test(
    State(app): State<Arc<App>>,
    Query(Named { name }): Query<Named>,
    Body(keys): Body<Table>,
) -> Result<StatusCode, Refusal> {
    in_background(move || {
        let _turn = probe_turn(&app)?;
        let config = saved::with_notifier(&app.live.config(), &name, Some(&keys))?;
        let sent = app.live.notifiers.send_test(&config, &config.notify[&name]);
        sent.map(|()| StatusCode::NO_CONTENT)
            .map_err(Refusal::invalid)
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Snooze {
    #[serde(rename = "for", with = "serde_with::As::<Humantime>")]
    length: Duration,
}

pub(super) async fn snooze(
    State(app): State<Arc<App>>,
    Body(Snooze { length }): Body<Snooze>,
) -> Result<StatusCode, Refusal> {
    if length > LONGEST_SNOOZE {
        let most = humantime::format_duration(LONGEST_SNOOZE);
        return Err(Refusal::invalid(format!("for: give at most \"{most}\"")));
    }
    app.live.notifiers.snooze(length);
    log::info!(
        "notifications are snoozed for {}",
        humantime::format_duration(length)
    );
    Ok(StatusCode::NO_CONTENT)
}
