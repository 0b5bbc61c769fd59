//! The clips of all cameras: their rows in the event log, and the one task that sweeps them.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::files::{self, ClipFiles};
use super::sweep::{self, Limit, Limits, Reach};
use crate::config::{Config, Name};
use crate::event_log::EventLog;
use crate::history::StoredClip;
use crate::rules::Id;
use crate::task::Task;

const MEMO: &str = "clips";
/// Clips leave this many bytes of their disk free, or a tenth of a smaller one.
const RESERVE_BYTES: u64 = 128_000_000;
const RESERVE_DIVISOR: u64 = 10;
/// How often the task looks for a stop and at the disk.
const TICK: Duration = Duration::from_millis(250);
/// A clip outlives `keep` by at most a tenth of that, and at most an hour.
const SWEEPS_PER_KEEP: u32 = 10;
const LONGEST_INTERVAL: Duration = Duration::from_hours(1);
/// While something else fills the disk, clips make room this often.
const FULL_DISK_INTERVAL: Duration = Duration::from_secs(5);
const FOLDER_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// After a sweep the task rests so many times as long, up to `FULL_DISK_INTERVAL`. So sweeping
/// takes a small share of a core, however many clips there are and however fast they come.
const REST_PER_SWEEP: u32 = 50;

/// A handle that is cheap to clone.
#[derive(Clone)]
pub(crate) struct Library {
    pub(super) log: EventLog,
    state_dir: PathBuf,
    state: Arc<Mutex<State>>,
    changed: Arc<Condvar>,
}

struct State {
    limits: Limits,
    /// The config's cameras.
    names: BTreeMap<Id, Name>,
    /// The clips that are being written, by path.
    growing: HashMap<String, Id>,
    /// How many sweeps have been asked for, and up to which of them one has been made.
    asked: u64,
    answered: u64,
    reaches: BTreeMap<Id, Reach>,
    problems: BTreeMap<Id, String>,
    /// The cameras that get clips, each with why its folder cannot take one.
    folder_faults: BTreeMap<Id, Option<String>>,
}

/// Keeps the sweep off a clip until it is dropped.
pub(super) struct Growing<'a>(&'a Library, &'a str);

impl Drop for Growing<'_> {
    fn drop(&mut self) {
        self.0.state.lock().growing.remove(self.1);
    }
}

impl Library {
    pub(crate) fn new(config: &Config, log: &EventLog) -> Self {
        let state = State {
            limits: log
                .memo(MEMO)
                .unwrap_or_else(|| limits_of(&Default::default())),
            names: BTreeMap::new(),
            growing: HashMap::new(),
            asked: 0,
            answered: 0,
            reaches: BTreeMap::new(),
            problems: BTreeMap::new(),
            folder_faults: BTreeMap::new(),
        };
        Self {
            log: log.clone(),
            state_dir: config.state_dir.clone(),
            state: Arc::new(Mutex::new(state)),
            changed: Arc::default(),
        }
    }

    /// Without `[clips]`, the limits that were last in force go on applying to what is there.
    pub(crate) fn configure(&self, config: &Config) {
        let mut state = self.state.lock();
        let cameras = config.cameras.iter();
        state.names = cameras
            .map(|(name, it)| (it.id.clone(), name.clone()))
            .collect();
        let recorded = (config.cameras.values())
            .filter(|it| config.clips.is_some() && it.clips != Some(false));
        let known = |id: &Id| (id.clone(), state.folder_faults.get(id).cloned().flatten());
        state.folder_faults = recorded.map(|camera| known(&camera.id)).collect();
        if let Some(limits) = config.clips.as_ref().map(limits_of) {
            if std::mem::replace(&mut state.limits, limits) != limits {
                state.reaches.clear();
            }
            self.log.set_memo(MEMO, &limits);
        }
        state.asked += 1;
    }

    pub(crate) fn start_sweeping(&self) -> io::Result<Task> {
        let library = self.clone();
        Task::thread("sweep", move |stop| library.keep_sweeping(&stop))
    }

    /// `None` if the file is gone: one that somebody has deleted is just that.
    pub(crate) fn files(&self, path: &str) -> Option<ClipFiles> {
        Some(self.files_at(path)).filter(|files| files.video.exists())
    }

    pub(super) fn files_at(&self, path: &str) -> ClipFiles {
        let video = self.state_dir.join(path);
        ClipFiles { video }
    }

