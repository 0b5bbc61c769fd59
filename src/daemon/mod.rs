//! `flowsentry run`: starts a thread for each camera, and answers to signals and to systemd.

mod camera;
mod overload;
mod reporter;
mod scheduler;
mod systemd;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use tokio::signal::unix::{SignalKind, signal};

use self::camera::{End, Worker};
use crate::backup;
use crate::camera_state::Status;
use crate::config::{Config, ConfigSource, Drawing, Name};
use crate::delivery::Backlog;
use crate::event_log::EventLog;
use crate::health;
use crate::history::Presence;
use crate::live::Live;
use crate::pipeline;
use crate::saved;
use crate::task::{self, Task};
use crate::web::{self, Change};

const SUPERVISION_INTERVAL: Duration = Duration::from_millis(200);
const STATS_INTERVAL: Duration = Duration::from_secs(5);
/// With `STOP_LIMIT`, this stays under 5 s.
const CAMERA_STOP_LIMIT: Duration = Duration::from_millis(1500);
/// From there, how long a stop waits at worst for the broker or standard output, and for the rest.
const DELIVERY_STOP_LIMIT: Duration = Duration::from_millis(2200);
const STOP_LIMIT: Duration = Duration::from_millis(3000);

pub(crate) fn run(source: &ConfigSource) -> anyhow::Result<ExitCode> {
    limit_spare_memory();
    // This thread supervises, and may block: the runtime's own threads run the tasks.
    task::runtime().block_on(async {
        // Before anything slow, so that an early signal is not fatal.
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut hangup = signal(SignalKind::hangup())?;

        backup::finish(&Config::load_without_overlay(source)?.state_dir)?;
        let config = pipeline::load_config(source)?;
        // Held to the end, so that compiled kernels outlive a camera's reconnects.
        let device = flowsentry_kernels::Device::open(&config.device)?;
        let mut daemon = Daemon::new(config, device.info().name.clone())?;
        log::info!(
            "flowsentry {} runs on {}",
            env!("CARGO_PKG_VERSION"),
            daemon.live.device
        );
        let gpu = device.info().is_gpu.then_some(&*daemon.live.device);
        health::note_device(&daemon.live.log, &daemon.live.config().device, gpu);

        let outcome = async {
            let (to_daemon, mut changes) = tokio::sync::mpsc::channel(1);
            daemon.page = web::start(&daemon.live, to_daemon)?;
            daemon.start_cameras()?;
            systemd::ready();
            loop {
                tokio::select! {
                    _ = terminate.recv() => return Ok(Progress::Done),
                    _ = interrupt.recv() => return Ok(Progress::Done),
                    _ = hangup.recv() => daemon.reload(source)?,
                    Some(change) = changes.recv() => daemon.edit(change)?,
                    () = tokio::time::sleep(SUPERVISION_INTERVAL) => {
                        let progress = daemon.supervise()?;
                        if progress != Progress::Running {
                            return Ok(progress);
                        }
                    }
                }
            }
        }
        .await;
        daemon.stop(outcome)
    })
}

/// glibc keeps freed memory in each of its arenas, up to eight a core, and large blocks too once it
/// has freed one. Each connection has new threads, so a camera that keeps failing would fill them all.
fn limit_spare_memory() {
    const ARENAS: i32 = 2;
    const LARGE_BLOCK_BYTES: i32 = 1 << 20;
    const SPARE_BYTES: i32 = 8 << 20;
    // SAFETY: the calls take numbers alone, and no other thread has been started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, ARENAS);
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, SPARE_BYTES);
    }
}

#[derive(PartialEq)]
enum Progress {
    Running,
    Done,
    /// A backup waits to take the place of the state.
    Restoring,
}

struct Daemon {
    live: Arc<Live>,
    page: Option<Task>,
    sweeping: Task,
    delivering: Task,
    storing: Task,
    workers: BTreeMap<Name, Worker>,
    watchdog: systemd::Watchdog,
    health: health::Monitor,
    stats_due: Instant,
    summary: String,
    /// Whether a camera's thread was left behind because it did not stop.
    has_stragglers: bool,
}

