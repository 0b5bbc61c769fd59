//! Reads events, snapshots and the clips' rows from the log, whether or not a daemon is writing it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::Context;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, Params, Row, TransactionBehavior, named_params};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::SerializeDisplay;
use strum::VariantArray;
use uuid::Uuid;

use super::database::{self, FILE_NAME};
use super::record::{Naming, Records, read_records};
use super::salvage;
use super::tally::TooMany;
use super::time::{Millis, millis};
use crate::event::{Event, Kind};
use crate::rules::Id;

pub(super) const MAX_PAGE: usize = 1000;
pub(super) const SELECT_EVENTS: &str = "
    SELECT time, events.id, payload, EXISTS (SELECT 1 FROM snapshots WHERE id = snapshot),
           coalesce(vouched, time), camera, place,
           (SELECT path FROM clip_events JOIN clips ON clips.id = clip WHERE event = uuid)
    FROM events LEFT JOIN series ON series.id = series";

/// Each call opens the database anew and blocks, so no reader keeps old pages alive for long.
#[derive(Clone)]
pub(crate) struct History {
    pub(super) folder: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub(crate) camera: Option<String>,
    /// Empty for all.
    pub(crate) kinds: Vec<Kind>,
    /// Of a line or a zone.
    pub(crate) name: Option<String>,
    /// Of the event's track. Empty for all.
    pub(crate) labels: Vec<String>,
    pub(crate) since: Option<SystemTime>,
    /// Exclusive.
    pub(crate) until: Option<SystemTime>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Logged {
    /// With the present names of its camera, line and zone.
    #[serde(flatten)]
    pub(crate) event: Event,
    /// Whether its snapshot is still kept.
    pub(crate) snapshot: bool,
    /// The video that shows it, under `state-dir`. Somebody may have deleted the file.
    #[serde(skip)]
    pub(crate) clip: Option<String>,
    #[serde(skip)]
    pub(crate) vouched: Millis,
    /// As it was published, without the fields of later releases.
    #[serde(skip)]
    pub(super) payload: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Page {
    pub(crate) events: Vec<Logged>,
    /// `None` on the last page.
    pub(crate) next: Option<Cursor>,
}

/// A clip's row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredClip {
    /// Of the video, under `state-dir`.
    pub(crate) path: String,
    pub(crate) camera: Id,
    /// When it was last written: the date, and the time by which it expires.
    pub(crate) time: Millis,
    pub(crate) vouched: Millis,
    /// Of all its files. `None` while it grows, and if its daemon was killed then.
    pub(crate) bytes: Option<u64>,
}

/// The event or visit at which a page ended. It stays valid when that expires.
#[derive(Clone, Copy, Debug, PartialEq, SerializeDisplay, JsonSchema)]
#[schemars(inline, with = "String", description = "")]
pub(crate) struct Cursor {
    pub(super) time: Millis,
    pub(super) id: i64,
}

impl Cursor {
    pub(super) const LAST: Self = Self {
        time: Millis::MAX,
        id: 0,
    };

    /// Of a row that begins with the time and the id.
    pub(super) fn of(row: &Row) -> rusqlite::Result<Self> {
        let (time, id) = row.try_into()?;
        Ok(Self { time, id })
    }

    /// A page and its `next`, from a query that has asked for one row more than `limit`.
    pub(super) fn cut<T>(mut rows: Vec<(Self, T)>, limit: usize) -> (Vec<T>, Option<Self>) {
        let next = (rows.len() > limit).then(|| rows[limit - 1].0);
        rows.truncate(limit);
        (rows.into_iter().map(|(_, item)| item).collect(), next)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}", self.time, self.id)
    }
}

impl FromStr for Cursor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(time, id): (&str, &str)| time.parse().ok().zip(id.parse().ok());
        match text.split_once('-').and_then(parse) {
            Some((time, id)) => Ok(Self { time, id }),
            None => Err("this is no cursor; give the `next` of the page before".to_owned()),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    NewestFirst,
    OldestFirst,
}

