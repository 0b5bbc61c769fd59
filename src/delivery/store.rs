//! The outbox's file: a SQLite database with the waiting events and each camera's ledger.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, params};

use super::ledger::Ledger;
use super::outbox::Entry;
use super::to_json;

pub(super) const FILE_NAME: &str = "outbox.sqlite";
/// The format's version, kept in `PRAGMA user_version`.
pub(super) const VERSION: i64 = 1;
const TABLES: &str = "
    CREATE TABLE events (id INTEGER PRIMARY KEY, camera TEXT NOT NULL, payload TEXT NOT NULL);
    CREATE TABLE cameras (name TEXT PRIMARY KEY, ledger TEXT NOT NULL);";
/// Time for a daemon that is just ending to let go of the file.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Default, PartialEq)]
pub(super) struct Stored {
    pub(super) events: Vec<Entry>,
    pub(super) ledgers: BTreeMap<String, Ledger>,
}

pub(super) struct Changes {
    /// Whether these replace all that is stored.
    pub(super) everything: bool,
    pub(super) added: Vec<Entry>,
    pub(super) removed: Vec<i64>,
    pub(super) ledgers: Vec<(String, Ledger)>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(
        "it has format {0}, from a newer flowsentry, and this one reads up to {VERSION}; \
         upgrade again, or move the file away to start afresh"
    )]
    Newer(i64),
    #[error("another flowsentry is using it; stop that one, or give each its own state-dir")]
    Busy,
    #[error("it is damaged ({0})")]
    Damaged(rusqlite::Error),
    #[error("{0}")]
    Disk(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Self::Busy,
            // `Unknown` is a table that is missing, `None` a value that cannot be read.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
            | None => Self::Damaged(error),
            Some(_) => Self::Disk(error.to_string()),
        }
    }
}

pub(super) struct Store(pub(super) Connection);

impl Store {
    /// Opens or creates the file, and keeps every other process out of it.
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|cause| Error::Disk(cause.to_string()))?;
        }
        let connection = Connection::open(path)?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        let version = check_version(&connection)?;
        // The log makes a commit cost one flush, which SD cards are grateful for.
        connection.execute_batch("PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE")?;
        if version == 0 {
            connection.execute_batch(TABLES)?;
            connection.pragma_update(None, "user_version", VERSION)?;
        }
        connection.execute_batch("COMMIT")?;
        Ok(Self(connection))
    }

    /// For a disk that takes no writes, and so no locks either.
    pub(super) fn read_only(path: &Path) -> Result<Stored, Error> {
        let connection = Connection::open_with_flags_and_vfs(
            path,
            OpenFlags::SQLITE_OPEN_READ_ONLY,
            "unix-none",
        )?;
        match check_version(&connection)? {
            0 => Ok(Stored::default()),
            _ => Self(connection).read(),
        }
    }

    pub(super) fn read(&self) -> Result<Stored, Error> {
        let entry = |row: &Row| {
            Ok(Entry {
                id: row.get(0)?,
                camera: row.get(1)?,
                payload: row.get(2)?,
            })
        };
        let ledger = |row: &Row| {
            let ledger = serde_json::from_str(&row.get::<_, String>(1)?).map_err(|cause| {
                rusqlite::Error::FromSqlConversionFailure(1, Type::Text, cause.into())
            })?;
            Ok((row.get(0)?, ledger))
        };
        let mut events = self
            .0
            .prepare("SELECT id, camera, payload FROM events ORDER BY id")?;
        let mut cameras = self.0.prepare("SELECT name, ledger FROM cameras")?;
        Ok(Stored {
            events: events.query_map([], entry)?.collect::<Result<_, _>>()?,
            ledgers: cameras.query_map([], ledger)?.collect::<Result<_, _>>()?,
        })
    }

    /// All or nothing, so that events, their numbers and the counts always agree.
    pub(super) fn write(&mut self, changes: &Changes) -> Result<(), Error> {
        // A removal that a power cut undoes only repeats an event, so it is not worth a flush.
        let only_removals = changes.added.is_empty() && changes.ledgers.is_empty();
        self.0.pragma_update(
            None,
            "synchronous",
            if only_removals { "NORMAL" } else { "FULL" },
        )?;
        let batch = self.0.transaction()?;
        if changes.everything {
            batch.execute("DELETE FROM events", [])?;
        }
        for id in &changes.removed {
            batch
                .prepare_cached("DELETE FROM events WHERE id = ?")?
                .execute([id])?;
        }
        for Entry {
            id,
            camera,
            payload,
        } in &changes.added
        {
            batch
                .prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?
                .execute(params![id, camera, payload])?;
        }
        for (camera, ledger) in &changes.ledgers {
            batch
                .prepare_cached("REPLACE INTO cameras VALUES (?, ?)")?
                .execute([camera, &to_json(ledger)])?;
        }
        Ok(batch.commit()?)
    }

    /// Leaves one plain file, which can be copied, and read from a read-only disk.
    pub(super) fn close(self) -> Result<(), Error> {
        Ok(self.0.execute_batch("PRAGMA journal_mode = DELETE")?)
    }
}

/// Zero for a new file.
fn check_version(connection: &Connection) -> Result<i64, Error> {
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        version if version > VERSION => Err(Error::Newer(version)),
        version => Ok(version),
    }
}
