//! The set-up page, its API, `/metrics` and `/healthz`.

mod access;
mod api;
mod assets;
mod backup;
mod certificate;
mod connections;
mod drawing;
mod extract;
mod frames;
mod guard;
mod history;
mod model;
mod monitoring;
mod notify;
mod openapi;
mod renderer;
mod rotation;
mod routes;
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
use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Semaphore, mpsc::Sender};

use self::extract::{Body, MAX_BODY_BYTES, Query};
pub(crate) use self::openapi::document as openapi;
pub(crate) use self::setup::Change;
use self::tokens::Tokens;
pub(crate) use self::tokens::command as token_command;
use crate::config::Name;
use crate::live::Live;
use crate::task::Task;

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

fn router(app: Arc<App>, guard: guard::Guard) -> Router {
    let guard = Arc::new(guard);
    let mut router = assets::router().route("/openapi.json", get(openapi::serve));
    for route in routes::all() {
        let check = middleware::from_fn_with_state((guard.clone(), route.access), guard::data);
        router = router.route(route.path, route.handler.route_layer(check));
    }
    router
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
#[derive(Deserialize, JsonSchema)]
struct CameraQuery {
    camera: String,
}

impl CameraQuery {
    fn name(self) -> Result<Name, Refusal> {
        Name::try_from(self.camera).map_err(Refusal::invalid)
    }
}
