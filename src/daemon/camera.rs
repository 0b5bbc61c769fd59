//! One camera's life: connect, analyse, notice that it is gone, wait, and connect again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::reporter::Reporter;
use super::worker::{End, Signals};
use crate::config::Camera;
use crate::pipeline::{Failure, Feed, Next, TICK, Watch};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// A camera that sends data gets this many timeouts for its first picture: a keyframe must come.
const TIMEOUTS_FOR_FIRST_PICTURE: u32 = 4;
/// A camera whose frame has been on the device for this long no longer counts as online.
const STALL_LIMIT: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// A connection that lasted this long was sound, so the back-off starts again.
const STEADY: Duration = Duration::from_secs(10);

pub(super) struct CameraLoop {
    camera: Camera,
    watch: Watch,
    reporter: Reporter,
    signals: Arc<Signals>,
}

impl CameraLoop {
    pub(super) fn new(
        camera: &Camera,
        device: &str,
        reporter: Reporter,
        signals: Arc<Signals>,
    ) -> Self {
        Self {
            camera: camera.clone(),
            watch: Watch::new(camera, device, false),
            reporter,
            signals,
        }
    }

    pub(super) fn run(mut self) -> End {
        let mut retry = FIRST_RETRY;
        while !self.signals.should_stop() {
            let began = Instant::now();
            if let Some(end) = self.connect_once() {
                return end;
            }
            if began.elapsed() >= STEADY {
                retry = FIRST_RETRY;
            }
            let resume = Instant::now() + retry;
            while Instant::now() < resume && !self.signals.should_stop() {
                self.signals.beat();
                std::thread::sleep(TICK);
            }
            retry = LONGEST_RETRY.min(retry * 2);
        }
        End::Finished
    }

    /// `None` if it is to be tried again.
    fn connect_once(&mut self) -> Option<End> {
        let mut feed = Feed::open(&self.camera, self.reporter.position());
        let is_recording = feed
            .as_ref()
            .map_or(self.camera.is_file(), Feed::is_recording);
        let outcome = match &mut feed {
            Ok(feed) => self.follow(feed),
            Err(failure) => Err(failure.clone()),
        };
        // Subscribers hear first: taking a dead connection down may be slow.
        self.reporter.send(self.watch.close());
        match &outcome {
            Ok(()) => self.reporter.ended(!self.signals.should_stop()),
            Err(failure) => self.reporter.offline(&failure.to_string()),
        }
        drop(feed);
        self.signals.beat();
        self.watch.reset();
        match outcome {
            Ok(()) => Some(End::Finished),
            Err(Failure::Device(cause)) => Some(End::Fatal(cause)),
            Err(Failure::Camera(_)) => is_recording.then_some(End::Failed),
        }
    }

    /// Returns `Ok` at the end of a recording, or when asked to stop.
    fn follow(&mut self, feed: &mut Feed) -> Result<(), Failure> {
        let timeout = self.camera.timeout.unwrap_or(DEFAULT_TIMEOUT);
        // Ticks are added up, so that time for which we were busy or suspended is not the camera's.
        let mut silence = Duration::ZERO;
        while !self.signals.should_stop() {
            self.signals.beat();
            let next = feed.next()?;
            if let Some(drawing) = self.reporter.take_new_drawing() {
                self.reporter.send(self.watch.redraw(drawing));
            }
            let traffic = feed.traffic();
            self.reporter.count(traffic);
            match next {
                Next::Frame(frame) => {
                    self.reporter.reach(frame.position);
                    if !frame.is_due {
                        continue;
                    }
                    silence = Duration::ZERO;
                    let began = Instant::now();
                    let while_waiting = || {
                        if began.elapsed() >= STALL_LIMIT {
                            self.reporter.stalled();
                        }
                        self.signals.should_stop()
                    };
                    let wall = Some(std::time::SystemTime::now());
                    if let Some(outcome) = self.watch.analyse(&frame, wall, &while_waiting)? {
                        self.reporter.online(!feed.is_recording());
                        self.reporter.analysed(
                            &frame,
                            outcome,
                            self.watch.rules().tracks().collect(),
                        );
                    }
                }
                Next::Ended if traffic.decoded == 0 => {
                    return Err(Failure::Camera("it ended without a picture".to_owned()));
                }
                Next::Ended if feed.is_recording() => break,
                Next::Ended => return Err(Failure::Camera("it ended its stream".to_owned())),
                Next::Waiting if feed.is_recording() => {}
                Next::Waiting => {
                    silence += TICK;
                    let awaits_keyframe = traffic.has_data && traffic.decoded == 0;
                    let limit = timeout
                        * if awaits_keyframe {
                            TIMEOUTS_FOR_FIRST_PICTURE
                        } else {
                            1
                        };
                    if silence >= limit {
                        let limit = humantime::format_duration(limit);
                        return Err(Failure::Camera(format!("no picture has come for {limit}")));
                    }
                }
            }
        }
        Ok(())
    }
}
