//! What the supervisor and a camera's thread tell each other.

use std::sync::atomic::{AtomicBool, Ordering};

pub(super) enum End {
    /// A recording has ended, or a stop was asked for.
    Finished,
    /// A recording could not be played.
    Failed,
    /// The process must start afresh.
    Fatal(String),
}

#[derive(Default)]
pub(super) struct Signals {
    stop: AtomicBool,
    has_beaten: AtomicBool,
}

impl Signals {
    pub(super) fn should_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// A sign of life for the watchdog. Waiting for a camera is life; waiting for the device is not.
    pub(super) fn beat(&self) {
        self.has_beaten.store(true, Ordering::Relaxed);
    }

    pub(super) fn has_beaten(&self) -> bool {
        self.has_beaten.load(Ordering::Relaxed)
    }

    pub(super) fn forget_beats(&self) {
        self.has_beaten.store(false, Ordering::Relaxed);
    }

    pub(super) fn ask_to_stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}
