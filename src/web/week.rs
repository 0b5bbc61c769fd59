//! The shop's week: counts by weekday and hour, and the heat map.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::history::{Period, parsed};
use super::{App, CameraQuery, Query, Refusal, in_background};
use crate::history::{self, HeatMap, Week};

const DEFAULT_HEAT_SPAN: Duration = Duration::from_hours(7 * 24);

fn check_camera(app: &App, name: &str) -> Result<(), Refusal> {
    let is_known = app.live.config().cameras.contains_key(name)
        || app.live.log.former_cameras().iter().any(|it| it == name);
    is_known
        .then_some(())
        .ok_or_else(|| Refusal::no_camera(name))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct WeekQuery {
    camera: String,
    /// One, or several between commas.
    #[serde(default)]
    label: String,
    /// Any in that week, as `2026-12-25`. By default today.
    #[serde(default)]
    day: String,
}

pub(super) async fn week(
    State(app): State<Arc<App>>,
    Query(WeekQuery { camera, label, day }): Query<WeekQuery>,
) -> Result<Json<Week>, Refusal> {
    check_camera(&app, &camera)?;
    let zone = app.live.config().time_zone();
    let time = parsed("day", &day, |text| history::parse_time(text, &zone))?;
    let time = time.and_then(|time| Timestamp::try_from(time).ok());
    let day = zone.to_datetime(time.unwrap_or_else(Timestamp::now)).date();
    let labels = history::parse_list(&label);
    let week = move || (app.live.log.history()).week(&camera, &labels, day, &zone);
    in_background(move || week().map(Json).map_err(Refusal::fault)).await
}

pub(super) async fn heat(
    State(app): State<Arc<App>>,
    Query(CameraQuery { camera }): Query<CameraQuery>,
    Query(period): Query<Period>,
) -> Result<Json<HeatMap>, Refusal> {
    check_camera(&app, &camera)?;
    let [since, until] = period.times(&app)?;
    let until = until.unwrap_or_else(SystemTime::now);
    let times = since.unwrap_or(until - DEFAULT_HEAT_SPAN)..until;
    let heat = move || app.live.log.history().heat(&camera, times);
    in_background(move || heat().map(Json).map_err(Refusal::fault)).await
}
