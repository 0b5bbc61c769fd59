//! The statements by which the daemon reads its state at the start, and writes its changes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, ToSql, named_params, params};
use uuid::Uuid;

use super::changes::{Changes, ClipRow, Entry, Period, Row, Subject, Uptime};
use super::clock::{Clock, Redating};
use super::visits::VisitRow;
use crate::event::Event;
use crate::history::database::{self, Error, VERSION};
use crate::history::{self, CameraRecord, Heat, QUARTER, read_records};
use crate::rules::Id;
use crate::state_dir;

pub(super) const CLOCK_MEMO: &str = "clock";

/// What the daemon goes on from.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Stored {
    /// By subscriber, in the order of their ids.
    pub(super) backlogs: BTreeMap<String, Vec<Entry>>,
    /// Events that cannot be read, each with a subscriber that waits for it.
    pub(super) unreadable: Vec<(i64, Arc<str>)>,
    pub(super) records: BTreeMap<Id, CameraRecord>,
    pub(super) memos: BTreeMap<String, String>,
    pub(super) clock: Option<Clock>,
    pub(super) last_id: i64,
}

/// Opens or creates the file, in the latest format. The caller holds the folder's lock.
pub(super) fn open(path: &Path) -> Result<Connection, Error> {
    let mut connection = database::connect(path, OpenFlags::default())?;
    let version = database::version(&connection)?;
    // SQLite gives the files that it adds later the mode of the first.
    for suffix in ["", "-wal", "-shm"] {
        state_dir::make_private(&database::companion(path, suffix));
    }
    if version < 2 {
        // Lets the file shrink. It takes effect only through a rewrite.
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
    }
    // With the write-ahead log a commit costs one flush, and readers hold up no write.
    connection.execute_batch("PRAGMA journal_mode = WAL")?;
    connection.set_prepared_statement_cache_capacity(64);
    database::migrate(&mut connection, VERSION)?;
    // A daemon that was killed is known to have watched until its last write.
    connection.execute_batch(
        "BEGIN; INSERT INTO uptime SELECT * FROM online; DELETE FROM online; COMMIT",
    )?;
    Ok(connection)
}

/// Leaves one plain file, which can be copied, and read from a read-only disk.
pub(super) fn close(connection: Connection) -> Result<(), Error> {
    Ok(connection.execute_batch("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")?)
}

/// A row that cannot be read is left out, with a warning.
pub(super) fn read(connection: &Connection) -> Result<Stored, Error> {
    let (last_id, last_vouched) = connection.query_one(
        "SELECT max(coalesce(max(id), 0), coalesce((SELECT max(id) FROM snapshots), 0)),
                coalesce(vouched, time) FROM events",
        [],
        |row| <(i64, Option<i64>)>::try_from(row),
    )?;
    let mut stored = Stored {
        records: read_records(connection)?,
        last_id,
        ..Stored::default()
    };
    let mut memos = connection.prepare("SELECT name, memo FROM memos")?;
    for memo in memos.query_map([], |row| Ok(<(String, String)>::try_from(row).ok()))? {
        stored.memos.extend(memo?);
    }
    let clock = (stored.memos.remove(CLOCK_MEMO)).and_then(|it| serde_json::from_str(&it).ok());
    stored.clock = clock.or(last_vouched.map(Clock::at));

    // The events that are awaited, and each series' latest, in case a record is lost or older.
    let mut events = connection.prepare(
        "SELECT events.id, camera, payload, coalesce(vouched, time), awaited_by
         FROM events LEFT JOIN series ON series.id = series WHERE events.id IN (
             SELECT id FROM events WHERE awaited_by IS NOT NULL UNION ALL
             SELECT (SELECT id FROM events WHERE events.series = series.id
                     ORDER BY time DESC, id DESC LIMIT 1) FROM series)
         ORDER BY events.id",
    )?;
    let mut rows = events.query([])?;
    while let Some(row) = rows.next()? {
        let (id, text) = (row.get(0)?, |index| history::text(row, index));
        let subscribers: Vec<String> = serde_json::from_str(text(4)).unwrap_or_default();
        let Ok(event) = serde_json::from_str::<Event>(text(2)) else {
            (stored.unreadable).extend(subscribers.into_iter().map(|name| (id, name.into())));
            continue;
        };
        let camera = Some(text(1)).filter(|id| !id.is_empty());
        let record = stored.records.entry(camera.unwrap_or(&event.camera).into());
        record.or_default().catch_up(&event);
        let entry = Entry {
            id,
            camera: event.camera,
            payload: text(2).into(),
            vouched: row.get(3)?,
        };
        for name in subscribers {
            stored.backlogs.entry(name).or_default().push(entry.clone());
        }
    }
    if let count @ 1.. = stored.unreadable.len() {
        log::warn!("{count} waiting events are damaged and cannot be sent; the others are whole");
    }
    Ok(stored)
}

