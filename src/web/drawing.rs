//! Reads and replaces a camera's lines, zones and masks.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::setup::{Revision, save};
use super::{App, Body, CameraQuery, Query, Refusal};
use crate::config::Drawing;
use crate::saved::{Edit, VisibleDrawing};

pub(super) async fn get(
    State(app): State<Arc<App>>,
    Query(camera): Query<CameraQuery>,
) -> Result<Json<VisibleDrawing>, Refusal> {
    Ok(Json(VisibleDrawing::of(
        &app.live.config(),
        &camera.name()?,
    )?))
}

pub(super) async fn put(
    State(app): State<Arc<App>>,
    Query(camera): Query<CameraQuery>,
    Query(Revision { revision }): Query<Revision>,
    Body(drawing): Body<Drawing>,
) -> Result<Json<VisibleDrawing>, Refusal> {
    let name = camera.name()?;
    let config = save(&app, Edit::Drawing(name.clone(), drawing), revision).await?;
    Ok(Json(VisibleDrawing::of(&config, &name)?))
}
