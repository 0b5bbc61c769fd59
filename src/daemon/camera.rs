//! One camera's life: connect, analyse, notice that it is gone, wait, and connect again.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::overload::LoadMeter;
use super::reporter::Reporter;
use super::scheduler::Scheduler;
use crate::backoff::Backoff;
use crate::camera_state::Load;
use crate::clips::Recorder;
use crate::config::{Camera, Decoder, Name};
use crate::live::{Live, LiveCamera};
use crate::pipeline::{CameraAnalysis, Failure, Feed, Frame, Next, TICK};
use crate::task::Task;

/// A camera that sends data is alive, and gets this long for a picture: a keyframe must come.
const KEYFRAME_PATIENCE: Duration = Duration::from_secs(60);
/// A camera whose frame has been on the device for this long no longer counts as online.
const STALL_LIMIT: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// A connection that lasted this long was sound, so the back-off starts again.
const STEADY: Duration = Duration::from_secs(10);

pub(super) enum End {
    /// A recording has ended, or a stop was asked for.
    Finished,
    /// A recording could not be played.
    Failed,
    /// The process must start afresh.
    Fatal(String),
}

/// A camera's thread.
pub(super) struct Worker {
    pub(super) task: Task<End>,
    /// A sign of life for the watchdog. Waiting for a camera is life; waiting for the device is not.
    pub(super) has_beaten: Arc<AtomicBool>,
}

impl Worker {
    pub(super) fn start(
        live: &Arc<Live>,
        name: &Name,
        state: Arc<LiveCamera>,
    ) -> anyhow::Result<Self> {
        let (config, name, has_beaten) = (live.config(), name.clone(), Arc::default());
        let (camera, heartbeat) = (config.cameras[&name].clone(), Arc::clone(&has_beaten));
        let recorder = Recorder::start(&config, &name, &live.clips)?;
        let reporter = Reporter::new(live.clone(), name.clone(), camera.id.clone(), state);
        let mut analysis = CameraAnalysis::new(&camera, &config.device, true);
        analysis.continue_ids_after(live.log.last_track_id(&camera.id));
        let task = Task::thread("camera", move |stop| {
            let life = CameraLoop {
                name,
                camera,
                analysis,
                reporter,
                stop,
                heartbeat,
                recorder,
                sees_movement: false,
            };
            life.run()
        })?;
        Ok(Self { task, has_beaten })
    }
}

struct CameraLoop {
    name: Name,
    camera: Camera,
    analysis: CameraAnalysis,
    reporter: Reporter,
    stop: CancellationToken,
    heartbeat: Arc<AtomicBool>,
    recorder: Option<Recorder>,
    sees_movement: bool,
}

impl CameraLoop {
    /// Also a sign of life.
    fn goes_on(&self) -> bool {
        self.heartbeat.store(true, Ordering::Relaxed);
        !self.stop.is_cancelled()
    }

    fn run(mut self) -> End {
        let end = self.stay_connected();
        if let Some(recorder) = self.recorder.take() {
            recorder.finish(|| self.goes_on() && !matches!(end, End::Fatal(_)));
        }
        end
    }

    fn stay_connected(&mut self) -> End {
        let mut backoff = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
        while self.goes_on() {
            let began = Instant::now();
            if let Some(end) = self.connect_once() {
                return end;
            }
            if began.elapsed() >= STEADY {
                backoff.reset();
            }
            backoff.wait(|| self.goes_on());
        }
        End::Finished
    }

    /// `None` if it is to be tried again.
    fn connect_once(&mut self) -> Option<End> {
        let tap = self.recorder.as_ref().and_then(Recorder::tap);
        let mut feed = Feed::open(&self.camera, self.reporter.position, tap);
        let is_recording = feed
            .as_ref()
            .map_or(self.camera.is_file(), Feed::is_recording);
        let outcome = match &mut feed {
            Ok(feed) => self.follow(feed),
            Err(failure) => Err(failure.clone()),
        };
        // Subscribers hear first: taking a dead connection down may be slow.
        self.reporter.send(self.analysis.close());
        match &outcome {
            Ok(()) => self.reporter.ended(!self.stop.is_cancelled()),
            Err(failure) => self.reporter.offline(&failure.to_string()),
        }
        (self.reporter.state).update(|state| state.load = Load::default());
        if let Some(recorder) = &self.recorder {
            recorder.disconnected();
        }
        drop(feed);
        self.heartbeat.store(true, Ordering::Relaxed);
        self.analysis.reset();
        match outcome {
            Ok(()) => Some(End::Finished),
            Err(Failure::Device(cause)) => Some(End::Fatal(cause)),
            Err(Failure::Camera(_)) => is_recording.then_some(End::Failed),
        }
    }

