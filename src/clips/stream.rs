//! One camera's video on its way into clips: what its source, its analysis and its writers share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::cutter::{Analysed, Cut, Cutter, NoVideo};
use super::library::Library;
use super::ring::Format;
use super::writer;
use crate::config::{Clips, Name};
use crate::pipeline::Tap;
use crate::rules::Id;

pub(super) struct Stream {
    camera: Id,
    name: Name,
    library: Library,
    state: Mutex<State>,
}

struct State {
    cutter: Cutter,
    /// Counts connections: one that was given up may still deliver for a while.
    connection: u64,
    connected: Instant,
    last_frame: Option<Instant>,
}

impl Stream {
    pub(super) fn new(
        (camera, name): (&Id, &Name),
        settings: &Clips,
        library: &Library,
    ) -> Arc<Self> {
        Arc::new(Self {
            camera: camera.clone(),
            name: name.clone(),
            library: library.clone(),
            state: Mutex::new(State {
                cutter: Cutter::new(settings),
                connection: 0,
                connected: Instant::now(),
                last_frame: None,
            }),
        })
    }

    /// Begins a new connection, which the returned tap feeds.
    pub(super) fn connect(self: &Arc<Self>) -> Tap {
        let (stream, connection) = (self.clone(), self.disconnect());
        Arc::new(move |sample, rotation| {
            let mut state = stream.state.lock();
            if state.connection == connection
                && let Some((buffer, caps)) = sample.buffer().zip(sample.caps_owned())
            {
                let now = Instant::now();
                state.cutter.push(buffer, Format { caps, rotation }, now);
                state.last_frame = Some(now);
            }
        })
    }

    /// Returns the number of the next connection.
    pub(super) fn disconnect(&self) -> u64 {
        let mut state = self.state.lock();
        state.cutter.end_stream();
        (state.connected, state.last_frame) = (Instant::now(), None);
        state.connection += 1;
        state.connection
    }

    pub(super) fn has_video(&self) -> bool {
        self.state.lock().last_frame.is_some()
    }

    /// Since the latest frame, or since connecting.
    pub(super) fn silence(&self) -> Duration {
        let state = self.state.lock();
        state.last_frame.unwrap_or(state.connected).elapsed()
    }

    pub(super) fn analysed(&self, frame: Analysed) -> Result<Option<Cut>, NoVideo> {
        self.state.lock().cutter.analysed(frame)
    }

    /// It is not repeated until the camera has recovered.
    pub(super) fn warn(&self, problem: &str) {
        if self
            .library
            .set_problem(&self.camera, Some(problem))
            .as_deref()
            != Some(problem)
        {
            log::warn!(camera = &*self.name; "camera {}: {problem}", self.name);
        }
    }

    pub(super) fn recovered(&self) {
        if self.library.set_problem(&self.camera, None).is_some() {
            log::info!(camera = &*self.name; "camera {}: clips are written again", self.name);
        }
    }

    /// Returns once the clip is on the disk and `clip_ready` in the log, or it has failed.
    pub(super) fn write(&self, cut: Cut) {
        let written = match writer::write(cut, (&self.camera, &self.name), &self.library) {
            Ok(written) => written,
            Err(cause) => return self.warn(&format!("no clip: {cause:#}")),
        };
        match written.cut_short {
            Some(cause) => self.warn(&format!("a clip is cut short: {cause:#}")),
            None => self.recovered(),
        }
        self.library.log.append(&self.camera, written.ready);
    }
}
