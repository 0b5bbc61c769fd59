//! The shop's week: counts by weekday and hour, and the heat map.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::{Query, State};
use jiff::Timestamp;

use super::history::{Search, parsed};
use super::{App, Refusal, in_background};
use crate::history::{self, HeatMap, Week};

const DEFAULT_HEAT_SPAN: Duration = Duration::from_hours(7 * 24);

fn check_camera(app: &App, name: &str) -> Result<(), Refusal> {
    let is_known = app.live.config().cameras.contains_key(name)
        || app.live.log.former_cameras().iter().any(|it| it == name);
    is_known
        .then_some(())
        .ok_or_else(|| Refusal::no_camera(name))
}

pub(super) async fn week(
    State(app): State<Arc<App>>,
    Query(search): Query<Search>,
) -> Result<Json<Week>, Refusal> {
    check_camera(&app, &search.camera)?;
    let zone = app.live.config().time_zone();
    let time = parsed("day", &search.day, |text| history::parse_time(text, &zone))?;
    let time = time.and_then(|time| Timestamp::try_from(time).ok());
    let day = zone.to_datetime(time.unwrap_or_else(Timestamp::now)).date();
    let labels = history::parse_list(&search.label);
    let week = move || (app.live.log.history()).week(&search.camera, &labels, day, &zone);
    in_background(move || week().map(Json).map_err(Refusal::fault)).await
}

pub(super) async fn heat(
    State(app): State<Arc<App>>,
    Query(search): Query<Search>,
) -> Result<Json<HeatMap>, Refusal> {
    check_camera(&app, &search.camera)?;
    let [since, until] = search.times(&app)?;
    let until = until.unwrap_or_else(SystemTime::now);
    let times = since.unwrap_or(until - DEFAULT_HEAT_SPAN)..until;
    let heat = move || app.live.log.history().heat(&search.camera, times);
    in_background(move || heat().map(Json).map_err(Refusal::fault)).await
}
