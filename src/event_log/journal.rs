//! The log's head, in memory: it dates, numbers and counts events, tells the consumers, and notes
//! what the disk lacks. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::changes::{Changes, Entry, Period, Row, Subject, Uptime};
use super::clock::{Clock, Finding, Redating};
use super::store::{CLOCK_MEMO, Stored};
use super::visits::OpenVisit;
use crate::config::Config;
use crate::event::{Event, Kind, Label, LineCount, Position, Track};
use crate::history::{
    CameraRecord, Column, HOUR, Heat, Millis, Presence, QUARTER, duration_millis, millis,
    rounded_stay, system_time,
};
use crate::rules::{Decision, Effect, Id};

/// A frame's events are dated back to its decoding, so they can seem older than an event that was
/// logged before them. A step back that is longer than this is the clock's, and is left as it is.
const LONGEST_ANALYSIS: Millis = 10_000;
/// Of all cameras together, which bounds the memory that snapshots take.
pub(super) const MAX_RECENT_EVENTS: usize = 50;
/// While the clock is doubted, counts are kept by the minute, to find their quarters afterwards.
const DOUBTED_COUNTS_STEP: Millis = 60_000;
/// A still scene writes the clock this often, so that a power cut costs at most that much of age.
const CLOCK_SAVE_INTERVAL: Millis = 4 * QUARTER;

/// What was decided for one camera at one moment.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) decisions: Vec<Decision>,
    /// `None` for the place of the camera's latest event.
    pub(crate) at: Option<Position>,
    /// How long ago that moment was.
    pub(crate) age: Duration,
    /// A JPEG, for its alerts.
    pub(crate) snapshot: Option<Arc<[u8]>>,
}

impl From<Decision> for Batch {
    fn from(decision: Decision) -> Self {
        Self {
            decisions: vec![decision],
            ..Self::default()
        }
    }
}

#[derive(Clone)]
pub(crate) struct Recent {
    pub(crate) event: Event,
    pub(crate) snapshot: Option<Arc<[u8]>>,
    pub(super) vouched: Millis,
}

impl Recent {
    /// Whether its snapshot is that visit's best picture.
    pub(super) fn shows_visit(&self, id: Uuid) -> bool {
        self.event.kind.is_visit() && self.event.details.visit == Some(id)
    }
}

/// What consumers are told, in the order of the log.
#[derive(Clone)]
pub(crate) enum Update {
    Alert(Arc<Alert>),
    /// The [`Summary`] of the camera of this name may have changed.
    Camera(String),
    /// The disk has taken the entries up to this id, or has failed to.
    Stored(i64),
    Redated(Redating),
}

pub(crate) struct Alert {
    pub(crate) event: Event,
    pub(crate) entry: Entry,
    /// The events of a frame share one picture, which comes with the first of them.
    pub(crate) snapshot: Option<Arc<[u8]>>,
}

/// What a camera's events add up to just now, under the present names.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Summary {
    pub(crate) armed: bool,
    pub(crate) motion: bool,
    /// Tracks inside each zone.
    pub(crate) zones: BTreeMap<String, usize>,
    /// Totals, which outlive a restart.
    pub(crate) lines: BTreeMap<String, LineCount>,
    #[serde(skip)]
    pub(crate) is_online: bool,
    #[serde(skip)]
    pub(crate) has_loiterer: bool,
}

/// Returns false once its consumer has gone.
type Listener = Box<dyn FnMut(&Update) -> bool + Send>;

pub(super) struct Journal {
    pub(super) node: String,
    /// Of every camera that there has ever been.
    pub(super) records: BTreeMap<Id, CameraRecord>,
    pub(super) last_id: i64,
    /// By camera, the date of its latest event.
    last_dates: BTreeMap<Id, Millis>,
    /// The vouched time since which each camera has been online.
    online: BTreeMap<Id, Millis>,
    /// Newest first.
    pub(super) recent: VecDeque<Recent>,
    pub(super) open_visits: BTreeMap<Uuid, OpenVisit>,
    pub(super) clock: Clock,
    clock_read: Instant,
    clock_saved: Millis,
    /// From the last write of the daemon before this one to this one's start.
    pub(super) downtime: Duration,
    /// About the clock, for whoever may write to the log next.
    pub(super) warnings: Vec<String>,
    /// As they are stored, or about to be.
    pub(super) memos: BTreeMap<String, String>,
    /// The consumers for which alerts are kept until they settle them.
    pub(super) subscribers: Vec<Arc<str>>,
    pub(super) listeners: Vec<Listener>,
    pub(super) unsaved: Changes,
}