impl Daemon {
    fn new(config: Config, device: String) -> anyhow::Result<Self> {
        let (log, storing) = EventLog::open(&config)?;
        if let Err(cause) = saved::migrate(&config.state_dir, &config.origin.patch) {
            log::warn!("{cause:#}");
        }
        let live = Arc::new(Live::new(config, log, device));
        Ok(Self {
            sweeping: live.clips.start_sweeping()?,
            delivering: live.delivery.start(),
            storing,
            live,
            page: None,
            workers: BTreeMap::new(),
            watchdog: systemd::Watchdog::new(),
            health: health::Monitor::default(),
            stats_due: Instant::now(),
            summary: String::new(),
            has_stragglers: false,
        })
    }

    fn start_cameras(&mut self) -> anyhow::Result<()> {
        for (name, state) in self.live.cameras() {
            if !self.workers.contains_key(&name) {
                let worker = Worker::start(&self.live, &name, state)
                    .with_context(|| format!("cannot start the camera {name}"))?;
                self.workers.insert(name, worker);
            }
        }
        if self.workers.is_empty() {
            log::warn!(
                "the config has no camera; add one on the page, or as a [cameras.<name>] table"
            );
        }
        Ok(())
    }

    fn stop_cameras(&mut self, is_chosen: impl Fn(&Name) -> bool) {
        let chosen = self.workers.extract_if(.., |name, _| is_chosen(name));
        let tasks = Vec::from_iter(chosen.map(|(_, worker)| worker.task).inspect(Task::cancel));
        let deadline = Instant::now() + CAMERA_STOP_LIMIT;
        for mut task in tasks {
            self.has_stragglers |= !task.stop_by(deadline);
        }
    }

    fn supervise(&mut self) -> anyhow::Result<Progress> {
        self.live.log.tick();
        if backup::is_staged(&self.live.config().state_dir) {
            return Ok(Progress::Restoring);
        }
        let crashed = |crash| anyhow!("{crash}; stopping, to be started afresh");
        for task in [&mut self.storing, &mut self.delivering, &mut self.sweeping] {
            task.poll().map_err(crashed)?;
        }
        let (mut all_ended, mut all_alive) = (!self.workers.is_empty(), true);
        let mut failed = Vec::new();
        for (name, worker) in &mut self.workers {
            let fatal = |cause: &dyn Display| {
                anyhow!("camera {name}: {cause}; stopping, to be started afresh")
            };
            match worker.task.poll().map_err(|crash| fatal(&crash))? {
                None => {
                    all_ended = false;
                    all_alive &= worker.has_beaten.load(Ordering::Relaxed);
                }
                Some(End::Finished) => {}
                Some(End::Failed) => failed.push(name.to_string()),
                Some(End::Fatal(cause)) => return Err(fatal(cause)),
            }
        }
        if all_alive && self.watchdog.feed_if_due() {
            (self.workers.values())
                .for_each(|worker| worker.has_beaten.store(false, Ordering::Relaxed));
        }
        if self.watchdog.has_run_out() {
            bail!("a camera's analysis hangs; stopping, to be started afresh");
        }
        self.report();
        self.health.report(&self.live);
        let is_notifying = self.live.notifiers.are_busy().map_err(crashed)?;
        if !all_ended || is_notifying {
            return Ok(Progress::Running);
        }
        match self.live.delivery.backlog() {
            Backlog::Waiting => Ok(Progress::Running),
            Backlog::Refused => bail!("the broker refuses some events; they stay in the outbox"),
            Backlog::Delivered if failed.is_empty() => Ok(Progress::Done),
            Backlog::Delivered => bail!(
                "these cameras' files could not be played: {}",
                failed.join(", ")
            ),
        }
    }

    fn report(&mut self) {
        let cameras = self.live.cameras().into_iter();
        let cameras: BTreeMap<_, _> = cameras
            .map(|(name, camera)| (name, camera.state()))
            .collect();
        let online = cameras
            .values()
            .filter(|camera| camera.status == Status::Online);
        let summary = format!("{} of {} cameras online", online.count(), cameras.len());
        if summary != self.summary {
            systemd::status(&summary);
            self.summary = summary;
        }
        if Instant::now() >= self.stats_due {
            self.stats_due = Instant::now() + STATS_INTERVAL;
            self.live.delivery.stats(&self.live.device, cameras);
        }
    }

