//! Home Assistant's device discovery: one device for the node, and one for each camera.

use serde_json::{Map, Value, json};

use super::ledger::Layout;
use super::topics::Topics;
use crate::event::Kind;

/// Home Assistant drops an event whose type it was not told of.
const EVENT_TYPES: [Kind; 11] = [
    Kind::MotionStart,
    Kind::MotionEnd,
    Kind::TrackStart,
    Kind::TrackEnd,
    Kind::ZoneEnter,
    Kind::ZoneExit,
    Kind::Loiter,
    Kind::LineCross,
    Kind::Tamper,
    Kind::CameraOffline,
    Kind::CameraOnline,
];

pub(super) struct Discovery<'a> {
    pub(super) prefix: &'a str,
    pub(super) node: &'a str,
    pub(super) topics: &'a Topics,
}

impl Discovery<'_> {
    /// Where Home Assistant says `online` when it has started.
    pub(super) fn birth_topic(&self) -> String {
        format!("{}/status", self.prefix)
    }

    pub(super) fn node_topic(&self) -> String {
        format!("{}/device/{}/config", self.prefix, self.node_id())
    }

    pub(super) fn camera_topic(&self, camera: &str) -> String {
        format!("{}/device/{}/config", self.prefix, self.camera_id(camera))
    }

    fn node_id(&self) -> String {
        identifier(self.topics.base())
    }

    fn camera_id(&self, camera: &str) -> String {
        identifier(&self.topics.node(camera))
    }

    pub(super) fn node_payload(&self) -> String {
        let id = self.node_id();
        let stats = self.topics.node("stats");
        let components = json!({
            "status": {
                "p": "binary_sensor", "name": "Status", "device_class": "connectivity",
                "entity_category": "diagnostic", "state_topic": self.topics.node("status"),
                "payload_on": "online", "payload_off": "offline",
                "unique_id": format!("{id}__status"),
            },
            "dropped": {
                "p": "sensor", "name": "Dropped events", "state_class": "total_increasing",
                "entity_category": "diagnostic", "state_topic": stats,
                "value_template": "{{ value_json.outbox.dropped }}",
                "unique_id": format!("{id}__dropped"),
            },
        });
        let device = json!({"ids": [id], "name": self.node, "mf": "flowsentry", "mdl": "Node", "sw": VERSION});
        json!({"dev": device, "o": origin(), "cmps": components}).to_string()
    }

    /// `retired` has the lines and zones whose entities are to go.
    pub(super) fn camera_payload(&self, camera: &str, layout: &Layout, retired: &Layout) -> String {
        let id = self.camera_id(camera);
        let node_is_online = json!({"topic": self.topics.node("status")});
        let camera_is_online = json!({"topic": self.topics.camera(camera, "status")});
        let mut components = Map::new();
        for (key, component) in self.counters(camera, retired) {
            // A component with nothing but its platform is removed.
            components.insert(key, json!({"p": component["p"]}));
        }
        for (key, mut component) in self
            .fixed(camera)
            .into_iter()
            .chain(self.counters(camera, layout))
        {
            // The switch, the last picture and `camera_offline` matter most when the camera is away.
            component["availability"] = match key.as_str() {
                "armed" | "events" | "snapshot" | "status" => json!([node_is_online]),
                _ => json!([node_is_online, camera_is_online]),
            };
            component["availability_mode"] = json!("all");
            component["unique_id"] = json!(format!("{id}__{key}"));
            components.insert(key, component);
        }
        let device = json!({
            "ids": [id], "name": camera, "mf": "flowsentry", "mdl": "Camera", "sw": VERSION,
            "via_device": self.node_id(),
        });
        json!({"dev": device, "o": origin(), "cmps": components}).to_string()
    }

    /// The entities that every camera has.
    fn fixed(&self, camera: &str) -> [(String, Value); 5] {
        let topic = |leaf| self.topics.camera(camera, leaf);
        [
            ("status", json!({
                "p": "binary_sensor", "name": "Status", "device_class": "connectivity",
                "entity_category": "diagnostic", "state_topic": topic("status"),
                "payload_on": "online", "payload_off": "offline",
            })),
            ("motion", json!({
                "p": "binary_sensor", "name": "Motion", "device_class": "motion",
                "state_topic": topic("motion"),
            })),
            ("events", json!({
                "p": "event", "name": "Event", "state_topic": topic("events"), "qos": 1,
                "event_types": EVENT_TYPES,
                "value_template": "{{ dict(value_json, event_type=value_json.type) | to_json }}",
            })),
            ("snapshot", json!({
                "p": "image", "name": "Snapshot", "image_topic": topic("snapshot"),
                "content_type": "image/jpeg",
            })),
            ("armed", json!({
                "p": "switch", "name": "Armed", "icon": "mdi:shield-home", "qos": 1,
                "state_topic": topic("armed"), "command_topic": self.topics.arm_command(camera),
            })),
        ]
        .map(|(key, component)| (key.to_owned(), component))
    }

    /// Two entities for each zone and each line.
    fn counters(&self, camera: &str, layout: &Layout) -> Vec<(String, Value)> {
        let mut components = Vec::new();
        for zone in &layout.zones {
            let (key, topic) = (identifier(zone), self.topics.zone(camera, zone));
            let occupancy = json!({
                "p": "binary_sensor", "name": format!("{zone} occupancy"),
                "device_class": "occupancy", "state_topic": topic,
                "value_template": "{{ 'ON' if value_json.count > 0 else 'OFF' }}",
            });
            let count = json!({
                "p": "sensor", "name": format!("{zone} count"), "state_class": "measurement",
                "state_topic": topic, "value_template": "{{ value_json.count }}",
            });
            components.push((format!("zone_{key}_occupancy"), occupancy));
            components.push((format!("zone_{key}_count"), count));
        }
        for line in &layout.lines {
            for way in ["left_to_right", "right_to_left"] {
                let count = json!({
                    "p": "sensor", "name": format!("{line} {}", way.replace('_', " ")),
                    "state_class": "total_increasing", "state_topic": self.topics.line(camera, line),
                    "value_template": format!("{{{{ value_json.{way} }}}}"),
                });
                components.push((format!("line_{}_{way}", identifier(line)), count));
            }
        }
        components
    }
}

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn origin() -> Value {
    json!({"name": "flowsentry", "sw": VERSION})
}

/// Home Assistant allows only ASCII letters, digits, `-` and `_` in an id. Two different texts
/// never share one: `/` becomes `_`, `-` becomes `--`, and any other byte `-` and its hex digits.
pub(super) fn identifier(text: &str) -> String {
    text.bytes()
        .map(|byte| match byte {
            b'/' => "_".to_owned(),
            b'-' => "--".to_owned(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("-{byte:02x}"),
        })
        .collect()
}