/// Requests by id, each with its camera and line.
pub(super) fn read_resets(
    connection: &Connection,
    after: i64,
) -> Result<Vec<(i64, Id, Id)>, Error> {
    let mut select = connection
        .prepare_cached("SELECT id, camera, line FROM resets WHERE id > ? ORDER BY id")?;
    let rows = select.query_map([after], |row| {
        let (id, camera, line): (_, String, String) = row.try_into()?;
        Ok((id, Id::from(&*camera), Id::from(&*line)))
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// In one transaction, so that events, their numbers and the counts always agree.
pub(super) fn write(batch: &Connection, changes: &Changes) -> rusqlite::Result<()> {
    for row in changes.settled.values().chain(changes.awaited.values()) {
        insert_event(batch, row)?;
    }
    for (id, subscriber) in &changes.settlements {
        let settle = "UPDATE events SET awaited_by = (
            SELECT nullif(json_group_array(value), '[]') FROM json_each(awaited_by) WHERE value != ?)
            WHERE id = ?";
        run(batch, settle, (&**subscriber, id))?;
    }
    for (id, jpeg) in &changes.snapshots {
        // A visit's picture is replaced by better ones. With no event, nothing would ever delete one.
        run(batch, "DELETE FROM snapshots WHERE id = ?", [id])?;
        let insert = "INSERT INTO snapshots SELECT id, length(?2), ?2 FROM events WHERE id = ?1";
        run(batch, insert, (id, &jpeg[..]))?;
    }
    for (id, visit) in &changes.visits {
        insert_visit(batch, *id, visit)?;
    }
    for (camera, record) in &changes.records {
        let values = (&**camera, crate::to_json(record));
        run(batch, "REPLACE INTO cameras VALUES (?, ?)", values)?;
    }
    add_up(batch, changes)?;
    insert_uptimes(batch, "uptime", &changes.uptimes)?;
    if let Some(online) = &changes.online {
        run(batch, "DELETE FROM online", [])?;
        insert_uptimes(batch, "online", online)?;
    }
    for (path, clip) in &changes.clips {
        run(batch, "DELETE FROM clips WHERE path = ?", [path])?;
        clip.iter().try_for_each(|clip| insert_clip(batch, clip))?;
    }
    for memo in &changes.memos {
        run(batch, "REPLACE INTO memos VALUES (?, ?)", memo)?;
    }
    for redating in &changes.redatings {
        redate(batch, redating)?;
    }
    if let Some(id) = changes.reset_through {
        run(batch, "DELETE FROM resets WHERE id <= ?", [id])?;
    }
    Ok(())
}

fn run(batch: &Connection, statement: &str, values: impl Params) -> rusqlite::Result<()> {
    batch.prepare_cached(statement)?.execute(values).map(drop)
}

fn insert_event(batch: &Connection, row: &Row) -> rusqlite::Result<()> {
    let (subject, entry) = (&row.subject, &row.entry);
    let (camera, place, label) = texts(subject);
    let key = (camera, row.kind.as_str(), place, label);
    let known = batch
        .prepare_cached("SELECT id FROM series WHERE (camera, type, place, label) = (?, ?, ?, ?)")?
        .query_one(key, |row| row.get(0))
        .optional()?;
    let series: i64 = match known {
        Some(series) => series,
        None => batch
            .prepare_cached("INSERT INTO series VALUES (NULL, ?, ?, ?, ?)")?
            .insert(key)?,
    };
    let subscribers = Vec::from_iter(row.awaited_by.iter().map(|name| &**name));
    let awaited_by = (!subscribers.is_empty()).then(|| crate::to_json(&subscribers));
    let (uuid, visit) = (row.uuid.as_bytes(), row.visit.map(Uuid::into_bytes));
    let values = params! {
        entry.id, uuid, row.time, series, row.snapshot, entry.payload, entry.vouched, awaited_by, visit
    };
    let insert = "REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    run(batch, insert, values)
}

fn texts(subject: &Subject) -> (&str, &str, &str) {
    (&subject.camera, &subject.place, subject.label)
}

fn insert_visit(batch: &Connection, id: Uuid, visit: &VisitRow) -> rusqlite::Result<()> {
    let upsert =
        "INSERT INTO visits (uuid, camera, time, vouched, start, duration, is_open, alerted,
                                      labels, tracks, footprint, box)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO UPDATE
        SET start = coalesce(?5, start), duration = ?6, is_open = ?7, alerted = ?8, labels = ?9,
            tracks = ?10, footprint = coalesce(?11, footprint), box = coalesce(?12, box)";
    let values = (
        id.as_bytes(),
        &*visit.camera,
        visit.time,
        visit.vouched,
        visit.start,
        visit.details.duration.unwrap_or(0.0),
        visit.is_open,
        visit.alerted,
        crate::to_json(&visit.details.labels.as_deref().unwrap_or_default()),
        crate::to_json(&visit.details.tracks.as_deref().unwrap_or_default()),
        visit.footprint.as_ref().map(crate::to_json),
        visit.bounds.as_ref().map(crate::to_json),
    );
    run(batch, upsert, values)?;
    // The start that was sent takes the place of one that was held back.
    let delete = "DELETE FROM events WHERE visit = ? AND id < ?
                  AND (SELECT type FROM series WHERE series.id = series) = 'visit_start'";
    run(batch, delete, (id.as_bytes(), visit.start))
}

fn add_up(batch: &Connection, changes: &Changes) -> rusqlite::Result<()> {
    let add = |table: &str, period: &Period, subject, class: &dyn ToSql, count: &u32| {
        let add = format!(
            "INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET count = count + excluded.count"
        );
        let ((camera, place, label), Period { number, vouched }) = (texts(subject), period);
        let values = (number, camera, place, class, label, vouched, count);
        run(batch, &add, values)
    };
    for ((quarter, subject, column), count) in &changes.counts {
        add("counts", quarter, subject, &column.as_str(), count)?;
    }
    for ((hour, zone, seconds), count) in &changes.stays {
        let table = "stays (hour, camera, zone, seconds, label, vouched, count)";
        add(table, hour, zone, seconds, count)?;
    }
    for ((Period { number, vouched }, camera, cell), heat) in &changes.heat {
        let add = "INSERT INTO heat VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
                   SET walked = walked + ?5, stood = stood + ?6, dx = dx + ?7, dy = dy + ?8";
        let (Heat { walked, stood, .. }, [dx, dy]) = (heat, heat.way);
        let values = (number, &**camera, cell, vouched, walked, stood, dx, dy);
        run(batch, add, values)?;
    }
    Ok(())
}

fn insert_uptimes<'a>(
    batch: &Connection,
    table: &str,
    uptimes: impl IntoIterator<Item = &'a Uptime>,
) -> rusqlite::Result<()> {
    let insert = format!("INSERT INTO {table} VALUES (?, ?, ?, ?)");
    uptimes.into_iter().try_for_each(|it| {
        let values = (&*it.camera, it.dates.start, it.dates.end, it.vouched);
        run(batch, &insert, values)
    })
}

