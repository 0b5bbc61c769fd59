//! The time that the daemon can vouch for, and whether the system's clock agrees with it. No I/O.
//!
//! Edge boxes often have no clock battery, so a date says little about an age. Whatever is stored
//! gets two times: its date, to be shown, and its *vouched* time, by which it expires. Vouched time
//! advances only while the daemon runs. The system's clock is ahead of it by the *lead*, which
//! changes only across a restart and when the clock is set.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::history::{DAY, Millis};

/// The first of January 2025. No release is older, so neither is a true date.
const EARLIEST_DATE: Millis = 1_735_689_600_000;
/// A true lead only grows, by the time for which the box is off. It may have been off for a season,
/// and its clock set by a wrong time zone.
const MOST_AHEAD: Millis = 360 * DAY;
const MOST_BEHIND: Millis = DAY;
/// A clock that nobody has corrected for this long is right, and the one before it was wrong.
const LONGEST_DOUBT: Millis = DAY;
/// The clock is read several times a second, so over a longer gap the process did not run.
const LONGEST_TICK: Millis = 5000;
/// A smaller change of the lead is a delay between the readings of the two clocks.
const LEAST_STEP: Millis = 10_000;

/// Stored as JSON, so its fields are part of the database's format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Clock {
    pub(super) vouched: Millis,
    /// The lead when the system's clock was last believed.
    believed_lead: Option<Millis>,
    /// The least that was ever believed, so that undoing a believable jump is believed too.
    least_lead: Option<Millis>,
    /// The vouched time from which it has not been.
    doubted_since: Option<Millis>,
    #[serde(skip)]
    pub(super) lead: Millis,
}

/// The clock has been set right: what has a vouched time in `span` gets that plus `lead` as its date.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Redating {
    pub(super) span: Range<Millis>,
    pub(super) lead: Millis,
}

impl Redating {
    /// A date that is less wrong was given by a good clock, before a restart.
    pub(super) const LEAST_ERROR: Millis = DAY;

    pub(super) fn date_of(&self, vouched: Millis, date: Millis) -> Option<Millis> {
        let right = vouched + self.lead;
        (self.span.contains(&vouched) && (date - right).abs() > Self::LEAST_ERROR).then_some(right)
    }
}

/// What a reading has found that the one before had not.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Finding {
    pub(super) warning: Option<String>,
    pub(super) redating: Option<Redating>,
}

impl Clock {
    /// For a log that has no clock yet.
    pub(super) fn at(vouched: Millis) -> Self {
        Self {
            vouched,
            believed_lead: None,
            least_lead: None,
            doubted_since: None,
            lead: 0,
        }
    }

    /// The date of the latest reading, by the clock that was last believed.
    pub(super) fn believed_date(&self) -> Option<Millis> {
        Some(self.vouched + self.believed_lead?)
    }

    /// The first reading after a start.
    pub(super) fn resume(&mut self, date: Millis) -> Finding {
        // Sets this run's records apart from the last one's.
        self.vouched += 1;
        self.lead = date - self.vouched;
        let gap = self.lead - self.believed_lead.unwrap_or(self.lead);
        let redating = self.judge();
        let is_ordinary = (-LEAST_STEP..DAY).contains(&gap) && self.problem().is_none();
        let warning = (!is_ordinary).then(|| self.describe(gap, "since the last run"));
        Finding { warning, redating }
    }

    /// `elapsed` is by the monotonic clock, since the reading before.
    pub(super) fn advance(&mut self, elapsed: Millis, date: Millis) -> Finding {
        self.vouched += elapsed.min(LONGEST_TICK);
        let step = date - self.vouched - self.lead;
        let has_stepped = step.abs() >= LEAST_STEP;
        if has_stepped {
            self.lead += step;
        }
        let redating = self.judge();
        let warning = has_stepped.then(|| self.describe(step, "while running"));
        Finding { warning, redating }
    }

