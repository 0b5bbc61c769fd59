//! What the database lacks. It is written in one transaction, so its parts always agree.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use uuid::Uuid;

use super::clock::Redating;
use super::retention::Load;
use super::visits::VisitRow;
use crate::event::{Event, Kind};
use crate::history::{CameraRecord, Column, Heat, Millis, StoredClip, millis, system_time};
use crate::rules::Id;

/// These bound the memory while the disk fails or hangs. Older ones never reach the history.
const MAX_UNSAVED_SNAPSHOTS: usize = 64;
const MAX_UNSAVED_SETTLED: usize = 10_000;
const MAX_UNSAVED_UPTIMES: usize = 10_000;
const MAX_UNSAVED_HEAT: usize = 100_000;
/// A clip that is left out is found in its folder again.
const MAX_UNSAVED_CLIPS: usize = 100_000;

/// An event as it is sent.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    /// Its place in the log: rises with every event, across cameras.
    pub(crate) id: i64,
    /// The name that its camera had.
    pub(crate) camera: String,
    pub(crate) payload: Arc<str>,
    pub(crate) vouched: Millis,
}

impl Entry {
    pub(crate) fn redate(&mut self, redating: &Redating) {
        if let Ok(mut event) = serde_json::from_str::<Event>(&self.payload)
            && let Some(date) = redating.date_of(self.vouched, millis(event.time))
        {
            event.time = system_time(date);
            self.payload = crate::to_json(&event).into();
        }
    }
}

/// An entry, and what it is looked up by.
pub(super) struct Row {
    pub(super) entry: Entry,
    pub(super) uuid: Uuid,
    pub(super) time: Millis,
    pub(super) kind: Kind,
    pub(super) subject: Subject,
    pub(super) snapshot: Option<i64>,
    pub(super) visit: Option<Uuid>,
    /// The subscribers that have yet to settle it.
    pub(super) awaited_by: Vec<Arc<str>>,
}

/// What an event or a count is about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subject {
    pub(super) camera: Id,
    /// A line or a zone; empty for none.
    pub(super) place: Id,
    /// Of its track; empty for none.
    pub(super) label: &'static str,
}

/// A quarter of an hour or an hour since 1970, with the vouched time of its start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Period {
    pub(super) number: i64,
    pub(super) vouched: Millis,
}

/// A time for which a camera was online.
pub(super) struct Uptime {
    pub(super) camera: Id,
    pub(super) dates: Range<Millis>,
    /// Of its start.
    pub(super) vouched: Millis,
}

/// A clip's row, with the events that it shows.
pub(super) type ClipRow = (StoredClip, Vec<Uuid>);

#[derive(Default)]
pub(super) struct Changes {
    /// New events that a subscriber waits for, and new ones that none does, by id.
    pub(super) awaited: BTreeMap<i64, Row>,
    pub(super) settled: BTreeMap<i64, Row>,
    /// Stored events, each with a subscriber that no longer waits for it.
    pub(super) settlements: Vec<(i64, Arc<str>)>,
    pub(super) snapshots: BTreeMap<i64, Arc<[u8]>>,
    pub(super) visits: BTreeMap<Uuid, VisitRow>,
    pub(super) records: BTreeMap<Id, CameraRecord>,
    /// To be added to the stored ones.
    pub(super) counts: BTreeMap<(Period, Subject, Column), u32>,
    /// By zone and seconds, and by camera and cell. They are added too, but only beside another write.
    pub(super) stays: BTreeMap<(Period, Subject, u32), u32>,
    pub(super) heat: BTreeMap<(Period, Id, u16), Heat>,
    pub(super) uptimes: VecDeque<Uptime>,
    /// Replaces what is stored.
    pub(super) online: Option<Vec<Uptime>>,
    /// By path. `None` for one that is gone.
    pub(super) clips: BTreeMap<String, Option<ClipRow>>,
    pub(super) memos: BTreeMap<String, String>,
    /// To be carried out after all of the above.
    pub(super) redatings: Vec<Redating>,
    /// The latest request for a reset that has been carried out.
    pub(super) reset_through: Option<i64>,
}

