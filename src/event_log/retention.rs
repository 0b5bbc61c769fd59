//! Deletes what is too old or too much, oldest first, and never an event that a subscriber waits for,
//! nor anything of a visit that is kept. Other visits go with their events.
//!
//! A write makes room for itself in its own transaction, so the files never pass `max-size` on the
//! way. Other calls do a little each, so that new events are written in between.

use std::fs;
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};

use crate::config;
use crate::history::database::LOCK_PATIENCE;
use crate::history::{HOUR, Millis, QUARTER, duration_millis};

/// With their snapshots, so many events are deleted in a few milliseconds.
const EVENTS_PER_CALL: u32 = 100;
/// When over the size, one step deletes a snapshot or so many events, about a page of them.
const EVENTS_PER_STEP: u32 = 10;
/// About a megabyte. Freeing more ahead would not pay: a vacuum searches all free pages for each.
const PAGES_FREED_PER_CALL: i64 = 256;
/// The write-ahead log gets this share of `max-size`, up to `MAX_LOG_BYTES`.
const LOG_SHARE: i64 = 4;
const MAX_LOG_BYTES: i64 = 8 << 20;
/// The log's index, `-shm`, which has this size up to 16 MB of log.
const LOG_INDEX_BYTES: i64 = 32 << 10;
/// Before each page in the log.
const FRAME_HEADER_BYTES: i64 = 24;
/// What a transaction logs besides its rows: a page or two of each table and index that it touches.
const LOG_BYTES_PER_TRANSACTION: i64 = 160 << 10;
/// An event's row and index entries, and those of the one that makes room for it.
const LOG_BYTES_PER_EVENT: i64 = 2 << 10;
const LOG_BYTES_PER_SMALL_ROW: i64 = 128;
/// The snapshots of one transaction get this share of the log.
const SNAPSHOT_LOG_SHARE: i64 = 4;
/// Time for a query to end when it keeps a full log from being emptied. A stop must outlast it.
const READER_PATIENCE: Duration = Duration::from_secs(1);
/// A snapshot is as large as some hundred events. So snapshots go first while they take more than
/// half of the room, and a busy camera's events still reach back for weeks.
const SNAPSHOT_SHARE: i64 = 2;

/// How `max-size` is shared, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    file: i64,
    log: i64,
}

impl Budget {
    pub(super) fn of(limits: &config::History) -> Self {
        let max_bytes = i64::try_from(limits.max_bytes()).unwrap_or(i64::MAX);
        let log = MAX_LOG_BYTES.min(max_bytes / LOG_SHARE);
        let file = max_bytes - log - LOG_INDEX_BYTES;
        Self { file, log }
    }

    pub(super) fn snapshot_bytes_per_transaction(self) -> usize {
        (self.log / SNAPSHOT_LOG_SHARE) as usize
    }
}

/// What a transaction is about to do.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    /// Those that it adds, changes or deletes. A visit counts as one.
    pub(super) events: usize,
    /// Counts and the like, which lie side by side.
    pub(super) small_rows: usize,
    pub(super) snapshot_bytes: usize,
    /// Whether it may change any number of rows besides.
    pub(super) is_open_ended: bool,
    /// Whether it must outlast a power cut.
    pub(super) needs_flush: bool,
}

/// Does `work` in one transaction, which also deletes as much as it adds beyond the budget.
pub(super) fn transact<T>(
    connection: &mut Connection,
    budget: Budget,
    load: Load,
    work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    let page = number(connection, "PRAGMA page_size")?;
    let logged = (connection.prepare_cached("PRAGMA wal_checkpoint(NOOP)")?)
        .query_one([], |row| row.get::<_, i64>("log"))?;
    let rows = load.events as i64 * LOG_BYTES_PER_EVENT
        + load.small_rows as i64 * LOG_BYTES_PER_SMALL_ROW
        + load.snapshot_bytes as i64;
    let needed = logged * (FRAME_HEADER_BYTES + page) + LOG_BYTES_PER_TRANSACTION + rows;
    if load.is_open_ended || needed > budget.log {
        checkpoint(connection, "RESTART", READER_PATIENCE)?;
    }
    let flush = if load.needs_flush { "FULL" } else { "NORMAL" };
    connection.pragma_update(None, "synchronous", flush)?;
    let batch = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let allowed = page_count(&batch)?.max(budget.file / page);
    let result = work(&batch)?;
    if let excess @ 1.. = page_count(&batch)? - allowed {
        free_pages(&batch, excess, budget)?;
    }
    batch.commit()?;
    Ok(result)
}

/// A reader or a full disk may be in the way, and then a later call tries again.
fn checkpoint(connection: &Connection, mode: &str, patience: Duration) -> rusqlite::Result<()> {
    connection.busy_timeout(patience)?;
    let _ = connection.pragma(None, "wal_checkpoint", mode, |_| Ok(()));
    connection.busy_timeout(LOCK_PATIENCE)
}

/// How often `expire` is due: a tenth of `keep`, from a second to ten minutes.
pub(super) fn expiry_interval(limits: &config::History) -> Duration {
    (limits.keep() / 10).clamp(Duration::from_secs(1), Duration::from_secs(600))
}