    fn judge(&mut self) -> Option<Redating> {
        let latest = self.believed_lead.unwrap_or(self.lead);
        let least = self.least_lead.unwrap_or(latest);
        let has_lasted = |since| self.vouched - since >= LONGEST_DOUBT;
        let is_believable = self.vouched + self.lead >= EARLIEST_DATE
            && ((least - MOST_BEHIND..latest + MOST_AHEAD).contains(&self.lead)
                || self.doubted_since.is_some_and(has_lasted));
        if !is_believable {
            self.doubted_since.get_or_insert(self.vouched);
            return None;
        }
        (self.believed_lead, self.least_lead) = (Some(self.lead), Some(self.lead.min(least)));
        Some(Redating {
            span: self.doubted_since.take()?..self.vouched + 1,
            lead: self.lead,
        })
    }

    fn describe(&self, step: Millis, when: &str) -> String {
        let way = if step < 0 { "back" } else { "ahead" };
        let length = in_words(step);
        let jump = format!("the clock has jumped {way} by {length} {when}");
        match self.problem() {
            Some(problem) if step == 0 => format!("the clock is wrong: {problem}"),
            Some(problem) => format!("{jump}, and is taken to be wrong: {problem}"),
            None => format!("{jump}; that makes no event, count or clip older"),
        }
    }

    pub(super) fn doubted_since(&self) -> Option<Millis> {
        self.doubted_since
    }

    /// Cause and cure, while the system's clock is plainly wrong.
    pub(super) fn problem(&self) -> Option<String> {
        self.doubted_since?;
        let date = jiff::Timestamp::from_millisecond(self.vouched + self.lead).unwrap_or_default();
        Some(format!(
            "it says {}; set it, or let the box reach an NTP server. Nothing is deleted for it, \
             and what is recorded meanwhile is dated once it is right",
            date.strftime("%F")
        ))
    }
}

fn in_words(length: Millis) -> String {
    match length.abs() {
        long if long >= 2 * DAY => format!("{} days", long / DAY),
        short => humantime::format_duration(Duration::from_secs(short as u64 / 1000)).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    const TODAY: Millis = EARLIEST_DATE + 700 * DAY;
    const DECADE: Millis = 3653 * DAY;

    fn running_at(date: Millis) -> Clock {
        let mut clock = Clock::at(date);
        clock.resume(date);
        clock
    }

    fn restarted(clock: Clock) -> Clock {
        serde_json::from_str(&crate::to_json(&clock)).unwrap()
    }

    #[test]
    fn a_start_ten_years_ahead_is_said_doubted_and_forgotten() {
        let mut clock = restarted(running_at(TODAY));
        let warning = clock.resume(TODAY + DECADE).warning.unwrap();
        assert!(warning.contains("ahead by 3652 days") && clock.problem().is_some());

        let mut clock = restarted(clock);
        let finding = clock.resume(TODAY + 60_000);
        assert_eq!((finding.warning, clock.problem()), (None, None));
        let redating = finding.redating.unwrap();
        assert_eq!(redating.date_of(TODAY + 1, TODAY), None);
        let redated = redating.date_of(TODAY + 2, TODAY + DECADE);
        assert_eq!(redated, Some(TODAY + 59_999));
    }

    #[test]
    fn only_a_date_that_can_be_true_is_believed_for_lasting() {
        for (date, is_believed) in [(TODAY + DECADE, true), (DAY, false)] {
            let mut clock = running_at(TODAY);
            for tick in 0..=LONGEST_DOUBT / LONGEST_TICK {
                assert_eq!(clock.problem().is_some(), tick > 0);
                clock.advance(LONGEST_TICK, date + tick * LONGEST_TICK);
            }
            assert_eq!(clock.problem().is_none(), is_believed);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn no_step_makes_anything_older_and_each_is_said(
            steps in prop::collection::vec(
                (0..LONGEST_TICK, select(vec![0, -TODAY, -DECADE, 40 * DAY, DECADE]), any::<bool>()),
                1..20,
            ),
        ) {
            let (mut clock, mut ran, mut error) = (running_at(TODAY), 1, 0);
            for (elapsed, next_error, restarts) in steps {
                ran += if restarts { 1 } else { elapsed };
                let date = TODAY + ran + next_error;
                if restarts {
                    clock = restarted(clock);
                    clock.resume(date);
                } else {
                    let warning = clock.advance(elapsed, date).warning;
                    prop_assert_eq!(warning.is_some(), next_error != error);
                }
                error = next_error;
                prop_assert_eq!(clock.vouched, TODAY + ran);
                prop_assert_eq!(clock.problem().is_some(), error.abs() >= DECADE);
            }
        }
    }
}
