//! What is yet to be sent, and how the log's updates and the config change that. No I/O.

mod report;
mod retained;
mod snapshots;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::latest::LatestValues;
use super::layout::{Announced, Layout, Memo, Retained};
use super::message::{Class, Message};
use super::outbox::Outbox;
use super::refusals::RefusedTopics;
use super::route::Route;
use super::status::Broker;
use crate::config::Config;
use crate::event::Kind;
use crate::event_log::{Entry, EventLog, Subscription, Update};

/// Of the place in the log. The broker and standard output share one, as either stands in for the
/// other: what waited for a broker that was removed is printed.
pub(super) const NAME: &str = "delivery";
/// Tampering has no end event, so its topic is `ON` for this long.
const TAMPER_HOLD: Duration = Duration::from_secs(60);

pub(super) struct State {
    log: EventLog,
    pub(super) subscription: Subscription,
    pub(super) route: Arc<Route>,
    pub(super) broker: Option<Broker>,
    pub(super) outbox: Outbox,
    pub(super) latest: LatestValues,
    pub(super) refused: RefusedTopics,
    /// Snapshots that were asked for: how many are being read, and the answers yet to be sent.
    pub(super) open_requests: usize,
    pub(super) replies: VecDeque<Message>,
    announced: BTreeMap<String, Announced>,
    /// By camera, the labels of its present tracks.
    labels: BTreeMap<String, Vec<String>>,
    /// By camera, when it was last tampered with, for `TAMPER_HOLD`.
    tampered: BTreeMap<String, Instant>,
    /// `history.keep`.
    pub(super) snapshot_lifetime: Duration,
}

impl State {
    pub(super) fn new(config: &Config, log: &EventLog) -> Self {
        let (route, mut subscription) = (Route::new(config), log.subscribe(NAME));
        let (mut memo, mut latest) = (
            log.memo::<Memo>(NAME).unwrap_or_default(),
            LatestValues::default(),
        );
        // The last release kept no note of its snapshots.
        if log.memo::<Retained>(retained::RETAINED_MEMO).is_none() && route.mqtt.is_some() {
            (memo.cameras.values_mut()).for_each(|it| it.pictured = Some(log.vouched_now()));
        }
        memo.erasures
            .into_iter()
            .for_each(|topic| latest.erase(topic));
        Self {
            log: log.clone(),
            outbox: Outbox::new(
                std::mem::take(&mut subscription.backlog),
                route.outbox_size(),
            ),
            subscription,
            broker: route.mqtt.as_ref().map(Broker::untried),
            route: Arc::new(route),
            latest,
            refused: RefusedTopics::default(),
            open_requests: 0,
            replies: VecDeque::new(),
            announced: memo.cameras,
            labels: BTreeMap::new(),
            tampered: BTreeMap::new(),
            snapshot_lifetime: config.history.keep(),
        }
    }

    pub(super) fn configure(&mut self, config: &Config) {
        let route = Route::new(config);
        if route != *self.route {
            self.broker = route.mqtt.as_ref().map(Broker::untried);
            self.route = Arc::new(route);
            self.latest.retain(|class| class == Class::Erase);
            self.refused = RefusedTopics::default();
        }
        self.outbox.capacity = self.route.outbox_size();
        self.snapshot_lifetime = config.history.keep();
        let before = self.retained_topics();
        self.publish_node();
        let is_gone = |name: &String, _: &mut _| !config.cameras.contains_key(name.as_str());
        for (name, _) in Vec::from_iter(self.announced.extract_if(.., is_gone)) {
            self.withdraw_camera(&name);
        }
        for (name, camera) in &config.cameras {
            self.publish_camera(name, Layout::of(camera));
        }
        self.erase_leftovers(before);
        self.expire_snapshots();
        self.save_memo();
    }

    pub(super) fn note_connection(&mut self, outcome: Result<(), String>) {
        if let Some(broker) = &mut self.broker {
            (broker.connected, broker.problem) = (outcome.is_ok(), outcome.err());
        }
    }

    fn save_memo(&self) {
        let (cameras, erasures) = (self.announced.clone(), self.latest.erasures());
        self.log.set_memo(NAME, &Memo { cameras, erasures });
    }

    /// Reads the log up to its head.
    pub(super) fn catch_up(&mut self) {
        while let Ok(update) = self.subscription.updates.try_recv() {
            match update {
                Update::Alert(alert) => {
                    let camera = &alert.entry.camera;
                    if alert.event.kind == Kind::Tamper {
                        self.tampered.insert(camera.clone(), Instant::now());
                        self.publish_state(camera);
                    }
                    if let Some(jpeg) = alert.snapshot.clone() {
                        self.queue_snapshot(&alert.entry, jpeg);
                    }
                    for dropped in self.outbox.push(alert.entry.clone()) {
                        self.subscription.settle(dropped);
                    }
                }
                Update::Camera(name) => self.publish_state(&name),
                Update::Stored(id) => self.outbox.stored_through = id,
                Update::Redated(redating) => {
                    self.outbox
                        .entries()
                        .for_each(|entry| entry.redate(&redating));
                }
            }
        }
    }

    /// False if the entry is gone already, or has to be sent again after an earlier one.
    pub(super) fn acknowledge(&mut self, entry: &Entry) -> bool {
        let is_delivered = self.outbox.acknowledge(entry);
        if is_delivered {
            self.subscription.settle(entry.id);
        }
        is_delivered
    }

    /// Turns `tamper` topics `OFF` that are due, or on a stop all.
    pub(super) fn end_tampering(&mut self, is_stopping: bool) {
        let is_over = |_: &_, at: &mut Instant| is_stopping || at.elapsed() >= TAMPER_HOLD;
        for (camera, _) in Vec::from_iter(self.tampered.extract_if(.., is_over)) {
            self.publish_state(&camera);
        }
    }
}
