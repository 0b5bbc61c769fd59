//! Notices that a camera is analysed at less than its rate, and that it has recovered.

use std::time::{Duration, Instant};

use crate::camera_state::Load;

const WINDOW: Duration = Duration::from_secs(5);
/// A change must last this many windows: compiling kernels or a burst of work is no overload.
const WINDOWS_TO_CHANGE: u32 = 2;
/// Below this share of its frames a camera begins to miss crossings.
const OVERLOADED_BELOW: f32 = 0.8;
const RECOVERED_FROM: f32 = 0.9;

/// For one connection.
#[derive(Default)]
pub(super) struct LoadMeter {
    load: Load,
    /// When the window began, and how many frames had been dropped by then.
    window: Option<(Instant, u64)>,
    analysed: u64,
    /// Windows in a row that speak against `load.overloaded`.
    contrary_windows: u32,
}

impl LoadMeter {
    /// Counts an analysed frame; `dropped` is the total so far. Gives the load when a window ends.
    pub(super) fn note_analysed(&mut self, now: Instant, dropped: u64) -> Option<Load> {
        let (began, dropped_before) = *self.window.get_or_insert((now, dropped));
        self.analysed += 1;
        if now - began < WINDOW {
            return None;
        }
        let share = self.analysed as f32 / (self.analysed + dropped - dropped_before) as f32;
        (self.window, self.analysed) = (Some((now, dropped)), 0);
        let is_contrary = match self.load.overloaded {
            true => share >= RECOVERED_FROM,
            false => share < OVERLOADED_BELOW,
        };
        self.contrary_windows = if is_contrary {
            self.contrary_windows + 1
        } else {
            0
        };
        if self.contrary_windows == WINDOWS_TO_CHANGE {
            (self.load.overloaded, self.contrary_windows) = (!self.load.overloaded, 0);
        }
        self.load.analysed_share = (share * 100.0).round() / 100.0;
        Some(self.load)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lasting_loss_is_overload_and_it_ends_by_itself() {
        let (mut meter, mut now, mut dropped) = (LoadMeter::default(), Instant::now(), 500);
        meter.note_analysed(now, dropped);
        // Of the 50 frames in each window, so many are analysed.
        let loads = [50, 5, 50, 25, 20, 40, 50, 40, 50, 50].map(|analysed| {
            dropped += 50 - u64::from(analysed);
            let frames = (0..analysed).map(|_| {
                now += WINDOW / analysed;
                meter.note_analysed(now, dropped)
            });
            frames.flatten().last().unwrap()
        });
        let overloaded = loads.map(|load| u8::from(load.overloaded));
        assert_eq!(overloaded, [0, 0, 0, 0, 1, 1, 1, 1, 1, 0]);
        assert_eq!(loads[4].analysed_share, 0.4);
    }
}
