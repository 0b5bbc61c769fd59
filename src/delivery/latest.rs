//! The topics where only the latest value counts, and which of them the broker still lacks.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::message::{Class, Message};

#[derive(Default)]
pub(super) struct LatestValues {
    by_topic: HashMap<String, Message>,
    unsent: BTreeSet<(Class, String)>,
}

impl LatestValues {
    pub(super) fn put(&mut self, class: Class, topic: String, text: &str) {
        if let Some(old) = self.by_topic.get(&topic) {
            if old.class == class && class != Class::Live && *old.payload == *text.as_bytes() {
                return;
            }
            self.unsent.remove(&(old.class, topic.clone()));
        }
        self.unsent.insert((class, topic.clone()));
        self.by_topic
            .insert(topic.clone(), Message::new(class, topic, text.as_bytes()));
    }

    pub(super) fn erase(&mut self, topic: String) {
        self.put(Class::Erase, topic, "");
    }

    pub(super) fn is_erasing(&self, topic: &str) -> bool {
        (self.by_topic.get(topic)).is_some_and(|message| message.class == Class::Erase)
    }

    /// The retained topics that the broker has yet to clear.
    pub(super) fn erasures(&self) -> BTreeSet<String> {
        let topics = self.by_topic.keys();
        topics.filter(|it| self.is_erasing(it)).cloned().collect()
    }

    /// The most urgent unsent message that passes `allowed`.
    pub(super) fn next(&self, allowed: impl Fn(&Message) -> bool) -> Option<&Message> {
        self.unsent
            .iter()
            .filter_map(|(_, topic)| self.by_topic.get(topic))
            .find(|message| allowed(message))
    }

    pub(super) fn mark_sent(&mut self, message: &Message) {
        self.unsent.remove(&(message.class, message.topic.clone()));
    }

    /// Sends the topic's latest value once more.
    pub(super) fn repeat(&mut self, topic: &str) {
        if let Some(message) = self.by_topic.get(topic) {
            self.unsent.insert((message.class, topic.to_owned()));
        }
    }

    /// Sends everything that is retained once more.
    pub(super) fn repeat_all(&mut self) {
        let wanted = self.by_topic.values().filter(|it| it.class.is_retained());
        self.unsent
            .extend(wanted.map(|message| (message.class, message.topic.clone())));
    }

    /// Whether nothing newer has been put on its topic.
    pub(super) fn has(&self, message: &Message) -> bool {
        let latest = self.by_topic.get(&message.topic);
        latest.is_some_and(|latest| {
            latest.class == message.class && Arc::ptr_eq(&latest.payload, &message.payload)
        })
    }

    /// Never sends the topic's value again.
    pub(super) fn forget(&mut self, topic: &str) {
        if let Some(message) = self.by_topic.remove(topic) {
            self.unsent.remove(&(message.class, message.topic));
        }
    }

    pub(super) fn retain(&mut self, keep: impl Fn(Class) -> bool) {
        self.by_topic.retain(|_, message| keep(message.class));
        self.unsent.retain(|(class, _)| keep(*class));
    }
}
