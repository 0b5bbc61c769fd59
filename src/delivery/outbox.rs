//! The bounded queue of events that have not been acknowledged, and what the disk lacks of it.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    /// Rises with every event, across cameras.
    pub(super) id: i64,
    pub(super) camera: String,
    pub(super) payload: Arc<str>,
}

pub(super) struct Outbox {
    /// By camera; none is empty.
    queues: BTreeMap<String, VecDeque<Entry>>,
    pub(super) capacity: usize,
    pub(super) dropped: u64,
    pub(super) delivered: u64,
    last_id: i64,
    /// Entries up to this id have been handed to the disk...
    handed_through: i64,
    /// ...and up to this one it has answered, so they may be sent.
    stored_through: i64,
    /// Entries that have left since they were handed to the disk.
    removed: Vec<i64>,
}

impl Outbox {
    /// `stored` is in the order of its ids.
    pub(super) fn new(stored: Vec<Entry>, capacity: usize) -> Self {
        let last_id = stored.last().map_or(0, |entry| entry.id);
        let mut queues = BTreeMap::<_, VecDeque<_>>::new();
        for entry in stored {
            queues
                .entry(entry.camera.clone())
                .or_default()
                .push_back(entry);
        }
        Self {
            queues,
            capacity,
            dropped: 0,
            delivered: 0,
            last_id,
            handed_through: last_id,
            stored_through: last_id,
            removed: Vec::new(),
        }
    }

    pub(super) fn depth(&self) -> usize {
        self.queues.values().map(VecDeque::len).sum()
    }

    pub(super) fn push(&mut self, camera: &str, payload: String) {
        self.last_id += 1;
        let entry = Entry {
            id: self.last_id,
            camera: camera.to_owned(),
            payload: payload.into(),
        };
        self.queues
            .entry(camera.to_owned())
            .or_default()
            .push_back(entry);
        for _ in self.capacity..self.depth() {
            if let Some(oldest) = self.fronts().map(|entry| entry.id).min() {
                self.dropped += u64::from(self.remove(oldest));
            }
        }
    }

    /// Each camera's oldest entry.
    pub(super) fn fronts(&self) -> impl Iterator<Item = &Entry> {
        self.queues.values().filter_map(VecDeque::front)
    }

    /// The oldest entry that is stored, is next for its camera, and passes `allowed`.
    pub(super) fn next(&self, allowed: impl Fn(&Entry) -> bool) -> Option<&Entry> {
        self.fronts()
            .filter(|entry| entry.id <= self.stored_through && allowed(entry))
            .min_by_key(|entry| entry.id)
    }

    pub(super) fn acknowledge(&mut self, id: i64) {
        self.delivered += u64::from(self.remove(id));
    }

    /// False if the entry is gone already, as when it was dropped while on its way.
    fn remove(&mut self, id: i64) -> bool {
        let is_front =
            |queue: &&mut VecDeque<Entry>| queue.front().is_some_and(|entry| entry.id == id);
        let found = self
            .queues
            .values_mut()
            .find(is_front)
            .and_then(VecDeque::pop_front)
            .is_some();
        self.queues.retain(|_, queue| !queue.is_empty());
        if found && id <= self.handed_through {
            self.removed.push(id);
        }
        found
    }

    pub(super) fn has_changes(&self) -> bool {
        self.last_id > self.handed_through || !self.removed.is_empty()
    }

    /// The entries added (all there are, with `everything`) and the ids removed since the last call.
    pub(super) fn take_changes(&mut self, everything: bool) -> (Vec<Entry>, Vec<i64>) {
        let known = mem::replace(&mut self.handed_through, self.last_id);
        let added = self.queues.values().flat_map(|queue| {
            queue
                .iter()
                .rev()
                .take_while(|entry| everything || entry.id > known)
        });
        (added.cloned().collect(), mem::take(&mut self.removed))
    }

    #[cfg(test)]
    pub(super) fn is_released(&self) -> bool {
        self.stored_through == self.last_id
    }

    /// The disk has taken the last changes, or has failed to; either way they must go out.
    pub(super) fn release(&mut self) {
        self.stored_through = self.stored_through.max(self.handed_through);
    }

    /// The disk does not answer, and alerts must not wait for it.
    pub(super) fn release_unstored(&mut self) {
        self.stored_through = self.last_id;
    }
}
