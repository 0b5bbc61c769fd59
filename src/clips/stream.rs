//! One camera's video on its way into clips: what its source, its analysis and its writers share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::cutter::{Analysed, Cut, Cutter, NoVideo};
use super::library::{Library, Trouble};
use super::ring::Format;
use super::writer::{self, Written};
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
    /// Whether the camera's problem is one that video ends.
    lacks_video: bool,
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
                lacks_video: false,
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

    /// Since the latest frame, or since connecting.
    pub(super) fn silence(&self) -> Duration {
        let state = self.state.lock();
        state.last_frame.unwrap_or(state.connected).elapsed()
    }

    pub(super) fn analysed(&self, frame: Analysed) -> Result<Option<Cut>, NoVideo> {
        self.state.lock().cutter.analysed(frame)
    }

    pub(super) fn report(&self, problem: Option<String>) {
        (self.library).report(&self.camera, Trouble::Clip, problem);
    }

    pub(super) fn lacks_video(&self, problem: &str) {
        self.report(Some(problem.to_owned()));
        self.state.lock().lacks_video = true;
    }

    /// Not by the tap, which must not wait for the log.
    pub(super) fn notice_video(&self) {
        let mut state = self.state.lock();
        if state.last_frame.is_some() && std::mem::take(&mut state.lacks_video) {
            drop(state);
            self.report(None);
        }
    }

    /// Returns once the clip is on the disk and `clip_ready` in the log, or it has failed.
    pub(super) fn write(&self, cut: Cut) {
        match writer::write(cut, (&self.camera, &self.name), &self.library) {
            Ok(Written { ready, cut_short }) => {
                self.report(cut_short.map(|cause| format!("a clip is cut short: {cause:#}")));
                self.library.log.append(&self.camera, ready);
            }
            Err(cause) => self.report(Some(format!("no clip: {cause:#}"))),
        }
    }
}
