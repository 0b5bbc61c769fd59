//! Takes the journal's changes to the file, and keeps them in memory while the disk fails.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::bail;
use rusqlite::Connection;

use super::changes::Changes;
use super::retention::{self, Budget, Size};
use super::store::{self, Stored};
use crate::backoff::Backoff;
use crate::config;
use crate::history::database::{self, Error, FILE_NAME};
use crate::history::{Millis, salvage};
use crate::rules::Id;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// While a backlog alone is over `max-size`, the little else that comes is deleted this often.
const OVERSIZE_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Writer {
    folder: PathBuf,
    pub(super) connection: Option<Connection>,
    /// After the connection, so that it is released after that is closed.
    lock: Option<File>,
    pub(super) limits: config::History,
    unwritten: Changes,
    /// While the file is behind the memory: why, and when to try again.
    failure: Option<(String, Instant)>,
    retries: Backoff,
    /// The file may hold events that were never read, so it must not be written over.
    unread: bool,
    /// A disk that damages the new file too must not be filled with old ones.
    has_repaired: bool,
    /// When nothing was left to expire, and under which limits.
    expired: Option<(Instant, config::History)>,
    shrink_due: Instant,
}

impl Writer {
    /// A disk that is full or read-only is no error; a file that is newer or in use is.
    pub(super) fn open(folder: &Path) -> anyhow::Result<(Self, Stored)> {
        let mut writer = Self {
            folder: folder.to_owned(),
            connection: None,
            lock: None,
            limits: config::History::default(),
            unwritten: Changes::default(),
            failure: None,
            retries: Backoff::new(FIRST_RETRY, LONGEST_RETRY),
            unread: false,
            has_repaired: false,
            expired: None,
            shrink_due: Instant::now(),
        };
        let stored = match writer.with_repair(|connection| store::read(connection)) {
            Err(error @ (Error::Disk(_) | Error::Damaged(_))) => {
                writer.fail(&error);
                salvage::open_for_reading(folder).and_then(|file| store::read(&file))
            }
            other => other,
        };
        match stored {
            Ok(stored) => {
                // A file that is missing now may be on a disk that is mounted later.
                writer.unread = writer.failure.is_some() && stored == Stored::default();
                Ok((writer, stored))
            }
            Err(error @ (Error::Newer(_) | Error::Busy)) => {
                bail!("cannot use {}: {error}", writer.path().display())
            }
            Err(Error::Disk(_) | Error::Damaged(_)) => {
                writer.unread = true;
                Ok((writer, Stored::default()))
            }
        }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }

    fn connect(&mut self) -> Result<&mut Connection, Error> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                if self.lock.is_none() {
                    self.lock = Some(database::lock_folder(&self.folder)?);
                }
                let connection = store::open(&self.path())?;
                if self.unread && store::read(&connection)? != Stored::default() {
                    let cause = "it was unreadable at the start, and holds earlier state";
                    return Err(Error::Disk(format!("{cause}; restart to use it")));
                }
                self.unread = false;
                connection
            }
        };
        Ok(self.connection.insert(connection))
    }

    /// If `work` meets damage, it is done again on a repaired file.
    fn with_repair<T>(
        &mut self,
        work: impl Fn(&mut Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        match self.connect().and_then(&work) {
            Err(damage @ Error::Damaged(_)) if !self.has_repaired => {
                self.connection = None;
                salvage::replace(&self.path(), &damage)?;
                self.has_repaired = true;
                work(self.connect()?)
            }
            other => other,
        }
    }

    /// Why the file is behind, if it is.
    pub(super) fn problem(&self) -> Option<String> {
        self.failure.as_ref().map(|(problem, _)| problem.clone())
    }

    fn fail(&mut self, error: &Error) {
        let problem = format!("cannot write {}: {error}", self.path().display());
        if self.failure.is_none() {
            log::warn!(
                fault = "disk";
                "{problem}. Events wait in memory, where a restart loses them; \
                 make room on the disk, or set state-dir to a folder that is writable"
            );
        }
        self.failure = Some((problem, Instant::now() + self.retries.next_delay()));
    }

    /// After a failure it only keeps the changes, until the next try is due.
    pub(super) fn write(&mut self, changes: Changes) {
        self.unwritten.absorb(changes);
        let is_due = match &self.failure {
            Some((_, retry)) => *retry <= Instant::now(),
            None => !self.unwritten.is_empty(),
        };
        if is_due {
            self.flush();
        }
    }

    /// The snapshots that have piled up behind a slow disk follow their events a few at a time, since
    /// a transaction must fit into the write-ahead log.
    fn flush(&mut self) {
        let budget = Budget::of(&self.limits);
        let mut changes = std::mem::take(&mut self.unwritten);
        loop {
            let mut later = changes.split_off_snapshots(budget.snapshot_bytes_per_transaction());
            let mut result = self.commit(&changes, budget);
            if result.is_err() && !changes.snapshots.is_empty() {
                // There may be room for the events alone.
                later.append(&mut changes.snapshots);
                result = self.commit(&changes, budget).map(|()| later.clear());
            }
            if result.is_ok() {
                changes = Changes::default();
            }
            changes.snapshots = later;
            match result {
                Ok(()) if changes.is_empty() => break,
                Ok(()) => {}
                Err(error) => {
                    self.unwritten = changes;
                    return self.fail(&error);
                }
            }
        }
        if self.failure.take().is_some() {
            self.retries.reset();
            log::info!(fault = "disk"; "events are stored on disk again");
        }
    }

    fn commit(&mut self, changes: &Changes, budget: Budget) -> Result<(), Error> {
        let write = |batch: &Connection| store::write(batch, changes);
        self.with_repair(|file| Ok(retention::transact(file, budget, changes.load(), write)?))
    }

    /// Deletes a little of what is past the limits at the vouched time `now`. True if there may be more.
    pub(super) fn prune(&mut self, now: Millis) -> bool {
        if self.failure.is_some() {
            return false;
        }
        let limits = self.limits;
        let interval = retention::expiry_interval(&limits);
        let is_expiry_due = (self.expired)
            .is_none_or(|(at, applied)| at.elapsed() >= interval || applied != limits);
        let is_shrinking_due = Instant::now() >= self.shrink_due;
        let pruned = self.with_repair(|file| {
            let expires_more = is_expiry_due && retention::expire(file, &limits, now)?;
            let size = is_shrinking_due.then(|| retention::shrink(file, Budget::of(&limits)));
            Ok((expires_more, size.transpose()?))
        });
        let (expires_more, size) = pruned.unwrap_or_else(|error| {
            self.fail(&error);
            (false, None)
        });
        if size == Some(Size::Over) {
            self.shrink_due = Instant::now() + OVERSIZE_INTERVAL;
        }
        if is_expiry_due && !expires_more {
            self.expired = Some((Instant::now(), limits));
        }
        expires_more || size == Some(Size::Shrinking)
    }

    /// The resets that other processes ask for: each one's id, camera and line.
    pub(super) fn requested_resets(&self) -> Vec<(i64, Id, Id)> {
        let done = self.unwritten.reset_through.unwrap_or(0);
        let read = |file| store::read_resets(file, done).ok();
        self.connection.as_ref().and_then(read).unwrap_or_default()
    }

    /// Tries a failed disk once more.
    pub(super) fn close(mut self) {
        if self.failure.is_some() {
            self.flush();
        }
        if let Some(Err(error)) = self.connection.take().map(store::close) {
            log::debug!("the database keeps its write-ahead log: {error}");
        }
    }
}