impl Changes {
    pub(super) fn is_empty(&self) -> bool {
        self.settlements.is_empty() && self.snapshots.is_empty() && !self.needs_flush()
    }

    /// A settlement that a power cut undoes only repeats an event, so it needs none.
    pub(super) fn needs_flush(&self) -> bool {
        !(self.awaited.is_empty()
            && self.settled.is_empty()
            && self.visits.is_empty()
            && self.records.is_empty()
            && self.counts.is_empty()
            && self.online.is_none()
            && self.clips.is_empty()
            && self.memos.is_empty()
            && self.redatings.is_empty()
            && self.reset_through.is_none())
    }

    pub(super) fn load(&self) -> Load {
        Load {
            events: self.awaited.len()
                + self.settled.len()
                + self.settlements.len()
                + self.visits.len(),
            small_rows: self.counts.len() + self.stays.len() + self.heat.len(),
            snapshot_bytes: self.snapshots.values().map(|jpeg| jpeg.len()).sum(),
            is_open_ended: !self.redatings.is_empty(),
            needs_flush: self.needs_flush(),
        }
    }

    /// Keeps the first snapshot and as many more as fit into `bytes`, and returns the rest.
    pub(super) fn split_off_snapshots(&mut self, bytes: usize) -> BTreeMap<i64, Arc<[u8]>> {
        let mut total = 0;
        let is_beyond = |_: &i64, jpeg: &mut Arc<[u8]>| {
            total += jpeg.len();
            total > bytes.max(jpeg.len())
        };
        self.snapshots.extract_if(.., is_beyond).collect()
    }

    pub(super) fn add(&mut self, row: Row) {
        match row.awaited_by.is_empty() {
            true => self.settled.insert(row.entry.id, row),
            false => self.awaited.insert(row.entry.id, row),
        };
    }

    pub(super) fn settle(&mut self, id: i64, subscriber: Arc<str>) {
        match self.awaited.remove(&id) {
            Some(mut row) => {
                row.awaited_by.retain(|name| *name != subscriber);
                self.add(row);
            }
            None => self.settlements.push((id, subscriber)),
        }
    }

    /// Adds what happened after these changes, for a write that has to be tried again.
    pub(super) fn absorb(&mut self, later: Self) {
        for (id, subscriber) in later.settlements {
            self.settle(id, subscriber);
        }
        self.awaited.extend(later.awaited);
        self.settled.extend(later.settled);
        self.snapshots.extend(later.snapshots);
        self.visits.extend(later.visits);
        self.records.extend(later.records);
        for (key, count) in later.counts {
            *self.counts.entry(key).or_default() += count;
        }
        for (key, count) in later.stays {
            *self.stays.entry(key).or_default() += count;
        }
        for (key, heat) in later.heat {
            self.heat.entry(key).or_default().add(heat);
        }
        self.uptimes.extend(later.uptimes);
        self.online = later.online.or(self.online.take());
        self.clips.extend(later.clips);
        self.memos.extend(later.memos);
        self.redatings.extend(later.redatings);
        self.reset_through = later.reset_through.or(self.reset_through);
        self.trim();
    }

    /// A subscriber's own limit bounds the events that it waits for.
    pub(super) fn trim(&mut self) {
        fn keep_last<K: Ord, V>(map: &mut BTreeMap<K, V>, count: usize) {
            while map.len() > count {
                map.pop_first();
            }
        }
        keep_last(&mut self.snapshots, MAX_UNSAVED_SNAPSHOTS);
        keep_last(&mut self.settled, MAX_UNSAVED_SETTLED);
        keep_last(&mut self.visits, MAX_UNSAVED_SETTLED);
        keep_last(&mut self.heat, MAX_UNSAVED_HEAT);
        keep_last(&mut self.clips, MAX_UNSAVED_CLIPS);
        self.uptimes
            .drain(..self.uptimes.len().saturating_sub(MAX_UNSAVED_UPTIMES));
    }
}
