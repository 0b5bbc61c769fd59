//! Reads events and snapshots from the log, whether or not a daemon is writing it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::Context;
use rusqlite::{Connection, OptionalExtension, Row, named_params};
use serde::{Serialize, Serializer};
use uuid::Uuid;

use super::database::{self, FILE_NAME};
use super::time::{Millis, millis};
use crate::event::{Event, Kind};

pub(super) const MAX_PAGE: usize = 1000;
const COLUMNS: &str = "time, id, payload, EXISTS (SELECT 1 FROM snapshots WHERE id = snapshot)";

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
    pub(crate) since: Option<SystemTime>,
    /// Exclusive.
    pub(crate) until: Option<SystemTime>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Logged {
    #[serde(flatten)]
    pub(crate) event: Event,
    /// Whether its snapshot is still kept.
    pub(crate) snapshot: bool,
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

/// The event at which a page ended. It stays valid when that event expires.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cursor {
    time: Millis,
    id: i64,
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

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    NewestFirst,
    OldestFirst,
}

/// Reads types of event with commas between them.
pub(crate) fn parse_kinds(text: &str) -> Result<Vec<Kind>, String> {
    let parse = |word: &str| {
        let name = word.to_ascii_lowercase().replace('-', "_");
        let kind = Kind::ALL.iter().find(|kind| kind.as_str() == name);
        kind.copied().ok_or_else(|| {
            let known: Vec<_> = Kind::ALL.iter().map(|kind| kind.as_str()).collect();
            format!(
                "{word:.40?} is no type of event; give one of {}",
                known.join(", ")
            )
        })
    };
    let words = text.split(',').map(str::trim);
    words.filter(|word| !word.is_empty()).map(parse).collect()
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
        work: impl FnOnce(&Connection) -> Result<T, database::Error>,
    ) -> anyhow::Result<T> {
        database::open_for_reading(&self.folder)
            .and_then(|mut connection| work(&*connection.transaction()?))
            .with_context(|| format!("cannot read {}", self.folder.join(FILE_NAME).display()))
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
            "SELECT {COLUMNS} FROM events WHERE id IN (
                 SELECT id FROM events INDEXED BY events_by_series
                 WHERE series IN (
                     SELECT id FROM series
                     WHERE (:camera IS NULL OR camera = :camera) AND (:name IS NULL OR name = :name)
                     AND (:types = '[]' OR type IN (SELECT value FROM json_each(:types))))
                 AND time BETWEEN :first AND :last AND (time IS NOT :time OR id {beyond} :id)
                 ORDER BY time {direction}, id {direction} LIMIT :limit)
             ORDER BY time {direction}, id {direction}"
        );
        let values = named_params! {
            ":camera": filter.camera,
            ":name": filter.name,
            ":types": crate::to_json(&filter.kinds),
            ":first": first,
            ":last": last,
            ":time": cursor.map(|cursor| cursor.time),
            ":id": cursor.map(|cursor| cursor.id),
            ":limit": limit as i64 + 1,
        };
        let mut rows: Vec<_> = self.read(|connection| {
            let mut select = connection.prepare(&query)?;
            let rows = select.query_map(values, read_row)?;
            Ok(rows.collect::<Result<_, _>>()?)
        })?;
        let next = (rows.len() > limit).then(|| rows[limit - 1].0);
        rows.truncate(limit);
        let events = rows.into_iter().filter_map(|(_, event)| event).collect();
        Ok(Page { events, next })
    }

    pub(crate) fn event(&self, id: Uuid) -> anyhow::Result<Option<Logged>> {
        let query = format!("SELECT {COLUMNS} FROM events WHERE uuid = ?");
        let row = self.read(|file| {
            Ok(file
                .query_row(&query, [id.as_bytes()], read_row)
                .optional()?)
        });
        Ok(row?.and_then(|(_, event)| event))
    }

    /// The event's JPEG, unless it had none or that has expired.
    pub(crate) fn snapshot(&self, event: Uuid) -> anyhow::Result<Option<Vec<u8>>> {
        let query =
            "SELECT jpeg FROM events JOIN snapshots ON snapshots.id = snapshot WHERE uuid = ?";
        self.read(|file| {
            Ok(file
                .query_row(query, [event.as_bytes()], |row| row.get(0))
                .optional()?)
        })
    }
}

/// A damaged event is left out, but has its place.
fn read_row(row: &Row) -> rusqlite::Result<(Cursor, Option<Logged>)> {
    let cursor = Cursor {
        time: row.get(0)?,
        id: row.get(1)?,
    };
    let (payload, snapshot) = (row.get::<_, String>(2).unwrap_or_default(), row.get(3)?);
    let event = serde_json::from_str(&payload).ok();
    Ok((
        cursor,
        event.map(|event| Logged {
            event,
            snapshot,
            payload,
        }),
    ))
}
