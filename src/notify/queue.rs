//! Which of the log's events a notifier sends, and when. No I/O and no clock.
//!
//! What may yet become news is held, and so stays unsettled in the log: a restart finds it there.

use std::collections::VecDeque;
use std::time::Instant;

use uuid::Uuid;

use crate::event::{Event, Kind};
use crate::event_log::Entry;
use crate::history::Millis;

/// A camera that restarts, or a link that stumbles, is back sooner.
const LASTING_OUTAGE: Millis = 60_000;
/// Weeks of a busy door, and a few megabytes.
const MAX_DUE: usize = 10_000;

#[derive(Clone)]
pub(super) struct Item {
    pub(super) entry: Entry,
    pub(super) event: Event,
    pub(super) came: Instant,
}

#[derive(Default)]
pub(super) struct Queue {
    /// In the order in which they are sent.
    pub(super) due: VecDeque<Item>,
    /// Starts of visits that are not wanted so far, and outages that have not lasted yet.
    pub(super) held: Vec<Item>,
    /// The visits whose starts were sent before there was this notifier.
    pub(super) missed: Vec<Uuid>,
    /// Ids that the log need keep no longer.
    pub(super) done: Vec<i64>,
    /// Whether one has had to make room.
    pub(super) has_overflowed: bool,
}

impl Queue {
    pub(super) fn push(&mut self, item: Item, is_wanted: bool) {
        self.release_outages(item.entry.vouched);
        let event = &item.event;
        let is_missed = visit_of(&item).is_some_and(|visit| self.missed.contains(&visit));
        let is_its_start = |it: &mut Item| it.event.details.visit == event.details.visit;
        match event.kind {
            _ if is_missed => self.done.push(item.entry.id),
            Kind::VisitStart if !is_wanted => self.held.push(item),
            Kind::VisitUpdate | Kind::VisitEnd => {
                let start = self.held.extract_if(.., is_its_start).next();
                match start {
                    Some(start) if !is_wanted && event.kind == Kind::VisitUpdate => {
                        self.held.push(start);
                        self.done.push(item.entry.id);
                    }
                    Some(start) if !is_wanted => self.done.extend([start.entry.id, item.entry.id]),
                    // A start that was sent gets its end, whatever has changed since.
                    start => self.due.extend(start.into_iter().chain([item])),
                }
            }
            Kind::CameraOffline if is_wanted => self.held.push(item),
            Kind::CameraOnline => {
                let is_over = |it: &mut Item| is_outage(it) && it.event.camera == event.camera;
                (self.done).extend(self.held.extract_if(.., is_over).map(|it| it.entry.id));
                self.due.push_back(item);
            }
            Kind::VisitStart | Kind::Tamper if is_wanted => self.due.push_back(item),
            _ => self.done.push(item.entry.id),
        }
        for oldest in self.due.drain(..self.due.len().saturating_sub(MAX_DUE)) {
            self.done.push(oldest.entry.id);
            self.has_overflowed = true;
        }
    }

    /// `now` is the vouched time.
    pub(super) fn release_outages(&mut self, now: Millis) {
        let has_lasted = |it: &mut Item| is_outage(it) && now - it.entry.vouched >= LASTING_OUTAGE;
        self.due.extend(self.held.extract_if(.., has_lasted));
    }

    /// The next to be sent. With `joins_visits`, also the later events of its visit.
    pub(super) fn next(&self, joins_visits: bool) -> Vec<Item> {
        let mut due = self.due.iter();
        let first = due.next();
        let visit = first.and_then(visit_of).filter(|_| joins_visits);
        let later = due
            .take_while(|_| visit.is_some())
            .filter(|it| visit_of(it) == visit);
        first.into_iter().chain(later).cloned().collect()
    }

    pub(super) fn remove(&mut self, items: &[Item]) {
        for id in items.iter().map(|it| it.entry.id) {
            if let Some(place) = self.due.iter().position(|it| it.entry.id == id) {
                self.due.remove(place);
                self.done.push(id);
            }
        }
    }
}

fn is_outage(item: &Item) -> bool {
    item.event.kind == Kind::CameraOffline
}

/// `None` for an event that only falls within a visit.
pub(super) fn visit_of(Item { event, .. }: &Item) -> Option<Uuid> {
    event.details.visit.filter(|_| event.kind.is_visit())
}
