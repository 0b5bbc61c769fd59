//! What the history and the clips take of the disk, and their limits.

use std::path::Path;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use super::setup::{Target, save};
use super::{App, Body, Refusal, in_background};
use crate::backup::{CLIPS, files};
use crate::config::{Config, Table};
use crate::history::database;
use crate::saved::Edit;

pub(super) async fn get(State(app): State<Arc<App>>) -> Result<Json<Value>, Refusal> {
    describe(app.live.config()).await
}

pub(super) async fn change(
    State(app): State<Arc<App>>,
    Body(tables): Body<Table>,
) -> Result<Json<Value>, Refusal> {
    describe(save(&app, Edit::Storage(tables), Target::default()).await?).await
}

async fn describe(config: Arc<Config>) -> Result<Json<Value>, Refusal> {
    in_background(move || {
        let (folder, history) = (&config.state_dir, config.history);
        let clips = config.clips.clone().unwrap_or_default();
        let clip_files = files(folder, CLIPS.as_ref()).unwrap_or_default();
        let database = ["", "-wal"].map(|it| database::companion(database::FILE_NAME.as_ref(), it));
        let bytes = |names: &[_]| -> u64 {
            let found = names.iter().flat_map(|name| folder.join(name).metadata());
            found.map(|file| file.len()).sum()
        };
        Ok(Json(json!({
            "history": {
                "bytes": bytes(&database),
                "free": free_bytes(folder),
                "keep": history.keep().as_secs_f64(),
                "keep-counts": history.keep_counts().as_secs_f64(),
                "max-size": history.max_bytes(),
            },
            "clips": {
                "recorded": config.clips.is_some(),
                "bytes": bytes(&clip_files),
                "free": free_bytes(&folder.join(CLIPS)).or(free_bytes(folder)),
                "before": clips.before().as_secs_f64(),
                "after": clips.after().as_secs_f64(),
                "keep": clips.keep().as_secs_f64(),
                "max-size": clips.max_bytes(),
            },
        })))
    })
    .await
}

fn free_bytes(path: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(path).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}
