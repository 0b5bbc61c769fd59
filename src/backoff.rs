//! The delays between tries at something that fails: a camera, the broker, a topic, the disk.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// How often a thread that waits for its next try looks for a stop.
const POLL: Duration = Duration::from_millis(100);

/// Doubles from a first delay up to a longest one, and never gives up.
pub(crate) struct Backoff {
    policy: ExponentialBuilder,
    delays: ExponentialBackoff,
}

impl Backoff {
    pub(crate) fn new(first: Duration, longest: Duration) -> Self {
        let policy = ExponentialBuilder::new()
            .with_min_delay(first)
            .with_max_delay(longest)
            .without_max_times();
        Self {
            policy,
            delays: policy.build(),
        }
    }

    pub(crate) fn next_delay(&mut self) -> Duration {
        self.delays.next().unwrap_or_default()
    }

    /// Blocks for the next delay, or until `keeps_waiting` says no.
    pub(crate) fn wait(&mut self, keeps_waiting: impl Fn() -> bool) {
        let end = Instant::now() + self.next_delay();
        while Instant::now() < end && keeps_waiting() {
            std::thread::sleep(POLL);
        }
    }

    pub(crate) fn reset(&mut self) {
        self.delays = self.policy.build();
    }
}
