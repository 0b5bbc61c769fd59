//! What the running daemon knows just now. Cameras write it; the supervisor and the page read it.
//! Counts, the armed switch, the broker and the outbox are in [`Delivery::status`].

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;
use uuid::Uuid;

use crate::config::{Config, Drawing, Invalid, Name};
use crate::delivery::Delivery;
use crate::event::{Event, Track};
use crate::history::{Filter, History, Layout};

/// Of all cameras together, which bounds the memory that snapshots take.
const MAX_RECENT_EVENTS: usize = 50;

pub(crate) struct Live {
    pub(crate) delivery: Delivery,
    /// The OpenCL device's name.
    pub(crate) device: String,
    config: Mutex<Arc<Config>>,
    cameras: Mutex<BTreeMap<Name, Arc<LiveCamera>>>,
    recent: Mutex<VecDeque<Recent>>,
}

#[derive(Clone)]
pub(crate) struct Recent {
    pub(crate) event: Event,
    /// JPEG.
    pub(crate) snapshot: Option<Arc<[u8]>>,
}

/// It lasts for as long as the config has a camera of its name.
#[derive(Default)]
pub(crate) struct LiveCamera {
    state: Mutex<CameraState>,
    view: watch::Sender<Option<Arc<View>>>,
    /// Lines, zones and masks that the camera's thread has yet to take over.
    new_drawing: Mutex<Option<Drawing>>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct CameraState {
    #[serde(flatten)]
    pub(crate) status: Status,
    #[serde(flatten)]
    pub(crate) stats: Stats,
    #[serde(flatten)]
    pub(crate) load: Load,
    #[serde(skip)]
    pub(crate) tracks: Vec<Track>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(tag = "status", content = "cause", rename_all = "snake_case")]
pub(crate) enum Status {
    #[default]
    Connecting,
    Online,
    /// Pictures come, but the device is late with their analysis.
    Stalled,
    Offline(String),
    /// A recording that has played to its end.
    Ended,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Stats {
    /// Frames a second that were decoded and that were analysed, lately.
    pub(crate) frame_rate: f32,
    pub(crate) analysed_rate: f32,
    /// From decoded to decided, lately.
    pub(crate) latency_ms: f32,
    /// Counts since the daemon started.
    pub(crate) frames: u64,
    pub(crate) analysed: u64,
    pub(crate) dropped: u64,
    pub(crate) reconnects: u64,
}

/// Whether the box keeps up with a camera.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Load {
    pub(crate) overloaded: bool,
    /// Of the frames that were due lately, from 0 to 1.
    pub(crate) analysed_share: f32,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            overloaded: false,
            analysed_share: 1.0,
        }
    }
}

/// One analysed frame.
pub(crate) struct View {
    /// At the source's size and not yet turned; a stereo camera's left view at the analysis size.
    pub(crate) picture: gst::Sample,
    /// At the analysis size, with the flow, disparity and tracks metas.
    pub(crate) analysed: gst::Sample,
    pub(crate) tracks: Vec<Track>,
    pub(crate) rejected: Vec<crate::rules::Rejected>,
}

impl Live {
    pub(crate) fn new(config: Config, delivery: Delivery, device: String) -> Self {
        let cameras = config
            .cameras
            .keys()
            .map(|name| (name.clone(), Arc::default()));
        let recent = latest_stored(&History::new(&config.state_dir)).unwrap_or_default();
        Self {
            delivery,
            device,
            cameras: Mutex::new(cameras.collect()),
            config: Mutex::new(Arc::new(config)),
            recent: Mutex::new(recent),
        }
    }

