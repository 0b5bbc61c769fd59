//! Which frames are worth comparing with the background.

use crate::Tracker;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// The latest report still holds.
    Skip,
    Analyse {
        step_s: f32,
    },
}

/// Passes over frames in which nothing has changed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pacer {
    /// For how long frames have been skipped; `None` before the first.
    skipped_s: Option<f32>,
}

impl Pacer {
    /// For a frame that came `step_s` after the one before.
    pub fn next(&mut self, step_s: f32, has_changed: bool, tracker: &Tracker) -> Pace {
        let (params, is_idle) = (tracker.params(), tracker.is_idle());
        let since_s = self.skipped_s.unwrap_or_default() + step_s;
        let patience_s = if is_idle {
            params.idle_step_s
        } else {
            params.longest_repeat_s
        };
        if self.skipped_s.is_some() && !has_changed && since_s < patience_s {
            self.skipped_s = Some(since_s);
            return Pace::Skip;
        }
        self.skipped_s = Some(0.0);
        // What breaks into an idle scene has moved for one step, however many were skipped.
        let step_s = if has_changed && is_idle {
            step_s
        } else {
            since_s
        };
        Pace::Analyse { step_s }
    }
}