    fn reload(&mut self, source: &ConfigSource) -> anyhow::Result<()> {
        systemd::reloading();
        match pipeline::load_config_over(source, Some(&self.live.config())) {
            Ok(new) => {
                self.switch_to(new, Presence::Absent)?;
                log::info!("reloaded {source}");
            }
            Err(error) => log::error!("the old config stays in force: {error:#}"),
        }
        systemd::ready();
        Ok(())
    }

    /// Saves and reloads take turns here, so that neither undoes the other.
    fn edit(&mut self, change: Change) -> anyhow::Result<()> {
        let is_used = |camera: &_, place: Option<&_>| self.live.log.knows(camera, place);
        let (edit, revision) = (&change.edit, change.revision.as_deref());
        let outcome = match saved::save(&self.live.config(), edit, revision, &is_used) {
            Ok(new) => {
                log::info!("{edit} on the page");
                self.switch_to(new, Presence::Deleted)?;
                Ok(self.live.config())
            }
            Err(refusal) => Err(refusal),
        };
        let _ = change.done.send(outcome);
        Ok(())
    }

    fn switch_to(&mut self, new: Config, absence: Presence) -> anyhow::Result<()> {
        let old = self.live.config();
        // Cameras stop first, so that their last events go out under the old config.
        self.stop_cameras(|name| must_restart(name, &old, &new));
        self.live.configure(new, absence);
        self.start_cameras()
    }

    fn stop(mut self, outcome: anyhow::Result<Progress>) -> anyhow::Result<ExitCode> {
        let is_restoring = matches!(outcome, Ok(Progress::Restoring));
        match is_restoring {
            true => systemd::reloading(),
            false => systemd::stopping(),
        }
        self.page.iter().for_each(Task::cancel);
        self.stop_cameras(|_| true);
        // In the order in which an event passes them.
        let began = Instant::now();
        self.sweeping.cancel();
        self.live.log.close();
        self.delivering.cancel();
        self.live.notifiers.stop_by(began + DELIVERY_STOP_LIMIT);
        self.delivering.stop_by(began + DELIVERY_STOP_LIMIT);
        for task in [&mut self.storing].into_iter().chain(&mut self.page) {
            task.stop_by(began + STOP_LIMIT);
        }
        let outcome = match is_restoring {
            true => start_afresh(),
            false => outcome.map(drop),
        };
        if let Err(error) = &outcome {
            log::error!("{error:#}");
        }
        if self.has_stragglers {
            log::warn!("a camera did not stop in time and is cut off");
            // The drivers' exit handlers crash or hang under a thread that still runs a kernel.
            // SAFETY: ending the process breaks no invariant.
            unsafe { libc::_exit(outcome.is_err().into()) };
        }
        Ok(outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
    }
}

/// As the same process, so that it needs no service manager, and nothing of the old state is left
/// in memory. It returns only a failure.
fn start_afresh() -> anyhow::Result<()> {
    log::info!("starting afresh, to restore a backup");
    let mut same = Command::new(std::env::current_exe()?);
    Err(same.args(std::env::args_os().skip(1)).exec()).context("cannot start afresh")
}

/// A restart cuts the camera's visit and its clip. It takes a new drawing as it runs, and has no part
/// in how many clips are kept.
fn must_restart(name: &Name, old: &Config, new: &Config) -> bool {
    let settings = |config: &Config| {
        let mut camera = config.cameras.get(name)?.clone();
        camera.set_drawing(Drawing::default());
        let lengths = (config.clips.as_ref()).map(|it| (it.before(), it.after()));
        Some((camera, lengths))
    };
    settings(old) != settings(new)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_camera_is_restarted_for_how_its_clips_are_cut_and_not_for_how_they_are_kept() {
        let config = |clips| {
            let keys = json!({"cameras": {"yard": {"pipeline": "videotestsrc"}}, "clips": clips});
            Config::default().origin.with_patch(keys).unwrap()
        };
        for (clips, restarts) in [
            (json!({"keep": "1d", "max-size": "1GB"}), false),
            (json!({"before": "1s"}), true),
            (json!({"after": "1s"}), true),
            (json!({"on": "line_cross"}), true),
            (json!(null), true),
        ] {
            let [old, new] = [json!({}), clips.clone()].map(config);
            assert_eq!(
                must_restart(&Name::fixed("yard"), &old, &new),
                restarts,
                "{clips}"
            );
        }
    }
}
