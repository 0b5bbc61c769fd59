//! The database's file: its formats, who may write it, and how it is opened for reading.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::state_dir;

pub(crate) const FILE_NAME: &str = "outbox.sqlite";
/// Each raises the format, kept in `PRAGMA user_version`, by one. A released one never changes.
const MIGRATIONS: [&str; 3] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
];
pub(crate) const VERSION: u32 = MIGRATIONS.len() as u32;
/// Time for a daemon that is just ending, or for a reader, to let go of the file.
pub(crate) const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const LOCK_POLL: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "it has format {0}, from a newer flowsentry, and this one reads up to {VERSION}; \
         upgrade again, or move the file away to start afresh"
    )]
    Newer(u32),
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
            Some(
                ErrorCode::DatabaseCorrupt
                | ErrorCode::NotADatabase
                | ErrorCode::ConstraintViolation
                | ErrorCode::Unknown,
            )
            | None => Self::Damaged(error),
            Some(_) => Self::Disk(error.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Disk(error.to_string())
    }
}

/// Keeps a second daemon out for as long as the result lives. The lock is on the folder, so that
/// readers of the database are not held up, and a read-only disk can take it.
pub(crate) fn lock_folder(folder: &Path) -> Result<File, Error> {
    state_dir::create_folder(folder)?;
    let (lock, began) = (File::open(folder)?, Instant::now());
    // A file system that has no such locks gives another error, and is used without.
    while let Err(TryLockError::WouldBlock) = lock.try_lock() {
        if began.elapsed() >= LOCK_PATIENCE {
            return Err(Error::Busy);
        }
        std::thread::sleep(LOCK_POLL);
    }
    Ok(lock)
}

pub(crate) fn is_daemon_running(folder: &Path) -> bool {
    File::open(folder)
        .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// One of the files that SQLite keeps beside `path`, such as `-wal`.
pub(crate) fn companion(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(crate) fn connect(path: &Path, flags: OpenFlags) -> Result<Connection, Error> {
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_PATIENCE)?;
    Ok(connection)
}

/// Zero for a new file.
pub(crate) fn version(connection: &Connection) -> Result<u32, Error> {
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        version if version > VERSION => Err(Error::Newer(version)),
        version => Ok(version),
    }
}

/// All or nothing.
pub(crate) fn migrate(connection: &mut Connection, to: u32) -> Result<(), Error> {
    let from = version(connection)?;
    if from < to {
        // The service may have no folder for temporary files.
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        let batch = connection.transaction()?;
        for migration in &MIGRATIONS[from as usize..to as usize] {
            batch.execute_batch(migration)?;
        }
        batch.pragma_update(None, "user_version", to)?;
        batch.commit()?;
    }
    Ok(())
}

pub(crate) fn connect_read_only(path: &Path) -> Result<Connection, Error> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let shared = connect(path, flags)?;
    if let Err(Error::Disk(_)) = version(&shared) {
        // A disk that takes no writes cannot hold the index that readers and a writer share.
        let alone = Connection::open_with_flags_and_vfs(path, flags, "unix-none")?;
        // Or it would take itself for the last user, and remove the write-ahead log.
        alone.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        alone.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        return Ok(alone);
    }
    Ok(shared)
}
