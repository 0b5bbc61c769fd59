//! Past events with their snapshots and clips, and the counts by hour and day.

use std::sync::Arc;
use std::time::SystemTime;

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tower_http::services::ServeFile;
use uuid::Uuid;

use super::{App, Query, Refusal, in_background, jpeg, visits};
use crate::clips::{Annotations, ClipFiles};
use crate::history::{self, CountQuery, Cursor, Filter, Format, Logged};

const DEFAULT_LIMIT: usize = 100;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Period {
    /// RFC 3339, a local date or time, `today`, `yesterday`, `now`, or how long ago, as `90m`.
    since: String,
    /// As `since`. It is exclusive.
    until: String,
}

impl Period {
    /// `since` and `until`.
    pub(super) fn times(&self, app: &App) -> Result<[Option<SystemTime>; 2], Refusal> {
        let zone = app.live.config().time_zone();
        let time = |key, text| parsed(key, text, |text| history::parse_time(text, &zone));
        Ok([time("since", &self.since)?, time("until", &self.until)?])
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Search {
    pub(super) camera: String,
    /// One, or several between commas.
    pub(super) label: String,
    #[serde(flatten)]
    pub(super) period: Period,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Paging {
    /// 100 by default, and 1000 at most.
    limit: Option<usize>,
    /// The `next` of the page before, which is `null` on the last.
    #[serde(default)]
    cursor: String,
}

impl Paging {
    pub(super) fn cursor_and_limit(&self) -> Result<(Option<Cursor>, usize), Refusal> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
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

/// An event, with the present names of its camera, line and zone.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StoredEvent")]
pub(super) struct Entry {
    #[serde(flatten)]
    logged: Logged,
    /// Whether a clip that shows it is kept.
    clip: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "EventPage")]
pub(super) struct Page {
    events: Vec<Entry>,
    next: Option<Cursor>,
}

pub(super) fn entry(app: &App, logged: Logged) -> Entry {
    let clip = (logged.clip.as_ref()).is_some_and(|path| app.live.clips.files(path).is_some());
    Entry { logged, clip }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct EventSearch {
    /// One, or several between commas.
    #[serde(rename = "type")]
    kinds: String,
    /// Of a line or a zone.
    name: String,
}

pub(super) async fn events(
    State(app): State<Arc<App>>,
    Query(search): Query<Search>,
    Query(EventSearch { kinds, name }): Query<EventSearch>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page>, Refusal> {
    let [since, until] = search.period.times(&app)?;
    let filter = Filter {
        camera: given(&search.camera),
        kinds: parsed("type", &kinds, history::parse_kinds)?.unwrap_or_default(),
        name: given(&name),
        labels: history::parse_list(&search.label),
        since,
        until,
    };
    let (cursor, limit) = paging.cursor_and_limit()?;
    in_background(move || {
        let page = app.live.log.history().events(&filter, cursor, limit);
        let page = page.map_err(Refusal::fault)?;
        let events = page.events.into_iter().map(|it| entry(&app, it)).collect();
        let next = page.next;
        Ok(Json(Page { events, next }))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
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

#[derive(Deserialize, JsonSchema)]
pub(super) struct SubjectQuery {
    /// Give either this id or `visit`.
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

#[derive(Serialize, JsonSchema)]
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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct CountOptions {
    /// `15m`, `hour` (the default) or `day`.
    step: String,
    /// `label` gives rows for each label.
    by: String,
    /// `json` (the default) or `csv`.
    format: String,
}

pub(super) async fn counts(
    State(app): State<Arc<App>>,
    Query(search): Query<Search>,
    Query(CountOptions { step, by, format }): Query<CountOptions>,
) -> Result<Response, Refusal> {
    let zone = app.live.config().time_zone();
    let [since, until] = search.period.times(&app)?;
    let query = CountQuery {
        camera: given(&search.camera),
        since,
        until,
        step: parsed("step", &step, str::parse)?.unwrap_or_default(),
        labels: history::parse_list(&search.label),
        is_by_label: match by.to_lowercase().as_str() {
            "" => false,
            "label" => true,
            _ => return Err(Refusal::bad_request("by: give label, or leave it out")),
        },
    };
    let (format, kind) = match format.to_lowercase().as_str() {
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
