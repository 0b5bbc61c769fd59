//! Keeps a camera's `record-uri` connected.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::stream::Stream;
use crate::backoff::Backoff;
use crate::config::{Camera, Location};
use crate::pipeline::EncodedSource;
use crate::task::Task;

const TICK: Duration = Duration::from_millis(250);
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
        let mut connection = Connection::new();
        while !stop.is_cancelled() {
            connection.maintain(&stream, &camera, &location);
            thread::sleep(TICK);
        }
    });
    task.map(Some)
}

struct Connection {
    source: Option<EncodedSource>,
    backoff: Backoff,
    /// When it was opened, or is to be.
    opening: Instant,
    has_failed: bool,
}

impl Connection {
    fn new() -> Self {
        Self {
            source: None,
            backoff: Backoff::new(FIRST_RETRY, LONGEST_RETRY),
            opening: Instant::now(),
            has_failed: false,
        }
    }

    fn maintain(&mut self, stream: &Arc<Stream>, camera: &Camera, location: &Location) {
        let timeout = camera.timeout.unwrap_or_default().max(MIN_TIMEOUT);
        let failure = match &self.source {
            None if Instant::now() < self.opening => None,
            None => EncodedSource::open(camera, location, stream.connect())
                .map(|source| self.source = Some(source))
                .err()
                .map(|failure| failure.to_string()),
            Some(_) if stream.silence() >= timeout => Some(format!(
                "no video has come for {}",
                humantime::format_duration(timeout)
            )),
            Some(source) => source.failure().map(|failure| failure.to_string()),
        };
        if let Some(cause) = failure {
            stream.warn(&format!("record-uri {location} gives no clips: {cause}"));
            stream.disconnect();
            (self.source, self.has_failed) = (None, true);
            if self.opening.elapsed() > timeout + LONGEST_RETRY {
                self.backoff.reset();
            }
            self.opening = Instant::now() + self.backoff.next_delay();
        } else if stream.has_video() && std::mem::take(&mut self.has_failed) {
            stream.recovered();
        }
    }
}
