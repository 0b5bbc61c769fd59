//! Mirrors the state to the outbox's file, and carries on in memory while the disk fails.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::bail;

use super::Shared;
use super::store::{Changes, Error, FILE_NAME, Store, Stored};

/// How often a failed disk is tried again.
const RETRY: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 30 });
/// How often a full outbox is mentioned at most.
const DROP_REPORTS: Duration = Duration::from_secs(60);
/// A write that takes longer is not waited for: a dying card can hang for minutes.
const WRITE_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Keeper {
    path: PathBuf,
    pub(super) store: Option<Store>,
    /// While the file is behind the memory: why, and when to try again.
    failure: Option<(String, Instant)>,
    /// The file may hold events that were never read, so it must not be written over.
    unread: bool,
}

impl Keeper {
    pub(super) fn open(folder: &Path) -> anyhow::Result<(Self, Stored)> {
        let path = folder.join(FILE_NAME);
        let mut keeper = Self {
            path,
            store: None,
            failure: None,
            unread: false,
        };
        let opened = match keeper.load() {
            Err(damage @ Error::Damaged(_)) => {
                keeper.set_aside(&damage).and_then(|()| keeper.load())
            }
            other => other,
        };
        let stored = match opened {
            Err(error @ (Error::Disk(_) | Error::Damaged(_))) => {
                keeper.fail(&error);
                Store::read_only(&keeper.path)
            }
            other => other,
        };
        match stored {
            Ok(stored) => Ok((keeper, stored)),
            Err(error @ (Error::Newer(_) | Error::Busy)) => {
                bail!("cannot use the outbox {}: {error}", keeper.path.display())
            }
            Err(Error::Disk(_) | Error::Damaged(_)) => {
                keeper.unread = true;
                Ok((keeper, Stored::default()))
            }
        }
    }

    fn load(&mut self) -> Result<Stored, Error> {
        let store = Store::open(&self.path)?;
        let stored = store.read()?;
        self.store = Some(store);
        Ok(stored)
    }

    fn set_aside(&self, damage: &Error) -> Result<(), Error> {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let aside = self
            .path
            .with_added_extension(format!("damaged-{}", now.as_secs()));
        fs::rename(&self.path, &aside)
            .map_err(|cause| Error::Disk(format!("{damage}, and {cause}")))?;
        log::warn!(
            "the outbox starts afresh: {damage}; the old one is kept as {}",
            aside.display()
        );
        Ok(())
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.failure.as_ref().map(|(problem, _)| problem.clone())
    }

    fn fail(&mut self, error: &Error) {
        let problem = format!("cannot write {}: {error}", self.path.display());
        if self.failure.is_none() {
            log::warn!(
                "{problem}. Events wait in memory, where a restart loses them; \
                 make room on the disk, or set state-dir to a folder that is writable"
            );
        }
        self.failure = Some((problem, Instant::now() + RETRY));
    }

    pub(super) fn write(&mut self, changes: &Changes) {
        match self.try_write(changes) {
            Ok(()) if self.failure.take().is_some() => log::info!("the outbox is on disk again"),
            Ok(()) => {}
            Err(error) => self.fail(&error),
        }
    }

    fn try_write(&mut self, changes: &Changes) -> Result<(), Error> {
        let store = match &mut self.store {
            Some(store) => store,
            None => {
                let store = Store::open(&self.path)?;
                if self.unread && store.read()? != Stored::default() {
                    return Err(Error::Disk("it was unreadable at the start, and holds earlier state; restart to use it".to_owned()));
                }
                self.unread = false;
                self.store.insert(store)
            }
        };
        store.write(changes)
    }

    /// Returns once sending has ended and the file has all there is.
    pub(super) fn run(mut self, shared: &Shared) {
        let mut drops = DropReport::default();
        loop {
            let mut state =
                shared.wait_at_most(RETRY, |state| state.has_changes() || state.sending_ended);
            let (last, dropped, changed) = (
                state.sending_ended,
                state.outbox.dropped,
                state.has_changes(),
            );
            let retry = self
                .failure
                .as_ref()
                .is_some_and(|(_, due)| last || *due <= Instant::now());
            let changes = state.take_changes(retry);
            state.disk_wait = Some(Duration::ZERO);
            drop(state);
            if retry || (changed && self.failure.is_none()) {
                self.write(&changes);
            }
            shared.change(|state| {
                state.disk_wait = None;
                state.outbox.release();
                state.disk_problem = self.problem();
            });
            drops.update(dropped, last);
            if last {
                break;
            }
        }
        if let Some(Err(error)) = self.store.take().map(Store::close) {
            log::debug!("the outbox keeps its log: {error}");
        }
        shared.change(|state| state.keeping_ended = true);
    }
}

/// Lets events pass a write that hangs. To be called by another thread, once every `interval`.
pub(super) fn watch_disk(shared: &Shared, interval: Duration) {
    const PROBLEM: &str = "the disk does not answer";
    let is_overdue = shared.lock().disk_wait.as_mut().is_some_and(|wait| {
        *wait += interval;
        *wait >= WRITE_PATIENCE
    });
    let is_news = is_overdue
        && shared.change(|state| {
            state.outbox.release_unstored();
            state.disk_wait.is_some() && state.disk_problem.replace(PROBLEM.to_owned()).is_none()
        });
    if is_news {
        log::warn!("{PROBLEM}. Events go out from memory, where a restart loses them; see dmesg");
    }
}

#[derive(Default)]
struct DropReport {
    reported: u64,
    at: Option<Instant>,
}

impl DropReport {
    fn update(&mut self, dropped: u64, last: bool) {
        if dropped > self.reported
            && (last || self.at.is_none_or(|at| at.elapsed() >= DROP_REPORTS))
        {
            log::warn!(
                "the outbox is full, and has dropped its oldest events, {dropped} so far; \
                 get the broker to take them, or raise mqtt.outbox-size"
            );
            *self = Self {
                reported: dropped,
                at: Some(Instant::now()),
            };
        }
    }
}
