//! What the service manager is told. Without one, only the watchdog does anything.

use std::time::{Duration, Instant};

use sd_notify::NotifyState;

/// The watchdog is fed this often within its limit, so that a slow frame does not trip it.
const FEEDS_PER_LIMIT: u32 = 4;

pub(super) fn ready() {
    notify(&[NotifyState::Ready]);
}

pub(super) fn reloading() {
    let mut states = vec![NotifyState::Reloading];
    states.extend(NotifyState::monotonic_usec_now());
    notify(&states);
}

pub(super) fn stopping() {
    notify(&[NotifyState::Stopping]);
}

pub(super) fn status(summary: &str) {
    notify(&[NotifyState::Status(summary)]);
}

fn notify(states: &[NotifyState]) {
    if let Err(cause) = sd_notify::notify(states) {
        log::warn!("cannot notify systemd: {cause}");
    }
}

pub(super) struct Watchdog {
    interval: Option<Duration>,
    due: Instant,
}

impl Watchdog {
    pub(super) fn new() -> Self {
        let interval = sd_notify::watchdog_enabled().map(|limit| limit / FEEDS_PER_LIMIT);
        Self {
            interval,
            due: Instant::now(),
        }
    }

    /// In a container the limit is set, but no service manager is there to enforce it.
    pub(super) fn has_run_out(&self) -> bool {
        let is_starved = |interval| self.due.elapsed() > interval * (FEEDS_PER_LIMIT - 1);
        self.interval.is_some_and(is_starved) && std::env::var_os("NOTIFY_SOCKET").is_none()
    }

    /// Whether it was fed.
    pub(super) fn feed_if_due(&mut self) -> bool {
        let Some(interval) = self.interval.filter(|_| Instant::now() >= self.due) else {
            return false;
        };
        self.due = Instant::now() + interval;
        notify(&[NotifyState::Watchdog]);
        true
    }
}
