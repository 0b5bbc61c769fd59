//! One camera's clips, as the camera's thread sees them.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::cutter::{self, Analysed, Cutter, NoVideo};
use super::retention::Retention;
use super::ring::Format;
use super::{store, upkeep, writer};
use crate::config::{Camera, Clips, Name};
use crate::event::{Event, Kind, Position, Track};
use crate::live::Live;
use crate::pipeline::{Frame, Tap};
use crate::rules::{Decision, Rules};

/// How long a stop waits for open clips. What it cuts off still plays.
const STOP_GRACE: Duration = Duration::from_millis(700);
const STOP_POLL: Duration = Duration::from_millis(10);

pub(crate) struct Recorder {
    shared: Arc<Shared>,
    settings: Clips,
    has_own_source: bool,
    /// The share of the recorded picture's width and height that tracks refer to.
    view: [f32; 2],
    writers: Vec<JoinHandle<()>>,
    /// Dropping it stops the upkeep's thread.
    _upkeep: Sender<()>,
}

/// What the camera's thread, its stream, the writers and the upkeep have in common.
pub(super) struct Shared {
    pub(super) camera: Name,
    pub(super) retention: Retention,
    live: Arc<Live>,
    stream: Mutex<Stream>,
    /// The latest analysed frame, which `clip_ready` gives as its own.
    position: Mutex<Position>,
    /// The latest warning, which is not repeated until a clip has succeeded.
    problem: Mutex<Option<String>>,
}

struct Stream {
    cutter: Cutter,
    /// Counts connections: one that was given up may still deliver for a while.
    connection: u64,
    last_frame: Instant,
}

impl Recorder {
    /// `None` if the camera gets no clips.
    pub(crate) fn start(live: &Arc<Live>, name: &Name) -> anyhow::Result<Option<Self>> {
        let config = live.config();
        let camera = (config.cameras.get(name)).filter(|camera| camera.clips != Some(false));
        let Some((settings, camera)) = config.clips.as_ref().zip(camera) else {
            return Ok(None);
        };
        let shared = Arc::new(Shared {
            camera: name.clone(),
            retention: Retention::new(config.state_dir.clone(), settings),
            live: live.clone(),
            stream: Mutex::new(Stream {
                cutter: Cutter::new(settings),
                connection: 0,
                last_frame: Instant::now(),
            }),
            position: Mutex::default(),
            problem: Mutex::default(),
        });
        Ok(Some(Self {
            _upkeep: upkeep::start(shared.clone(), camera.clone())?,
            shared,
            settings: settings.clone(),
            has_own_source: camera.record_uri.is_some(),
            view: analysed_view(camera),
            writers: Vec::new(),
        }))
    }

    /// For a new connection to the analysed stream. `None` if clips come from `record-uri`.
    pub(crate) fn tap(&self) -> Option<Tap> {
        (!self.has_own_source).then(|| self.shared.connect())
    }

    /// Ends the open clip, since no more analysed frames will.
    pub(crate) fn disconnected(&self) {
        if !self.has_own_source {
            self.shared.disconnect();
        }
    }

    /// Takes each analysed frame, with the events that were published for it. It never waits.
    pub(crate) fn analysed(&mut self, frame: &Frame, rules: &Rules, events: &[Event]) {
        let gets_clip = |event: &&Event| self.settings.is_on(event.kind, rules.drawing());
        let events = Vec::from_iter(events.iter().filter(gets_clip).map(|event| event.id));
        let in_view = |track: Track| Track {
            bounds: std::array::from_fn(|index| track.bounds[index] * self.view[index % 2]),
            ..track
        };
        let timestamp = frame.sample.buffer().and_then(|buffer| buffer.pts());
        let analysed = Analysed {
            timestamp: timestamp.filter(|_| !self.has_own_source),
            decoded: frame.decoded,
            tracks: rules.tracks().map(in_view).collect(),
            events: &events,
        };
        *self.shared.position.lock() = frame.position;
        let begun = self.shared.stream.lock().cutter.analysed(analysed);
        match begun {
            Ok(None) => {}
            Ok(Some(clip)) => self.write(clip),
            Err(NoVideo) => (self.shared).warn("no clip: no keyframe of its stream has come"),
        }
    }

