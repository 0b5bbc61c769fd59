//! Setting and testing notifiers, and the snooze.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::setup::{Revision, probe_turn, save};
use super::{App, Body, Query, Refusal, in_background};
use crate::config::{Name, Table};
use crate::live::Live;
use crate::rules::values::Humantime;
use crate::saved::{self, Edit, VisibleSettings};

/// So that one that is forgotten ends.
const LONGEST_SNOOZE: Duration = Duration::from_hours(7 * 24);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    name: Name,
}

/// Their part of `/api/state`, which any role may read.
#[derive(Serialize, JsonSchema)]
pub(super) struct Overview {
    notifiers: Vec<NotifierOverview>,
    snoozed_until: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct NotifierOverview {
    name: Name,
    /// `ntfy` or `webhook`.
    service: &'static str,
}

impl Overview {
    pub(super) fn of(live: &Live) -> Self {
        let config = live.config();
        let notifiers = config
            .notify
            .iter()
            .map(|(name, notifier)| NotifierOverview {
                name: name.clone(),
                service: notifier.ntfy.as_ref().map_or("webhook", |_| "ntfy"),
            });
        let until = live.notifiers.snoozed_until();
        Self {
            notifiers: notifiers.collect(),
            snoozed_until: until.map(|it| humantime::format_rfc3339_seconds(it).to_string()),
        }
    }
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
    Query(Revision { revision }): Query<Revision>,
    Body(keys): Body<Table>,
) -> Result<Json<VisibleSettings>, Refusal> {
    let config = save(&app, Edit::Notifier(name.clone(), Some(keys)), revision).await?;
    Ok(Json(VisibleSettings::of_notifier(&config, &name)))
}

pub(super) async fn remove(
    State(app): State<Arc<App>>,
    Query(Named { name }): Query<Named>,
    Query(Revision { revision }): Query<Revision>,
) -> Result<NoContent, Refusal> {
    save(&app, Edit::Notifier(name, None), revision).await?;
    Ok(NoContent)
}

/// The stored address and token stand in for those that are left out.
pub(super) async fn test(
    State(app): State<Arc<App>>,
    Query(Named { name }): Query<Named>,
    Body(keys): Body<Table>,
) -> Result<NoContent, Refusal> {
    in_background(move || {
        let _turn = probe_turn(&app)?;
        let config = saved::with_notifier(&app.live.config(), &name, Some(&keys))?;
        let sent = app.live.notifiers.send_test(&config, &config.notify[&name]);
        sent.map(|()| NoContent).map_err(Refusal::invalid)
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Snooze {
    /// As `2h`, up to a week. `0s` ends it.
    #[serde(rename = "for", with = "serde_with::As::<Humantime>")]
    #[schemars(with = "String")]
    length: Duration,
}

pub(super) async fn snooze(
    State(app): State<Arc<App>>,
    Body(Snooze { length }): Body<Snooze>,
) -> Result<NoContent, Refusal> {
    if length > LONGEST_SNOOZE {
        let most = humantime::format_duration(LONGEST_SNOOZE);
        return Err(Refusal::invalid(format!("for: give at most \"{most}\"")));
    }
    app.live.notifiers.snooze(length);
    log::info!(
        "notifications are snoozed for {}",
        humantime::format_duration(length)
    );
    Ok(NoContent)
}
