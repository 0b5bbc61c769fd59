//! Finding, testing, saving and removing cameras, and setting the broker.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{NoContent, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{SemaphorePermit, oneshot};

use super::{App, Body, CameraQuery, Query, Refusal, in_background, jpeg, rotation};
use crate::config::{Config, Name, Secret, Table};
use crate::discover::{self, Found};
use crate::saved::{self, Edit, Error, VisibleSettings};

/// Each test or search holds a thread and a connection for up to half a minute.
pub(super) const MAX_PROBES: usize = 4;

/// An edit on its way to the daemon's main loop, which alone starts and stops cameras.
pub(crate) struct Change {
    pub(crate) edit: Edit,
    /// The one that was edited, if the client has said.
    pub(crate) revision: Option<String>,
    pub(crate) done: oneshot::Sender<Result<Arc<Config>, Error>>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) => Self::invalid(error),
            Error::NoCamera(_) => Self::new(StatusCode::NOT_FOUND, error),
            Error::Stale(_) => Self::new(StatusCode::CONFLICT, error),
            Error::Storage(_) => Self::fault(error),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Revision {
    /// The one that was read: 409 if somebody has saved since. What does not exist has `none`.
    pub(super) revision: Option<String>,
}

pub(super) async fn camera(
    State(app): State<Arc<App>>,
    Query(camera): Query<CameraQuery>,
) -> Result<Json<VisibleSettings>, Refusal> {
    Ok(Json(VisibleSettings::of_camera(
        &app.live.config(),
        &camera.name()?,
    )?))
}

pub(super) async fn save_camera(
    State(app): State<Arc<App>>,
    Query(camera): Query<CameraQuery>,
    Query(Revision { revision }): Query<Revision>,
    Body(keys): Body<Table>,
) -> Result<Json<VisibleSettings>, Refusal> {
    let name = camera.name()?;
    let renamed = keys
        .get("name")
        .and_then(|name| Name::deserialize(name).ok());
    let (live, rotated) = (app.live.clone(), name.clone());
    let keys = in_background(move || Ok(rotation::with_drawing(&live, &rotated, keys))).await?;
    let config = save(&app, Edit::Camera(name.clone(), keys), revision).await?;
    Ok(Json(VisibleSettings::of_camera(
        &config,
        &renamed.unwrap_or(name),
    )?))
}

pub(super) async fn remove_camera(
    State(app): State<Arc<App>>,
    Query(camera): Query<CameraQuery>,
    Query(Revision { revision }): Query<Revision>,
) -> Result<NoContent, Refusal> {
    save(&app, Edit::RemoveCamera(camera.name()?), revision).await?;
    Ok(NoContent)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Tested {
    /// Its stored address and password stand in for those that are left out.
    camera: Option<String>,
}

pub(super) async fn test_camera(
    State(app): State<Arc<App>>,
    Query(Tested { camera }): Query<Tested>,
    Body(keys): Body<Table>,
) -> Result<Response, Refusal> {
    let name = camera
        .map(|camera| CameraQuery { camera }.name())
        .transpose()?;
    in_background(move || {
        let _turn = probe_turn(&app)?;
        let camera = saved::try_camera(&app.live.config(), name, keys)?;
        let probe = crate::pipeline::probe(&camera).map_err(Refusal::invalid)?;
        Ok(jpeg(probe.jpeg))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CameraSearch")]
pub(super) struct Search {
    /// Only this network interface.
    interface: Option<String>,
    /// The login for cameras that tell their streams only to a user.
    username: Option<String>,
    password: Option<Secret>,
}

pub(super) async fn discover(
    State(app): State<Arc<App>>,
    Body(search): Body<Search>,
) -> Result<Json<Vec<Found>>, Refusal> {
    in_background(move || {
        let _turn = probe_turn(&app)?;
        let password = search.password.as_ref().map_or("", Secret::expose);
        let username = search.username.as_deref().filter(|name| !name.is_empty());
        let login = username.map(|username| (username, password));
        let found = discover::find(search.interface.as_deref(), login);
        found.map(Json).map_err(Refusal::invalid)
    })
    .await
}

pub(super) async fn broker(State(app): State<Arc<App>>) -> Json<VisibleSettings> {
    Json(VisibleSettings::of_broker(&app.live.config()))
}

pub(super) async fn save_broker(
    State(app): State<Arc<App>>,
    Query(Revision { revision }): Query<Revision>,
    Body(keys): Body<Table>,
) -> Result<Json<VisibleSettings>, Refusal> {
    let config = save(&app, Edit::Broker(keys), revision).await?;
    Ok(Json(VisibleSettings::of_broker(&config)))
}

pub(super) async fn remove_broker(
    State(app): State<Arc<App>>,
    Query(Revision { revision }): Query<Revision>,
) -> Result<NoContent, Refusal> {
    let no_url = Table::from_iter([("url".to_owned(), serde_json::Value::Null)]);
    save(&app, Edit::Broker(no_url), revision).await?;
    Ok(NoContent)
}

pub(super) async fn test_broker(
    State(app): State<Arc<App>>,
    Body(keys): Body<Table>,
) -> Result<NoContent, Refusal> {
    in_background(move || {
        let (_turn, config) = (probe_turn(&app)?, app.live.config());
        let mqtt = saved::try_broker(&config, &keys)?;
        let visit = crate::delivery::probe(&config.node, &mqtt).map_err(Refusal::invalid)?;
        let refused = |reason| Refusal::invalid(format!("it refuses {}: {reason}", visit.topic));
        visit.answer.map_err(refused)?;
        Ok(NoContent)
    })
    .await
}

pub(super) fn probe_turn(app: &App) -> Result<SemaphorePermit<'_>, Refusal> {
    app.probes.try_acquire().map_err(|_| {
        let reason = format!("{MAX_PROBES} tests are running already; try again in a moment");
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    })
}

/// Returns the config that is in force with the edit.
pub(super) async fn save(
    app: &App,
    edit: Edit,
    revision: Option<String>,
) -> Result<Arc<Config>, Refusal> {
    let stopping = || Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "flowsentry is stopping");
    let (done, outcome) = oneshot::channel();
    let sent = app
        .changes
        .send(Change {
            edit,
            revision,
            done,
        })
        .await;
    sent.map_err(|_| stopping())?;
    Ok(outcome.await.map_err(|_| stopping())??)
}
