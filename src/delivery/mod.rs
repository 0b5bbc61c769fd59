//! A consumer of the event log: it gets events and state to the broker, or events to standard
//! output when there is no broker.

mod commands;
mod discovery;
mod failure;
mod home_assistant;
mod latest;
mod layout;
mod link;
mod message;
mod outbox;
mod payloads;
mod printer;
mod probe;
mod refusals;
mod route;
mod sender;
mod state;
pub(crate) mod status;
#[cfg(test)]
mod tests;
mod topics;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::message::Class;
pub(crate) use self::payloads::Payloads;
use self::payloads::{Health, Statistics, Tracks};
pub(crate) use self::probe::probe;
use self::state::State;
pub(crate) use self::status::{Backlog, Status};
use crate::camera_state::CameraState;
use crate::config::{Config, Name};
use crate::event::{Position, Track};
use crate::event_log::EventLog;
use crate::task::Task;
use crate::to_json;

/// How often it looks at the clock while the log has no news.
const IDLE_TICK: Duration = Duration::from_secs(1);
/// How often a full outbox is mentioned at most.
const DROP_REPORTS: Duration = Duration::from_secs(60);

/// A handle that is cheap to clone, and never blocks.
#[derive(Clone)]
pub(crate) struct Delivery {
    log: EventLog,
    /// Nobody holds the lock across I/O. The log's own is taken under it, and never the reverse.
    state: Arc<Mutex<State>>,
    changed: watch::Sender<()>,
}

impl Delivery {
    /// Subscribes to the log, which is to be configured before `start`.
    pub(crate) fn new(config: &Config, log: &EventLog) -> Self {
        Self {
            log: log.clone(),
            state: Arc::new(Mutex::new(State::new(config, log))),
            changed: watch::Sender::new(()),
        }
    }

    /// A broker that is away is no error. On a stop the task sends for 2 s more, and says `offline`.
    pub(crate) fn start(&self) -> Task {
        let delivery = self.clone();
        Task::spawn("delivery", |stop| async move {
            tokio::select! {
                () = delivery.send(&stop) => {}
                () = delivery.follow_log() => {}
            }
            let outbox = delivery.lock().outbox_status();
            if outbox.depth > 0 {
                log::warn!("stopping with {} events not yet delivered", outbox.depth);
            }
        })
    }

    async fn send(&self, stop: &CancellationToken) {
        loop {
            let route = self.lock().route.clone();
            match &route.mqtt {
                Some(mqtt) => sender::run(self, &route, mqtt, stop).await,
                None => printer::run(self, stop).await,
            }
            if stop.is_cancelled() {
                return;
            }
        }
    }

    /// Wakes the sender for the log's news. It never returns.
    async fn follow_log(&self) {
        let mut news = self.lock().subscription.news.clone();
        let (mut reported, mut report_due) = (0, Instant::now());
        loop {
            let _ = timeout(IDLE_TICK, news.changed()).await;
            let dropped = self.change(|state| {
                state.end_tampering(false);
                state.expire_snapshots();
                state.outbox.dropped
            });
            if dropped > reported && Instant::now() >= report_due {
                log::warn!(
                    "the outbox is full, and has dropped its oldest events, {dropped} so far; \
                     get the broker to take them, or raise mqtt.outbox-size"
                );
                (reported, report_due) = (dropped, Instant::now() + DROP_REPORTS);
            }
        }
    }

    /// The state has all that the log had by then.
    fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.catch_up();
        state
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.send_replace(());
        result
    }

    async fn wait_until(&self, ready: impl Fn(&State) -> bool) {
        let mut changes = self.changed.subscribe();
        while !ready(&self.lock()) && changes.changed().await.is_ok() {}
    }

    /// Takes over the node's name, `[mqtt]`, and the cameras with their lines and zones, after the
    /// log has. The topics of those that are gone are cleared. The connection stays unless its
    /// settings changed.
    pub(crate) fn configure(&self, config: &Config) {
        self.change(|state| state.configure(config));
    }

    /// The caller sets the pace. Only the latest list waits for a slow broker.
    pub(crate) fn tracks(&self, camera: &str, time: SystemTime, at: Position, tracks: &[Track]) {
        let payload = to_json(&Tracks {
            time,
            frame: at.frame,
            stream_time: at.stream_time(),
            tracks,
        });
        self.change(|state| {
            state.count_labels(camera, tracks);
            let topic = state.route.topics.camera(camera, "tracks");
            state.latest.put(Class::Live, topic, &payload);
        });
    }

    /// Takes a line for each problem. Only a change is sent.
    pub(crate) fn health(&self, problems: &[String]) {
        let ok = problems.is_empty();
        self.put_on_node(Class::State, "health", &Health { ok, problems });
    }

    pub(crate) fn stats(&self, device: &str, cameras: BTreeMap<Name, CameraState>) {
        let (time, outbox) = (SystemTime::now(), self.lock().outbox_status());
        self.put_on_node(
            Class::Live,
            "stats",
            &Statistics {
                time,
                device,
                cameras,
                outbox,
            },
        );
    }

    fn put_on_node(&self, class: Class, leaf: &str, payload: &impl Serialize) {
        let text = to_json(payload);
        self.change(|state| (state.latest).put(class, state.route.topics.node(leaf), &text));
    }

    pub(crate) fn status(&self) -> Status {
        let state = self.lock();
        Status {
            broker: state.broker.clone(),
            outbox: state.outbox_status(),
        }
    }

    pub(crate) fn backlog(&self) -> Backlog {
        self.lock().backlog()
    }
}
