//! A camera's thread as the supervisor sees it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Context;

use super::camera::CameraLoop;
use super::reporter::Reporter;
use super::signals::{End, Signals};
use crate::clips::Recorder;
use crate::config::Name;
use crate::live::{Live, LiveCamera};

const STOP_POLL: Duration = Duration::from_millis(10);

pub(super) struct Worker {
    signals: Arc<Signals>,
    thread: Option<JoinHandle<End>>,
    end: Option<End>,
}

impl Worker {
    pub(super) fn start(
        live: &Arc<Live>,
        name: &Name,
        state: Arc<LiveCamera>,
    ) -> anyhow::Result<Self> {
        let config = live.config();
        let camera = config
            .cameras
            .get(name)
            .context("it is not in the config")?;
        let signals = Arc::<Signals>::default();
        let reporter = Reporter::new(live.clone(), name.clone(), state.clone());
        let work = CameraLoop::new(
            name,
            camera,
            &config.device,
            reporter,
            state,
            signals.clone(),
            Recorder::start(live, name)?,
        );
        let thread = thread::Builder::new()
            .name("camera".to_owned())
            .spawn(|| work.run())?;
        Ok(Self {
            signals,
            thread: Some(thread),
            end: None,
        })
    }

    /// How the thread ended, once it has.
    pub(super) fn end(&mut self) -> Option<&End> {
        if let Some(thread) = self.thread.take_if(|thread| thread.is_finished()) {
            self.end = Some(
                thread
                    .join()
                    .unwrap_or_else(|_| End::Fatal("its thread crashed".to_owned())),
            );
        }
        self.end.as_ref()
    }

    /// Whether it has given a sign of life since `forget_movement`, or has nothing left to do.
    pub(super) fn has_moved(&self) -> bool {
        self.end.is_some() || self.signals.has_beaten()
    }

    pub(super) fn forget_movement(&self) {
        self.signals.forget_beats();
    }

    pub(super) fn ask_to_stop(&self) {
        self.signals.ask_to_stop();
    }

    /// Whether it ended in time.
    pub(super) fn wait_until(mut self, deadline: Instant) -> bool {
        while self.end().is_none() && Instant::now() < deadline {
            thread::sleep(STOP_POLL);
        }
        self.end.is_some()
    }
}
