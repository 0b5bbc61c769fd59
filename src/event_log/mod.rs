//! The one owner of events: their numbers and dates, the armed switch, the totals, and the file.
//!
//! ```text
//! rules, clip_ready, arming -> append -> Journal -+-> Writer -> outbox.sqlite -> History
//!                                       (memory)  +-> subscribe: MQTT or standard output, notifiers
//!                                                 '-> recent: the page
//! ```
//!
//! Appending only changes memory, so video never waits for a disk, and no consumer for another.
//! [`crate::history`] has the file's format, and reads it from any process.

mod changes;
mod clock;
mod journal;
mod retention;
mod store;
mod storing;
#[cfg(test)]
pub(crate) mod tests;
mod visits;
mod writer;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use uuid::Uuid;

pub(crate) use self::changes::Entry;
pub(crate) use self::journal::{Batch, Recent, Summary, Update};
use self::journal::{Journal, MAX_RECENT_EVENTS};
pub(crate) use self::visits::Portrait;
use self::writer::Writer;
use crate::config::{self, Config};
use crate::event::{Event, Kind, Track};
use crate::history::{Filter, History, Millis, Presence, StoredClip, duration_millis, millis};
use crate::rules::{Decision, Effect, Id};
use crate::task::Task;

/// A subscriber waits this long for the disk, and then sends an event unstored. A sound SD card
/// flushes in some tens of milliseconds.
pub(crate) const STORE_PATIENCE: Duration = Duration::from_millis(400);

/// A handle that is cheap to clone. Only `open`, the snapshots and `delete_visit` can block.
#[derive(Clone)]
pub(crate) struct EventLog(Arc<Inner>);

struct Inner {
    history: History,
    /// Nobody holds the lock across I/O, logging included.
    state: Mutex<State>,
    /// Wakes the writer's thread.
    changed: Condvar,
}

struct State {
    journal: Journal,
    limits: config::History,
    /// By subscriber, the stored entries that it has yet to settle, until it subscribes.
    backlogs: BTreeMap<String, Vec<Entry>>,
    has_begun: bool,
    is_closing: bool,
    disk_problem: Option<String>,
    /// The vouched time at which the write that is under way began.
    writing_since: Option<Millis>,
}

/// A consumer's lasting place in the log. Each alert is kept for it, across restarts and past
/// `keep` and `max-size`, until it settles that alert.
pub(crate) struct Subscription {
    log: EventLog,
    name: Arc<str>,
    /// What it had not settled at the start, in the order of the ids.
    pub(crate) backlog: Vec<Entry>,
    pub(crate) updates: Receiver<Update>,
    /// Changes with each update.
    pub(crate) news: watch::Receiver<()>,
}

impl Subscription {
    pub(crate) fn settle(&self, id: i64) {
        (self.log).change(|state| state.journal.unsaved.settle(id, self.name.clone()));
    }

    /// Gives the place up for good, with the `waiting` alerts and those that it has yet to read.
    pub(crate) fn cancel(&mut self, waiting: impl Iterator<Item = i64>) {
        (self.log).change(|state| state.journal.subscribers.retain(|it| *it != self.name));
        let unread = std::mem::replace(&mut self.updates, mpsc::channel().1);
        let unread = unread.try_iter().filter_map(|update| match update {
            Update::Alert(alert) => Some(alert.entry.id),
            _ => None,
        });
        waiting.chain(unread).for_each(|id| self.settle(id));
    }
}

