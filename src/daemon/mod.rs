//! `flowsentry run`: starts a thread for each camera, and answers to signals and to systemd.

mod camera;
mod overload;
mod reporter;
mod scheduler;
mod signals;
mod systemd;
mod worker;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail};
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use self::signals::End;
use self::worker::Worker;
use crate::config::{Camera, Config, Drawing, Name};
use crate::delivery::{Backlog, Delivery};
use crate::event::rfc3339;
use crate::live::{CameraState, Live, Status};
use crate::pipeline;
use crate::saved::settings::{Edit, Settings};
use crate::task::{self, Task};
use crate::web::{self, Change};

const SUPERVISION_INTERVAL: Duration = Duration::from_millis(200);
const STATS_INTERVAL: Duration = Duration::from_secs(5);
/// With the time that delivery takes to stop, this stays under 5 s.
const CAMERA_STOP_LIMIT: Duration = Duration::from_millis(1500);
/// How long a stop waits for a live picture that is under way.
const PAGE_STOP_LIMIT: Duration = Duration::from_millis(500);

pub(crate) fn run(path: &Path) -> anyhow::Result<ExitCode> {
    // This thread supervises, and may block: the runtime's own threads run the tasks.
    task::runtime().block_on(async {
        // Before anything slow, so that an early signal is not fatal.
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut hangup = signal(SignalKind::hangup())?;

        let config = pipeline::load_config(path)?;
        // Held to the end, so that compiled kernels outlive a camera's reconnects.
        let device = flowsentry_kernels::Device::open(&config.device)?;
        let delivery = Delivery::start(&config)?;
        let live = Arc::new(Live::new(config, delivery, device.info().name.clone()));
        log::info!(
            "flowsentry {} runs on {}",
            env!("CARGO_PKG_VERSION"),
            live.device
        );
        let mut daemon = Daemon::new(live);

        let outcome = async {
            let (to_daemon, mut changes) = tokio::sync::mpsc::channel(1);
            daemon.page = web::start(&daemon.live, to_daemon)?;
            daemon.start_cameras()?;
            systemd::ready();
            loop {
                tokio::select! {
                    _ = terminate.recv() => return Ok(()),
                    _ = interrupt.recv() => return Ok(()),
                    _ = hangup.recv() => daemon.reload(path)?,
                    Some(change) = changes.recv() => daemon.edit(change)?,
                    () = tokio::time::sleep(SUPERVISION_INTERVAL) => {
                        if daemon.supervise()? == Progress::Done {
                            return Ok(());
                        }
                    }
                }
            }
        }
        .await;
        daemon.stop(outcome)
    })
}

#[derive(PartialEq)]
enum Progress {
    Running,
    Done,
}

struct Daemon {
    live: Arc<Live>,
    page: Option<Task>,
    workers: BTreeMap<Name, Worker>,
    watchdog: systemd::Watchdog,
    stats_due: Instant,
    summary: String,
    /// Whether a camera's thread was left behind because it did not stop.
    has_stragglers: bool,
}

impl Daemon {
    fn new(live: Arc<Live>) -> Self {
        Self {
            live,
            page: None,
            workers: BTreeMap::new(),
            watchdog: systemd::Watchdog::new(),
            stats_due: Instant::now(),
            summary: String::new(),
            has_stragglers: false,
        }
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
        let stopping: Vec<_> = chosen
            .map(|(_, worker)| worker)
            .inspect(Worker::ask_to_stop)
            .collect();
        let deadline = Instant::now() + CAMERA_STOP_LIMIT;
        for worker in stopping {
            self.has_stragglers |= !worker.wait_until(deadline);
        }
    }

