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

use super::{App, Refusal, in_background, jpeg, visits};
use crate::clips::{Annotations, ClipFiles};
use crate::history::{self, CountQuery, Cursor, Filter, Format, Logged};

const DEFAULT_LIMIT: usize = 100;

/// Everything is text, so that a key with no value counts as absent, as a form would send it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Search {
    pub(super) camera: String,
    #[serde(rename = "type")]
    kinds: String,
    /// Of a line or a zone.
    name: String,
    pub(super) label: String,
    /// `label` splits the counts.
    by: String,
    since: String,
    until: String,
    limit: String,
    cursor: String,
    step: String,
    format: String,
    pub(super) unseen: String,
    pub(super) kept: String,
    pub(super) day: String,
}

impl Search {
    /// `since` and `until`.
    pub(super) fn times(&self, app: &App) -> Result<[Option<SystemTime>; 2], Refusal> {
        let zone = app.live.config().time_zone();
        let time = |key, text| parsed(key, text, |text| history::parse_time(text, &zone));
        Ok([time("since", &self.since)?, time("until", &self.until)?])
    }

    /// `cursor` and `limit`.
    pub(super) fn page(&self) -> Result<(Option<Cursor>, usize), Refusal> {
        let count = |text: &str| text.parse().map_err(|_| "give a whole number".to_owned());
        let limit = parsed("limit", &self.limit, count)?.unwrap_or(DEFAULT_LIMIT);
        Ok((parsed("cursor", &self.cursor, str::parse)?, limit))
    }
}

pub(super) fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

pub(super) fn parsed<T>(
    key: &str,
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, Refusal> {
    let value = given(text).as_deref().map(parse).transpose();
    value.map_err(|reason| Refusal::bad_request(format!("{key}: {reason}")))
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

pub(super) fn entry(app: &App, logged: Logged) -> Entry {
    let clip = (logged.clip.as_ref()).is_some_and(|path| app.live.clips.files(path).is_some());
    Entry { logged, clip }
}

pub(super) async fn events(
    State(app): State<Arc<App>>,
    Query(search): Query<Search>,
) -> Result<Json<Page>, Refusal> {
    let [since, until] = search.times(&app)?;
    let filter = Filter {
        camera: given(&search.camera),
        kinds: parsed("type", &search.kinds, history::parse_kinds)?.unwrap_or_default(),
        name: given(&search.name),
        labels: history::parse_list(&search.label),
        since,
        until,
    };
    let (cursor, limit) = search.page()?;
    in_background(move || {
        let page = app.live.log.history().events(&filter, cursor, limit);
        let page = page.map_err(Refusal::fault)?;
        let events = page.events.into_iter().map(|it| entry(&app, it)).collect();
        let next = page.next;
        Ok(Json(Page { events, next }))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct EventQuery {
    event: Uuid,
}

pub(super) fn expired(what: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("no such {what} is kept"))
}

pub(super) async fn event(
    State(app): State<Arc<App>>,
    Query(EventQuery { event }): Query<EventQuery>,
) -> Result<Json<Entry>, Refusal> {
    in_background(move || {
        let logged = app
            .live
            .log
            .history()
            .event(event)
            .map_err(Refusal::fault)?;
        let entry = logged.map(|it| entry(&app, it));
        entry.map(Json).ok_or_else(|| expired("event"))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct SubjectQuery {
    event: Option<Uuid>,
    visit: Option<Uuid>,
}

/// What a picture or a clip shows.
enum Subject {
    Event(Uuid),
    Visit(Uuid),
}

impl SubjectQuery {
    fn subject(self) -> Result<Subject, Refusal> {
        match (self.event, self.visit) {
            (Some(event), None) => Ok(Subject::Event(event)),
            (None, Some(visit)) => Ok(Subject::Visit(visit)),
            _ => Err(Refusal::bad_request("give either event or visit")),
        }
    }
}

pub(super) async fn snapshot(
    State(app): State<Arc<App>>,
    Query(query): Query<SubjectQuery>,
) -> Result<Response, Refusal> {
    let picture = in_background(move || {
        let picture = match query.subject()? {
            Subject::Event(id) => app.live.log.snapshot(id).map(|it| it.map(|(_, jpeg)| jpeg)),
            Subject::Visit(id) => app.live.log.visit_snapshot(id),
        };
        picture.map_err(Refusal::fault)
    });
    picture.await?.map(jpeg).ok_or_else(|| expired("snapshot"))
}

/// Its path under `state-dir`, and its files.
fn find_clip(app: &App, query: SubjectQuery) -> Result<(String, ClipFiles), Refusal> {
    let path = match query.subject()? {
        Subject::Event(id) => app.live.log.history().clip(id).map_err(Refusal::fault)?,
        Subject::Visit(id) => visits::find(app, id)?.clip,
    };
    let files = path.as_ref().and_then(|path| app.live.clips.files(path));
    path.zip(files).ok_or_else(|| expired("clip"))
}

pub(super) async fn clip(
    State(app): State<Arc<App>>,
    Query(query): Query<SubjectQuery>,
    request: Request,
) -> Result<Response, Refusal> {
    let (_, files) = in_background(move || find_clip(&app, query)).await?;
    let response = ServeFile::new(files.video).try_call(request).await;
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
    Query(query): Query<SubjectQuery>,
) -> Result<Json<ClipTracks>, Refusal> {
    in_background(move || {
        let (path, files) = find_clip(&app, query)?;
        Ok(Json(ClipTracks {
            is_complete: !app.live.clips.is_growing(&path),
            annotations: files.annotations(),
        }))
    })
    .await
}

pub(super) async fn counts(
    State(app): State<Arc<App>>,
    Query(search): Query<Search>,
) -> Result<Response, Refusal> {
    let zone = app.live.config().time_zone();
    let [since, until] = search.times(&app)?;
    let query = CountQuery {
        camera: given(&search.camera),
        since,
        until,
        step: parsed("step", &search.step, str::parse)?.unwrap_or_default(),
        labels: history::parse_list(&search.label),
        is_by_label: match search.by.to_lowercase().as_str() {
            "" => false,
            "label" => true,
            _ => return Err(Refusal::bad_request("by: give label, or leave it out")),
        },
    };
    let (format, kind) = match search.format.to_lowercase().as_str() {
        "" | "json" => (Format::Json, "application/json"),
        "csv" => (Format::Csv, "text/csv; charset=utf-8"),
        _ => return Err(Refusal::bad_request("format: give json or csv")),
    };
    in_background(move || {
        let counts = app.live.log.history().counts(&query, zone);
        let counts = counts.map_err(|error| match error.is::<history::TooMany>() {
            true => Refusal::bad_request(error),
            false => Refusal::fault(error),
        })?;
        let first =
            (app.live.log.history().first_online(&search.camera)).map_err(Refusal::fault)?;
        let first = first.map(|time| humantime::format_rfc3339_millis(history::system_time(time)));
        let first = first.map(|time| [("flowsentry-first-online", time.to_string())]);
        // A year's rows are tens of megabytes of text, which is made as the client takes it.
        let text = Body::from_stream(futures_util::stream::iter(counts.print(format)));
        Ok(([(header::CONTENT_TYPE, kind)], first, text).into_response())
    })
    .await
}
