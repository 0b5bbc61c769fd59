//! Fetches a model, so that its file is either whole and right, or as it was.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use flowsentry_kernels::detect::Model;
use sha2::{Digest, Sha256};

use crate::config::{Fingerprint, ModelSource};
use crate::state_dir;

const ANSWER_PATIENCE: Duration = Duration::from_secs(30);
/// For the default model, that is 6 kB a second.
const BODY_PATIENCE: Duration = Duration::from_secs(600);
/// Between two reports of progress.
const STEP_BYTES: u64 = 1 << 16;
/// Weights are no secret, and root may fetch them for the daemon's user.
const FILE_MODE: u32 = 0o644;

#[derive(Clone, Copy, Debug, Default, serde::Serialize, schemars::JsonSchema)]
pub(crate) struct Progress {
    pub(crate) bytes: u64,
    /// If the server has said it.
    pub(crate) total: Option<u64>,
}

/// Fetches nothing if `path` holds the pinned file already.
pub(crate) fn download(
    source: &ModelSource,
    path: &Path,
    report: impl Fn(Progress),
) -> anyhow::Result<()> {
    let cannot_write = || format!("cannot write {}", path.display());
    if !fs::read(path).is_ok_and(|bytes| digest(&bytes) == source.sha256) {
        let bytes = receive(source, report)
            .with_context(|| format!("cannot fetch the model from {}", source.url))?;
        state_dir::replace(path, bytes).with_context(cannot_write)?;
    }
    fs::set_permissions(path, Permissions::from_mode(FILE_MODE)).with_context(cannot_write)
}

fn receive(source: &ModelSource, report: impl Fn(Progress)) -> anyhow::Result<Vec<u8>> {
    let body = agent().get(source.url.url.as_str()).call()?.into_body();
    let total = body.content_length();
    let mut body = body.into_reader();
    let mut bytes = Vec::new();
    while body.by_ref().take(STEP_BYTES).read_to_end(&mut bytes)? > 0 {
        let received = bytes.len() as u64;
        ensure!(
            total.unwrap_or(received) <= Model::MAX_FILE_MIB << 20,
            "it is over the limit of {} MiB",
            Model::MAX_FILE_MIB
        );
        report(Progress {
            bytes: received,
            total,
        });
    }
    let (found, pinned) = (digest(&bytes), source.sha256);
    ensure!(
        found == pinned,
        "what came has the digest {found}, and not {pinned}; nothing was changed"
    );
    Model::from_onnx(bytes.clone()).map_err(|reason| anyhow!("it cannot run: {reason}"))?;
    Ok(bytes)
}

fn digest(bytes: &[u8]) -> Fingerprint {
    Fingerprint(Sha256::digest(bytes).into())
}

fn agent() -> ureq::Agent {
    let config = crate::http::client()
        .timeout_resolve(Some(ANSWER_PATIENCE))
        .timeout_connect(Some(ANSWER_PATIENCE))
        .timeout_recv_response(Some(ANSWER_PATIENCE))
        .timeout_recv_body(Some(BODY_PATIENCE));
    config.build().into()
}
