//! A message for the broker.

use std::sync::Arc;
use std::time::Duration;

/// What a message is, in the order of sending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Discovery,
    State,
    /// After the state, so that a killed daemon's state never counts as current.
    NodeStatus,
    /// Before its event, so that whoever reacts to that finds the right picture.
    Snapshot,
    Event,
    /// An answer to a request for an event's snapshot.
    Reply,
    /// The empty payload that takes a retained message off the broker.
    Erase,
    /// Tracks and statistics, which are not acknowledged.
    Live,
}

impl Class {
    pub(super) fn is_retained(self) -> bool {
        !matches!(self, Self::Event | Self::Reply | Self::Live)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Message {
    pub(super) class: Class,
    pub(super) topic: String,
    pub(super) payload: Arc<[u8]>,
    /// After this an MQTT 5 broker drops it by itself.
    pub(super) lifetime: Option<Duration>,
}

impl Message {
    pub(super) fn new(class: Class, topic: String, payload: impl Into<Arc<[u8]>>) -> Self {
        Self {
            class,
            topic,
            payload: payload.into(),
            lifetime: None,
        }
    }
}
