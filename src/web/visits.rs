//! Review: the visits, a day's timeline, and what an owner does with a visit.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::history::{Entry, Search, entry, expired, given, parsed};
use super::{App, Body, Refusal, in_background};
use crate::history::{self, Cursor, Review, TriedRemedy, Visit, VisitFilter};

#[derive(Deserialize)]
pub(super) struct VisitQuery {
    visit: Uuid,
}

#[derive(Serialize)]
pub(super) struct Card {
    #[serde(flatten)]
    visit: Visit,
    clip: bool,
    /// Its alerts, where it is asked for alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Vec<Entry>>,
}

#[derive(Serialize)]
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

fn filter(app: &App, search: &Search) -> Result<VisitFilter, Refusal> {
    let switch = |text: &str| text.parse().map_err(|_| "give true or false".to_owned());
    let [since, until] = search.times(app)?;
    Ok(VisitFilter {
        camera: given(&search.camera),
        labels: history::parse_list(&search.label),
        since,
        until,
        only_unseen: parsed("unseen", &search.unseen, switch)?.unwrap_or(false),
        only_kept: parsed("kept", &search.kept, switch)?.unwrap_or(false),
    })
}

pub(super) fn find(app: &App, id: Uuid) -> Result<Visit, Refusal> {
    let visit = app.live.log.history().visit(id).map_err(Refusal::fault)?;
    visit.ok_or_else(|| expired("visit"))
}

pub(super) async fn visits(
    State(app): State<Arc<App>>,
    Query(search): Query<Search>,
) -> Result<Json<Page>, Refusal> {
    let (filter, (cursor, limit)) = (filter(&app, &search)?, search.page()?);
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
    Query(search): Query<Search>,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Marks {
    seen: Option<bool>,
    kept: Option<bool>,
}

pub(super) async fn mark(
    State(app): State<Arc<App>>,
    Query(VisitQuery { visit }): Query<VisitQuery>,
    Body(Marks { seen, kept }): Body<Marks>,
) -> Result<StatusCode, Refusal> {
    let mark =
        move || (app.live.log.history().mark_visit(visit, seen, kept)).map_err(Refusal::fault);
    match in_background(mark).await? {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(expired("visit")),
    }
}

pub(super) async fn mark_all_seen(
    State(app): State<Arc<App>>,
    Body(search): Body<Search>,
) -> Result<StatusCode, Refusal> {
    let filter = filter(&app, &search)?;
    if filter.until.is_none() {
        let reason = "until: give a time, so that a visit that begins meanwhile stays unseen";
        return Err(Refusal::invalid(reason));
    }
    in_background(move || (app.live.log.history().mark_seen(&filter)).map_err(Refusal::fault))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn delete(
    State(app): State<Arc<App>>,
    Query(VisitQuery { visit }): Query<VisitQuery>,
) -> Result<StatusCode, Refusal> {
    in_background(move || {
        let (found, clips) = (find(&app, visit)?, &app.live.clips);
        if found.is_open || found.clip.is_some_and(|path| clips.is_growing(&path)) {
            let reason = "this visit is still being recorded; delete it once it has ended";
            return Err(Refusal::new(StatusCode::CONFLICT, reason));
        }
        let deleted = app.live.log.delete_visit(visit, |path| clips.remove(path));
        deleted.map_err(Refusal::fault)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
