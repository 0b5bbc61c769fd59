//! The daemon's state for the page, the armed switch and the lines' totals.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};

use super::access::{Role, User};
use super::{App, CameraQuery, Refusal, drawing};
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
    /// Whether tracks can have labels.
    detector: bool,
    /// Whether this is one of its `active` hours.
    active: bool,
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
        let now = jiff::ZonedDateTime::now().datetime();
        // During a reload a camera may be missing from one of the three.
        let cameras = config.cameras.iter().filter_map(|(name, camera)| {
            Some(Camera {
                name: name.clone(),
                source: camera.describe_source(),
                stereo: camera.stereo.is_some(),
                calibrated: camera.has_depth(),
                detector: camera.can_have_labels(),
                active: (camera.active.as_ref()).is_none_or(|hours| hours.contains(now)),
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

pub(super) async fn state(
    State(app): State<Arc<App>>,
    Extension(user): Extension<User>,
) -> Response {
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
        /// With the offset of the box's time zone.
        time: String,
        /// Whether the config has a `[clips]` table.
        clips: bool,
        events: Vec<Listed>,
        user: User,
    }
    let events = app.live.recent().into_iter().map(|recent| Listed {
        event: recent.event,
        snapshot: recent.snapshot.is_some(),
    });
    let reply = Reply {
        overview: Overview::of(&app.live),
        time: jiff::ZonedDateTime::now().strftime("%FT%T%:z").to_string(),
        clips: app.live.config().clips.is_some(),
        events: events.filter(|_| user.role >= Role::Viewer).collect(),
        user,
    };
    Json(reply).into_response()
}

#[derive(Deserialize)]
pub(super) struct LineQuery {
    camera: String,
    line: String,
}

pub(super) async fn reset_totals(
    State(app): State<Arc<App>>,
    Query(LineQuery { camera, line }): Query<LineQuery>,
) -> Result<StatusCode, Refusal> {
    if !app.live.delivery.reset_line(&camera, &line) {
        let reason = format!("there is no camera {camera:?} with a line {line:?}");
        return Err(Refusal::new(StatusCode::NOT_FOUND, reason));
    }
    log::info!("camera {camera}: the totals of {line} were reset on the page");
    Ok(StatusCode::NO_CONTENT)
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
