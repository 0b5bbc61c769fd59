//! Deletes what is too old or too much, oldest first, and never an event that waits for the broker.
//!
//! Each call does a little, so that new events are written in between.

use std::fs;
use std::time::Duration;

use rusqlite::Connection;

use super::database::LOCK_PATIENCE;
use super::time::{QUARTER, ago, millis};
use crate::config;

/// With their snapshots, so many events are deleted in a few milliseconds.
const EVENTS_PER_CALL: u32 = 200;
/// When over the size, one step deletes a snapshot or so many events, about a page of them.
const EVENTS_PER_STEP: u32 = 10;
const STEPS_PER_CALL: u32 = EVENTS_PER_CALL / EVENTS_PER_STEP;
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

/// True if there may be more to do.
pub(super) fn expire(connection: &Connection, limits: &config::History) -> rusqlite::Result<bool> {
    let events = connection.execute(
        "DELETE FROM events WHERE id IN (
             SELECT id FROM events WHERE series IN (SELECT id FROM series) AND time < ?
             AND id NOT IN (SELECT id FROM outbox) LIMIT ?)",
        (millis(ago(limits.keep())), EVENTS_PER_CALL),
    )?;
    if events == EVENTS_PER_CALL as usize {
        return Ok(true);
    }
    let oldest = millis(ago(limits.keep_counts()));
    connection.execute("DELETE FROM counts WHERE quarter < ?", [oldest / QUARTER])?;
    connection.execute("DELETE FROM uptime WHERE until < ?", [oldest])?;
    Ok(false)
}

/// Keeps the file and its write-ahead log within `max-size`. True if there may be more to do.
pub(super) fn shrink(
    connection: &mut Connection,
    limits: &config::History,
) -> rusqlite::Result<bool> {
    let max_bytes = i64::try_from(limits.max_bytes()).unwrap_or(i64::MAX);
    let log_bytes = MAX_LOG_BYTES.min(max_bytes / LOG_SHARE);
    let (room, page) = (
        max_bytes - log_bytes,
        number(connection, "PRAGMA page_size")?,
    );
    connection.pragma_update(None, "wal_autocheckpoint", log_bytes / 2 / page)?;
    connection.pragma_update(None, "journal_size_limit", log_bytes / 2)?;
    empty_long_log(connection, log_bytes)?;
    if number(connection, "PRAGMA page_count")? * page <= room {
        return Ok(false);
    }

    connection.pragma_update(None, "synchronous", "NORMAL")?;
    let batch = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    let pages = || number(&batch, "PRAGMA page_count");
    let (pages_before, mut deleted) = (pages()?, 0);
    for _ in 0..STEPS_PER_CALL {
        if (pages()? - number(&batch, "PRAGMA freelist_count")?) * page <= room {
            break;
        }
        deleted += delete_oldest(&batch, room)?;
    }
    let excess = (pages()? - room / page).clamp(1, PAGES_FREED_PER_CALL);
    batch.pragma(None, "incremental_vacuum", excess, |_| Ok(()))?;
    let progressed = deleted > 0 || pages()? < pages_before;
    batch.commit()?;
    Ok(progressed)
}

/// A large transaction, as after a failed disk, leaves a long log until some later write.
fn empty_long_log(connection: &Connection, log_bytes: i64) -> rusqlite::Result<()> {
    let log = fs::metadata(format!("{}-wal", connection.path().unwrap_or_default()));
    if log.is_ok_and(|log| log.len() > log_bytes.unsigned_abs() * 3 / 4) {
        // A reader or a full disk may be in the way, and then the next call tries again.
        connection.busy_timeout(Duration::ZERO)?;
        let _ = connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        connection.busy_timeout(LOCK_PATIENCE)?;
    }
    Ok(())
}

fn delete_oldest(batch: &Connection, room: i64) -> rusqlite::Result<usize> {
    let snapshot_bytes = number(batch, "SELECT coalesce(sum(bytes), 0) FROM snapshots")?;
    if snapshot_bytes <= room / SNAPSHOT_SHARE {
        let events = batch.execute(
            "DELETE FROM events WHERE id IN (
                 SELECT id FROM events WHERE id NOT IN (SELECT id FROM outbox) ORDER BY id LIMIT ?)",
            [EVENTS_PER_STEP],
        )?;
        if events > 0 {
            return Ok(events);
        }
    }
    batch.execute(
        "DELETE FROM snapshots WHERE id = (SELECT min(id) FROM snapshots)",
        [],
    )
}

fn number(connection: &Connection, query: &str) -> rusqlite::Result<i64> {
    connection.query_one(query, [], |row| row.get(0))
}
