//! Home Assistant's device discovery: one device for the node, and one for each camera.

use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::layout::Layout;
use super::topics::Topics;
use crate::event::Kind;

pub(super) struct Discovery<'a> {
    pub(super) prefix: &'a str,
    pub(super) node: &'a str,
    pub(super) topics: &'a Topics,
    pub(super) has_snapshots: bool,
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
        let mut components = json!({
            "status": connectivity(self.topics.node("status")),
            "health": {
                "p": "binary_sensor", "name": "Problem", "device_class": "problem",
                "state_topic": self.topics.node("health"),
                "value_template": "{{ 'OFF' if value_json.ok else 'ON' }}",
                "json_attributes_topic": self.topics.node("health"),
                "availability_topic": self.topics.node("status"),
            },
            "dropped": {
                "p": "sensor", "name": "Dropped events", "state_class": "total_increasing",
                "entity_category": "diagnostic", "state_topic": self.topics.node("stats"),
                "value_template": "{{ value_json.outbox.dropped }}",
            },
        });
        for (key, component) in components.as_object_mut().into_iter().flatten() {
            component["unique_id"] = json!(format!("{id}__{key}"));
        }
        let device = json!({"ids": [id], "name": self.node, "mf": "flowsentry", "mdl": "Node", "sw": VERSION});
        json!({"dev": device, "o": origin(), "cmps": components}).to_string()
    }

    /// `retired` has the lines and zones whose entities are to go.
    pub(super) fn camera_payload(&self, camera: &str, layout: &Layout, retired: &Layout) -> String {
        let id = self.camera_id(camera);
        let node_is_online = json!({"topic": self.topics.node("status")});
        let camera_is_online = json!({"topic": self.topics.camera(camera, "status")});
        let mut components = Map::new();
        for (key, component) in self.drawn(camera, retired) {
            // A component with nothing but its platform is removed.
            components.insert(key, json!({"p": component["p"]}));
        }
        for (key, mut component) in self.fixed(camera).chain(self.drawn(camera, layout)) {
            if component["p"] == "image" && !self.has_snapshots {
                components.insert(key, json!({"p": "image"}));
                continue;
            }
            // Only a measurement is unknown while the camera is away.
            let is_measured = matches!(component["p"].as_str(), Some("sensor" | "binary_sensor"))
                && !matches!(key.as_str(), "status" | "tamper");
            component["availability"] = match is_measured {
                true => json!([node_is_online, camera_is_online]),
                false => json!([node_is_online]),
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
    fn fixed(&self, camera: &str) -> impl Iterator<Item = (String, Value)> {
        let topic = |leaf| self.topics.camera(camera, leaf);
        let sensor = |name, class, leaf| {
            json!({
                "p": "binary_sensor", "name": name, "device_class": class,
                "state_topic": topic(leaf),
            })
        };
        let kinds = Vec::from_iter(Kind::VARIANTS.iter().filter(|kind| kind.is_published()));
        let components = json!({
            "status": connectivity(topic("status")),
            "motion": sensor("Motion", "motion", "motion"),
            "loitering": sensor("Loitering", "occupancy", "loitering"),
            "tamper": sensor("Tamper", "tamper", "tamper"),
            "events": {
                "p": "event", "name": "Event", "state_topic": topic("events"), "qos": 1,
                "event_types": kinds, "value_template": AS_EVENT,
            },
            "snapshot": {
                "p": "image", "name": "Snapshot", "image_topic": topic("snapshot"),
                "content_type": "image/jpeg",
            },
            "event_snapshot": {
                "p": "image", "name": "Requested snapshot", "entity_category": "diagnostic",
                "image_topic": topic("event_snapshot"), "content_type": "image/jpeg", "qos": 1,
                "json_attributes_topic": topic("event_snapshot/id"),
            },
            "armed": {
                "p": "switch", "name": "Armed", "icon": "mdi:shield-home", "qos": 1,
                "state_topic": topic("armed"), "command_topic": self.topics.arm_command(camera),
            },
        });
        components.as_object().cloned().into_iter().flatten()
    }

    /// An event entity for the events whose `field` is `name`. An empty object is passed over.
    fn events_of(&self, camera: &str, field: &str, name: &str, kinds: &[Kind]) -> Value {
        // A JSON string is one in a template too, so the name stays text.
        let condition = format!("value_json.get('{field}') == {}", json!(name));
        json!({
            "p": "event", "name": format!("{name} event"), "qos": 1, "event_types": kinds,
            "state_topic": self.topics.events(camera),
            "value_template": format!("{{% if {condition} %}}{AS_EVENT}{{% else %}}{{}}{{% endif %}}"),
        })
    }

    /// The entities of zones, labels and lines.
    fn drawn(&self, camera: &str, layout: &Layout) -> Vec<(String, Value)> {
        let mut components = Vec::new();
        for zone in &layout.zones {
            let (key, topic) = (identifier(zone), self.topics.zone(camera, zone));
            let occupancy = json!({
                "p": "binary_sensor", "name": format!("{zone} occupancy"),
                "device_class": "occupancy", "state_topic": topic,
                "value_template": template("('ON' if value_json.count > 0 else 'OFF')"),
            });
            let count = json!({
                "p": "sensor", "name": format!("{zone} count"), "state_class": "measurement",
                "state_topic": topic, "value_template": template("value_json.count"),
            });
            components.push((format!("zone_{key}_occupancy"), occupancy));
            components.push((format!("zone_{key}_count"), count));
            let kinds = [Kind::ZoneEnter, Kind::ZoneExit, Kind::Loiter];
            let events = self.events_of(camera, "zone", zone, &kinds);
            components.push((format!("zone_{key}_events"), events));
        }
        for label in &layout.labels {
            let count = format!("value_json.get({}, 0)", json!(label));
            let occupancy = json!({
                "p": "binary_sensor", "name": format!("{label} occupancy"),
                "device_class": "occupancy", "state_topic": self.topics.camera(camera, "labels"),
                "value_template": template(&format!("('ON' if {count} > 0 else 'OFF')")),
            });
            components.push((format!("label_{}_occupancy", identifier(label)), occupancy));
        }
        for line in &layout.lines {
            let key = identifier(line);
            let events = self.events_of(camera, "line", line, &[Kind::LineCross]);
            components.push((format!("line_{key}_events"), events));
            let reset = json!({
                "p": "button", "name": format!("{line} reset"), "entity_category": "config",
                "command_topic": self.topics.reset_command(camera, line), "qos": 1,
            });
            components.push((format!("line_{key}_reset"), reset));
            for way in ["left_to_right", "right_to_left"] {
                let count = json!({
                    "p": "sensor", "name": format!("{line} {}", way.replace('_', " ")),
                    "state_class": "total_increasing", "state_topic": self.topics.line(camera, line),
                    "value_template": template(&format!("value_json.{way}")),
                });
                components.push((format!("line_{key}_{way}"), count));
            }
        }
        components
    }
}

const AS_EVENT: &str = "{{ dict(value_json, event_type=value_json.type) | to_json }}";
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn connectivity(topic: String) -> Value {
    json!({
        "p": "binary_sensor", "name": "Status", "device_class": "connectivity",
        "entity_category": "diagnostic", "state_topic": topic,
        "payload_on": "online", "payload_off": "offline",
    })
}

/// An entity may see its topic being cleared just before it is removed itself.
fn template(expression: &str) -> String {
    format!("{{{{ {expression} if value_json is defined else None }}}}")
}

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
