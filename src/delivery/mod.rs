//! Gets events and state to the broker, or events to standard output when there is no broker.
//!
//! [`Delivery`] only changes a [`State`] in memory, so video never waits for a disk or a network.
//! One thread stores that state's journal in the event log, and another sends what is stored.

mod commands;
mod discovery;
mod failure;
mod home_assistant;
mod latest;
mod link;
mod message;
mod outbox;
mod printer;
mod probe;
mod refusals;
mod route;
mod sender;
mod shared;
mod state;
pub(crate) mod status;
mod storing;
#[cfg(test)]
mod tests;
mod topics;
mod window;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use self::message::Class;
pub(crate) use self::probe::probe;
use self::shared::Shared;
use self::state::State;
pub(crate) use self::status::{Backlog, Status};
use crate::config::Config;
use crate::event::{self, Event, Track};
use crate::history::{CameraRecord, History, Layout, StoreWriter};
use crate::to_json;

/// How long a stop takes at worst, when the disk or standard output hangs.
const STOP_LIMIT: Duration = Duration::from_millis(2500);

/// A handle that is cheap to clone. Only `start`, `wait_until_delivered` and `stop` can block.
#[derive(Clone)]
pub(crate) struct Delivery(Arc<Shared>);

impl Delivery {
    /// Opens the event log in `state-dir`, ends what a killed daemon left open, and starts sending.
    /// A broker that is away or a disk that is full is no error; a newer or a busy log is.
    pub(crate) fn start(config: &Config) -> anyhow::Result<Self> {
        let (writer, stored) = StoreWriter::open(&config.state_dir)?;
        let mut state = State::new(config, stored);
        state.disk_problem = writer.problem();
        let (shared, history) = (Shared::new(state), History::new(&config.state_dir));
        let runtime = crate::task::runtime();
        shared.spawn("storing", move |shared| {
            storing::run(shared, writer, &history)
        })?;
        shared.spawn("delivery", move |shared| {
            loop {
                let route = shared.lock().route.clone();
                match &route.mqtt {
                    Some(mqtt) => runtime.block_on(sender::run(shared, &route, mqtt)),
                    None => printer::run(shared),
                }
                if shared.lock().stopping {
                    break;
                }
            }
            shared.change(|state| state.sending_ended = true);
        })?;
        Ok(Self(shared))
    }

    /// Takes over the node's name, `[mqtt]`, and the cameras with their lines and zones. The topics
    /// of those that are gone are cleared. The connection stays unless its settings changed.
    pub(crate) fn reconfigure(&self, config: &Config) {
        self.0.change(|state| state.configure(config));
    }

    /// Counts and logs the events of one camera's frame, and returns them as they will be sent.
    /// Left out are those that only count, a disarmed camera's, and the ends of such starts.
    ///
    /// Pass every event, armed or not: `motion` and the zone and line counts follow from them.
    pub(crate) fn record(&self, events: Vec<Event>, snapshot: Option<Arc<[u8]>>) -> Vec<Event> {
        self.0.change(|state| state.record(events, snapshot))
    }

    /// Records one event that has no snapshot.
    pub(crate) fn event(&self, event: Event) -> Option<Event> {
        self.record(vec![event], None).pop()
    }

    pub(crate) fn is_armed(&self, camera: &str) -> bool {
        !self.read_record(camera, |record| record.disarmed)
    }

    /// The highest track id that the camera has ever used.
    pub(crate) fn last_track_id(&self, camera: &str) -> u64 {
        self.read_record(camera, |record| record.last_track)
    }

    fn read_record<T: Default>(&self, camera: &str, read: impl FnOnce(&CameraRecord) -> T) -> T {
        let state = self.0.lock();
        state
            .journal
            .records()
            .get(camera)
            .map(read)
            .unwrap_or_default()
    }

    /// Sets a line's totals to zero; its counts by the hour stay. False if there is no such line.
    pub(crate) fn reset_line(&self, camera: &str, line: &str) -> bool {
        self.0.change(|state| state.reset_line(camera, line))
    }

    /// Keeps the totals and counts of a line or zone from passing to another of its name.
    pub(crate) fn forget_counts(&self, camera: &str, shapes: &Layout) {
        self.0.change(|state| state.forget_counts(camera, shapes));
    }

    /// Sets `<camera>/status`. Every camera begins offline.
    pub(crate) fn set_online(&self, camera: &str, online: bool) {
        self.0.change(|state| state.set_online(camera, online));
    }

    /// Does what a message on `<camera>/armed/set` does. False if there is no such camera.
    pub(crate) fn set_armed(&self, camera: &str, armed: bool) -> bool {
        self.0.change(|state| state.set_armed(camera, armed))
    }

    /// The caller sets the pace. Only the latest list waits for a slow broker.
    pub(crate) fn tracks(&self, camera: &str, time: SystemTime, tracks: &[Track]) {
        #[derive(Serialize)]
        struct Payload<'a> {
            #[serde(with = "event::rfc3339")]
            time: SystemTime,
            tracks: &'a [Track],
        }
        let payload = to_json(&Payload { time, tracks });
        self.0.change(|state| {
            let topic = state.route.topics.camera(camera, "tracks");
            state.latest.put(Class::Live, topic, &payload);
        });
    }

    /// Publishes `stats`, a JSON object, with [`Status::outbox`] added as `outbox`.
    pub(crate) fn stats(&self, stats: &impl Serialize) {
        #[derive(Serialize)]
        struct Payload<'a, T> {
            #[serde(flatten)]
            stats: &'a T,
            outbox: status::Outbox,
        }
        let outbox = self.0.lock().outbox_status();
        let payload = to_json(&Payload { stats, outbox });
        self.0.change(|state| {
            state
                .latest
                .put(Class::Live, state.route.topics.node("stats"), &payload)
        });
    }

    /// To be called once every `interval`. An error means that only a restart delivers again.
    pub(crate) fn supervise(&self, interval: Duration) -> anyhow::Result<()> {
        if let Some(name) = self.0.crashed.get() {
            anyhow::bail!("the {name} thread crashed; stopping, to be started afresh");
        }
        storing::watch_disk(&self.0, interval);
        if self.0.lock().has_stale_tampering() {
            self.0.change(State::end_stale_tampering);
        }
        Ok(())
    }

    pub(crate) fn status(&self) -> Status {
        self.0.lock().status()
    }

    /// Returns [`Backlog::Waiting`] only after `timeout`, which may be zero.
    pub(crate) fn wait_until_delivered(&self, timeout: Duration) -> Backlog {
        self.0
            .wait_at_most(timeout, |state| state.backlog() != Backlog::Waiting)
            .backlog()
    }

    /// Ends every start that is still open, says `offline`, and returns within 2.5 s.
    pub(crate) fn stop(&self) {
        self.0.change(State::begin_stop);
        let depth = self
            .0
            .wait_at_most(STOP_LIMIT, |state| state.storing_ended)
            .outbox
            .depth();
        if depth > 0 {
            log::warn!("stopping with {depth} events not yet delivered");
        }
    }
}
