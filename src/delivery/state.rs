//! Everything that delivery knows, and how events and commands change it. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::board::{Board, Class};
use super::discovery::Discovery;
use super::holds::Holds;
use super::ledger::{Layout, Ledger};
use super::outbox::Outbox;
use super::status::{self, Backlog, Status};
use super::store::{Changes, Stored};
use super::to_json;
use super::topics::{Topics, availability, switch};
use crate::config::{Config, Mqtt};
use crate::event::Event;

/// Where messages go. A change of it takes a new connection.
#[derive(Clone, PartialEq)]
pub(super) struct Route {
    pub(super) node: String,
    pub(super) mqtt: Option<Mqtt>,
    pub(super) topics: Topics,
}

impl Route {
    fn new(config: &Config) -> Self {
        let prefix = config
            .mqtt
            .as_ref()
            .map_or(Mqtt::DEFAULT_PREFIX, |mqtt| &mqtt.prefix);
        Self {
            node: config.node.to_string(),
            mqtt: config.mqtt.clone(),
            topics: Topics::new(prefix, &config.node),
        }
    }

    pub(super) fn discovery(&self) -> Option<Discovery<'_>> {
        let mqtt = self.mqtt.as_ref().filter(|mqtt| mqtt.discovery)?;
        Some(Discovery {
            prefix: &mqtt.discovery_prefix,
            node: &self.node,
            topics: &self.topics,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Connection {
    Starting,
    Up,
    Down(String),
}

pub(super) struct State {
    pub(super) route: Arc<Route>,
    pub(super) connection: Connection,
    pub(super) outbox: Outbox,
    pub(super) board: Board,
    pub(super) holds: Holds,
    pub(super) disk_problem: Option<String>,
    /// For how long the write that is under way has been waited for.
    pub(super) disk_wait: Option<Duration>,
    pub(super) stopping: bool,
    pub(super) sending_ended: bool,
    pub(super) keeping_ended: bool,
    ledgers: BTreeMap<String, Ledger>,
    /// Cameras whose ledger differs from the disk's.
    unsaved: BTreeSet<String>,
    online: BTreeSet<String>,
    /// By camera, the lines and zones that Home Assistant is told to remove.
    retired: BTreeMap<String, Layout>,
}

impl State {
    pub(super) fn new(config: &Config, stored: Stored) -> Self {
        let mut state = Self {
            route: Arc::new(Route::new(config)),
            connection: Connection::Starting,
            outbox: Outbox::new(stored.events, outbox_size(config)),
            board: Board::default(),
            holds: Holds::default(),
            disk_problem: None,
            disk_wait: None,
            stopping: false,
            sending_ended: false,
            keeping_ended: false,
            ledgers: stored.ledgers,
            unsaved: BTreeSet::new(),
            online: BTreeSet::new(),
            retired: BTreeMap::new(),
        };
        for camera in state.known_cameras() {
            state.end_open_starts(&camera, "restart");
        }
        state.configure(config);
        state
    }

    pub(super) fn configure(&mut self, config: &Config) {
        let route = Route::new(config);
        if route != *self.route {
            self.route = Arc::new(route);
            self.connection = Connection::Starting;
            self.board = Board::default();
            self.holds = Holds::default();
        }
        self.outbox.capacity = outbox_size(config);
        let route = Arc::clone(&self.route);
        self.board.put_text(
            Class::NodeStatus,
            route.topics.node("status"),
            availability(true),
        );
        if let Some(discovery) = route.discovery() {
            self.board.put_text(
                Class::Discovery,
                discovery.node_topic(),
                &discovery.node_payload(),
            );
        }
        for camera in self.known_cameras() {
            if !config.cameras.contains_key(camera.as_str()) {
                self.remove_camera(&camera);
            }
        }
        for (name, camera) in &config.cameras {
            let layout = Layout {
                lines: camera.lines.keys().map(ToString::to_string).collect(),
                zones: camera.zones.keys().map(ToString::to_string).collect(),
            };
            self.lay_out(name, layout);
        }
    }

    fn known_cameras(&self) -> Vec<String> {
        self.ledgers.keys().cloned().collect()
    }

    fn ledger_mut(&mut self, camera: &str) -> &mut Ledger {
        self.unsaved.insert(camera.to_owned());
        self.ledgers.entry(camera.to_owned()).or_default()
    }

    /// The ledger of a camera that the config has.
    fn listed(&self, camera: &str) -> Option<&Ledger> {
        self.ledgers
            .get(camera)
            .filter(|ledger| ledger.layout.is_some())
    }

    fn lay_out(&mut self, camera: &str, layout: Layout) {
        let old = self
            .ledger_mut(camera)
            .layout
            .replace(layout.clone())
            .unwrap_or_default();
        let retired = self.retired.entry(camera.to_owned()).or_default();
        let gone = old.without(&layout);
        *retired = retired.with(&gone).without(&layout);
        if let Some(discovery) = self.route.discovery() {
            let payload = discovery.camera_payload(camera, &layout, retired);
            self.board
                .put_text(Class::Discovery, discovery.camera_topic(camera), &payload);
        }
        self.erase_counts(camera, &gone);
        self.show_state(camera);
    }

    fn remove_camera(&mut self, camera: &str) {
        self.end_open_starts(camera, "stop");
        let Some(layout) = self.ledger_mut(camera).layout.take() else {
            return;
        };
        self.online.remove(camera);
        self.erase_counts(camera, &layout);
        for leaf in ["status", "motion", "armed", "snapshot"] {
            self.board.erase(self.route.topics.camera(camera, leaf));
        }
        if let Some(discovery) = self.route.discovery() {
            self.board.erase(discovery.camera_topic(camera));
        }
    }

    fn erase_counts(&mut self, camera: &str, gone: &Layout) {
        for line in &gone.lines {
            self.board.erase(self.route.topics.line(camera, line));
        }
        for zone in &gone.zones {
            self.board.erase(self.route.topics.zone(camera, zone));
        }
    }

    /// Puts the camera's retained state on the board, which passes on only what changed.
    fn show_state(&mut self, camera: &str) {
        let Some(status) = self.camera_status(camera) else {
            return;
        };
        let topics = &self.route.topics;
        let mut show = |topic, text: &str| self.board.put_text(Class::State, topic, text);
        show(
            topics.camera(camera, "status"),
            availability(self.online.contains(camera)),
        );
        show(topics.camera(camera, "armed"), switch(status.armed));
        show(topics.camera(camera, "motion"), switch(status.motion));
        for (zone, count) in &status.zones {
            show(
                topics.zone(camera, zone),
                &to_json(&json!({ "count": count })),
            );
        }
        for (line, count) in &status.lines {
            show(topics.line(camera, line), &to_json(count));
        }
    }

    pub(super) fn record(&mut self, event: Event) -> Option<Event> {
        let camera = event.camera.clone();
        let numbered = self.ledger_mut(&camera).enter(event);
        if let Some(event) = &numbered {
            self.outbox.push(&camera, to_json(event));
        }
        self.show_state(&camera);
        numbered
    }

    fn end_open_starts(&mut self, camera: &str, reason: &str) {
        let ledger = self.ledgers.get(camera);
        for end in ledger.map_or(Vec::new(), |ledger| {
            ledger.owed_ends(&self.route.node, camera, reason)
        }) {
            self.record(end);
        }
    }

    pub(super) fn set_online(&mut self, camera: &str, online: bool) {
        if online && !self.stopping {
            self.online.insert(camera.to_owned());
        } else {
            self.online.remove(camera);
        }
        self.show_state(camera);
    }

    pub(super) fn set_armed(&mut self, camera: &str, armed: bool) -> bool {
        let listed = self.listed(camera).is_some();
        if listed {
            self.ledger_mut(camera).disarmed = !armed;
            self.show_state(camera);
        }
        listed
    }

    pub(super) fn show_tracks(&mut self, camera: &str, payload: String) {
        self.board.put_text(
            Class::Live,
            self.route.topics.camera(camera, "tracks"),
            &payload,
        );
    }

    pub(super) fn show_snapshot(&mut self, camera: &str, jpeg: Arc<[u8]>) {
        if self.listed(camera).is_some_and(|ledger| !ledger.disarmed) {
            self.board.put(
                Class::Snapshot,
                self.route.topics.camera(camera, "snapshot"),
                jpeg,
            );
        }
    }

    pub(super) fn show_stats(&mut self, payload: String) {
        self.board
            .put_text(Class::Live, self.route.topics.node("stats"), &payload);
    }

    pub(super) fn begin_stop(&mut self) {
        self.stopping = true;
        for camera in self.known_cameras() {
            self.end_open_starts(&camera, "stop");
            self.set_online(&camera, false);
        }
    }

    pub(super) fn has_changes(&self) -> bool {
        self.outbox.has_changes() || !self.unsaved.is_empty()
    }

    /// What the disk lacks, or with `everything` all that it should hold.
    pub(super) fn take_changes(&mut self, everything: bool) -> Changes {
        let unsaved = mem::take(&mut self.unsaved);
        let (added, removed) = self.outbox.take_changes(everything);
        let ledgers = self
            .ledgers
            .iter()
            .filter(|(camera, _)| everything || unsaved.contains(*camera));
        let ledgers = ledgers
            .map(|(camera, ledger)| (camera.clone(), ledger.clone()))
            .collect();
        Changes {
            everything,
            added,
            removed,
            ledgers,
        }
    }

    /// No event is left that could be sent now, or once it is stored.
    pub(super) fn is_flushed(&self) -> bool {
        self.outbox.fronts().all(|entry| {
            self.holds
                .is_resting(&self.route.topics.events(&entry.camera))
        })
    }

    pub(super) fn backlog(&self) -> Backlog {
        let hopeless = |camera| self.holds.is_hopeless(&self.route.topics.events(camera));
        if self.outbox.depth() == 0 {
            Backlog::Delivered
        } else if self.outbox.fronts().all(|entry| hopeless(&entry.camera)) {
            Backlog::Refused
        } else {
            Backlog::Waiting
        }
    }

    pub(super) fn status(&self) -> Status {
        let broker = self.route.mqtt.as_ref().map(|mqtt| status::Broker {
            address: mqtt.url.to_string(),
            connected: self.connection == Connection::Up,
            problem: match &self.connection {
                Connection::Down(problem) => Some(problem.clone()),
                Connection::Starting | Connection::Up => None,
            },
        });
        let cameras = self
            .ledgers
            .keys()
            .filter_map(|name| Some((name.clone(), self.camera_status(name)?)));
        Status {
            broker,
            outbox: self.outbox_status(),
            cameras: cameras.collect(),
        }
    }

    pub(super) fn outbox_status(&self) -> status::Outbox {
        status::Outbox {
            depth: self.outbox.depth(),
            capacity: self.outbox.capacity,
            delivered: self.outbox.delivered,
            dropped: self.outbox.dropped,
            disk_problem: self.disk_problem.clone(),
            refused: self.holds.refusals(),
        }
    }

    fn camera_status(&self, camera: &str) -> Option<status::Camera> {
        let ledger = self.ledgers.get(camera)?;
        let layout = ledger.layout.as_ref()?;
        Some(status::Camera {
            armed: !ledger.disarmed,
            motion: ledger.has_motion(),
            zones: layout
                .zones
                .iter()
                .map(|zone| (zone.clone(), ledger.occupancy(zone)))
                .collect(),
            lines: layout
                .lines
                .iter()
                .map(|line| (line.clone(), ledger.count(line)))
                .collect(),
        })
    }
}

fn outbox_size(config: &Config) -> usize {
    config
        .mqtt
        .as_ref()
        .map_or(Mqtt::DEFAULT_OUTBOX_SIZE, |mqtt| mqtt.outbox_size)
}
