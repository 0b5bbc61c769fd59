//! Finding, testing, saving and removing cameras, and setting the broker.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use tokio::sync::{SemaphorePermit, oneshot};

use super::{App, Body, Refusal, in_background, jpeg};
use crate::config::{Name, Secret, Table};
use crate::discover::{self, Found};
use crate::saved::settings::{Edit, Error, Settings, Visible};

/// Each test or search holds a thread and a connection for up to half a minute.
pub(super) const MAX_PROBES: usize = 4;

/// An edit on its way to the daemon's main loop, which alone starts and stops cameras.
pub(crate) struct Change {
    pub(crate) edit: Edit,
    pub(crate) done: oneshot::Sender<Result<(), Error>>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) => Self::invalid(error),
            Error::NoCamera(_) => Self::new(StatusCode::NOT_FOUND, error),
            Error::Storage(_) => Self::fault(error),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct CameraName {
    camera: Option<String>,
}

impl CameraName {
    fn optional(self) -> Result<Option<Name>, Refusal> {
        let name = self.camera.map(Name::try_from);
        name.transpose().map_err(Refusal::invalid)
    }

    fn required(self) -> Result<Name, Refusal> {
        let missing = || Refusal::bad_request("add ?camera=NAME");
        self.optional()?.ok_or_else(missing)
    }
}

pub(super) async fn camera(
    State(app): State<Arc<App>>,
    Query(name): Query<CameraName>,
) -> Result<Json<Visible>, Refusal> {
    let (name, config) = (name.required()?, app.live.config());
    in_background(move || Ok(Json(Settings::read(&config)?.visible_camera(&name)?))).await
}

pub(super) async fn save_camera(
    State(app): State<Arc<App>>,
    Query(name): Query<CameraName>,
    Body(keys): Body<Table>,
) -> Result<Json<Visible>, Refusal> {
    let name = name.required()?;
    apply(&app, Edit::Camera(name.clone(), keys)).await?;
    let camera = Some(name.to_string());
    self::camera(State(app), Query(CameraName { camera })).await
}

pub(super) async fn remove_camera(
    State(app): State<Arc<App>>,
    Query(name): Query<CameraName>,
) -> Result<StatusCode, Refusal> {
    apply(&app, Edit::RemoveCamera(name.required()?)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// With a camera's name, its stored address and password stand in for those that are left out.
pub(super) async fn test_camera(
    State(app): State<Arc<App>>,
    Query(name): Query<CameraName>,
    Body(keys): Body<Table>,
) -> Result<Response, Refusal> {
    let name = name.optional()?;
    in_background(move || {
        let (_turn, config) = (probe_turn(&app)?, app.live.config());
        let (camera, _) = Settings::read(&config)?.try_camera(name.as_ref(), &keys)?;
        let probe = crate::pipeline::probe(&camera).map_err(Refusal::invalid)?;
        Ok(jpeg(probe.jpeg))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    interface: Option<String>,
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

pub(super) async fn broker(State(app): State<Arc<App>>) -> Result<Json<Visible>, Refusal> {
    let config = app.live.config();
    in_background(move || Ok(Json(Settings::read(&config)?.visible_broker()))).await
}

pub(super) async fn save_broker(
    State(app): State<Arc<App>>,
    Body(keys): Body<Table>,
) -> Result<Json<Visible>, Refusal> {
    apply(&app, Edit::Broker(keys)).await?;
    broker(State(app)).await
}

pub(super) async fn remove_broker(State(app): State<Arc<App>>) -> Result<StatusCode, Refusal> {
    let no_url = Table::from_iter([("url".to_owned(), serde_json::Value::Null)]);
    apply(&app, Edit::Broker(no_url)).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn test_broker(
    State(app): State<Arc<App>>,
    Body(keys): Body<Table>,
) -> Result<StatusCode, Refusal> {
    in_background(move || {
        let (_turn, config) = (probe_turn(&app)?, app.live.config());
        let (mqtt, _) = Settings::read(&config)?.try_broker(&keys)?;
        let mqtt = mqtt.ok_or_else(|| Refusal::invalid("url: give the broker's address"))?;
        let visit = crate::delivery::probe(&config.node, &mqtt).map_err(Refusal::invalid)?;
        let refused = |reason| Refusal::invalid(format!("it refuses {}: {reason}", visit.topic));
        visit.answer.map_err(refused)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

fn probe_turn(app: &App) -> Result<SemaphorePermit<'_>, Refusal> {
    app.probes.try_acquire().map_err(|_| {
        let reason = format!("{MAX_PROBES} tests are running already; try again in a moment");
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    })
}

async fn apply(app: &App, edit: Edit) -> Result<(), Refusal> {
    let stopping = || Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "flowsentry is stopping");
    let (done, outcome) = oneshot::channel();
    let sent = app.changes.send(Change { edit, done }).await;
    sent.map_err(|_| stopping())?;
    Ok(outcome.await.map_err(|_| stopping())??)
}