impl Journal {
    pub(super) fn new(stored: Stored, recent: VecDeque<Recent>) -> Self {
        let date = millis(SystemTime::now());
        let mut journal = Self {
            node: String::new(),
            records: stored.records,
            last_id: stored.last_id,
            last_dates: BTreeMap::new(),
            online: BTreeMap::new(),
            recent,
            open_visits: BTreeMap::new(),
            clock: stored.clock.unwrap_or(Clock::at(date)),
            clock_read: Instant::now(),
            clock_saved: 0,
            downtime: Duration::ZERO,
            warnings: Vec::new(),
            memos: stored.memos,
            subscribers: Vec::new(),
            listeners: Vec::new(),
            unsaved: Changes::default(),
        };
        let last_write = journal.clock.believed_date();
        let finding = journal.clock.resume(date);
        if let Some(last_write) = last_write.filter(|_| journal.clock.doubted_since().is_none()) {
            journal.downtime = Duration::from_millis((date - last_write).max(0) as u64);
        }
        journal.heed(finding);
        journal.save_clock();
        journal
    }

    pub(super) fn tell(&mut self, update: Update) {
        self.listeners.retain_mut(|listener| listener(&update));
    }

    /// Returns the date.
    pub(super) fn read_clock(&mut self) -> Millis {
        let (elapsed, date) = (self.clock_read.elapsed(), millis(SystemTime::now()));
        self.clock_read += Duration::from_millis(elapsed.as_millis() as u64);
        let lead = self.clock.lead;
        let finding = self.clock.advance(duration_millis(elapsed), date);
        if lead != self.clock.lead {
            // No time online spans the dates that were skipped.
            for (camera, since) in &mut self.online {
                let span = mem::replace(since, self.clock.vouched)..self.clock.vouched;
                self.unsaved.uptimes.push_back(uptime(camera, span, lead));
            }
        }
        let is_due = self.clock.vouched - self.clock_saved >= CLOCK_SAVE_INTERVAL;
        if is_due || finding != Finding::default() {
            self.heed(finding);
            self.save_clock();
        }
        date
    }

    fn heed(&mut self, Finding { warning, redating }: Finding) {
        self.warnings.extend(warning);
        let Some(redating) = redating else { return };
        for Recent { event, vouched, .. } in &mut self.recent {
            let date = redating.date_of(*vouched, millis(event.time));
            event.time = date.map_or(event.time, system_time);
        }
        self.unsaved.redatings.push(redating.clone());
        self.tell(Update::Redated(redating));
    }

    pub(super) fn save_clock(&mut self) {
        self.clock_saved = self.clock.vouched;
        (self.unsaved.memos).insert(CLOCK_MEMO.to_owned(), crate::to_json(&self.clock));
    }

    /// Takes over the cameras with their lines and zones. Those that are gone become `absence`.
    pub(super) fn configure(&mut self, config: &Config, absence: Presence) {
        for id in Vec::from_iter(self.records.keys().cloned()) {
            if config.cameras.values().all(|camera| camera.id != id) {
                self.end(&id, "stop");
                // Whatever takes its place later must not begin blind.
                self.update(&id, |record| {
                    (record.is_present, record.disarmed) = (false, false)
                });
            }
        }
        for (name, camera) in &config.cameras {
            self.update(&camera.id, |record| {
                record.adopt(name, &camera.drawing(), absence)
            });
        }
    }

    /// Of the camera that has this name now.
    pub(super) fn id_of(&self, name: &str) -> Option<Id> {
        let mut present = self.records.iter().filter(|(_, it)| it.is_present);
        present.find_map(|(id, record)| (record.name == name).then(|| id.clone()))
    }