    pub(crate) fn is_growing(&self, path: &str) -> bool {
        self.state.lock().growing.contains_key(path)
    }

    /// As of the latest sweep.
    pub(crate) fn reach(&self, camera: &Id) -> Option<Reach> {
        self.state.lock().reaches.get(camera).cloned()
    }

    /// Why the camera's next clip would fail, or its latest has.
    pub(crate) fn problem(&self, camera: &Id) -> Option<String> {
        let state = self.state.lock();
        (state.folder_faults.get(camera).cloned().flatten()).or(state.problems.get(camera).cloned())
    }

    /// So that a folder that cannot be written is known before a clip is lost to it.
    fn check_folders(&self) {
        let names = self.state.lock().names.clone();
        for (camera, name) in names {
            let fault = files::check_folder(&self.state_dir, &name).err();
            let mut state = self.state.lock();
            let Some(known) = state
                .folder_faults
                .get_mut(&camera)
                .filter(|known| **known != fault)
            else {
                continue;
            };
            known.clone_from(&fault);
            drop(state);
            match fault {
                Some(fault) => log::warn!(camera = &*name; "camera {name} gets no clips: {fault}"),
                None => {
                    log::info!(camera = &*name; "camera {name}: its clips' folder can be written again")
                }
            }
        }
    }

    /// Returns the one before.
    pub(super) fn set_problem(&self, camera: &Id, problem: Option<&str>) -> Option<String> {
        let problems = &mut self.state.lock().problems;
        match problem {
            Some(problem) => problems.insert(camera.clone(), problem.to_owned()),
            None => problems.remove(camera),
        }
    }

    pub(super) fn max_bytes(&self) -> u64 {
        self.state.lock().limits.max_bytes
    }

    /// To be called before the clip's files are made.
    pub(super) fn begin<'a>(&'a self, camera: &Id, path: &'a str) -> Growing<'a> {
        (self.state.lock().growing).insert(path.to_owned(), camera.clone());
        Growing(self, path)
    }

    /// Lets the page and the API find a clip. `bytes` is `None` while it grows.
    pub(super) fn offer(&self, camera: &Id, path: &str, bytes: Option<u64>, events: Vec<Uuid>) {
        self.log.put_clip((camera, path), None, bytes, events);
    }

    /// Asks for a sweep, and waits for it up to `patience`.
    pub(super) fn request_sweep(&self, patience: Duration) {
        let mut state = self.state.lock();
        state.asked += 1;
        let ticket = state.asked;
        self.changed.notify_all();
        (self.changed).wait_while_for(&mut state, |state| state.answered < ticket, patience);
    }

    /// How many more bytes must be free. 0 before the first clip.
    pub(super) fn missing_reserve(&self) -> u64 {
        rustix::fs::statvfs(self.state_dir.join(files::FOLDER)).map_or(0, |disk| {
            let [size, free] =
                [disk.f_blocks, disk.f_bavail].map(|it| it.saturating_mul(disk.f_frsize));
            RESERVE_BYTES
                .min(size / RESERVE_DIVISOR)
                .saturating_sub(free)
        })
    }

    fn keep_sweeping(&self, stop: &CancellationToken) {
        let (mut swept, mut rest) = (Instant::now(), Duration::ZERO);
        let mut check_due = Instant::now();
        while !stop.is_cancelled() {
            if Instant::now() >= check_due {
                self.check_folders();
                check_due = Instant::now() + FOLDER_CHECK_INTERVAL;
            }
            let is_full = swept.elapsed() >= FULL_DISK_INTERVAL && self.missing_reserve() > 0;
            let mut state = self.state.lock();
            let interval = LONGEST_INTERVAL.min(state.limits.keep / SWEEPS_PER_KEEP);
            let is_wanted = state.asked > state.answered || is_full || swept.elapsed() >= interval;
            if !is_wanted || swept.elapsed() < rest {
                self.changed.wait_for(&mut state, TICK);
                continue;
            }
            let (asked, began) = (state.asked, Instant::now());
            drop(state);
            self.sweep();
            self.state.lock().answered = asked;
            self.changed.notify_all();
            (swept, rest) = (
                Instant::now(),
                FULL_DISK_INTERVAL.min(began.elapsed() * REST_PER_SWEEP),
            );
        }
    }

