//! The page's button that fetches the default model.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::{App, Body};
use crate::config::{Model, Table};
use crate::model::{self, Progress};

/// The latest fetch, unless it has succeeded.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub(super) struct Fetch {
    /// While it runs.
    progress: Option<Progress>,
    problem: Option<String>,
}

/// The default model, and its latest fetch unless that has succeeded.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ModelStatus")]
pub(super) struct Status {
    /// The name of the file that cameras use unless they name another.
    model: Option<String>,
    /// Whether the config has `model = false`.
    off: bool,
    #[serde(flatten)]
    fetch: Fetch,
}

pub(super) async fn status(State(app): State<Arc<App>>) -> Json<Status> {
    // In this order, a fetch that has ended has its model in the config.
    let (mut fetch, config) = (app.fetch.lock().clone(), app.live.config());
    fetch.problem = fetch.problem.or(config.origin.model_problem.clone());
    let name = config.model.file().and_then(|path| path.file_name());
    Json(Status {
        model: name.map(|name| name.display().to_string()),
        off: config.model == Model::Off,
        fetch,
    })
}

/// Answers at once. A second request joins the fetch that runs.
pub(super) async fn fetch(State(app): State<Arc<App>>, _: Body<Table>) -> Response {
    let mut fetch = app.fetch.lock();
    if fetch.progress.is_none() {
        (fetch.progress, fetch.problem) = (Some(Progress::default()), None);
        let app = app.clone();
        tokio::spawn(async move {
            let problem = fetch_and_use(&app)
                .await
                .err()
                .map(|cause| format!("{cause:#}"));
            problem.iter().for_each(|problem| log::warn!("{problem}"));
            *app.fetch.lock() = Fetch {
                progress: None,
                problem,
            };
        });
    }
    StatusCode::ACCEPTED.into_response()
}

async fn fetch_and_use(app: &Arc<App>) -> anyhow::Result<()> {
    let (config, own) = (app.live.config(), app.clone());
    let report = move |progress| own.fetch.lock().progress = Some(progress);
    let download = move || model::download(&config.model_source, &config.fetched_model(), report);
    tokio::task::spawn_blocking(download).await??;
    let taken = super::setup::save(app, crate::saved::Edit::Model, None).await;
    taken
        .map(drop)
        .map_err(|refusal| anyhow::anyhow!(refusal.1.trim().to_owned()))
}
