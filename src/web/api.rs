//! The daemon's state for the page, the armed switch and the lines' totals.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::NoContent;
use axum::{Extension, Json};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::{Role, User};
use super::extract::Switch;
use super::{App, CameraQuery, Query, Refusal, notify};
use crate::camera_state::CameraState;
use crate::clips::Reach;
use crate::config::Name;
use crate::delivery::status;
use crate::event::Event;
use crate::event_log::Summary;
use crate::health::{self, Problem};
use crate::live::Live;
use crate::rules::Id;
use crate::saved;

// Built field by field, never from the config as a whole, so that no password can slip in.
#[derive(Serialize, JsonSchema)]
pub(super) struct Overview {
    pub(super) node: Name,
    pub(super) version: &'static str,
    pub(super) device: String,
    /// `null` while events go to standard output.
    pub(super) broker: Option<status::Broker>,
    pub(super) outbox: status::Outbox,
    pub(super) cameras: Vec<Camera>,
}

/// A camera just now.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CameraOverview")]
pub(super) struct Camera {
    pub(super) name: Name,
    id: Id,
    /// Scheme, host and port, or a path.
    source: String,
    stereo: bool,
    calibrated: bool,
    /// Whether tracks can have labels.
    detector: bool,
    /// Those that they are known to get.
    labels: Vec<String>,
    /// Whether this is one of its `active` hours.
    active: bool,
    /// Of its drawing.
    revision: String,
    clips: Option<Reach>,
    /// Why its latest clip failed, or `record-uri` gives none.
    pub(super) clip_problem: Option<String>,
    #[serde(flatten)]
    pub(super) state: CameraState,
    #[serde(flatten)]
    pub(super) counts: Summary,
}

impl Overview {
    pub(super) fn of(live: &Live) -> Self {
        let (config, states) = (live.config(), live.cameras());
        let delivery = live.delivery.status();
        let now = config.time_zone().to_datetime(Timestamp::now());
        // During a reload a camera may be missing from one of the three.
        let cameras = config.cameras.iter().filter_map(|(name, camera)| {
            Some(Camera {
                name: name.clone(),
                id: camera.id.clone(),
                source: camera.describe_source(),
                stereo: camera.stereo.is_some(),
                calibrated: camera.has_depth(),
                detector: camera.can_have_labels(),
                labels: camera.known_labels(),
                active: (camera.active.as_ref()).is_none_or(|hours| hours.contains(now)),
                revision: saved::drawing_revision(&config, camera),
                clips: live.clips.reach(&camera.id),
                clip_problem: live.clips.problem(&camera.id),
                state: states.get(name)?.state(),
                counts: live.log.summary(name)?,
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

/// An event, as it was sent.
#[derive(Serialize, JsonSchema)]
struct RecentEvent {
    #[serde(flatten)]
    event: Event,
    /// Whether it has one.
    snapshot: bool,
}

/// The box just now.
#[derive(Serialize, JsonSchema)]
pub(super) struct BoxState {
    #[serde(flatten)]
    overview: Overview,
    /// With the offset of the site's time zone.
    time: String,
    /// Its name, unless the box has only an offset or a rule.
    timezone: Option<String>,
    /// Whether the config has a `[clips]` table.
    clips: bool,
    /// Those that are gone, and may still have events and counts.
    former_cameras: Vec<String>,
    #[serde(flatten)]
    notify: notify::Overview,
    /// The last 50, from the role `viewer` on.
    events: Vec<RecentEvent>,
    problems: Vec<Problem>,
    user: User,
}

pub(super) async fn state(
    State(app): State<Arc<App>>,
    Extension(user): Extension<User>,
) -> Json<BoxState> {
    let events = app.live.log.recent().into_iter().map(|recent| RecentEvent {
        event: recent.event,
        snapshot: recent.snapshot.is_some(),
    });
    let now = Timestamp::now().to_zoned_datetime(app.live.config().time_zone());
    Json(BoxState {
        overview: Overview::of(&app.live),
        problems: health::problems(&app.live),
        time: now.strftime("%FT%T%:z").to_string(),
        timezone: now.time_zone().iana_name().map(str::to_owned),
        clips: app.live.config().clips.is_some(),
        former_cameras: app.live.log.former_cameras(),
        notify: notify::Overview::of(&app.live),
        events: events.filter(|_| user.role >= Role::Viewer).collect(),
        user,
    })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct LineQuery {
    camera: String,
    line: String,
}

pub(super) async fn reset_totals(
    State(app): State<Arc<App>>,
    Query(LineQuery { camera, line }): Query<LineQuery>,
) -> Result<NoContent, Refusal> {
    if !app.live.log.reset_line(&camera, &line) {
        let reason = format!("there is no camera {camera:?} with a line {line:?}");
        return Err(Refusal::new(StatusCode::NOT_FOUND, reason));
    }
    log::info!("camera {camera}: the totals of {line} were reset on the page");
    Ok(NoContent)
}

pub(super) async fn arm(
    State(app): State<Arc<App>>,
    Query(CameraQuery { camera }): Query<CameraQuery>,
    Extension(user): Extension<User>,
    Switch(armed): Switch,
) -> Result<NoContent, Refusal> {
    match app.live.log.set_armed(&camera, armed, &user.name) {
        true => Ok(NoContent),
        false => Err(Refusal::no_camera(&camera)),
    }
}
