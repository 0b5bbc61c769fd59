//! Reads and replaces a camera's lines, zones and masks.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};

use super::setup::{Target, save};
use super::{App, Body, Refusal};
use crate::config::Drawing;
use crate::saved::{Edit, VisibleDrawing};

pub(super) async fn get(
    State(app): State<Arc<App>>,
    Query(target): Query<Target>,
) -> Result<Json<VisibleDrawing>, Refusal> {
    Ok(Json(VisibleDrawing::of(
        &app.live.config(),
        &target.camera()?,
    )?))
}

pub(super) async fn put(
    State(app): State<Arc<App>>,
    Query(target): Query<Target>,
    Body(drawing): Body<Drawing>,
) -> Result<Json<VisibleDrawing>, Refusal> {
    let name = target.camera()?;
    let config = save(&app, Edit::Drawing(name.clone(), drawing), target).await?;
    Ok(Json(VisibleDrawing::of(&config, &name)?))
}
