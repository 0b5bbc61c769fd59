//! Delivery as seen from outside, for the web page, the metrics and the `stats` topic.

use schemars::JsonSchema;
use serde::Serialize;

use crate::config::Mqtt;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Status {
    /// `None` when events go to standard output.
    pub(crate) broker: Option<Broker>,
    pub(crate) outbox: Outbox,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Broker {
    /// Scheme, host and port; never the login.
    pub(crate) address: String,
    pub(crate) connected: bool,
    /// Cause and cure, while there is no connection.
    pub(crate) problem: Option<String>,
}

impl Broker {
    pub(super) fn untried(mqtt: &Mqtt) -> Self {
        Self {
            address: mqtt.url.to_string(),
            connected: false,
            problem: None,
        }
    }
}

/// Events that wait for the broker.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Outbox {
    pub(crate) depth: usize,
    pub(crate) capacity: usize,
    /// Events since the daemon started.
    pub(crate) delivered: u64,
    pub(crate) dropped: u64,
    /// Why the outbox is in memory only, if it is.
    pub(crate) disk_problem: Option<String>,
    /// Topics whose latest publish was refused.
    pub(crate) refused: Vec<Refusal>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "RefusedTopic")]
pub(crate) struct Refusal {
    pub(crate) topic: String,
    pub(crate) reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backlog {
    Delivered,
    Waiting,
    /// Only events that are refused again and again are left. They stay in the outbox.
    Refused,
}
