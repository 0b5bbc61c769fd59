//! Keeps the retained topics in step with the cameras: their state, discovery, and erasure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;

use super::State;
use crate::delivery::layout::{Layout, Retained};
use crate::delivery::message::{Class, Message};
use crate::delivery::topics::{availability, switch};
use crate::event::Track;
use crate::to_json;

pub(super) const RETAINED_MEMO: &str = "retained";
/// A camera's retained topics, apart from those of its lines and zones.
const LEAVES: [&str; 6] = [
    "status",
    "motion",
    "armed",
    "loitering",
    "tamper",
    "snapshot",
];

impl State {
    pub(in crate::delivery) fn publish_health(&mut self) {
        if let Some(payload) = &self.health {
            (self.latest).put(Class::State, self.route.topics.node("health"), payload);
        }
    }

    /// Clears what earlier settings left: the topics under another prefix, and Home Assistant's devices.
    pub(super) fn erase_leftovers(&mut self) {
        let route = Arc::clone(&self.route);
        let before = self.log.memo::<Retained>(RETAINED_MEMO);
        let Some(broker) = route.mqtt.as_ref().map(|mqtt| mqtt.url.to_string()) else {
            return;
        };
        let snapshots =
            (self.announced.keys()).map(|camera| route.topics.camera(camera, "snapshot"));
        let topics = BTreeSet::from_iter(
            (self.latest.retained().chain(snapshots)).chain([route.topics.node("health")]),
        );
        // Under another name this may be a clone, whose original still uses those topics.
        for before in before
            .iter()
            .filter(|before| before.node == route.node && before.broker == broker)
        {
            (before.topics.difference(&topics)).for_each(|topic| self.latest.erase(topic.clone()));
        }
        let node = route.node.clone();
        self.log.set_memo(
            RETAINED_MEMO,
            &Retained {
                broker,
                node,
                topics,
            },
        );
    }

    pub(super) fn publish_node(&mut self) {
        self.publish_health();
        let Self { route, latest, .. } = self;
        latest.put(
            Class::NodeStatus,
            route.topics.node("status"),
            availability(true),
        );
        if let Some(discovery) = route.discovery() {
            latest.put(
                Class::Discovery,
                discovery.node_topic(),
                &discovery.node_payload(),
            );
        }
    }

    pub(super) fn publish_camera(&mut self, camera: &str, layout: Layout) {
        let route = Arc::clone(&self.route);
        let announced = self.announced.entry(camera.to_owned()).or_default();
        let gone = announced.layout.without(&layout);
        if let Some(discovery) = route.discovery() {
            announced.retired = announced.retired.with(&gone).without(&layout);
            let payload = discovery.camera_payload(camera, &layout, &announced.retired);
            (self.latest).put(Class::Discovery, discovery.camera_topic(camera), &payload);
        }
        announced.layout = layout;
        self.erase_counts(camera, &gone);
        self.publish_labels(camera);
        self.publish_state(camera);
    }

    pub(super) fn withdraw_camera(&mut self, camera: &str, layout: &Layout) {
        let route = Arc::clone(&self.route);
        self.outbox.clear_snapshots(camera);
        self.latest.forget(&route.topics.camera(camera, "tracks"));
        let (own, events) = (route.topics.camera(camera, ""), route.topics.events(camera));
        self.refused
            .clear_unless(|topic| !topic.starts_with(&own) || topic == events);
        self.erase_counts(camera, layout);
        for leaf in LEAVES {
            self.erase(route.topics.camera(camera, leaf));
        }
        if let Some(discovery) = route.discovery() {
            self.erase(discovery.camera_topic(camera));
        }
    }

    fn erase_counts(&mut self, camera: &str, gone: &Layout) {
        for line in &gone.lines {
            self.erase(self.route.topics.line(camera, line));
        }
        for zone in &gone.zones {
            self.erase(self.route.topics.zone(camera, zone));
        }
        if !gone.labels.is_empty() {
            self.erase(self.route.topics.camera(camera, "labels"));
        }
    }

    pub(in crate::delivery) fn count_labels(&mut self, camera: &str, tracks: &[Track]) {
        let labels = tracks
            .iter()
            .filter_map(|track| Some(track.label?.as_str().to_lowercase()));
        self.labels.insert(camera.to_owned(), labels.collect());
        self.publish_labels(camera);
    }

    fn publish_labels(&mut self, camera: &str) {
        let known = self.announced.get(camera).map(|it| &it.layout.labels);
        let present = || self.labels.get(camera).into_iter().flatten();
        let count = |label| (label, present().filter(|other| *other == label).count());
        let counts = BTreeMap::from_iter(known.into_iter().flatten().map(count));
        if !counts.is_empty() {
            let topic = self.route.topics.camera(camera, "labels");
            self.latest.put(Class::State, topic, &to_json(&counts));
        }
    }

    pub(super) fn erase(&mut self, topic: String) {
        if self.route.mqtt.is_some() {
            self.latest.erase(topic);
        } else {
            self.latest.forget(&topic);
        }
    }

    /// Only what has changed is sent.
    pub(super) fn publish_state(&mut self, camera: &str) {
        let Some(status) = self.log.summary(camera) else {
            return;
        };
        let topics = &self.route.topics;
        let mut put = |topic, text: &str| self.latest.put(Class::State, topic, text);
        for (leaf, text) in [
            ("status", availability(status.is_online)),
            ("armed", switch(status.armed)),
            ("motion", switch(status.motion)),
            ("loitering", switch(status.has_loiterer)),
            ("tamper", switch(self.tampered.contains_key(camera))),
        ] {
            put(topics.camera(camera, leaf), text);
        }
        for (zone, count) in &status.zones {
            put(
                topics.zone(camera, zone),
                &to_json(&json!({ "count": count })),
            );
        }
        for (line, count) in &status.lines {
            put(topics.line(camera, line), &to_json(count));
        }
    }

    /// What was stored until the broker had this message need not be stored any more.
    pub(in crate::delivery) fn settle_retained(&mut self, message: &Message) {
        if !self.latest.has(message) {
            return;
        }
        if message.class == Class::Erase {
            self.latest.forget(&message.topic);
        } else if let (Class::Discovery, Some(discovery)) = (message.class, self.route.discovery())
        {
            for (camera, announced) in &mut self.announced {
                if discovery.camera_topic(camera) == message.topic {
                    announced.retired = Layout::default();
                }
            }
        } else {
            return;
        }
        self.save_memo();
    }
}