    /// Returns `Ok` at the end of a recording, or when asked to stop.
    fn follow(&mut self, feed: &mut Feed) -> Result<(), Failure> {
        let mut silence = Silence::new(self.camera.timeout());
        let (mut meter, mut has_told_of_damage) = (LoadMeter::default(), false);
        while self.goes_on() {
            let next = feed.next()?;
            if let Some(drawing) = self.reporter.state.take_new_drawing() {
                self.reporter.send(self.analysis.redraw(drawing));
            }
            let traffic = feed.traffic();
            self.reporter.count(traffic);
            if let Some(fault) = feed.take_hardware_fault() {
                self.warn(format_args!(
                    "decoding in software from now on, because {fault}"
                ));
                self.camera.decoder = Decoder::Software;
            }
            if traffic.damaged > 0 && !std::mem::replace(&mut has_told_of_damage, true) {
                self.warn(
                    "data is lost on the way, and pictures are left out until the next keyframe; \
                     use transport = \"tcp\", a cable, or a shorter keyframe interval",
                );
            }
            match next {
                Next::Frame(frame) => {
                    self.reporter.position = Some(frame.position);
                    if !frame.is_due {
                        continue;
                    }
                    silence.note_picture();
                    self.analyse(&frame, !feed.is_recording())?;
                    let dropped = feed.traffic().dropped;
                    if let Some(load) = meter.note_analysed(Instant::now(), dropped) {
                        self.report_load(load);
                    }
                }
                Next::Ended if traffic.decoded == 0 => {
                    return Err(Failure::Camera("it ended without a picture".to_owned()));
                }
                Next::Ended if feed.is_recording() => {
                    feed.shortfall().inspect(|shortfall| self.warn(shortfall));
                    break;
                }
                Next::Ended => return Err(Failure::Camera("it ended its stream".to_owned())),
                Next::Waiting => match silence.tick(traffic.received) {
                    // A recording cannot be opened again, so it is waited for.
                    Err(failure) if !feed.is_recording() => return Err(failure),
                    _ => _ = silence.blindness().inspect(|it| self.reporter.stalled(it)),
                },
            }
        }
        Ok(())
    }

    fn analyse(&mut self, frame: &Frame, is_live: bool) -> Result<(), Failure> {
        let began = Instant::now();
        let while_waiting = || {
            if began.elapsed() >= STALL_LIMIT {
                self.reporter
                    .stalled("the OpenCL device is late with its pictures");
            }
            self.stop.is_cancelled()
        };
        let Some(slot) = Scheduler::shared().acquire(self.sees_movement, &while_waiting) else {
            return Ok(());
        };
        if is_live {
            self.analysis.note_wait(frame.decoded.elapsed());
        }
        let conditions = || self.reporter.conditions();
        let outcome = (self.analysis).analyse(frame, &conditions, &while_waiting)?;
        drop(slot);
        if let Some(outcome) = outcome {
            self.sees_movement = outcome.has_movement;
            self.reporter.online(is_live);
            let rules = self.analysis.rules();
            let events = self.reporter.analysed(frame, outcome, rules);
            if let Some(recorder) = &mut self.recorder {
                recorder.analysed(frame, &events, rules);
            }
        }
        Ok(())
    }

    fn report_load(&self, load: Load) {
        let before = (self.reporter.state).update(|state| std::mem::replace(&mut state.load, load));
        match (before.overloaded, load.overloaded) {
            (false, true) => self.warn(format_args!(
                "overloaded: only {:.0}% of its frames are analysed, so events may be missed; \
                 use smaller streams, a lower analysis-rate or fewer cameras",
                100.0 * load.analysed_share
            )),
            (true, false) => {
                log::info!(camera = &*self.name; "camera {} is no longer overloaded", self.name)
            }
            _ => {}
        }
    }

    fn warn(&self, text: impl Display) {
        log::warn!(camera = &*self.name; "camera {}: {text}", self.name);
    }
}

/// How long a camera has sent no data, and no picture. Ticks are added up, so that time for which
/// we were busy or suspended is not the camera's.
#[derive(Default)]
struct Silence {
    timeout: Duration,
    received: u64,
    without_data: Duration,
    without_picture: Duration,
}

impl Silence {
    fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            ..Self::default()
        }
    }

    fn note_picture(&mut self) {
        (self.without_data, self.without_picture) = (Duration::ZERO, Duration::ZERO);
    }

    /// Data may still come, or a keyframe be awaited, but nobody would be seen.
    fn blindness(&self) -> Option<String> {
        (self.without_picture >= self.timeout).then(|| no_picture(self.timeout))
    }

    /// Counts a tick without a picture. `received` counts the data that has come.
    fn tick(&mut self, received: u64) -> Result<(), Failure> {
        self.without_picture += TICK;
        self.without_data += TICK;
        if std::mem::replace(&mut self.received, received) != received {
            self.without_data = Duration::ZERO;
        }
        let patience = self.timeout.max(KEYFRAME_PATIENCE);
        if self.without_data >= self.timeout {
            Err(Failure::Camera(no_picture(self.timeout)))
        } else if self.without_picture >= patience {
            let advice = ", although data does; shorten its keyframe interval";
            Err(Failure::Camera(no_picture(patience) + advice))
        } else {
            Ok(())
        }
    }
}

fn no_picture(length: Duration) -> String {
    let length = humantime::format_duration(length);
    format!("no picture has come for {length}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_life_but_not_for_ever() {
        let ticks_until_offline = |received: fn(u64) -> u64| {
            let mut silence = Silence::new(Duration::from_secs(2));
            (1..).find(|tick| silence.tick(received(*tick)).is_err())
        };
        assert_eq!(ticks_until_offline(|_| 0), Some(20));
        assert_eq!(ticks_until_offline(|tick| tick.min(100)), Some(120));
        assert_eq!(ticks_until_offline(|tick| tick), Some(600));
    }
}
