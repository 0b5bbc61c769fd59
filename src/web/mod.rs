//! The set-up page, its API, `/metrics` and `/healthz`.

mod access;
mod api;
mod assets;
mod backup;
mod certificate;
mod connections;
mod drawing;
mod frames;
mod guard;
mod history;
mod model;
mod monitoring;
mod notify;
mod renderer;
mod rotation;
mod setup;
mod storage;
mod tickets;
mod timezone;
mod tokens;
mod visits;
mod week;

use std::fmt::Display;
use std::sync::Arc;

use anyhow::Context;
use axum::body::Bytes;
use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post, put};
use axum::{Json, Router, middleware};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, mpsc::Sender};

pub(crate) use self::setup::Change;
use self::tokens::Tokens;
pub(crate) use self::tokens::command as token_command;
use crate::config;
use crate::live::Live;
use crate::task::Task;

/// Enough for the most shapes with the most corners.
const MAX_BODY_BYTES: usize = 1 << 20;

/// What every handler shares.
struct App {
    live: Arc<Live>,
    viewers: frames::Viewers,
    changes: Sender<Change>,
    probes: Semaphore,
    fetch: Mutex<model::Fetch>,
    tokens: Tokens,
    tickets: tickets::Tickets,
    port: u16,
}

/// `None` if the config has no `[web]` table.
pub(crate) fn start(live: &Arc<Live>, changes: Sender<Change>) -> anyhow::Result<Option<Task>> {
    let config = live.config();
    let Some(web) = &config.web else {
        return Ok(None);
    };
    let listener = std::net::TcpListener::bind(web.listen).with_context(|| {
        format!(
            "web.listen must be an address of this box with a free port; cannot listen on {}",
            web.listen
        )
    })?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    live.notifiers.set_port(address.port());
    let app = Arc::new(App {
        live: live.clone(),
        viewers: frames::Viewers::new(),
        changes,
        probes: Semaphore::new(setup::MAX_PROBES),
        fetch: Mutex::default(),
        tokens: Tokens::new(&config.state_dir),
        tickets: tickets::Tickets::default(),
        port: address.port(),
    });
    let identity = certificate::for_server(&config, web)?;
    let tls = identity
        .map(|identity| identity.server_config())
        .transpose()?;
    let tls = tls.map(|tls| Arc::new(tls).into());
    let guard = guard::Guard::new(web, app.tokens.clone(), app.tickets.clone());
    let router = router(app.clone(), guard);
    let is_plain = !web.tls || address.ip().is_loopback();
    log::info!(
        "the page is at {}://{address}/",
        if is_plain { "http" } else { "https" }
    );
    Ok(Some(Task::spawn("web", |stop| async move {
        tokio::select! {
            Some(Err(cause)) = stop.run_until_cancelled(connections::serve(listener, tls, router)) => {
                log::error!("the page has stopped: {cause}");
            }
            () = frames::tidy(app, &stop) => {}
        }
    })))
}

/// A route is the admin's unless [`access::least_role`] names it.
fn router(app: Arc<App>, guard: guard::Guard) -> Router {
    let guard = Arc::new(guard);
    let data = Router::new()
        .route(
            "/api/camera",
            get(setup::camera)
                .put(setup::save_camera)
                .delete(setup::remove_camera),
        )
        .route(
            "/api/mqtt",
            get(setup::broker)
                .put(setup::save_broker)
                .delete(setup::remove_broker),
        )
        .route("/api/camera/test", post(setup::test_camera))
        .route("/api/discover", post(setup::discover))
        .route("/api/mqtt/test", post(setup::test_broker))
        .route(
            "/api/tokens",
            get(tokens::routes::list)
                .post(tokens::routes::add)
                .delete(tokens::routes::revoke),
        )
        .route("/api/model", get(model::status).post(model::fetch))
        .route("/api/timezone", get(timezone::get).put(timezone::put))
        .route(
            "/api/notifier",
            get(notify::get).put(notify::put).delete(notify::remove),
        )
        .route("/api/notifier/test", post(notify::test))
        .route("/api/snooze", put(notify::snooze))
        .route("/api/storage", get(storage::get).patch(storage::change))
        .route("/api/backup", get(backup::download))
        .route("/api/backup/link", post(tickets::issue))
        .route("/api/restore", post(backup::restore))
        .route("/api/state", get(api::state))
        .route("/api/events", get(history::events))
        .route("/api/event", get(history::event))
        .route("/api/snapshot", get(history::snapshot))
        .route("/api/clip", get(history::clip))
        .route("/api/clip/link", post(tickets::issue))
        .route("/api/clip/tracks", get(history::clip_tracks))
        .route("/api/counts", get(history::counts))
        .route("/api/visits", get(visits::visits))
        .route("/api/visits/seen", post(visits::mark_all_seen))
        .route(
            "/api/visit",
            get(visits::visit)
                .patch(visits::mark)
                .delete(visits::delete),
        )
        .route("/api/visit/remedies", get(visits::remedies))
        .route("/api/review", get(visits::review))
        .route("/api/week", get(week::week))
        .route("/api/heat", get(week::heat))
        .route("/api/totals", delete(api::reset_totals))
        .route("/api/armed", put(api::arm))
        .route("/api/frame", get(frames::next))
        .route("/api/drawing", get(drawing::get).put(drawing::put))
        .route("/metrics", get(monitoring::metrics))
        .route("/healthz", get(monitoring::health))
        .route_layer(middleware::from_fn_with_state(guard.clone(), guard::data));
    data.merge(assets::router())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(guard, guard::everything))
        .with_state(app)
}

/// A request that is not met, with the cause and the cure as plain text.
#[derive(Debug)]
struct Refusal(StatusCode, String);

impl Refusal {
    fn new(status: StatusCode, reason: impl Display) -> Self {
        Self(status, format!("{reason:#}\n"))
    }

    fn no_camera(name: &str) -> Self {
        let reason = format!("there is no camera {name:?}");
        Self::new(StatusCode::NOT_FOUND, reason)
    }

    fn bad_request(reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    fn invalid(reason: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, reason)
    }

    fn fault(cause: impl Display) -> Self {
        log::warn!("{cause:#}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

/// A JSON object, read like a table of the config so that a refusal names the key.
struct Body<T>(T);

impl<S: Sync + Send, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let parsed = Json::<config::Table>::from_request(request, state).await;
        let Json(table) = parsed.map_err(|rejection| match rejection {
            JsonRejection::JsonDataError(_) => Refusal::invalid("send a JSON object"),
            _ => Refusal::new(rejection.status(), rejection.body_text()),
        })?;
        config::from_table(&table)
            .map(Self)
            .map_err(Refusal::invalid)
    }
}

fn jpeg(picture: impl AsRef<[u8]> + Send + 'static) -> Response {
    let kind = [(header::CONTENT_TYPE, "image/jpeg")];
    (kind, Bytes::from_owner(picture)).into_response()
}

/// Runs slow work off the server's thread. It runs to its end even if the client goes away.
async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Refusal::fault)?
}

/// Names travel in the query, since a path cannot hold one such as `..`.
#[derive(serde::Deserialize)]
struct CameraQuery {
    camera: String,
}
