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
use crate::config::{Camera, Config, Name};
use crate::event_log::EventLog;
use crate::history::StoredClip;
use crate::rules::{Id, Recording};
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

#[derive(Default)]
struct State {
    limits: Limits,
    /// As of the latest sweep.
    kept_bytes: u64,
    /// The config's cameras.
    names: BTreeMap<Id, Name>,
    /// The clips that are being written, by path.
    growing: HashMap<String, Id>,
    /// How many sweeps have been asked for, and up to which of them one has been made.
    asked: u64,
    answered: u64,
    reaches: BTreeMap<Id, Reach>,
    /// Of each camera that gets clips, by `Trouble`.
    problems: BTreeMap<Id, [Option<String>; 2]>,
}

/// What keeps a camera from its clips. Each comes and goes by itself.
#[derive(Clone, Copy)]
pub(super) enum Trouble {
    /// The next one would fail.
    Folder,
    /// The latest has.
    Clip,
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
            limits: log.memo(MEMO).unwrap_or_default(),
            ..State::default()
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
        let mut known = std::mem::take(&mut state.problems);
        state.names.clear();
        for (name, Camera { id, recording, .. }) in &config.cameras {
            state.names.insert(id.clone(), name.clone());
            if *recording != Recording::Off {
                (state.problems).insert(id.clone(), known.remove(id).unwrap_or_default());
            }
        }
        if let Some(limits) = config.clips.as_ref().map(Limits::of) {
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
        ClipFiles::at(&self.state_dir, path).filter(|files| files.video.exists())
    }

    /// For a path of our own making.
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
        let [folder, clip] = self.state.lock().problems.get(camera)?.clone();
        folder.or(clip)
    }

    /// `None` says that it is over. Only a change is logged.
    pub(super) fn report(&self, id: &Id, trouble: Trouble, problem: Option<String>) {
        let mut state = self.state.lock();
        let Some(known) = state.problems.get_mut(id) else {
            return;
        };
        if std::mem::replace(&mut known[trouble as usize], problem.clone()) != problem {
            drop(state);
            let camera = &*self.name_of(id);
            let relief = match trouble {
                Trouble::Folder => "its clips' folder can be written again",
                Trouble::Clip => "clips are written again",
            };
            match problem {
                Some(problem) => log::warn!(camera; "camera {camera}: {problem}"),
                None => log::info!(camera; "camera {camera}: {relief}"),
            }
        }
    }

    /// For a camera that starts anew, perhaps with other settings.
    pub(super) fn forget_failure(&self, camera: &Id) {
        if let Some([_, clip]) = self.state.lock().problems.get_mut(camera) {
            *clip = None;
        }
    }

    /// The id stands in for the name of a camera that is gone.
    fn name_of(&self, camera: &Id) -> String {
        let names = &self.state.lock().names;
        names.get(camera).map_or(&**camera, |name| name).to_owned()
    }

    /// So that a folder that cannot be written is known before a clip is lost to it.
    fn check_folders(&self) {
        let names = self.state.lock().names.clone();
        for (camera, name) in names {
            let fault = files::check_folder(&self.state_dir, &name).err();
            self.report(&camera, Trouble::Folder, fault);
        }
    }

    /// What the kept clips leave of `max-size`. A larger clip would be deleted as soon as it ends.
    pub(super) fn room_bytes(&self) -> u64 {
        let state = self.state.lock();
        state.limits.max_bytes.saturating_sub(state.kept_bytes)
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
            swept = Instant::now();
            rest = FULL_DISK_INTERVAL.min((swept - began) * REST_PER_SWEEP);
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
        let (before, mut reaches) = (self.state.lock().reaches.clone(), BTreeMap::new());
        for (camera, mut shelf) in shelves {
            let earlier = before.get(&camera).and_then(|reach| reach.limited_by);
            shelf.limited_by = shelf.limited_by.or(earlier);
            let cause = match shelf.limited_by.filter(|limit| Some(*limit) != earlier) {
                Some(Limit::MaxSize) => Some("clips.max-size"),
                Some(Limit::Disk) => Some("the room on the disk"),
                Some(Limit::Keep) | None => None,
            };
            if let Some(cause) = cause {
                let camera = &*self.name_of(&camera);
                log::warn!(camera; "camera {camera}: {cause}, and not clips.keep, decides how far back its clips reach");
            }
            reaches.extend(shelf.reach().map(|reach| (camera, reach)));
        }
        let kept_bytes = self.log.history().kept_bytes().unwrap_or(0);
        let mut state = self.state.lock();
        (state.reaches, state.kept_bytes) = (reaches, kept_bytes);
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
        ClipFiles::at(&self.state_dir, path).map_or(Ok(()), |files| files.remove())?;
        self.log.remove_clip(path);
        Ok(())
    }
}
