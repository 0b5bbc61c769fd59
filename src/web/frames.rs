//! Live pictures. A viewer asks for each one, so nothing is encoded for one who is away or stalled.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::renderer::{Layer, Renderer};
use super::{App, Refusal, in_background};
use crate::lock;

const MAX_VIEWERS: usize = 8;
/// Longer than the time between frames at the lowest analysis rate.
const FRAME_PATIENCE: Duration = Duration::from_secs(2);
const TIDY_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Viewers {
    seats: Arc<Semaphore>,
    /// One lock for all cameras, so that viewers together take one core at most.
    renderer: Mutex<Renderer>,
}

impl Viewers {
    pub(super) fn new() -> Self {
        Self {
            seats: Arc::new(Semaphore::new(MAX_VIEWERS)),
            renderer: Mutex::new(Renderer::new(MAX_VIEWERS)),
        }
    }

    pub(super) fn count(&self) -> usize {
        MAX_VIEWERS - self.seats.available_permits()
    }
}

#[derive(Deserialize)]
pub(super) struct FrameQuery {
    camera: String,
    #[serde(default)]
    layer: Layer,
}

/// The next analysed frame as a JPEG with its tracks in a header, or 204 if none comes.
pub(super) async fn next(
    State(app): State<Arc<App>>,
    Query(FrameQuery { camera, layer }): Query<FrameQuery>,
) -> Result<Response, Refusal> {
    let mut views = match app.live.cameras().get(&*camera) {
        Some(camera) => camera.look(),
        None => return Err(Refusal::no_camera(&camera)),
    };
    let seat = app.viewers.seats.clone().try_acquire_owned().map_err(|_| {
        let reason = format!("{MAX_VIEWERS} viewers are watching already; close one");
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    })?;
    let Ok(Ok(())) = tokio::time::timeout(FRAME_PATIENCE, views.changed()).await else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    in_background(move || {
        let _seat = seat;
        let mut renderer = lock(&app.viewers.renderer);
        // Taken only now: a frame held in a queue is a buffer that the decoder lacks.
        let Some(view) = views.borrow().clone() else {
            return Ok(StatusCode::NO_CONTENT.into_response());
        };
        let jpeg = renderer.jpeg(&camera, layer, &view).map_err(|cause| {
            Refusal::fault(format!("camera {camera}: no live picture: {cause:#}"))
        })?;
        let tracks = serde_json::to_string(&view.tracks).map_err(Refusal::fault)?;
        let headers = [
            ("content-type", "image/jpeg"),
            ("flowsentry-tracks", &tracks),
        ];
        Ok((headers, jpeg).into_response())
    })
    .await
}

/// Frees the encoders that nobody uses any more. It never returns.
pub(super) async fn tidy(app: Arc<App>) {
    loop {
        tokio::time::sleep(TIDY_INTERVAL).await;
        let app = app.clone();
        let free = move || lock(&app.viewers.renderer).forget_idle(TIDY_INTERVAL);
        let _ = tokio::task::spawn_blocking(free).await;
    }
}
