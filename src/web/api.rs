//! The daemon's state for the page, the events' snapshots, and the armed switch.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{App, CameraQuery, Refusal, drawing, jpeg};
use crate::config::Name;
use crate::delivery::status;
use crate::event::Event;
use crate::live::{CameraState, Live};

/// Built field by field, never from the config as a whole, so that no password can slip in.
#[derive(Serialize)]
pub(super) struct Overview {
    pub(super) node: Name,
    pub(super) version: &'static str,
    pub(super) device: String,
    pub(super) broker: Option<status::Broker>,
    pub(super) outbox: status::Outbox,
    pub(super) cameras: Vec<Camera>,
}

#[derive(Serialize)]
pub(super) struct Camera {
    pub(super) name: Name,
    source: String,
    stereo: bool,
    calibrated: bool,
    revision: String,
    #[serde(flatten)]
    pub(super) state: CameraState,
    #[serde(flatten)]
    pub(super) counts: status::Camera,
}

impl Overview {
    pub(super) fn of(live: &Live) -> Self {
        let (config, states) = (live.config(), live.cameras());
        let mut delivery = live.delivery.status();
        // During a reload a camera may be missing from one of the three.
        let cameras = config.cameras.iter().filter_map(|(name, camera)| {
            Some(Camera {
                name: name.clone(),
                source: camera.describe_source(),
                stereo: camera.stereo.is_some(),
                calibrated: camera.has_depth(),
                revision: drawing::revision(&config, name),
                state: states.get(name)?.state(),
                counts: delivery.cameras.remove(&**name)?,
            })
        });
        Self {
            cameras: cameras.collect(),
            node: config.node.clone(),
            version: env!("CARGO_PKG_VERSION"),
            device: live.device.clone(),
            broker: delivery.broker,
            outbox: delivery.outbox,
        }
    }
}

pub(super) async fn state(State(app): State<Arc<App>>) -> Response {
    #[derive(Serialize)]
    struct Listed {
        #[serde(flatten)]
        event: Event,
        snapshot: bool,
    }
    #[derive(Serialize)]
    struct Reply {
        #[serde(flatten)]
        overview: Overview,
        events: Vec<Listed>,
    }
    let events = app.live.recent().into_iter().map(|recent| Listed {
        event: recent.event,
        snapshot: recent.snapshot.is_some(),
    });
    let reply = Reply {
        overview: Overview::of(&app.live),
        events: events.collect(),
    };
    Json(reply).into_response()
}

#[derive(Deserialize)]
pub(super) struct SnapshotQuery {
    event: Uuid,
}

pub(super) async fn snapshot(
    State(app): State<Arc<App>>,
    Query(query): Query<SnapshotQuery>,
) -> Result<Response, Refusal> {
    let mut recent = app.live.recent().into_iter();
    let picture = recent
        .find(|recent| recent.event.id == query.event)
        .and_then(|recent| recent.snapshot)
        .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "no such snapshot is kept"))?;
    Ok(jpeg(picture))
}

pub(super) async fn arm(
    State(app): State<Arc<App>>,
    Query(CameraQuery { camera }): Query<CameraQuery>,
    Json(armed): Json<bool>,
) -> Result<StatusCode, Refusal> {
    match app.live.delivery.set_armed(&camera, armed) {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(Refusal::no_camera(&camera)),
    }
}