    pub(super) fn summary(&self, camera: &Id) -> Option<Summary> {
        let record = self.records.get(camera).filter(|it| it.is_present)?;
        let zones = (record.present_zones()).map(|(id, name)| (name.into(), record.occupancy(id)));
        let lines = (record.present_lines()).map(|(id, name)| (name.into(), record.total(id)));
        Some(Summary {
            armed: !record.disarmed,
            motion: record.has_motion(),
            zones: zones.collect(),
            lines: lines.collect(),
            is_online: self.online.contains_key(camera),
            has_loiterer: record.has_loiterer(),
        })
    }

    pub(super) fn update<T>(
        &mut self,
        camera: &Id,
        change: impl FnOnce(&mut CameraRecord) -> T,
    ) -> T {
        let record = self.records.entry(camera.clone()).or_default();
        let before = record.clone();
        let result = change(record);
        if *record != before {
            self.unsaved.records.insert(camera.clone(), record.clone());
            let name = record.name.clone();
            self.tell(Update::Camera(name));
        }
        result
    }

    /// The one entrance: counts the batch, and logs and returns the events that it makes.
    pub(super) fn append(&mut self, camera: &Id, batch: Batch) -> Vec<Event> {
        let (date, vouched) = self.date(camera, batch.age);
        let (node, time) = (self.node.clone(), system_time(date));
        let subject = |decision: &Decision| Subject {
            camera: camera.clone(),
            place: decision.place.clone().unwrap_or_default(),
            label: (decision.details.track.and_then(|it| it.label)).map_or("", Label::as_str),
        };
        let is_counted = |decision: &&Decision| decision.effect >= Effect::CountOnly;
        for decision in batch.decisions.iter().filter(is_counted) {
            if let Some(column) = Column::of(decision.kind, &decision.details) {
                let key = (self.quarter(date, vouched), subject(decision), column);
                *self.unsaved.counts.entry(key).or_default() += 1;
            }
            if let Some((hour, stay)) = self.hour().zip(decision.stay) {
                let key = (hour, subject(decision), rounded_stay(stay));
                *self.unsaved.stays.entry(key).or_default() += 1;
            }
        }
        let logged = self.update(camera, |record| {
            let enter = |decision: Decision| {
                let (at, seq) = record.enter(&decision, batch.at)?;
                let event = decision.to_event(Uuid::now_v7(), &node, &record.name, time, at);
                Some((Event { seq, ..event }, decision))
            };
            Vec::from_iter(batch.decisions.into_iter().filter_map(enter))
        });

        let last_pictured = logged.iter().rposition(|it| it.1.is_alert());
        let snapshot_id = last_pictured.map(|index| self.last_id + 1 + index as i64);
        (self.unsaved.snapshots).extend(snapshot_id.zip(batch.snapshot.clone()));
        let mut unsent_snapshot = batch.snapshot.clone();
        for (event, decision) in &logged {
            self.last_id += 1;
            let entry = Entry {
                id: self.last_id,
                camera: event.camera.clone(),
                payload: crate::to_json(event).into(),
                vouched,
            };
            let snapshot = batch.snapshot.clone().filter(|_| decision.is_alert());
            let mut awaited_by = Vec::new();
            if decision.effect == Effect::Sent {
                awaited_by.clone_from(&self.subscribers);
                self.tell(Update::Alert(Arc::new(Alert {
                    event: event.clone(),
                    entry: entry.clone(),
                    snapshot: unsent_snapshot.take_if(|_| snapshot.is_some()),
                })));
            }
            let mut row = Row {
                entry,
                uuid: event.id,
                time: date,
                kind: event.kind,
                subject: subject(decision),
                snapshot: snapshot_id.filter(|_| decision.is_alert()),
                visit: event.details.visit,
                awaited_by,
            };
            let snapshot = match event.kind.is_visit() {
                true => self.enter_visit(decision, &mut row),
                false => snapshot,
            };
            self.unsaved.add(row);
            self.recent.push_front(Recent {
                event: event.clone(),
                snapshot,
                vouched,
            });
        }
        self.recent.truncate(MAX_RECENT_EVENTS);
        self.unsaved.trim();
        logged.into_iter().map(|(event, _)| event).collect()
    }