/// `now` is the vouched time. True if there may be more to do.
pub(super) fn expire(
    connection: &mut Connection,
    limits: &config::History,
    now: Millis,
) -> rusqlite::Result<bool> {
    let load = Load {
        events: EVENTS_PER_CALL as usize,
        ..Load::default()
    };
    transact(connection, Budget::of(limits), load, |batch| {
        let oldest = now - duration_millis(limits.keep());
        if delete_events(batch, oldest, EVENTS_PER_CALL)? == load.events {
            return Ok(true);
        }
        if delete_heat(batch, oldest - HOUR)? > 0 {
            return Ok(true);
        }
        let oldest = now - duration_millis(limits.keep_counts());
        batch.execute("DELETE FROM stays WHERE vouched < ?", [oldest - HOUR])?;
        batch.execute("DELETE FROM counts WHERE vouched < ?", [oldest - QUARTER])?;
        batch.execute(
            "DELETE FROM uptime WHERE vouched + until - since < ?",
            [oldest],
        )?;
        Ok(false)
    })
}

/// The index holds no event that is awaited, so a backlog costs nothing here.
fn delete_events(connection: &Connection, through: Millis, count: u32) -> rusqlite::Result<usize> {
    let mut delete = connection.prepare_cached(
        "DELETE FROM events WHERE id IN (
             SELECT id FROM events INDEXED BY events_by_age
             WHERE awaited_by IS NULL AND coalesce(vouched, time) <= ?
             AND (visit IS NULL OR visit NOT IN kept_visits)
             ORDER BY coalesce(vouched, time) LIMIT ?)",
    )?;
    delete.execute((through, count))
}

/// An hour at a time, from the oldest.
fn delete_heat(connection: &Connection, before: Millis) -> rusqlite::Result<usize> {
    let delete = "DELETE FROM heat WHERE hour = (SELECT min(hour) FROM heat) AND vouched < ?";
    connection.prepare_cached(delete)?.execute([before])
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Size {
    Within,
    Shrinking,
    /// All that is left has to stay.
    Over,
}

/// Brings the files back within a limit that was lowered, or that a backlog or a reader made them pass.
pub(super) fn shrink(connection: &mut Connection, budget: Budget) -> rusqlite::Result<Size> {
    let page = number(connection, "PRAGMA page_size")?;
    let pages = page_count(connection)?;
    let excess = PAGES_FREED_PER_CALL.min(pages - budget.file / page);
    let free = |batch: &Connection| free_pages(batch, excess, budget);
    if excess > 0 && transact(connection, budget, Load::default(), free)? {
        return Ok(Size::Shrinking);
    }
    // Freed pages leave the file only at a checkpoint.
    let path = connection.path().unwrap_or_default();
    let length = |path: &str| fs::metadata(path).map_or(0, |file| file.len() as i64);
    if length(path) > budget.file.max(pages * page) || length(&format!("{path}-wal")) > budget.log {
        checkpoint(connection, "TRUNCATE", Duration::ZERO)?;
    }
    Ok(if excess > 0 { Size::Over } else { Size::Within })
}

/// False if nothing is left that may go.
fn free_pages(batch: &Connection, wanted: i64, budget: Budget) -> rusqlite::Result<bool> {
    let (pages_before, mut deleted) = (page_count(batch)?, 0);
    while number(batch, "PRAGMA freelist_count")? < wanted {
        match delete_oldest(batch, budget.file)? {
            0 => break,
            rows => deleted += rows,
        }
    }
    batch.pragma(None, "incremental_vacuum", wanted, |_| Ok(()))?;
    Ok(deleted > 0 || page_count(batch)? < pages_before)
}

fn delete_oldest(batch: &Connection, room: i64) -> rusqlite::Result<usize> {
    // The heat map reaches back no further than the events that it competes with.
    let oldest =
        "SELECT coalesce((SELECT coalesce(vouched, time) FROM events INDEXED BY events_by_age
        WHERE awaited_by IS NULL AND (visit IS NULL OR visit NOT IN kept_visits)
        ORDER BY coalesce(vouched, time)), 1 << 62)";
    if let cells @ 1.. = delete_heat(batch, number(batch, oldest)? - HOUR)? {
        return Ok(cells);
    }
    // A snapshot leaves half a page empty on average, which is much for a small one.
    let taken = "SELECT bytes + count * page_size / 2 FROM snapshot_total, pragma_page_size";
    if number(batch, taken)? <= room / SNAPSHOT_SHARE
        && let events @ 1.. = delete_events(batch, Millis::MAX, EVENTS_PER_STEP)?
    {
        return Ok(events);
    }
    let oldest = "DELETE FROM snapshots WHERE id = (
        SELECT id FROM snapshots WHERE NOT EXISTS (
            SELECT 1 FROM events WHERE events.id = snapshots.id AND visit IN kept_visits)
        ORDER BY id LIMIT 1)";
    match batch.prepare_cached(oldest)?.execute([])? {
        0 => delete_events(batch, Millis::MAX, EVENTS_PER_STEP),
        snapshots => Ok(snapshots),
    }
}

fn page_count(connection: &Connection) -> rusqlite::Result<i64> {
    number(connection, "PRAGMA page_count")
}

fn number(connection: &Connection, query: &str) -> rusqlite::Result<i64> {
    (connection.prepare_cached(query)?).query_one([], |row| row.get(0))
}