/// Reads types of event with commas between them.
pub(crate) fn parse_kinds(text: &str) -> Result<Vec<Kind>, String> {
    let parse = |word: String| {
        word.replace('-', "_").parse().map_err(|_| {
            let known = Vec::from_iter(Kind::VARIANTS.iter().map(|kind| kind.as_str())).join(", ");
            format!("{word:.40?} is no type of event; give one of {known}")
        })
    };
    parse_list(text).into_iter().map(parse).collect()
}

/// Reads words with commas between them.
pub(crate) fn parse_list(text: &str) -> Vec<String> {
    let words = text.split(',').map(str::trim);
    Vec::from_iter(words.filter(|word| !word.is_empty()).map(Into::into))
}

/// Case is ignored, and an empty list has every label.
pub(super) fn has_label(list: &[String], label: &str) -> bool {
    list.is_empty() || (list.iter()).any(|it| it.to_lowercase() == label.to_lowercase())
}

impl Filter {
    /// The ids of the series whose events it lets through, at any time.
    fn series(&self, file: &Connection, records: &Records) -> rusqlite::Result<Vec<i64>> {
        let mut select = file.prepare("SELECT camera, type, place, label, id FROM series")?;
        let rows = select.query_map([], |row| {
            let [camera, kind, place, label] = [0, 1, 2, 3].map(|index| text(row, index));
            let is_line = kind == Kind::LineCross.as_str();
            let is_wanted = (self.kinds.is_empty()
                || self.kinds.iter().any(|it| it.as_str() == kind))
                && has_label(&self.labels, label)
                && (self.camera.as_ref())
                    .is_none_or(|name| Naming::of_camera(records, camera).answers_to(name))
                && (self.name.as_ref()).is_none_or(|name| {
                    Naming::of_place(records, camera, is_line, place).answers_to(name)
                });
            is_wanted.then(|| row.get(4)).transpose()
        })?;
        rows.filter_map(Result::transpose).collect()
    }
}

impl History {
    pub(crate) fn new(state_dir: &Path) -> Self {
        Self {
            folder: state_dir.to_owned(),
        }
    }

    /// `work` sees one moment of the database.
    pub(super) fn read<T>(
        &self,
        work: impl FnOnce(&Connection, &Records) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let read = || {
            let mut file = salvage::open_for_reading(&self.folder)?;
            let moment = file.transaction()?;
            work(&moment, &read_records(&moment)?)
        };
        let path = self.folder.join(FILE_NAME);
        read().map_err(|error| match error.is::<TooMany>() {
            true => error,
            false => error.context(format!("cannot read {}", path.display())),
        })
    }

