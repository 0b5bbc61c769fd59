//! Review: the visits, a day's timeline, and what an owner does with a visit.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::history::{Entry, Paging, Search, entry, expired, given};
use super::{App, Body, Query, Refusal, in_background};
use crate::history::{self, Cursor, Review, TriedRemedy, Visit, VisitFilter};

#[derive(Deserialize, JsonSchema)]
pub(super) struct VisitQuery {
    visit: Uuid,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StoredVisit")]
pub(super) struct Card {
    #[serde(flatten)]
    visit: Visit,
    /// Whether its clip is kept.
    clip: bool,
    /// Its alerts, where it is asked for alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Vec<Entry>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "VisitPage")]
pub(super) struct Page {
    visits: Vec<Card>,
    next: Option<Cursor>,
}

fn card(app: &App, visit: Visit, events: Option<Vec<Entry>>) -> Card {
    let clip = (visit.clip.as_ref()).is_some_and(|path| app.live.clips.files(path).is_some());
    Card {
        visit,
        clip,
        events,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct VisitSearch {
    #[serde(flatten)]
    search: Search,
    /// Only those that are not marked as seen.
    unseen: bool,
    /// Only those that are marked as kept.
    kept: bool,
}

fn filter(app: &App, wanted: &VisitSearch) -> Result<VisitFilter, Refusal> {
    let search = &wanted.search;
    let [since, until] = search.period.times(app)?;
    Ok(VisitFilter {
        camera: given(&search.camera),
        labels: history::parse_list(&search.label),
        since,
        until,
        only_unseen: wanted.unseen,
        only_kept: wanted.kept,
    })
}

pub(super) fn find(app: &App, id: Uuid) -> Result<Visit, Refusal> {
    let visit = app.live.log.history().visit(id).map_err(Refusal::fault)?;
    visit.ok_or_else(|| expired("visit"))
}

pub(super) async fn visits(
    State(app): State<Arc<App>>,
    Query(search): Query<VisitSearch>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page>, Refusal> {
    let (filter, (cursor, limit)) = (filter(&app, &search)?, paging.cursor_and_limit()?);
    in_background(move || {
        let page = app.live.log.history().visits(&filter, cursor, limit);
        let (visits, next) = page.map_err(Refusal::fault)?;
        let visits = visits.into_iter().map(|it| card(&app, it, None)).collect();
        Ok(Json(Page { visits, next }))
    })
    .await
}

pub(super) async fn visit(
    State(app): State<Arc<App>>,
    Query(VisitQuery { visit }): Query<VisitQuery>,
) -> Result<Json<Card>, Refusal> {
    in_background(move || {
        let alerts = app.live.log.history().visit_alerts(visit);
        let alerts = alerts.map_err(Refusal::fault)?.into_iter();
        let events = alerts.map(|it| entry(&app, it)).collect();
        Ok(Json(card(&app, find(&app, visit)?, Some(events))))
    })
    .await
}

pub(super) async fn review(
    State(app): State<Arc<App>>,
    Query(search): Query<VisitSearch>,
) -> Result<Json<Review>, Refusal> {
    let filter = filter(&app, &search)?;
    let review = move || app.live.log.history().review(&filter);
    in_background(move || review().map(Json).map_err(Refusal::fault)).await
}

pub(super) async fn remedies(
    State(app): State<Arc<App>>,
    Query(VisitQuery { visit }): Query<VisitQuery>,
) -> Result<Json<Vec<TriedRemedy>>, Refusal> {
    let remedies = move || (app.live.log.history().remedies(visit)).map_err(Refusal::fault);
    let remedies = in_background(remedies).await?;
    remedies.map(Json).ok_or_else(|| expired("visit"))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Marks {
    seen: Option<bool>,
    kept: Option<bool>,
}

pub(super) async fn mark(
    State(app): State<Arc<App>>,
    Query(VisitQuery { visit }): Query<VisitQuery>,
    Body(Marks { seen, kept }): Body<Marks>,
) -> Result<NoContent, Refusal> {
    let mark =
        move || (app.live.log.history().mark_visit(visit, seen, kept)).map_err(Refusal::fault);
    match in_background(mark).await? {
        true => Ok(NoContent),
        false => Err(expired("visit")),
    }
}

pub(super) async fn mark_all_seen(
    State(app): State<Arc<App>>,
    Body(search): Body<VisitSearch>,
) -> Result<NoContent, Refusal> {
    let filter = filter(&app, &search)?;
    if filter.until.is_none() {
        let reason = "until: give a time, so that a visit that begins meanwhile stays unseen";
        return Err(Refusal::invalid(reason));
    }
    in_background(move || (app.live.log.history().mark_seen(&filter)).map_err(Refusal::fault))
        .await?;
    Ok(NoContent)
}

pub(super) async fn delete(
    State(app): State<Arc<App>>,
    Query(VisitQuery { visit }): Query<VisitQuery>,
) -> Result<NoContent, Refusal> {
    in_background(move || {
        let (found, clips) = (find(&app, visit)?, &app.live.clips);
        if found.is_open || found.clip.is_some_and(|path| clips.is_growing(&path)) {
            let reason = "this visit is still being recorded; delete it once it has ended";
            return Err(Refusal::new(StatusCode::CONFLICT, reason));
        }
        let deleted = app.live.log.delete_visit(visit, |path| clips.remove(path));
        deleted.map_err(Refusal::fault)?;
        Ok(NoContent)
    })
    .await
}
