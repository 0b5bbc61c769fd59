//! A camera's frame counts, and its rates and latency over the last seconds.

use std::time::{Duration, Instant};

use crate::camera_state::Stats;
use crate::pipeline::Traffic;

const WINDOW: Duration = Duration::from_secs(2);

pub(super) struct RateMeter {
    /// Of the current connection, as last counted.
    traffic: Traffic,
    window_began: Instant,
    before_window: Stats,
    /// The sum over the window.
    latencies: Duration,
}

impl RateMeter {
    pub(super) fn new(stats: Stats) -> Self {
        Self {
            traffic: Traffic::default(),
            window_began: Instant::now(),
            before_window: stats,
            latencies: Duration::ZERO,
        }
    }

    pub(super) fn count(&mut self, traffic: Traffic, stats: &mut Stats) {
        let before = std::mem::replace(&mut self.traffic, traffic);
        stats.frames += traffic.decoded - before.decoded;
        stats.dropped += traffic.dropped - before.dropped;
        let elapsed = self.window_began.elapsed();
        if elapsed >= WINDOW {
            let tenths = |value: f32| (value * 10.0).round() / 10.0;
            let frames = stats.frames - self.before_window.frames;
            let analysed = stats.analysed - self.before_window.analysed;
            stats.frame_rate = tenths(frames as f32 / elapsed.as_secs_f32());
            stats.analysed_rate = tenths(analysed as f32 / elapsed.as_secs_f32());
            stats.latency_ms = tenths(1e3 * self.latencies.as_secs_f32() / analysed.max(1) as f32);
            *self = Self {
                traffic,
                ..Self::new(*stats)
            };
        }
    }

    pub(super) fn analysed(&mut self, latency: Duration, stats: &mut Stats) {
        self.latencies += latency;
        stats.analysed += 1;
    }

    pub(super) fn disconnected(&mut self, stats: &mut Stats) {
        (stats.frame_rate, stats.analysed_rate, stats.latency_ms) = (0.0, 0.0, 0.0);
        self.traffic = Traffic::default();
    }
}