    pub(super) fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl Fn(&Row, &Records) -> rusqlite::Result<T>,
    ) -> anyhow::Result<Vec<T>> {
        self.read(|file, records| {
            let mut select = file.prepare(query)?;
            let rows = select.query_map(values, |row| read(row, records))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// The one column of a query about an event or a visit.
    pub(super) fn values<T: FromSql>(&self, query: &str, id: Uuid) -> anyhow::Result<Vec<T>> {
        self.rows(query, [id.as_bytes()], |row, _| row.get(0))
    }

    /// An owner's few changes go straight to the file, so that they are there, or have failed, by the
    /// time of the reply. The daemon's writer never touches what they change.
    pub(super) fn edit<T>(
        &self,
        work: impl FnOnce(&Connection) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let path = self.folder.join(FILE_NAME);
        let edit = || {
            let mut file = database::connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            let batch = file.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = work(&batch)?;
            batch.commit()?;
            anyhow::Ok(result)
        };
        edit().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Newest first.
    pub(crate) fn events(
        &self,
        filter: &Filter,
        cursor: Option<Cursor>,
        limit: usize,
    ) -> anyhow::Result<Page> {
        self.page(filter, cursor, limit, Order::NewestFirst)
    }

    pub(super) fn page(
        &self,
        filter: &Filter,
        cursor: Option<Cursor>,
        limit: usize,
        order: Order,
    ) -> anyhow::Result<Page> {
        let limit = limit.clamp(1, MAX_PAGE);
        let mut first = filter.since.map_or(0, millis);
        let mut last = filter.until.map_or(Millis::MAX, |until| millis(until) - 1);
        let (beyond, direction) = match order {
            Order::NewestFirst => {
                last = cursor.map_or(last, |cursor| last.min(cursor.time));
                ("<", "DESC")
            }
            Order::OldestFirst => {
                first = cursor.map_or(first, |cursor| first.max(cursor.time));
                (">", "ASC")
            }
        };
        // SQLite leaves a series' part of the index once its next event cannot be on the page.
        let query = format!(
            "{SELECT_EVENTS} WHERE events.id IN (
                 SELECT id FROM events INDEXED BY events_by_series
                 WHERE series IN (SELECT value FROM json_each(:series))
                 AND time BETWEEN :first AND :last AND (time IS NOT :time OR id {beyond} :id)
                 ORDER BY time {direction}, id {direction} LIMIT :limit)
             ORDER BY time {direction}, events.id {direction}"
        );
        let rows = self.read(|file, records| {
            let values = named_params! {
                ":series": crate::to_json(&filter.series(file, records)?),
                ":first": first,
                ":last": last,
                ":time": cursor.map(|cursor| cursor.time),
                ":id": cursor.map(|cursor| cursor.id),
                ":limit": limit as i64 + 1,
            };
            let mut select = file.prepare(&query)?;
            let rows = select.query_map(values, |row| read_row(row, records))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })?;
        let (events, next) = Cursor::cut(rows, limit);
        let events = events.into_iter().flatten().collect();
        Ok(Page { events, next })
    }

    pub(crate) fn event(&self, id: Uuid) -> anyhow::Result<Option<Logged>> {
        let query = format!("{SELECT_EVENTS} WHERE uuid = ?");
        let row = self.rows(&query, [id.as_bytes()], read_row)?.pop();
        Ok(row.and_then(|(_, event)| event))
    }

    /// The event's JPEG, unless it had none or that has expired.
    pub(crate) fn snapshot(&self, event: Uuid) -> anyhow::Result<Option<Vec<u8>>> {
        let query =
            "SELECT jpeg FROM events JOIN snapshots ON snapshots.id = snapshot WHERE uuid = ?";
        Ok(self.values(query, event)?.pop())
    }

    /// The path of the video that shows an event. It may outlive the event.
    pub(crate) fn clip(&self, event: Uuid) -> anyhow::Result<Option<String>> {
        let query = "SELECT path FROM clip_events JOIN clips ON clips.id = clip WHERE event = ?";
        Ok(self.values(query, event)?.pop())
    }

    pub(crate) fn clips(&self) -> anyhow::Result<Vec<StoredClip>> {
        let query = "SELECT path, camera, time, vouched, bytes FROM clips";
        self.rows(query, [], |row, _| {
            Ok(StoredClip {
                path: row.get(0)?,
                camera: text(row, 1).into(),
                time: row.get(2)?,
                vouched: row.get(3)?,
                bytes: row.get::<_, Option<i64>>(4)?.map(i64::unsigned_abs),
            })
        })
    }
}

/// Empty where a damaged row has something else.
pub(crate) fn text<'a>(row: &'a Row, index: usize) -> &'a str {
    row.get_ref_unwrap(index).as_str().unwrap_or_default()
}

/// A damaged event is left out, but has its place.
pub(super) fn read_row(row: &Row, records: &Records) -> rusqlite::Result<(Cursor, Option<Logged>)> {
    let cursor = Cursor::of(row)?;
    let Ok(mut event) = serde_json::from_str::<Event>(text(row, 2)) else {
        return Ok((cursor, None));
    };
    let (camera, place, details) = (text(row, 5), text(row, 6), &mut event.details);
    if let Some(record) = records.get(camera) {
        event.camera.clone_from(&record.name);
        let name = Naming::of_place(records, camera, details.line.is_some(), place).name;
        for field in [&mut details.line, &mut details.zone].into_iter().flatten() {
            name.clone_into(field);
        }
    }
    let logged = Logged {
        event,
        snapshot: row.get(3)?,
        clip: row.get(7)?,
        vouched: row.get(4)?,
        payload: text(row, 2).to_owned(),
    };
    Ok((cursor, Some(logged)))
}
