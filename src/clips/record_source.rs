//! Keeps a camera's `record-uri` connected.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::bail;
use tokio_util::sync::CancellationToken;

use super::stream::Stream;
use crate::backoff::Backoff;
use crate::config::{Camera, Location};
use crate::pipeline::{EncodedSource, TICK};
use crate::task::Task;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// Longer than cameras leave between keyframes, before the first of which a parser may be silent.
const MIN_TIMEOUT: Duration = Duration::from_secs(20);

/// `None` if the camera has no `record-uri`.
pub(super) fn start(stream: &Arc<Stream>, camera: &Camera) -> io::Result<Option<Task>> {
    let Some(location) = camera.record_uri.clone() else {
        return Ok(None);
    };
    let (stream, camera) = (stream.clone(), camera.clone());
    let task = Task::thread("clips", move |stop| {
        let mut backoff = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
        while !stop.is_cancelled() {
            let opened = Instant::now();
            if let Err(cause) = follow(&stream, &camera, &location, &stop) {
                stream.disconnect();
                stream.lacks_video(&format!("record-uri {location} gives no clips: {cause}"));
            }
            if opened.elapsed() > timeout(&camera) + LONGEST_RETRY {
                backoff.reset();
            }
            backoff.wait(|| !stop.is_cancelled());
        }
    });
    task.map(Some)
}

/// One connection, until it fails or is told to stop.
fn follow(
    stream: &Arc<Stream>,
    camera: &Camera,
    location: &Location,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let source = EncodedSource::open(camera, location, stream.connect())?;
    while !stop.is_cancelled() {
        source.failure().map_or(Ok(()), Err)?;
        if stream.silence() >= timeout(camera) {
            let timeout = humantime::format_duration(timeout(camera));
            bail!("no video has come for {timeout}");
        }
        stream.notice_video();
        thread::sleep(TICK);
    }
    Ok(())
}

fn timeout(camera: &Camera) -> Duration {
    camera.timeout.unwrap_or_default().max(MIN_TIMEOUT)
}
