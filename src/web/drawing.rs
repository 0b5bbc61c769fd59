//! Reads and replaces a camera's lines, zones and masks.

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{App, Body, CameraQuery, Refusal, in_background};
use crate::config::{Camera, Config, Drawing};
use crate::live::Live;
use crate::saved;

#[derive(Serialize)]
pub(super) struct Current {
    revision: String,
    drawing: Drawing,
    /// What the config alone would give.
    config: Drawing,
}

impl Current {
    fn of(config: &Config, name: &str) -> Result<Self, Refusal> {
        let camera = config.cameras.get(name);
        let drawing = camera.ok_or_else(|| Refusal::no_camera(name))?.drawing();
        let written = config.written_drawings.get(name);
        Ok(Self {
            revision: revision(config, name),
            drawing,
            config: written.cloned().unwrap_or_default(),
        })
    }
}

/// Changes when a camera's drawing does, or the one in the config under it.
pub(super) fn revision(config: &Config, name: &str) -> String {
    let drawings = (
        config.cameras.get(name).map(Camera::drawing),
        config.written_drawings.get(name),
    );
    let mut hasher = DefaultHasher::new();
    hasher.write(&serde_json::to_vec(&drawings).unwrap_or_default());
    format!("{:016x}", hasher.finish())
}

pub(super) async fn get(
    State(app): State<Arc<App>>,
    Query(CameraQuery { camera }): Query<CameraQuery>,
) -> Result<Json<Current>, Refusal> {
    Current::of(&app.live.config(), &camera).map(Json)
}

#[derive(Deserialize)]
pub(super) struct PutQuery {
    camera: String,
    /// The revision that was edited. If it is given, another's newer drawing is not written over.
    revision: Option<String>,
}

pub(super) async fn put(
    State(app): State<Arc<App>>,
    Query(query): Query<PutQuery>,
    Body(drawing): Body<Drawing>,
) -> Result<Json<Current>, Refusal> {
    in_background(move || replace(&app.live, &query, drawing).map(Json)).await
}

/// The disk comes first: what is in force is always what a restart would bring back.
fn replace(live: &Live, query: &PutQuery, drawing: Drawing) -> Result<Current, Refusal> {
    let _no_reload = saved::hold();
    let config = live.config();
    let (name, camera) = (config.cameras.get_key_value(&*query.camera))
        .ok_or_else(|| Refusal::no_camera(&query.camera))?;
    let current = Current::of(&config, name)?;
    if (query.revision.as_ref()).is_some_and(|edited| *edited != current.revision) {
        let reason = "the drawing was changed elsewhere in the meantime";
        return Err(Refusal::new(StatusCode::CONFLICT, reason));
    }
    drawing
        .validate(camera.has_depth())
        .map_err(Refusal::invalid)?;
    saved::drawings::save(&config.state_dir, name, &current.config, &drawing)
        .map_err(Refusal::fault)?;
    live.redraw(name, drawing).map_err(Refusal::invalid)?;
    log::info!(camera = &**name; "camera {name}: saved what was drawn on the page");
    Current::of(&live.config(), name)
}
