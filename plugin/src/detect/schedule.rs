//! Which frames are looked at.

use gst::ClockTime;

/// Timestamps are rounded, so a frame that is due may seem this much early.
const JITTER: ClockTime = ClockTime::from_mseconds(1);
/// However late the frames are, one is looked at this often.
const LONGEST_YIELD: ClockTime = ClockTime::SECOND;

#[derive(Default)]
pub(super) struct Schedule {
    /// `oclmotion` has said that it needs no look.
    pub is_unwanted: bool,
    /// A sink has said that frames come late.
    pub is_late: bool,
    last_look: Option<ClockTime>,
}

impl Schedule {
    /// Whether to look at the frame with this timestamp.
    pub fn take_turn(&mut self, pts: Option<ClockTime>, interval: ClockTime) -> bool {
        let interval = interval.max(if self.is_late {
            LONGEST_YIELD
        } else {
            ClockTime::ZERO
        });
        let since = self.last_look.zip(pts).map(|(last, now)| last.absdiff(now));
        let is_due = since.is_none_or(|since| since.saturating_add(JITTER) >= interval);
        let looks = is_due && !self.is_unwanted;
        if looks {
            self.last_look = pts;
        }
        looks
    }
}
