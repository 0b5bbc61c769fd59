//! The log's events that have not been acknowledged, by camera, and the snapshots that precede them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use crate::event_log::{Entry, STORE_PATIENCE};

/// A camera's older snapshots give way, so that on a slow link its events wait for only a few.
const MAX_SNAPSHOTS: usize = 3;

#[derive(Default)]
struct Queue {
    /// With the time at which each came.
    entries: VecDeque<(Entry, Instant)>,
    /// Entries up to this id are in flight.
    sent_through: i64,
    /// Each with the id of the event that it must precede.
    snapshots: VecDeque<(i64, Arc<[u8]>)>,
}

impl Queue {
    fn unsent(&self) -> Option<&(Entry, Instant)> {
        let sent = self
            .entries
            .partition_point(|(entry, _)| entry.id <= self.sent_through);
        self.entries.get(sent)
    }
}

pub(super) struct Outbox {
    queues: BTreeMap<String, Queue>,
    pub(super) capacity: usize,
    pub(super) dropped: u64,
    pub(super) delivered: u64,
    /// The disk has taken the entries up to this id, or has failed to.
    pub(super) stored_through: i64,
}

impl Outbox {
    /// `stored` is in the order of its ids.
    pub(super) fn new(stored: Vec<Entry>, capacity: usize) -> Self {
        let mut outbox = Self {
            queues: BTreeMap::new(),
            capacity,
            dropped: 0,
            delivered: 0,
            stored_through: stored.last().map_or(0, |entry| entry.id),
        };
        outbox.put_back(stored);
        outbox
    }

    fn queue(&mut self, camera: &str) -> &mut Queue {
        self.queues.entry(camera.to_owned()).or_default()
    }

    pub(super) fn depth(&self) -> usize {
        self.queues.values().map(|queue| queue.entries.len()).sum()
    }

    /// Returns the ids of the oldest entries, if they had to make room.
    pub(super) fn push(&mut self, entry: Entry) -> Vec<i64> {
        (self.queue(&entry.camera).entries).push_back((entry, Instant::now()));
        let dropped: Vec<_> = (self.capacity..self.depth())
            .filter_map(|_| {
                let queues = self.queues.values_mut().map(|queue| &mut queue.entries);
                let oldest = queues.min_by_key(|it| it.front().map_or(i64::MAX, |it| it.0.id));
                Some(oldest?.pop_front()?.0.id)
            })
            .collect();
        self.dropped += dropped.len() as u64;
        dropped
    }

    /// `entries` are older than those that wait, and in order. All are then sent from the start.
    pub(super) fn put_back(&mut self, entries: Vec<Entry>) {
        for entry in entries.into_iter().rev() {
            let queue = self.queue(&entry.camera);
            queue.sent_through = 0;
            queue.entries.push_front((entry, Instant::now()));
        }
    }

    pub(super) fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        let queues = self.queues.values_mut();
        queues.flat_map(|queue| queue.entries.iter_mut().map(|(entry, _)| entry))
    }

    /// The cameras that have entries.
    pub(super) fn cameras(&self) -> impl Iterator<Item = &str> {
        let queues = self.queues.iter().filter(|it| !it.1.entries.is_empty());
        queues.map(|(camera, _)| camera.as_str())
    }

    /// The oldest entry that is stored, and is next for a camera that passes `allowed`.
    pub(super) fn next(&self, allowed: impl Fn(&str) -> bool) -> Option<&Entry> {
        let unsent = self.queues.values().filter_map(Queue::unsent);
        unsent
            .filter(|(entry, came)| {
                (entry.id <= self.stored_through || came.elapsed() >= STORE_PATIENCE)
                    && allowed(&entry.camera)
            })
            .map(|(entry, _)| entry)
            .min_by_key(|entry| entry.id)
    }

    pub(super) fn mark_sent(&mut self, entry: &Entry) {
        self.queue(&entry.camera).sent_through = entry.id;
    }

    /// The camera's entries that were in flight are to be sent again.
    pub(super) fn rewind(&mut self, camera: &str) {
        self.queue(camera).sent_through = 0;
    }

    /// Whether a camera's entry still waits, and one before it does too.
    pub(super) fn is_behind_another(&self, entry: &Entry) -> bool {
        let oldest = (self.queues.get(&entry.camera)).and_then(|queue| queue.entries.front());
        oldest.is_some_and(|(oldest, _)| oldest.id < entry.id)
    }

    /// Takes only a camera's oldest entry, so that none overtakes one that was refused.
    pub(super) fn acknowledge(&mut self, entry: &Entry) -> bool {
        let entries = &mut self.queue(&entry.camera).entries;
        let is_oldest = entries.front().is_some_and(|it| it.0.id == entry.id);
        if is_oldest {
            entries.pop_front();
            self.delivered += 1;
        }
        is_oldest
    }

    /// Also for one that was in flight when the connection broke.
    pub(super) fn push_snapshot(&mut self, camera: &str, before: i64, jpeg: Arc<[u8]>) {
        let snapshots = &mut self.queue(camera).snapshots;
        snapshots.insert(
            snapshots.partition_point(|it| it.0 <= before),
            (before, jpeg),
        );
        snapshots.drain(..snapshots.len().saturating_sub(MAX_SNAPSHOTS));
    }

    /// Each camera's oldest snapshot, and whether no unsent event comes before it.
    pub(super) fn snapshots(&self) -> impl Iterator<Item = (&str, &(i64, Arc<[u8]>), bool)> {
        self.queues.iter().filter_map(|(camera, queue)| {
            let snapshot = queue.snapshots.front()?;
            let is_due = queue.unsent().is_none_or(|(next, _)| next.id >= snapshot.0);
            Some((camera.as_str(), snapshot, is_due))
        })
    }

    pub(super) fn pop_snapshot(&mut self, camera: &str) {
        self.queue(camera).snapshots.pop_front();
    }

    pub(super) fn clear_snapshots(&mut self, camera: &str) {
        self.queue(camera).snapshots.clear();
    }
}
