//! Gets events and state to the broker, or events to standard output when there is no broker.
//!
//! [`Delivery`] only changes a [`State`] in memory, so video never waits for a disk or a network.
//! One thread mirrors that state to SQLite, and another sends what the first has stored.

mod board;
mod discovery;
mod failure;
mod holds;
mod keeper;
mod ledger;
mod link;
mod outbox;
mod printer;
mod probe;
mod sender;
mod state;
pub(crate) mod status;
mod store;
#[cfg(test)]
mod tests;
mod topics;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use serde::Serialize;
use tokio::sync::watch;

pub(crate) use self::probe::probe;
use self::state::State;
pub(crate) use self::status::{Backlog, Status};
use crate::config::Config;
use crate::event::{self, Event, Track};

/// How long a stop goes on sending. What is left stays in the outbox for the next start.
const LAST_SENDING: Duration = Duration::from_secs(2);
/// How long a stop takes at worst, when the disk or standard output hangs.
const STOP_LIMIT: Duration = Duration::from_millis(2500);

/// A handle that is cheap to clone. Only `start`, `wait_until_delivered` and `stop` can block.
#[derive(Clone)]
pub(crate) struct Delivery(Arc<Shared>);

impl Delivery {
    /// Opens the outbox in `state-dir`, ends what a killed daemon left open, and starts sending.
    /// A broker that is away or a disk that is full is no error; a newer or a busy outbox is.
    pub(crate) fn start(config: &Config) -> anyhow::Result<Self> {
        let (keeper, stored) = keeper::Keeper::open(&config.state_dir)?;
        let mut state = State::new(config, stored);
        state.disk_problem = keeper.problem();
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            changed: Condvar::new(),
            changed_async: watch::Sender::new(()),
            crashed: OnceLock::new(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        shared.spawn("outbox", move |shared| keeper.run(shared))?;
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
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
        })?;
        Ok(Self(shared))
    }

    /// Takes over the node's name, `[mqtt]`, and the cameras with their lines and zones. The topics
    /// of those that are gone are cleared. The connection stays unless its settings changed.
    pub(crate) fn reconfigure(&self, config: &Config) {
        self.0.change(|state| state.configure(config));
    }

    /// Numbers and queues an event, and returns it as it will be sent. `None` means that it is
    /// withheld: the camera is disarmed, or it is the end of a start that was withheld.
    ///
    /// Pass every event, armed or not: `motion` and the zone and line counts follow from them.
    pub(crate) fn event(&self, event: Event) -> Option<Event> {
        self.0.change(|state| state.record(event))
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
        self.0.change(|state| state.show_tracks(camera, payload));
    }

    /// Only the latest picture waits for a slow broker. Ignored while the camera is disarmed.
    pub(crate) fn snapshot(&self, camera: &str, jpeg: impl Into<Arc<[u8]>>) {
        let jpeg = jpeg.into();
        self.0.change(|state| state.show_snapshot(camera, jpeg));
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
        self.0.change(|state| state.show_stats(payload));
    }

    /// To be called once every `interval`. An error means that only a restart delivers again.
    pub(crate) fn supervise(&self, interval: Duration) -> anyhow::Result<()> {
        if let Some(name) = self.0.crashed.get() {
            anyhow::bail!("the {name} thread crashed; stopping, to be started afresh");
        }
        keeper::watch_disk(&self.0, interval);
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
            .wait_at_most(STOP_LIMIT, |state| state.keeping_ended)
            .outbox
            .depth();
        if depth > 0 {
            log::warn!("stopping with {depth} events not yet delivered");
        }
    }
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    changed_async: watch::Sender<()>,
    /// The name of a thread that has panicked.
    crashed: OnceLock<&'static str>,
}

impl Shared {
    /// Nobody holds the lock across I/O, logging included.
    fn lock(&self) -> MutexGuard<'_, State> {
        crate::lock(&self.state)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        self.changed_async.send_replace(());
        result
    }

    fn wait_at_most(
        &self,
        timeout: Duration,
        ready: impl Fn(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), timeout, |state| !ready(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    async fn wait_async(&self, ready: impl Fn(&State) -> bool) {
        let mut changes = self.changed_async.subscribe();
        while !ready(&self.lock()) && changes.changed().await.is_ok() {}
    }

    fn spawn(
        self: &Arc<Self>,
        name: &'static str,
        work: impl FnOnce(&Self) + Send + 'static,
    ) -> anyhow::Result<()> {
        let shared = Arc::clone(self);
        let thread = thread::Builder::new().name(name.to_owned());
        thread
            .spawn(move || {
                if catch_unwind(AssertUnwindSafe(|| work(&shared))).is_err() {
                    shared.crashed.get_or_init(|| name);
                }
            })
            .with_context(|| format!("cannot start the {name} thread"))?;
        Ok(())
    }
}

/// Serializing fails only for maps whose keys are not text, and no payload has one.
fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
