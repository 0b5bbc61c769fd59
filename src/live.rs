//! What the running daemon knows just now. Cameras write it; the supervisor and the page read it.
//! Counts and the armed switch are in the [`EventLog`], the broker and the outbox in [`Delivery`].

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::camera_state::CameraState;
use crate::clips::Library;
use crate::config::{Config, Drawing, Name};
use crate::delivery::Delivery;
use crate::event::Track;
use crate::event_log::EventLog;
use crate::history::Presence;
use crate::notify::Notifiers;

pub(crate) struct Live {
    pub(crate) log: EventLog,
    pub(crate) delivery: Delivery,
    pub(crate) notifiers: Notifiers,
    pub(crate) clips: Library,
    /// The OpenCL device's name.
    pub(crate) device: String,
    config: Mutex<Arc<Config>>,
    cameras: Mutex<BTreeMap<Name, Arc<LiveCamera>>>,
}

/// It lasts for as long as the config has a camera of its name.
#[derive(Default)]
pub(crate) struct LiveCamera {
    state: Mutex<CameraState>,
    view: watch::Sender<Option<Arc<View>>>,
    /// Lines, zones and masks that the camera's thread has yet to take over.
    new_drawing: Mutex<Option<Drawing>>,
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
    pub(crate) fn new(config: Config, log: EventLog, device: String) -> Self {
        let live = Self {
            delivery: Delivery::new(&config, &log),
            notifiers: Notifiers::new(&config, &log),
            clips: Library::new(&config, &log),
            log,
            device,
            config: Mutex::default(),
            cameras: Mutex::default(),
        };
        live.configure(config, Presence::Absent);
        live
    }

    /// The config in force.
    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.lock().clone()
    }

    pub(crate) fn cameras(&self) -> BTreeMap<Name, Arc<LiveCamera>> {
        self.cameras.lock().clone()
    }

    /// Lines and zones that are gone become `absence`. Starting and stopping the cameras' threads
    /// is the caller's part; those that go on take their new drawing with the next frame.
    pub(crate) fn configure(&self, config: Config, absence: Presence) {
        let config = Arc::new(config);
        self.notifiers.configure(&config);
        self.log.configure(&config, absence);
        self.delivery.configure(&config);
        self.clips.configure(&config);
        let mut cameras = self.cameras.lock();
        cameras.retain(|name, _| config.cameras.contains_key(name));
        for (name, camera) in &config.cameras {
            *cameras.entry(name.clone()).or_default().new_drawing.lock() = Some(camera.drawing());
        }
        *self.config.lock() = config;
    }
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