    /// The config in force, with the drawings in force.
    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.lock().clone()
    }

    pub(crate) fn cameras(&self) -> BTreeMap<Name, Arc<LiveCamera>> {
        self.cameras.lock().clone()
    }

    /// Replaces a camera's lines, zones and ignore masks at once, without restarting it.
    pub(crate) fn redraw(&self, name: &str, drawing: Drawing) -> Result<(), Invalid> {
        let mut current = self.config.lock();
        let mut config = Config::clone(&current);
        let camera = config
            .cameras
            .get_mut(name)
            .ok_or_else(|| Invalid::new(name, "there is no such camera"))?;
        drawing.validate(camera.has_depth())?;
        self.forget_counts(name, &camera.drawing(), &drawing);
        camera.set_drawing(drawing);
        self.replace(&mut current, config);
        Ok(())
    }

    /// For a change on the page, where a line or zone that is deleted and drawn again counts from zero.
    pub(crate) fn forget_counts(&self, camera: &str, old: &Drawing, new: &Drawing) {
        let (old, new) = (Layout::of(old), Layout::of(new));
        let deleted_or_added = old.without(&new).with(&new.without(&old));
        self.delivery.forget_counts(camera, &deleted_or_added);
    }

    /// Starting and stopping the cameras' threads is the caller's part.
    pub(crate) fn reconfigure(&self, config: Config) {
        self.replace(&mut self.config.lock(), config);
    }

    fn replace(&self, current: &mut Arc<Config>, config: Config) {
        self.delivery.reconfigure(&config);
        let mut cameras = self.cameras.lock();
        cameras.retain(|name, _| config.cameras.contains_key(name));
        for (name, camera) in &config.cameras {
            *cameras.entry(name.clone()).or_default().new_drawing.lock() = Some(camera.drawing());
        }
        *current = Arc::new(config);
    }

    /// The events that were sent last, newest first.
    pub(crate) fn recent(&self) -> Vec<Recent> {
        self.recent.lock().iter().cloned().collect()
    }

    /// Logs and sends the events of one camera's frame, and returns those that are published.
    pub(crate) fn record(&self, events: Vec<Event>, snapshot: Option<Arc<[u8]>>) -> Vec<Event> {
        if events.is_empty() {
            return events;
        }
        let mut recent = self.recent.lock();
        let published = self.delivery.record(events, snapshot.clone());
        for event in published.iter().cloned() {
            let snapshot = snapshot.clone().filter(|_| event.kind.has_snapshot());
            recent.push_front(Recent { event, snapshot });
        }
        recent.truncate(MAX_RECENT_EVENTS);
        published
    }

    pub(crate) fn history(&self) -> History {
        History::new(&self.config().state_dir)
    }

    /// An event's JPEG. It may block on the disk, but not for a recent event.
    pub(crate) fn snapshot(&self, event: Uuid) -> anyhow::Result<Option<Arc<[u8]>>> {
        let recent = self
            .recent
            .lock()
            .iter()
            .find(|it| it.event.id == event)
            .cloned();
        let keep = self.config().history.keep();
        match recent.filter(|it| !it.event.time.elapsed().is_ok_and(|age| age > keep)) {
            Some(recent) => Ok(recent.snapshot),
            None => Ok(self.history().snapshot(event)?.map(Into::into)),
        }
    }
}

fn latest_stored(history: &History) -> anyhow::Result<VecDeque<Recent>> {
    let page = history.events(&Filter::default(), None, MAX_RECENT_EVENTS)?;
    let recent = page.events.into_iter().map(|logged| {
        Ok(Recent {
            snapshot: history.snapshot(logged.event.id)?.map(Into::into),
            event: logged.event,
        })
    });
    recent.collect()
}

impl LiveCamera {
    pub(crate) fn state(&self) -> CameraState {
        self.state.lock().clone()
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut CameraState) -> T) -> T {
        change(&mut self.state.lock())
    }

    /// The latest analysed frame, or `None` while there is none. Frames are kept only while a
    /// receiver exists. Clone the `Arc` out of `borrow()` at once: a held borrow stops the camera.
    pub(crate) fn look(&self) -> watch::Receiver<Option<Arc<View>>> {
        self.view.subscribe()
    }

    pub(crate) fn show(&self, view: Option<View>) {
        let is_watched = self.view.receiver_count() > 0;
        self.view
            .send_replace(view.filter(|_| is_watched).map(Arc::new));
    }

    pub(crate) fn take_new_drawing(&self) -> Option<Drawing> {
        self.new_drawing.lock().take()
    }
}