    fn write(&mut self, clip: cutter::Clip) {
        self.writers.retain(|writer| !writer.is_finished());
        if self.writers.len() >= store::MAX_OPEN_CLIPS {
            return self
                .shared
                .warn("no clip: the disk or the encoder is too slow");
        }
        let (shared, thread) = (self.shared.clone(), thread::Builder::new());
        match thread
            .name("clip".to_owned())
            .spawn(move || shared.write(clip))
        {
            Ok(writer) => self.writers.push(writer),
            Err(cause) => self.shared.warn(&format!("no clip: {cause}")),
        }
    }

    /// Ends the open clip, and waits for it: for a moment, and then while `keep_waiting` says so.
    pub(crate) fn finish(self, keep_waiting: impl Fn() -> bool) {
        self.shared.disconnect();
        self.writers
            .iter()
            .for_each(|writer| writer.thread().unpark());
        let began = Instant::now();
        while !self.writers.iter().all(JoinHandle::is_finished)
            && (keep_waiting() || began.elapsed() < STOP_GRACE)
        {
            thread::sleep(STOP_POLL);
        }
    }
}

impl Shared {
    /// Begins a new stream, which the returned tap feeds.
    pub(super) fn connect(self: &Arc<Self>) -> Tap {
        let (shared, connection) = (self.clone(), self.disconnect());
        Arc::new(move |sample, rotation| {
            let mut stream = shared.stream.lock();
            if stream.connection == connection
                && let Some((buffer, caps)) = sample.buffer().zip(sample.caps_owned())
            {
                let now = Instant::now();
                stream.cutter.push(buffer, Format { caps, rotation }, now);
                stream.last_frame = now;
            }
        })
    }

    /// Returns the number of the next connection.
    pub(super) fn disconnect(&self) -> u64 {
        let mut stream = self.stream.lock();
        stream.cutter.end_stream();
        stream.last_frame = Instant::now();
        stream.connection += 1;
        stream.connection
    }

    /// Since the latest frame, or since connecting.
    pub(super) fn silence(&self) -> Duration {
        self.stream.lock().last_frame.elapsed()
    }

    pub(super) fn warn(&self, problem: &str) {
        if self.problem.lock().replace(problem.to_owned()).as_deref() != Some(problem) {
            log::warn!(camera = &*self.camera; "camera {}: {problem}", self.camera);
        }
    }

    fn write(&self, clip: cutter::Clip) {
        let written = match writer::write(clip, &self.camera, &self.retention) {
            Ok(written) => written,
            Err(cause) => return self.warn(&format!("no clip: {cause:#}")),
        };
        if let Some(cause) = written.cut_short {
            self.warn(&format!("a clip is cut short: {cause:#}"));
        } else if self.problem.lock().take().is_some() {
            log::info!(camera = &*self.camera; "camera {}: clips are written again", self.camera);
        }
        let ready = Decision {
            details: written.details,
            ..Decision::plain(Kind::ClipReady)
        };
        let (config, at) = (self.live.config(), *self.position.lock());
        let event = ready.into_event(&config.node, &self.camera, SystemTime::now(), at);
        self.live.delivery.event(event);
    }
}

/// Tracks refer to the left view of a stereo pair, and a clip shows the whole frame.
fn analysed_view(camera: &Camera) -> [f32; 2] {
    let stereo = (camera.stereo.as_ref()).filter(|_| camera.record_uri.is_none());
    match stereo.and_then(|stereo| stereo.properties.get("layout")?.as_str()) {
        Some("side-by-side") => [0.5, 1.0],
        Some("top-bottom") => [1.0, 0.5],
        _ => [1.0, 1.0],
    }
}
