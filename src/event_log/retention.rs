//! Deletes what is too old or too much, oldest first, and never an event that a subscriber waits for.
//!
//! Each call does a little, so that new events are written in between.

use std::fs;
use std::time::Duration;

use rusqlite::Connection;

use crate::config;
use crate::history::database::LOCK_PATIENCE;
use crate::history::{Millis, QUARTER, duration_millis};

/// With their snapshots, so many events are deleted in a few milliseconds.
const EVENTS_PER_CALL: u32 = 200;
/// When over the size, one step deletes a snapshot or so many events, about a page of them.
const EVENTS_PER_STEP: u32 = 10;
/// About a megabyte.
const PAGES_FREED_PER_CALL: i64 = 256;
/// The write-ahead log gets this share of `max-size`, up to `MAX_LOG_BYTES`. It is emptied when
/// half full, since one transaction may pass that mark.
const LOG_SHARE: i64 = 4;
const MAX_LOG_BYTES: i64 = 8 << 20;
/// A snapshot is as large as some hundred events. So snapshots go first while they take more than
/// half of the room, and a busy camera's events still reach back for weeks.
const SNAPSHOT_SHARE: i64 = 2;

/// How often `expire` is due: a tenth of `keep`, from a second to ten minutes.
pub(super) fn expiry_interval(limits: &config::History) -> Duration {
    (limits.keep() / 10).clamp(Duration::from_secs(1), Duration::from_secs(600))
}

/// `now` is the vouched time. True if there may be more to do.
pub(super) fn expire(
    connection: &Connection,
    limits: &config::History,
    now: Millis,
) -> rusqlite::Result<bool> {
    let oldest = now - duration_millis(limits.keep());
    if delete_events(connection, oldest, EVENTS_PER_CALL)? == EVENTS_PER_CALL as usize {
        return Ok(true);
    }
    let oldest = now - duration_millis(limits.keep_counts());
    connection.execute("DELETE FROM counts WHERE vouched < ?", [oldest - QUARTER])?;
    connection.execute(
        "DELETE FROM uptime WHERE vouched + until - since < ?",
        [oldest],
    )?;
    Ok(false)
}

/// The index holds no event that is awaited, so a backlog costs nothing here.
fn delete_events(connection: &Connection, through: Millis, count: u32) -> rusqlite::Result<usize> {
    let mut delete = connection.prepare_cached(
        "DELETE FROM events WHERE id IN (
             SELECT id FROM events INDEXED BY events_by_age
             WHERE awaited_by IS NULL AND coalesce(vouched, time) <= ?
             ORDER BY coalesce(vouched, time) LIMIT ?)",
    )?;
    delete.execute((through, count))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Size {
    Within,
    Shrinking,
    /// All that is left has to stay.
    Over,
}

/// Keeps the file and its write-ahead log within `max-size`.
pub(super) fn shrink(
    connection: &mut Connection,
    limits: &config::History,
) -> rusqlite::Result<Size> {
    let max_bytes = i64::try_from(limits.max_bytes()).unwrap_or(i64::MAX);
    let log_bytes = MAX_LOG_BYTES.min(max_bytes / LOG_SHARE);
    let page = number(connection, "PRAGMA page_size")?;
    let room = max_bytes - log_bytes;
    connection.pragma_update(None, "wal_autocheckpoint", log_bytes / 2 / page)?;
    connection.pragma_update(None, "journal_size_limit", log_bytes / 2)?;
    let pages = number(connection, "PRAGMA page_count")?;
    let is_over = pages * page > room;
    if is_over && free_pages(connection, pages - room / page, room)? {
        return Ok(Size::Shrinking);
    }
    // Freed pages leave the file only at a checkpoint, and so does a large transaction's log.
    let path = connection.path().unwrap_or_default();
    let length = |path: &str| fs::metadata(path).map_or(0, |file| file.len() as i64);
    if length(path) > room.max(pages * page) || length(&format!("{path}-wal")) > log_bytes * 3 / 4 {
        // A reader or a full disk may be in the way, and then the next call tries again.
        connection.busy_timeout(Duration::ZERO)?;
        let _ = connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        connection.busy_timeout(LOCK_PATIENCE)?;
    }
    Ok(if is_over { Size::Over } else { Size::Within })
}

/// False if nothing is left that may go.
fn free_pages(connection: &mut Connection, excess: i64, room: i64) -> rusqlite::Result<bool> {
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    let batch = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    let (wanted, pages) = (excess.min(PAGES_FREED_PER_CALL), || {
        number(&batch, "PRAGMA page_count")
    });
    let (pages_before, mut deleted) = (pages()?, 0);
    while number(&batch, "PRAGMA freelist_count")? < wanted {
        match delete_oldest(&batch, room)? {
            0 => break,
            rows => deleted += rows,
        }
    }
    batch.pragma(None, "incremental_vacuum", wanted, |_| Ok(()))?;
    let progressed = deleted > 0 || pages()? < pages_before;
    batch.commit()?;
    Ok(progressed)
}

fn delete_oldest(batch: &Connection, room: i64) -> rusqlite::Result<usize> {
    if number(batch, "SELECT bytes FROM snapshot_total")? <= room / SNAPSHOT_SHARE
        && let events @ 1.. = delete_events(batch, Millis::MAX, EVENTS_PER_STEP)?
    {
        return Ok(events);
    }
    let oldest = "DELETE FROM snapshots WHERE id = (SELECT min(id) FROM snapshots)";
    batch.prepare_cached(oldest)?.execute([])
}

fn number(connection: &Connection, query: &str) -> rusqlite::Result<i64> {
    (connection.prepare_cached(query)?).query_one([], |row| row.get(0))
}