    pub(super) fn sweep(&self) {
        let (clips, limits) = (self.take_stock(), self.state.lock().limits);
        let room = (self.log.vouched_now(), self.missing_reserve());
        let kept = match self.log.history().kept_events() {
            Ok(kept) => kept,
            Err(cause) => {
                return log::warn!("old clips are not deleted, since some may be kept: {cause:#}");
            }
        };
        // By its own list of events, since a clip that was just found has no row yet.
        let is_kept =
            |path: &str| (self.files_at(path).events().iter()).any(|it| kept.contains(it));
        let mut failure = None;
        let shelves = sweep::sweep(clips, limits, room, |clip| {
            if !kept.is_empty() && is_kept(&clip.path) {
                return false;
            }
            let removed = self.remove(&clip.path);
            removed.map_err(|cause| failure = Some(cause)).is_ok()
        });
        if let Some(cause) = failure {
            log::warn!("old clips cannot be deleted: {cause}");
        }
        let (names, before) = {
            let state = self.state.lock();
            (state.names.clone(), state.reaches.clone())
        };
        let mut reaches = BTreeMap::new();
        for (camera, mut shelf) in shelves {
            let earlier = before.get(&camera).and_then(|reach| reach.limited_by);
            shelf.limited_by = shelf.limited_by.or(earlier);
            let cause = match shelf.limited_by.filter(|limit| Some(*limit) != earlier) {
                Some(Limit::MaxSize) => Some("clips.max-size"),
                Some(Limit::Disk) => Some("the room on the disk"),
                Some(Limit::Keep) | None => None,
            };
            if let Some(cause) = cause {
                let camera = names.get(&camera).map_or(&*camera, |name| name);
                log::warn!(camera; "camera {camera}: {cause}, and not clips.keep, decides how far back its clips reach");
            }
            reaches.extend(shelf.reach().map(|reach| (camera, reach)));
        }
        self.state.lock().reaches = reaches;
    }

    /// The complete clips, and the bytes of the others. Rows whose files somebody has deleted go,
    /// and files that have no row get one: those of an older release, or of a daemon that was killed.
    fn take_stock(&self) -> (Vec<StoredClip>, Vec<(Id, u64)>) {
        // In this order: a row is younger than its files, and those than their place in `growing`.
        let mut rows = self.log.history().clips().unwrap_or_default();
        let mut listed = files::list(&self.state_dir);
        let growing = self.state.lock().growing.clone();
        rows.retain(|row| !growing.contains_key(&row.path));
        listed.retain(|path, _| !growing.contains_key(path));

        let mut complete = Vec::new();
        for row in rows {
            match (listed.remove(&row.path), row.bytes) {
                (Some(true), Some(_)) => complete.push(row),
                (Some(true), None) => complete.extend(self.index(&row.camera, &row.path)),
                (Some(false), _) => drop(self.remove(&row.path)),
                // Its folder may only be unreadable just now.
                (None, _) => self.log.remove_clip(&row.path),
            }
        }
        for (path, has_video) in listed {
            match has_video {
                true => complete.extend(self.index(&self.camera_of(&path), &path)),
                false => drop(self.remove(&path)),
            }
        }
        let with_bytes = |(path, camera): (String, _)| (camera, self.files_at(&path).bytes());
        (complete, growing.into_iter().map(with_bytes).collect())
    }

    /// One that cannot play gets a row too, so that it expires, but no event leads to it.
    fn index(&self, camera: &Id, path: &str) -> Option<StoredClip> {
        let files = self.files_at(path);
        let warn = |cause: &_| log::warn!("a clip cannot be read or mended: {cause}");
        let (written, can_play) = files.adopt().inspect_err(warn).ok()?;
        let events = if can_play { files.events() } else { Vec::new() };
        let bytes = Some(files.bytes());
        Some((self.log).put_clip((camera, path), Some(written), bytes, events))
    }

    /// By its folder, whose name stands in for the id of a camera that is gone.
    fn camera_of(&self, path: &str) -> Id {
        let folder = path.split('/').nth(1).unwrap_or_default();
        let names = &self.state.lock().names;
        let found = names.iter().find(|it| files::folder_name(it.1) == folder);
        found.map_or_else(|| folder.into(), |it| it.0.clone())
    }

    pub(crate) fn remove(&self, path: &str) -> io::Result<()> {
        self.files_at(path).remove()?;
        self.log.remove_clip(path);
        Ok(())
    }
}

fn limits_of(settings: &crate::config::Clips) -> Limits {
    Limits {
        keep: settings.keep(),
        max_bytes: settings.max_bytes(),
    }
}
