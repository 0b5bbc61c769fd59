//! Keeps the retained topics in step with the cameras: their state, discovery, and erasure.

use std::collections::{BTreeMap, BTreeSet};

use super::State;
use crate::delivery::layout::{Announced, Layout, Retained};
use crate::delivery::message::{Class, Message};
use crate::delivery::payloads::{LabelCounts, ZoneCount};
use crate::delivery::topics::{availability, switch};
use crate::event::Track;
use crate::to_json;

pub(super) const RETAINED_MEMO: &str = "retained";
/// A camera's retained topics, apart from those of its lines, zones and labels.
const LEAVES: [&str; 6] = [
    "status",
    "motion",
    "armed",
    "loitering",
    "tamper",
    "snapshot",
];

impl State {
    /// All that is retained for the node and the announced cameras, under the present route.
    pub(super) fn retained_topics(&self) -> BTreeSet<String> {
        let (topics, discovery) = (&self.route.topics, self.route.discovery());
        let mut all = BTreeSet::from(["status", "health"].map(|leaf| topics.node(leaf)));
        all.extend(discovery.as_ref().map(|it| it.node_topic()));
        for (camera, Announced { layout, .. }) in &self.announced {
            all.extend(LEAVES.map(|leaf| topics.camera(camera, leaf)));
            all.extend(layout.lines.iter().map(|line| topics.line(camera, line)));
            all.extend(layout.zones.iter().map(|zone| topics.zone(camera, zone)));
            all.extend((layout.labels.first()).map(|_| topics.camera(camera, "labels")));
            all.extend(discovery.as_ref().map(|it| it.camera_topic(camera)));
        }
        all
    }

    /// Clears what is no longer wanted: of the topics `before`, and of those that earlier settings
    /// left, such as another prefix.
    pub(super) fn erase_leftovers(&mut self, mut before: BTreeSet<String>) {
        let topics = self.retained_topics();
        if let Some(mqtt) = &self.route.mqtt {
            let now = Retained {
                broker: mqtt.url.to_string(),
                node: self.route.node.clone(),
                topics: topics.clone(),
            };
            // Under another name this may be a clone, whose original still uses those topics.
            let earlier = (self.log.memo::<Retained>(RETAINED_MEMO))
                .filter(|it| it.node == now.node && it.broker == now.broker);
            before.extend(earlier.into_iter().flat_map(|it| it.topics));
            self.log.set_memo(RETAINED_MEMO, &now);
        }
        (before.difference(&topics)).for_each(|topic| self.erase(topic.clone()));
    }

    pub(super) fn publish_node(&mut self) {
        let status = self.route.topics.node("status");
        (self.latest).put(Class::NodeStatus, status, availability(true));
        if let Some(discovery) = self.route.discovery() {
            let payload = discovery.node_payload();
            (self.latest).put(Class::Discovery, discovery.node_topic(), &payload);
        }
    }

    pub(super) fn publish_camera(&mut self, camera: &str, layout: Layout) {
        let announced = self.announced.entry(camera.to_owned()).or_default();
        if let Some(discovery) = self.route.discovery() {
            announced.retired = announced.retired.with(&announced.layout).without(&layout);
            let payload = discovery.camera_payload(camera, &layout, &announced.retired);
            (self.latest).put(Class::Discovery, discovery.camera_topic(camera), &payload);
        }
        announced.layout = layout;
        self.publish_labels(camera);
        self.publish_state(camera);
    }

    /// Of a camera that is gone, only events are still sent.
    pub(super) fn withdraw_camera(&mut self, camera: &str) {
        let topics = &self.route.topics;
        self.outbox.clear_snapshots(camera);
        self.latest.forget(&topics.camera(camera, "tracks"));
        let (own, events) = (topics.camera(camera, ""), topics.events(camera));
        (self.refused).clear_unless(|topic| !topic.starts_with(&own) || topic == events);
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
            self.latest
                .put(Class::State, topic, &to_json(&LabelCounts(counts)));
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
        for (zone, &count) in &status.zones {
            put(topics.zone(camera, zone), &to_json(&ZoneCount { count }));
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
