//! A recorder's background thread: it keeps `record-uri` connected, and sweeps out old clips.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::recorder::Shared;
use super::store;
use crate::backoff::Backoff;
use crate::config::{Camera, Location};
use crate::pipeline::EncodedSource;

const TICK: Duration = Duration::from_millis(500);
/// A clip outlives `keep` by at most a tenth of that, and at most an hour.
const SWEEPS_PER_KEEP: u32 = 10;
const LONGEST_SWEEP_INTERVAL: Duration = Duration::from_hours(1);
/// While something else fills the disk, clips make room this often.
const FULL_DISK_SWEEP_INTERVAL: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// Longer than cameras leave between keyframes, before the first of which a parser may be silent.
const MIN_TIMEOUT: Duration = Duration::from_secs(20);

/// The thread runs until the returned sender is dropped.
pub(super) fn start(shared: Arc<Shared>, camera: Camera) -> io::Result<Sender<()>> {
    let (sender, stop) = mpsc::channel();
    let run = move || {
        if let Err(cause) = store::repair(&shared.retention.state_dir, &shared.camera) {
            shared.warn(&format!(
                "a clip that was cut off cannot be mended: {cause}"
            ));
        }
        let mut connection = Connection::new();
        let mut swept = None;
        loop {
            if let Some(location) = &camera.record_uri {
                connection.maintain(&shared, &camera, location);
            }
            sweep_if_due(&shared, &mut swept);
            if stop.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    };
    thread::Builder::new().name("clips".to_owned()).spawn(run)?;
    Ok(sender)
}

fn sweep_if_due(shared: &Shared, swept: &mut Option<Instant>) {
    let retention = &shared.retention;
    let mut interval = LONGEST_SWEEP_INTERVAL.min(retention.keep / SWEEPS_PER_KEEP);
    if retention.missing_reserve() > 0 {
        interval = interval.min(FULL_DISK_SWEEP_INTERVAL);
    }
    if swept.is_none_or(|swept| swept.elapsed() >= interval) {
        *swept = Some(Instant::now());
        if let Err(cause) = retention.apply() {
            shared.warn(&format!("old clips cannot be deleted: {cause}"));
        }
    }
}

/// To `record-uri`.
struct Connection {
    source: Option<EncodedSource>,
    backoff: Backoff,
    /// When it was opened, or is to be.
    opening: Instant,
}

impl Connection {
    fn new() -> Self {
        Self {
            source: None,
            backoff: Backoff::new(FIRST_RETRY, LONGEST_RETRY),
            opening: Instant::now(),
        }
    }

    fn maintain(&mut self, shared: &Arc<Shared>, camera: &Camera, location: &Location) {
        let timeout = camera.timeout.unwrap_or_default().max(MIN_TIMEOUT);
        let failure = match &self.source {
            None if Instant::now() < self.opening => None,
            None => EncodedSource::open(camera, location, shared.connect())
                .map(|source| self.source = Some(source))
                .err()
                .map(|failure| failure.to_string()),
            Some(_) if shared.silence() >= timeout => Some(format!(
                "no video has come for {}",
                humantime::format_duration(timeout)
            )),
            Some(source) => source.failure().map(|failure| failure.to_string()),
        };
        if let Some(cause) = failure {
            shared.warn(&format!("record-uri {location} gives no clips: {cause}"));
            shared.disconnect();
            self.source = None;
            if self.opening.elapsed() > timeout + LONGEST_RETRY {
                self.backoff.reset();
            }
            self.opening = Instant::now() + self.backoff.next_delay();
        }
    }
}
