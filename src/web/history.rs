//! Past events with their snapshots and clips, and the counts by hour and day.

use std::sync::Arc;
use std::time::SystemTime;

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tower_http::services::ServeFile;
use uuid::Uuid;

use super::{App, Refusal, in_background, jpeg};
use crate::clips::{self, Annotations, Clip};
use crate::history::{self, CountQuery, Cursor, Filter, Logged};

const DEFAULT_LIMIT: usize = 100;

/// Everything is text, so that a key with no value counts as absent, as a form would send it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Search {
    camera: String,
    #[serde(rename = "type")]
    kinds: String,
    /// Of a line or a zone.
    name: String,
    since: String,
    until: String,
    limit: String,
    cursor: String,
    step: String,
    format: String,
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn parsed<T>(
    key: &str,
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, Refusal> {
    let value = given(text).as_deref().map(parse).transpose();
    value.map_err(|reason| Refusal::bad_request(format!("{key}: {reason}")))
}

fn time(key: &str, text: &str) -> Result<Option<SystemTime>, Refusal> {
    // The plus of an offset that was not escaped arrives as a space.
    let with_plus = |cause| {
        let (time, offset) = text.rsplit_once(' ').unwrap_or_default();
        history::parse_time(&format!("{time}+{offset}")).map_err(|_| cause)
    };
    parsed(key, text, |text| {
        history::parse_time(text).or_else(with_plus)
    })
}

#[derive(Serialize)]
pub(super) struct Entry {
    #[serde(flatten)]
    logged: Logged,
    clip: bool,
}

#[derive(Serialize)]
pub(super) struct Page {
    events: Vec<Entry>,
    next: Option<Cursor>,
}

/// Events are listed even if the clips' folder cannot be read.
fn entries(app: &App, events: impl IntoIterator<Item = Logged>) -> impl Iterator<Item = Entry> {
    let index = clips::Index::read(&app.live.config().state_dir).ok();
    events.into_iter().map(move |logged| Entry {
        clip: (index.as_ref()).is_some_and(|index| index.find(logged.event.id).is_some()),
        logged,
    })
}

pub(super) async fn events(
    State(app): State<Arc<App>>,
    Query(search): Query<Search>,
) -> Result<Json<Page>, Refusal> {
    let filter = Filter {
        camera: given(&search.camera),
        kinds: parsed("type", &search.kinds, history::parse_kinds)?.unwrap_or_default(),
        name: given(&search.name),
        since: time("since", &search.since)?,
        until: time("until", &search.until)?,
    };
    let cursor = parsed("cursor", &search.cursor, str::parse)?;
    let count = |text: &str| text.parse().map_err(|_| "give a whole number".to_owned());
    let limit = parsed("limit", &search.limit, count)?.unwrap_or(DEFAULT_LIMIT);
    in_background(move || {
        let page = app.live.history().events(&filter, cursor, limit);
        let page = page.map_err(Refusal::fault)?;
        let events = entries(&app, page.events).collect();
        let next = page.next;
        Ok(Json(Page { events, next }))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct EventQuery {
    event: Uuid,
}

fn expired(what: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("no such {what} is kept"))
}

pub(super) async fn event(
    State(app): State<Arc<App>>,
    Query(EventQuery { event }): Query<EventQuery>,
) -> Result<Json<Entry>, Refusal> {
    in_background(move || {
        let logged = app.live.history().event(event).map_err(Refusal::fault)?;
        let entry = entries(&app, logged).next();
        entry.map(Json).ok_or_else(|| expired("event"))
    })
    .await
}

pub(super) async fn snapshot(
    State(app): State<Arc<App>>,
    Query(EventQuery { event }): Query<EventQuery>,
) -> Result<Response, Refusal> {
    let picture = in_background(move || app.live.snapshot(event).map_err(Refusal::fault)).await?;
    picture.map(jpeg).ok_or_else(|| expired("snapshot"))
}

fn find_clip(app: &App, event: Uuid) -> Result<Clip, Refusal> {
    let clip = clips::find(&app.live.config().state_dir, event);
    clip.map_err(Refusal::fault)?.ok_or_else(|| expired("clip"))
}

pub(super) async fn clip(
    State(app): State<Arc<App>>,
    Query(EventQuery { event }): Query<EventQuery>,
    request: Request,
) -> Result<Response, Refusal> {
    let clip = in_background(move || find_clip(&app, event)).await?;
    let response = ServeFile::new(clip.path).try_call(request).await;
    Ok(response.map_err(Refusal::fault)?.map(Body::new))
}

#[derive(Serialize)]
pub(super) struct ClipTracks {
    is_complete: bool,
    #[serde(flatten)]
    annotations: Annotations,
}

pub(super) async fn clip_tracks(
    State(app): State<Arc<App>>,
    Query(EventQuery { event }): Query<EventQuery>,
) -> Result<Json<ClipTracks>, Refusal> {
    in_background(move || {
        let clip = find_clip(&app, event)?;
        Ok(Json(ClipTracks {
            is_complete: clip.is_complete(),
            annotations: clip.annotations().map_err(Refusal::fault)?,
        }))
    })
    .await
}

pub(super) async fn counts(
    State(app): State<Arc<App>>,
    Query(search): Query<Search>,
) -> Result<Response, Refusal> {
    let query = CountQuery {
        camera: given(&search.camera),
        since: time("since", &search.since)?,
        until: time("until", &search.until)?,
        step: parsed("step", &search.step, str::parse)?.unwrap_or_default(),
    };
    let is_csv = match search.format.to_lowercase().as_str() {
        "" | "json" => false,
        "csv" => true,
        _ => return Err(Refusal::bad_request("format: give json or csv")),
    };
    in_background(move || {
        let counts = app.live.history().counts(&query);
        let counts = counts.map_err(|error| match error.is::<history::TooMany>() {
            true => Refusal::bad_request(error),
            false => Refusal::fault(error),
        })?;
        if !is_csv {
            return Ok(Json(counts).into_response());
        }
        let mut csv = Vec::new();
        history::write_counts_csv(&counts, &mut csv).map_err(Refusal::fault)?;
        Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], csv).into_response())
    })
    .await
}
