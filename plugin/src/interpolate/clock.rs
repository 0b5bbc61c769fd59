//! The ticks at which frames go out.

use gst::prelude::*;
use gst::{ClockTime, Fraction};

/// Each tick is worked out from the origin, so that rounding never adds up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    origin: ClockTime,
    rate: Fraction,
    ticks: u64,
}

/// The time that `frames` take, unless the rate is variable.
pub(super) fn time_of(frames: u64, rate: Fraction) -> Option<ClockTime> {
    let (count, seconds) = (
        u64::try_from(rate.numer()).ok()?,
        u64::try_from(rate.denom()).ok()?,
    );
    (count > 0).then(|| (ClockTime::SECOND * seconds).mul_div_floor(frames, count))?
}

impl Clock {
    pub fn new(origin: ClockTime, rate: Fraction) -> Self {
        Self {
            origin,
            rate,
            ticks: 0,
        }
    }

    /// The same next tick, and those after it at `rate`.
    pub fn at_rate(self, rate: Fraction) -> Self {
        if rate == self.rate {
            self
        } else {
            Self::new(self.now(), rate)
        }
    }

    /// The tick that is due.
    pub fn now(&self) -> ClockTime {
        time_of(self.ticks, self.rate)
            .map_or(ClockTime::MAX, |time| self.origin.saturating_add(time))
    }

    pub fn advance(&mut self) {
        self.ticks += 1;
    }

    /// Leaves out the ticks before `time`.
    pub fn skip_to(&mut self, time: ClockTime) {
        let (count, seconds) = (self.rate.numer() as u64, self.rate.denom() as u64);
        let elapsed = time.saturating_sub(self.origin).nseconds();
        let ticks = elapsed.mul_div_ceil(count, seconds * ClockTime::SECOND.nseconds());
        self.ticks = self.ticks.max(ticks.unwrap_or(0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn skipping_stops_at_the_first_tick_that_is_not_early(
            count in 1..240_000, seconds in 1..2000, time in 0..1u64 << 56,
        ) {
            gst::init().unwrap();
            let time = ClockTime::from_nseconds(time);
            let mut clock = Clock::new(ClockTime::ZERO, Fraction::new(count, seconds));
            clock.skip_to(time);
            assert!(clock.now() >= time);
            assert!(clock.ticks == 0 || Clock { ticks: clock.ticks - 1, ..clock }.now() < time);
        }
    }
}