impl EventLog {
    /// Opens the file in `state-dir`, with the task that writes it. Subscribe, and then `configure`.
    /// A disk that is full is no error; a newer or a busy file is.
    pub(crate) fn open(config: &Config) -> anyhow::Result<(Self, Task)> {
        let (writer, mut stored) = Writer::open(&config.state_dir)?;
        let history = History::new(&config.state_dir);
        let mut backlogs = std::mem::take(&mut stored.backlogs);
        let unreadable = std::mem::take(&mut stored.unreadable);
        let mut journal = Journal::new(stored, latest_stored(&history).unwrap_or_default());
        journal.unsaved.settlements = unreadable;
        for redating in &journal.unsaved.redatings {
            (backlogs.values_mut().flatten()).for_each(|entry| entry.redate(redating));
        }
        let state = State {
            journal,
            limits: config.history,
            backlogs,
            has_begun: false,
            is_closing: false,
            disk_problem: writer.problem(),
            writing_since: None,
        };
        let log = Self(Arc::new(Inner {
            history,
            state: Mutex::new(state),
            changed: Condvar::new(),
        }));
        let own = log.clone();
        let task = Task::thread("storing", move |stop| storing::run(&own, writer, &stop))?;
        Ok((log, task))
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.0.state.lock());
        self.0.changed.notify_all();
        result
    }

    fn read<T>(&self, read: impl FnOnce(&Journal) -> T) -> T {
        read(&self.0.state.lock().journal)
    }

    /// `name` is stored with what the consumer has yet to settle.
    pub(crate) fn subscribe(&self, name: &str) -> Subscription {
        let ((sender, updates), (wake, news)) = (mpsc::channel(), watch::channel(()));
        let listener =
            move |update: &Update| sender.send(update.clone()).is_ok() && wake.send(()).is_ok();
        self.change(|state| {
            state.journal.listeners.push(Box::new(listener));
            state.journal.subscribers.push(name.into());
            Subscription {
                log: self.clone(),
                name: name.into(),
                backlog: state.backlogs.remove(name).unwrap_or_default(),
                updates,
                news,
            }
        })
    }

    /// What a consumer has asked to be kept across restarts.
    pub(crate) fn memo<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.read(|journal| serde_json::from_str(journal.memos.get(name)?).ok())
    }

    pub(crate) fn set_memo(&self, name: &str, memo: &impl Serialize) {
        let text = crate::to_json(memo);
        self.change(|State { journal, .. }| {
            if journal.memos.insert(name.to_owned(), text.clone()).as_ref() != Some(&text) {
                journal.unsaved.memos.insert(name.to_owned(), text);
            }
        });
    }

    /// Takes over the limits, and the names of the node, the cameras, lines and zones. Those that
    /// are gone become `absence`. The first call also ends what a killed daemon left open, and
    /// lets go of what was kept for subscribers that have not come back.
    pub(crate) fn configure(&self, config: &Config, absence: Presence) {
        self.change(|state| {
            state.limits = config.history;
            let is_first = !std::mem::replace(&mut state.has_begun, true);
            state.journal.node = config.node.to_string();
            if is_first {
                for (name, backlog) in std::mem::take(&mut state.backlogs) {
                    let name = Arc::<str>::from(name);
                    (backlog.iter())
                        .for_each(|it| state.journal.unsaved.settle(it.id, name.clone()));
                }
                let downtime = state.journal.downtime;
                (state.journal).note_outage("flowsentry was killed, or the power failed", downtime);
                state.journal.end_all("restart");
            }
            state.journal.configure(config, absence);
        });
    }

    /// The one entrance. Pass every decision, alert or not: counts and states follow from them all.
    /// Returns the events that were logged.
    pub(crate) fn append(&self, camera: &Id, batch: impl Into<Batch>) -> Vec<Event> {
        match batch.into() {
            batch if batch.decisions.is_empty() => Vec::new(),
            batch => self.change(|state| state.journal.append(camera, batch)),
        }
    }

    /// The tracks have been where they are for `time`.
    pub(crate) fn add_heat(&self, camera: &Id, tracks: &[Track], time: Duration) {
        self.0.state.lock().journal.add_heat(camera, tracks, time);
    }

    pub(crate) fn is_armed(&self, camera: &Id) -> bool {
        self.read(|journal| journal.records.get(camera).is_none_or(|it| !it.disarmed))
    }

    /// The highest track id that the camera has ever used.
    pub(crate) fn last_track_id(&self, camera: &Id) -> u64 {
        self.read(|journal| journal.records.get(camera).map_or(0, |it| it.last_track))
    }

    /// Every camera begins offline.
    pub(crate) fn set_online(&self, camera: &Id, online: bool) {
        self.change(|state| (state.journal).set_online(camera, online && !state.is_closing));
    }

    /// A change goes into the history, with `by` for who made it. False if there is no such camera.
    pub(crate) fn set_armed(&self, camera: &str, armed: bool, by: &str) -> bool {
        let mut decision = Decision::plain(if armed { Kind::Armed } else { Kind::Disarmed });
        (decision.details.by, decision.effect) = (Some(by.to_owned()), Effect::HistoryOnly);
        let has_changed = self.change(|State { journal, .. }| {
            let id = journal.id_of(camera)?;
            let was_disarmed =
                journal.update(&id, |it| std::mem::replace(&mut it.disarmed, !armed));
            Some(was_disarmed == armed && !journal.append(&id, decision.clone().into()).is_empty())
        });
        if has_changed == Some(true) {
            log::info!(camera; "camera {camera} is {}, by {by}", decision.kind.as_str());
        }
        has_changed.is_some()
    }

    /// Sets a line's totals to zero; its counts by the hour stay. False if there is no such line.
    pub(crate) fn reset_line(&self, camera: &str, line: &str) -> bool {
        let reset = |State { journal, .. }: &mut State| {
            journal.update(&journal.id_of(camera)?, |record| {
                let line = record.line_named(line)?.clone();
                record.crossings.remove(&line);
                Some(())
            })
        };
        self.change(reset).is_some()
    }

    /// `None` if no camera has this name.
    pub(crate) fn summary(&self, camera: &str) -> Option<Summary> {
        self.read(|journal| journal.summary(&journal.id_of(camera)?))
    }

    /// Whether there has ever been such a camera, or if `place` is given such a line or zone of it.
    pub(crate) fn knows(&self, camera: &Id, place: Option<&Id>) -> bool {
        self.read(|journal| {
            let record = journal.records.get(camera);
            record.is_some_and(|record| place.is_none_or(|place| record.has_had(place)))
        })
    }

    /// The names under which the history has the cameras that are gone.
    pub(crate) fn former_cameras(&self) -> Vec<String> {
        self.read(|journal| crate::history::former_cameras(&journal.records))
    }

    /// The latest events, newest first.
    pub(crate) fn recent(&self) -> Vec<Recent> {
        self.read(|journal| journal.recent.iter().cloned().collect())
    }

    pub(crate) fn history(&self) -> &History {
        &self.0.history
    }

    /// An event's JPEG, with the event. That of a visit's own events is the visit's best so far.
    /// It may block on the disk, but not for a recent one.
    pub(crate) fn snapshot(&self, id: Uuid) -> anyhow::Result<Option<(Event, Arc<[u8]>)>> {
        let (event, in_memory) = match self.find_recent(|it| it.event.id == id) {
            Some(recent) => (Some(recent.event), Some(recent.snapshot)),
            None => (self.history().event(id)?.map(|logged| logged.event), None),
        };
        let own = event.as_ref().filter(|event| event.kind.is_visit());
        let jpeg = match (own.and_then(|event| event.details.visit), in_memory) {
            (Some(visit), _) => self.visit_snapshot(visit)?,
            (None, Some(jpeg)) => jpeg,
            (None, None) => self.history().snapshot(id)?.map(Into::into),
        };
        Ok(event.zip(jpeg))
    }

    pub(crate) fn visit_snapshot(&self, id: Uuid) -> anyhow::Result<Option<Arc<[u8]>>> {
        match (self.find_recent(|it| it.shows_visit(id))).and_then(|recent| recent.snapshot) {
            Some(jpeg) => Ok(Some(jpeg)),
            None => Ok(self.history().visit_snapshot(id)?.map(Into::into)),
        }
    }

    fn find_recent(&self, is_wanted: impl Fn(&Recent) -> bool) -> Option<Recent> {
        let state = self.0.state.lock();
        let oldest = state.journal.clock.vouched - duration_millis(state.limits.keep());
        let mut unexpired = (state.journal.recent.iter()).filter(|it| it.vouched >= oldest);
        unexpired.find(|it| is_wanted(it)).cloned()
    }

    /// For a visit that is open, or whose start is appended next.
    pub(crate) fn set_portrait(&self, visit: Uuid, portrait: Portrait) {
        self.change(|state| state.journal.set_portrait(visit, portrait));
    }

    /// It blocks. See [`History::delete_visit`].
    pub(crate) fn delete_visit(
        &self,
        id: Uuid,
        remove_clip: impl Fn(&str) -> std::io::Result<()>,
    ) -> anyhow::Result<()> {
        self.history().delete_visit(id, remove_clip)?;
        self.change(|state| (state.journal.recent).retain(|it| it.event.details.visit != Some(id)));
        Ok(())
    }

    /// The time by which things expire: see [`clock`].
    pub(crate) fn vouched_now(&self) -> Millis {
        self.read(|journal| journal.clock.vouched)
    }

    /// Enters a clip with the events that it shows, or brings it up to date. `written` is the date
    /// of a file that was found on the disk, and `bytes` is `None` while it grows.
    pub(crate) fn put_clip(
        &self,
        (camera, path): (&Id, &str),
        written: Option<SystemTime>,
        bytes: Option<u64>,
        events: Vec<Uuid>,
    ) -> StoredClip {
        self.change(|State { journal, .. }| {
            let (now, vouched) = (journal.read_clock(), journal.clock.vouched);
            let time = written.map_or(now, millis);
            // A file's date is believed as far as both clocks agree that it has passed.
            let age = written.map_or(0, |_| (now.min(vouched) - time).max(0));
            let clip = StoredClip {
                path: path.to_owned(),
                camera: camera.clone(),
                time,
                vouched: vouched - age,
                bytes,
            };
            (journal.unsaved.clips).insert(path.to_owned(), Some((clip.clone(), events)));
            clip
        })
    }

    pub(crate) fn remove_clip(&self, path: &str) {
        self.change(|state| state.journal.unsaved.clips.insert(path.to_owned(), None));
    }

    /// Why events are in memory only, if they are.
    pub(crate) fn disk_problem(&self) -> Option<String> {
        self.0.state.lock().disk_problem.clone()
    }

    /// Cause and cure, while the system's clock is plainly wrong.
    pub(crate) fn clock_problem(&self) -> Option<String> {
        self.read(|journal| journal.clock.problem())
    }

    /// Reads the clock and watches the disk. To be called several times a second.
    pub(crate) fn tick(&self) {
        const WRITE_PATIENCE: Duration = Duration::from_secs(5);
        let mut state = self.0.state.lock();
        state.journal.read_clock();
        let warnings = std::mem::take(&mut state.journal.warnings);
        let overdue = state.journal.clock.vouched - duration_millis(WRITE_PATIENCE);
        let hangs = state.writing_since.is_some_and(|since| since <= overdue)
            && (state.disk_problem.replace(storing::NO_ANSWER.to_owned())).is_none();
        drop(state);
        warnings.iter().for_each(|warning| log::warn!("{warning}"));
        if hangs {
            log::warn!(
                fault = "disk";
                "{}. Events go out from memory, where a restart loses them; see dmesg",
                storing::NO_ANSWER
            );
        }
    }

    /// Ends every start that is still open. Stop the consumers next, and the log's task last.
    pub(crate) fn close(&self) {
        self.change(|state| {
            state.is_closing = true;
            state.journal.end_all("stop");
            (state.journal).note_outage("flowsentry was stopped", Duration::ZERO);
        });
    }
}

fn latest_stored(history: &History) -> anyhow::Result<VecDeque<Recent>> {
    let page = history.events(&Filter::default(), None, MAX_RECENT_EVENTS)?;
    let recent = page.events.into_iter().map(|logged| {
        Ok(Recent {
            snapshot: history.snapshot(logged.event.id)?.map(Into::into),
            event: logged.event,
            vouched: logged.vouched,
        })
    });
    recent.collect()
}
