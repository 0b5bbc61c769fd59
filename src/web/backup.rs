//! Backup and restore from the page. The archive passes through a pipe, and is never in memory.

use std::fs::File;
use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe::pipe;
use tokio_util::io::{ReaderStream, StreamReader};

use super::access::User;
use super::connections::Progress;
use super::setup::probe_turn;
use super::{App, Query, Refusal, in_background};
use crate::backup::{self, Backup, Requester};

const CHUNK_BYTES: usize = 64 << 10;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Wanted {
    /// Whether it holds the clips too.
    #[serde(default)]
    clips: bool,
}

pub(super) async fn download(
    State(app): State<Arc<App>>,
    Query(Wanted { clips }): Query<Wanted>,
    Extension(user): Extension<User>,
    Extension(progress): Extension<Progress>,
) -> Result<Response, Refusal> {
    let config = app.live.config();
    let date = jiff::Timestamp::now()
        .to_zoned_datetime(config.time_zone())
        .date();
    let backup = in_background(move || {
        let (_turn, folder) = (probe_turn(&app)?, &*config.state_dir);
        Backup::prepare(&config, (folder, folder), clips).map_err(Refusal::fault)
    });
    let backup = backup.await?;
    log::info!("{} takes a backup", user.name);

    let (entrance, exit) = pipe().map_err(Refusal::fault)?;
    let entrance = File::from(entrance.into_blocking_fd().map_err(Refusal::fault)?);
    let writing = tokio::task::spawn_blocking(move || backup.write(entrance));
    // A failure breaks the connection, so that nobody takes a part for the whole.
    let end = stream::once(async {
        let written = writing.await?.map_err(io::Error::other);
        (written.map(|()| Default::default())).inspect_err(|it| log::warn!("no backup: {it:#}"))
    });
    let chunks = ReaderStream::with_capacity(exit, CHUNK_BYTES).inspect(move |_| progress.note());
    let name = format!("attachment; filename=\"flowsentry-{date}.tar.gz\"");
    let headers = [
        (header::CONTENT_TYPE, "application/gzip"),
        (header::CONTENT_DISPOSITION, &name),
    ];
    Ok((headers, Body::from_stream(chunks.chain(end))).into_response())
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Restored {
    message: String,
}

/// The daemon starts afresh a moment after the answer.
pub(super) async fn restore(
    State(app): State<Arc<App>>,
    Extension(user): Extension<User>,
    Extension(progress): Extension<Progress>,
    request: Request,
) -> Result<Json<Restored>, Refusal> {
    let (mut entrance, exit) = pipe().map_err(Refusal::fault)?;
    let exit = File::from(exit.into_blocking_fd().map_err(Refusal::fault)?);
    let staging = in_background(move || {
        backup::stage(&app.live.config(), &exit, Requester::Page).map_err(|cause| {
            // A browser reads no answer until it has sent all.
            let _ = io::copy(&mut &exit, &mut io::sink());
            Refusal::invalid(cause.context("nothing was restored"))
        })
    });
    // An upload that breaks off is a file that is cut short.
    let receiving = async move {
        let chunks = request
            .into_body()
            .into_data_stream()
            .inspect(|_| progress.note());
        let mut chunks = StreamReader::new(chunks.map_err(io::Error::other));
        tokio::io::copy_buf(&mut chunks, &mut entrance).await
    };
    let message = tokio::join!(staging, receiving).0?;
    log::info!("{} restores a backup", user.name);
    Ok(Json(Restored { message }))
}
