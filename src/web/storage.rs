//! What the history and the clips take of the disk, and their limits.

use std::path::Path;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;

use super::setup::save;
use super::{App, Body, Refusal, in_background};
use crate::backup::{CLIPS, files};
use crate::config::{Config, Table};
use crate::history::database;
use crate::saved::Edit;

/// Times are in seconds, and sizes in bytes.
#[derive(Serialize, JsonSchema)]
pub(super) struct Storage {
    history: HistoryStorage,
    clips: ClipStorage,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct HistoryStorage {
    bytes: u64,
    free: Option<u64>,
    keep: f64,
    keep_counts: f64,
    max_size: u64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct ClipStorage {
    recorded: bool,
    bytes: u64,
    free: Option<u64>,
    before: f64,
    after: f64,
    keep: f64,
    max_size: u64,
}

pub(super) async fn get(State(app): State<Arc<App>>) -> Result<Json<Storage>, Refusal> {
    describe(app.live.config()).await
}

pub(super) async fn change(
    State(app): State<Arc<App>>,
    Body(tables): Body<Table>,
) -> Result<Json<Storage>, Refusal> {
    describe(save(&app, Edit::Storage(tables), None).await?).await
}

async fn describe(config: Arc<Config>) -> Result<Json<Storage>, Refusal> {
    in_background(move || {
        let (folder, history) = (&config.state_dir, config.history);
        let clips = config.clips.clone().unwrap_or_default();
        let clip_files = files(folder, CLIPS.as_ref()).unwrap_or_default();
        let database = ["", "-wal"].map(|it| database::companion(database::FILE_NAME.as_ref(), it));
        let bytes = |names: &[_]| -> u64 {
            let found = names.iter().flat_map(|name| folder.join(name).metadata());
            found.map(|file| file.len()).sum()
        };
        Ok(Json(Storage {
            history: HistoryStorage {
                bytes: bytes(&database),
                free: free_bytes(folder),
                keep: history.keep().as_secs_f64(),
                keep_counts: history.keep_counts().as_secs_f64(),
                max_size: history.max_bytes(),
            },
            clips: ClipStorage {
                recorded: config.clips.is_some(),
                bytes: bytes(&clip_files),
                free: free_bytes(&folder.join(CLIPS)).or(free_bytes(folder)),
                before: clips.before().as_secs_f64(),
                after: clips.after().as_secs_f64(),
                keep: clips.keep().as_secs_f64(),
                max_size: clips.max_bytes(),
            },
        }))
    })
    .await
}

fn free_bytes(path: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(path).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}
