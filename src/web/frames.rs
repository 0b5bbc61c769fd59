//! Live pictures. A viewer asks for each one, so nothing is encoded for one who is away or stalled.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::renderer::{Layer, Renderer};
use super::{App, Query, Refusal, in_background};
use crate::rules::Rejected;

const MAX_VIEWERS: usize = 8;
/// Longer than the time between frames at the lowest analysis rate.
const FRAME_PATIENCE: Duration = Duration::from_secs(2);
/// They travel in a header, of which a proxy may take no more than 4 KiB.
const MAX_REJECTED: usize = 32;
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

#[derive(Deserialize, JsonSchema)]
pub(super) struct FrameQuery {
    camera: String,
    #[serde(default)]
    layer: Layer,
    /// Whether `Flowsentry-Rejected` lists the 32 largest boxes without a track.
    #[serde(default)]
    rejected: bool,
}

/// The next analysed frame as a JPEG with its tracks in a header, or 204 if none comes.
pub(super) async fn next(
    State(app): State<Arc<App>>,
    Query(FrameQuery {
        camera,
        layer,
        rejected,
    }): Query<FrameQuery>,
) -> Result<Response, Refusal> {
    let mut views = match app.live.cameras().get(&*camera) {
        Some(camera) => camera.look(),
        None => return Err(Refusal::no_camera(&camera)),
    };
    let seat = app.viewers.seats.clone().try_acquire_owned().map_err(|_| {
        let reason = format!("{MAX_VIEWERS} viewers are watching already; close one");
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    })?;
    let Ok(Ok(())) = timeout(FRAME_PATIENCE, views.changed()).await else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    in_background(move || {
        let _seat = seat;
        let mut renderer = app.viewers.renderer.lock();
        // Taken only now: a frame held in a queue is a buffer that the decoder lacks.
        let Some(view) = views.borrow().clone() else {
            return Ok(StatusCode::NO_CONTENT.into_response());
        };
        let jpeg = renderer.jpeg(&camera, layer, &view).map_err(|cause| {
            Refusal::fault(format!("camera {camera}: no live picture: {cause:#}"))
        })?;
        let tracks = ascii(&serde_json::to_string(&view.tracks).map_err(Refusal::fault)?);
        let rejected = crate::to_json(&largest(if rejected { &view.rejected } else { &[] }));
        let headers = [
            ("content-type", "image/jpeg"),
            ("flowsentry-tracks", &tracks),
            ("flowsentry-rejected", &rejected),
        ];
        Ok((headers, jpeg).into_response())
    })
    .await
}

/// JSON that can stand in a header, whatever a detector's label has in it.
fn ascii(json: &str) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escaped).collect()
}

/// Something that moved, and why it got no track.
#[derive(Serialize, JsonSchema)]
pub(super) struct RejectedBox {
    #[serde(rename = "box")]
    bounds: [f64; 4],
    reason: &'static str,
}

fn largest(rejected: &[Rejected]) -> Vec<RejectedBox> {
    let mut largest = Vec::from_iter(rejected);
    let area = |it: &Rejected| it.bounds[2] * it.bounds[3];
    largest.sort_by(|one, other| area(other).total_cmp(&area(one)));
    let short = |share: f32| (f64::from(share) * 1e3).round() / 1e3;
    let entry = |it: &Rejected| RejectedBox {
        bounds: it.bounds.map(short),
        reason: it.reason,
    };
    largest.into_iter().take(MAX_REJECTED).map(entry).collect()
}

/// Frees the encoders that nobody uses any more, and on a stop all of them.
pub(super) async fn tidy(app: Arc<App>, stop: &CancellationToken) {
    let mut idle = TIDY_INTERVAL;
    while !idle.is_zero() {
        if timeout(TIDY_INTERVAL, stop.cancelled()).await.is_ok() {
            idle = Duration::ZERO;
        }
        let app = app.clone();
        let free = move || app.viewers.renderer.lock().forget_idle(idle);
        let _ = tokio::task::spawn_blocking(free).await;
    }
}