fn insert_clip(batch: &Connection, (clip, events): &ClipRow) -> rusqlite::Result<()> {
    let bytes = clip.bytes.map(|bytes| bytes as i64);
    let id = batch
        .prepare_cached("INSERT INTO clips VALUES (NULL, ?, ?, ?, ?, ?)")?
        .insert((&clip.path, &*clip.camera, clip.time, clip.vouched, bytes))?;
    let insert = "REPLACE INTO clip_events VALUES (?, ?)";
    (events.iter()).try_for_each(|event| run(batch, insert, (event.as_bytes(), id)))
}

/// The statements' form of [`Redating::date_of`].
fn redate(batch: &Connection, Redating { span, lead }: &Redating) -> rusqlite::Result<()> {
    let values = named_params! {
        ":start": span.start, ":end": span.end, ":lead": lead, ":least": Redating::LEAST_ERROR,
    };
    let run = |statement: &str, date: &str, rest: &str| {
        let is_misdated = format!(
            "vouched >= :start AND vouched < :end AND abs({date} - vouched - :lead) > :least"
        );
        batch.execute(&format!("{statement} WHERE {is_misdated} {rest}"), values)
    };
    let events = "UPDATE events SET time = vouched + :lead, payload = json_set(payload, '$.time',
                  strftime('%Y-%m-%dT%H:%M:%fZ', (vouched + :lead) / 1e3, 'unixepoch'))";
    run(events, "time", "AND json_valid(payload)")?;
    run("UPDATE clips SET time = vouched + :lead", "time", "")?;
    run("UPDATE visits SET time = vouched + :lead", "time", "")?;
    let uptime =
        "UPDATE uptime SET since = vouched + :lead, until = vouched + :lead + until - since";
    run(uptime, "since", "")?;
    let quarter = format!("quarter * {QUARTER}");
    let counts = format!(
        "INSERT INTO counts SELECT (vouched + :lead) / {QUARTER}, camera, place, direction, label,
         vouched, count FROM counts"
    );
    let adding = "ON CONFLICT DO UPDATE SET count = count + excluded.count";
    run(&counts, &quarter, adding)?;
    run("DELETE FROM counts", &quarter, "").map(drop)
}
