//! Where messages go. A change of it takes a new connection.

use super::discovery::Discovery;
use super::topics::Topics;
use crate::config::{Config, Mqtt};

#[derive(Clone, PartialEq)]
pub(super) struct Route {
    pub(super) node: String,
    pub(super) mqtt: Option<Mqtt>,
    pub(super) topics: Topics,
}

impl Route {
    pub(super) fn new(config: &Config) -> Self {
        let prefix = (config.mqtt.as_ref()).map_or(Mqtt::DEFAULT_PREFIX, |mqtt| &mqtt.prefix);
        Self {
            node: config.node.to_string(),
            mqtt: config.mqtt.clone(),
            topics: Topics::new(prefix, &config.node),
        }
    }

    pub(super) fn outbox_size(&self) -> usize {
        (self.mqtt.as_ref()).map_or(Mqtt::DEFAULT_OUTBOX_SIZE, |mqtt| mqtt.outbox_size)
    }

    pub(super) fn sends_snapshots(&self) -> bool {
        self.mqtt.as_ref().is_none_or(|mqtt| mqtt.snapshots)
    }

    pub(super) fn discovery(&self) -> Option<Discovery<'_>> {
        let mqtt = self.mqtt.as_ref().filter(|mqtt| mqtt.discovery)?;
        Some(Discovery {
            prefix: &mqtt.discovery_prefix,
            node: &self.node,
            topics: &self.topics,
            has_snapshots: mqtt.snapshots,
        })
    }
}
