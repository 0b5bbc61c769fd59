//! The topics where only the latest value counts, and which of them the broker still lacks.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// What a message is, in the order of sending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Discovery,
    State,
    /// After the state, so that a killed daemon's state never counts as current.
    NodeStatus,
    /// Events wait in the outbox, not on the board.
    Event,
    /// The empty payload that takes a retained message off the broker.
    Erase,
    Snapshot,
    /// Tracks and statistics: not retained, and not acknowledged.
    Live,
}

#[derive(Clone, Debug)]
pub(super) struct Message {
    pub(super) class: Class,
    pub(super) topic: String,
    pub(super) payload: Arc<[u8]>,
}

#[derive(Default)]
pub(super) struct Board {
    latest: HashMap<String, Message>,
    unsent: BTreeSet<(Class, String)>,
}

impl Board {
    pub(super) fn put(&mut self, class: Class, topic: String, payload: Arc<[u8]>) {
        if let Some(old) = self.latest.get(&topic) {
            if old.class == class && class < Class::Snapshot && old.payload == payload {
                return;
            }
            self.unsent.remove(&(old.class, topic.clone()));
        }
        self.unsent.insert((class, topic.clone()));
        self.latest.insert(
            topic.clone(),
            Message {
                class,
                topic,
                payload,
            },
        );
    }

    pub(super) fn put_text(&mut self, class: Class, topic: String, text: &str) {
        self.put(class, topic, text.as_bytes().into());
    }

    pub(super) fn erase(&mut self, topic: String) {
        self.put_text(Class::Erase, topic, "");
    }

    /// The most urgent unsent message that passes `allowed`.
    pub(super) fn next(&self, allowed: impl Fn(&Message) -> bool) -> Option<&Message> {
        self.unsent
            .iter()
            .filter_map(|(_, topic)| self.latest.get(topic))
            .find(|message| allowed(message))
    }

    pub(super) fn mark_sent(&mut self, message: &Message) {
        self.unsent.remove(&(message.class, message.topic.clone()));
    }

    /// Sends the topic's latest value once more.
    pub(super) fn repeat(&mut self, topic: &str) {
        if let Some(message) = self.latest.get(topic) {
            self.unsent.insert((message.class, topic.to_owned()));
        }
    }

    /// Sends everything once more, up to and including the class `last`.
    pub(super) fn repeat_through(&mut self, last: Class) {
        let wanted = self.latest.values().filter(|message| message.class <= last);
        self.unsent
            .extend(wanted.map(|message| (message.class, message.topic.clone())));
    }

    /// Never sends `message` again; a newer one on its topic stays.
    pub(super) fn forget(&mut self, message: &Message) {
        let key = (message.class, message.topic.clone());
        if self
            .latest
            .get(&key.1)
            .is_some_and(|latest| Arc::ptr_eq(&latest.payload, &message.payload))
        {
            self.latest.remove(&key.1);
            self.unsent.remove(&key);
        }
    }

    /// Tracks that waited for a connection are stale by the time there is one.
    pub(super) fn forget_live(&mut self) {
        self.latest
            .retain(|_, message| message.class != Class::Live);
        self.unsent.retain(|(class, _)| *class != Class::Live);
    }
}