    fn supervise(&mut self) -> anyhow::Result<Progress> {
        self.live.delivery.supervise(SUPERVISION_INTERVAL)?;
        let (mut all_ended, mut failed) = (!self.workers.is_empty(), Vec::new());
        for (name, worker) in &mut self.workers {
            match worker.end() {
                None => all_ended = false,
                Some(End::Finished) => {}
                Some(End::Failed) => failed.push(name.to_string()),
                Some(End::Fatal(cause)) => {
                    bail!("camera {name}: {cause}; stopping, to be started afresh")
                }
            }
        }
        if self.workers.values().all(Worker::has_moved) && self.watchdog.feed_if_due() {
            self.workers.values().for_each(Worker::forget_movement);
        }
        self.report();
        if !all_ended {
            return Ok(Progress::Running);
        }
        match self.live.delivery.wait_until_delivered(Duration::ZERO) {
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
        #[derive(Serialize)]
        struct Stats<'a> {
            #[serde(with = "rfc3339")]
            time: SystemTime,
            device: &'a str,
            cameras: BTreeMap<Name, CameraState>,
        }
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
            let (time, device) = (SystemTime::now(), &self.live.device);
            self.live.delivery.stats(&Stats {
                time,
                device,
                cameras,
            });
        }
    }

    fn reload(&mut self, path: &Path) -> anyhow::Result<()> {
        systemd::reloading();
        let _no_saving = crate::saved::hold();
        match pipeline::load_config(path) {
            Ok(mut new) => {
                keep_fixed_settings(&self.live.config(), &mut new);
                self.switch_to(new)?;
                log::info!("reloaded {}", path.display());
            }
            Err(error) => log::error!("the old config stays in force: {error:#}"),
        }
        systemd::ready();
        Ok(())
    }

    /// The disk comes first: what is in force is always what a restart would bring back.
    fn edit(&mut self, Change { edit, done }: Change) -> anyhow::Result<()> {
        let _no_saving = crate::saved::hold();
        let outcome = match Settings::read(&self.live.config()).and_then(|it| it.save(&edit)) {
            Ok(new) => {
                match edit {
                    Edit::Camera(name, _) => {
                        let [old, new] = [&*self.live.config(), &new].map(|config| {
                            let camera = config.cameras.get(&name);
                            camera.map(Camera::drawing).unwrap_or_default()
                        });
                        self.live.forget_counts(&name, &old, &new);
                        log::info!("camera {name} was set on the page");
                    }
                    Edit::RemoveCamera(name) => log::info!("camera {name} was removed on the page"),
                    Edit::Broker(_) => log::info!("the broker was set on the page"),
                }
                Ok(self.switch_to(new)?)
            }
            Err(refusal) => Err(refusal),
        };
        let _ = done.send(outcome);
        Ok(())
    }

    /// Restarts only the cameras whose settings differ in more than their drawing.
    fn switch_to(&mut self, new: Config) -> anyhow::Result<()> {
        let old = self.live.config();
        // Cameras stop first, so that their last events go out under the old config.
        self.stop_cameras(|name| {
            old.clips != new.clips
                || old.cameras.get(name).map(without_drawing)
                    != new.cameras.get(name).map(without_drawing)
        });
        self.live.reconfigure(new);
        self.start_cameras()
    }

    fn stop(mut self, outcome: anyhow::Result<()>) -> anyhow::Result<ExitCode> {
        systemd::stopping();
        self.page.iter().for_each(Task::cancel);
        self.stop_cameras(|_| true);
        self.live.delivery.stop();
        if let Some(page) = &mut self.page {
            page.stop_by(Instant::now() + PAGE_STOP_LIMIT);
        }
        if let Err(error) = &outcome {
            log::error!("{error:#}");
        }
        if self.has_stragglers {
            log::warn!("a camera did not stop in time and is cut off");
            _exit(outcome.is_err().into());
        }
        Ok(outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
    }
}

// SAFETY: this is the C library's signature, and ending the process breaks no invariant.
unsafe extern "C" {
    /// Exits without the drivers' exit handlers, which crash or hang under a thread that still
    /// compiles or runs a kernel.
    safe fn _exit(status: std::ffi::c_int) -> !;
}

fn without_drawing(camera: &Camera) -> Camera {
    let mut camera = camera.clone();
    camera.set_drawing(Drawing::default());
    camera
}

fn keep_fixed_settings(old: &Config, new: &mut Config) {
    fn keep<T: Clone + PartialEq>(key: &str, old: &T, new: &mut T) {
        if old != new {
            log::warn!("a change of {key} takes a restart");
            new.clone_from(old);
        }
    }
    keep("state-dir", &old.state_dir, &mut new.state_dir);
    keep("device", &old.device, &mut new.device);
    keep("web", &old.web, &mut new.web);
}