    /// The date and the vouched time of a moment, such that a camera's dates rise with `seq`.
    fn date(&mut self, camera: &Id, age: Duration) -> (Millis, Millis) {
        let now = self.read_clock();
        let mut date = now - duration_millis(age);
        let last = self.last_dates.entry(camera.clone()).or_insert(date);
        if (0..=LONGEST_ANALYSIS).contains(&(*last - date)) {
            date = *last;
        }
        *last = date;
        let vouched = self.clock.vouched - (now - date).max(0);
        // A date from a doubted clock must lie in the span that will be dated anew.
        let earliest = self.clock.doubted_since().unwrap_or(Millis::MIN);
        (date.max(0), vouched.max(earliest))
    }

    fn quarter(&self, date: Millis, vouched: Millis) -> Period {
        let number = date / QUARTER;
        let vouched = match self.clock.doubted_since() {
            Some(since) => vouched - (vouched - since) % DOUBTED_COUNTS_STEP,
            None => number * QUARTER - self.clock.lead,
        };
        Period { number, vouched }
    }

    /// The present one. `None` while the clock is doubted, since sums by the hour are not dated anew.
    fn hour(&self) -> Option<Period> {
        let number = (self.clock.vouched + self.clock.lead) / HOUR;
        let vouched = number * HOUR - self.clock.lead;
        (self.clock.doubted_since().is_none()).then_some(Period { number, vouched })
    }

    pub(super) fn add_heat(&mut self, camera: &Id, tracks: &[Track], time: Duration) {
        let Some(hour) = self.hour() else { return };
        for (cell, heat) in tracks.iter().filter_map(|track| Heat::of(track, time)) {
            let key = (hour, camera.clone(), cell);
            self.unsaved.heat.entry(key).or_default().add(heat);
        }
    }

    /// Enters an outage of the daemon that began `age` ago, for each camera that was being watched.
    /// It is not sent: the node's `status` says it.
    pub(super) fn note_outage(&mut self, cause: &str, age: Duration) {
        let mut watched = self.records.clone();
        watched.retain(|_, record| record.is_watched && record.is_present);
        for camera in watched.keys() {
            let mut batch = Batch::from(Decision::because(Kind::CameraOffline, cause));
            (batch.age, batch.decisions[0].effect) = (age, Effect::HistoryOnly);
            self.append(camera, batch);
        }
    }

    pub(super) fn end_all(&mut self, reason: &str) {
        for camera in Vec::from_iter(self.records.keys().cloned()) {
            self.end(&camera, reason);
        }
    }

    /// Gives the camera's open starts their ends, and takes it offline.
    fn end(&mut self, camera: &Id, reason: &str) {
        let batch = Batch {
            decisions: self.records[camera].owed_ends(reason),
            ..Batch::default()
        };
        self.append(camera, batch);
        self.set_online(camera, false);
    }

    pub(super) fn set_online(&mut self, camera: &Id, online: bool) {
        if online == self.online.contains_key(camera) {
            return;
        }
        self.read_clock();
        let Clock { vouched, lead, .. } = self.clock;
        match self.online.remove(camera) {
            Some(since) => (self.unsaved.uptimes).push_back(uptime(camera, since..vouched, lead)),
            None => drop(self.online.insert(camera.clone(), vouched)),
        }
        self.unsaved.online = Some(Vec::new());
        let name = self.records.get(camera).map(|record| record.name.clone());
        self.tell(Update::Camera(name.unwrap_or_default()));
    }

    pub(super) fn take_changes(&mut self) -> Changes {
        self.read_clock();
        // Only beside a write that is due anyway, so that a still scene writes nothing.
        if self.unsaved.needs_flush() {
            let Clock { vouched, lead, .. } = self.clock;
            let online = self.online.iter();
            let online = online.map(|(camera, since)| uptime(camera, *since..vouched, lead));
            self.unsaved.online = Some(online.collect());
            self.save_clock();
        }
        mem::take(&mut self.unsaved)
    }
}

fn uptime(camera: &Id, vouched: std::ops::Range<Millis>, lead: Millis) -> Uptime {
    Uptime {
        camera: camera.clone(),
        dates: vouched.start + lead..vouched.end + lead,
        vouched: vouched.start,
    }
}
