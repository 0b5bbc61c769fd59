//! Times as people give them, as the database stores them, and in local hours and days.

use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};
use strum::{EnumString, VariantNames};

use crate::rules::values::no_choice;

/// Since 1970, in UTC.
pub(crate) type Millis = i64;

/// Counts are stored by the quarter of an hour, of which every time zone's offset is a multiple.
pub(crate) const QUARTER: Millis = 15 * 60 * 1000;
pub(crate) const HOUR: Millis = 4 * QUARTER;
pub(crate) const DAY: Millis = 24 * HOUR;

/// A clock that is before 1970 counts as 1970, as it does in events.
pub(crate) fn millis(time: SystemTime) -> Millis {
    duration_millis(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

/// Short enough to be taken from any time.
pub(crate) fn duration_millis(duration: Duration) -> Millis {
    duration.as_millis().min(Millis::MAX as u128 / 2) as Millis
}

pub(crate) fn system_time(time: Millis) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(time.try_into().unwrap_or(0))
}

/// Reads RFC 3339, a local date with or without a time, a day's name, or a duration before now.
pub(crate) fn parse_time(text: &str, zone: &TimeZone) -> Result<SystemTime, String> {
    parse_at(text, &Timestamp::now().to_zoned_datetime(zone.clone()))
        .map(|time| UNIX_EPOCH + Duration::try_from(time.as_duration()).unwrap_or_default())
}

/// A time on the command line, which is read before the config has named the time zone.
#[derive(Clone)]
pub(crate) struct GivenTime(String);

impl FromStr for GivenTime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_time(text, &TimeZone::UTC).map(|_| Self(text.to_owned()))
    }
}

impl GivenTime {
    pub(crate) fn in_zone(&self, zone: &TimeZone) -> anyhow::Result<SystemTime> {
        parse_time(&self.0, zone).map_err(anyhow::Error::msg)
    }
}

fn parse_at(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let text = text.trim().to_ascii_lowercase();
    let local = match text.as_str() {
        "now" => return Ok(now.timestamp()),
        "today" => Ok(now.date().into()),
        "yesterday" => now.date().yesterday().map(Into::into),
        _ => {
            if let Ok(time) = text.parse() {
                return Ok(time);
            }
            if let Ok(duration) = humantime::parse_duration(text.trim_end_matches(" ago")) {
                let time = now.timestamp().checked_sub(duration);
                return Ok(time.unwrap_or(Timestamp::UNIX_EPOCH));
            }
            text.parse::<civil::DateTime>()
        }
    };
    local
        .and_then(|local| now.time_zone().to_timestamp(local))
        .map_err(|_| {
            format!(
                "{text:.40?} is no time; give one as 2026-12-25T17:00:00Z, a local one as \
                 2026-12-25 or \"2026-12-25 18:00\", today, yesterday, or how long ago, as 2h or 7d"
            )
        })
}

/// How long a row of counts is.
#[derive(Clone, Copy, Debug, Default, PartialEq, EnumString, VariantNames)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = no_choice::<Self>)]
pub(crate) enum Step {
    #[strum(to_string = "15m")]
    Quarter,
    #[default]
    #[strum(to_string = "hour", serialize = "1h")]
    Hour,
    #[strum(to_string = "day", serialize = "1d")]
    Day,
}

impl Step {
    /// Unless the clocks change.
    pub(super) fn usual_length(self) -> Millis {
        match self {
            Self::Quarter => QUARTER,
            Self::Hour => HOUR,
            Self::Day => DAY,
        }
    }

    /// The starts of the local spans from the one that holds `since`, and the end of the last.
    pub(super) fn edges(
        self,
        since: Millis,
        until: Millis,
        zone: &TimeZone,
    ) -> Result<Vec<Millis>, jiff::Error> {
        let mut edge = self.start(since, zone)?;
        let mut edges = vec![edge];
        while edge < until {
            // Half a span further reaches the next one also from a day of 25 hours.
            let within_next = edge + self.usual_length() * 3 / 2;
            edge = self.start(within_next, zone)?.max(edge + QUARTER);
            edges.push(edge);
        }
        Ok(edges)
    }

    fn start(self, time: Millis, zone: &TimeZone) -> Result<Millis, jiff::Error> {
        let local = Timestamp::from_millisecond(time)?.to_zoned_datetime(zone.clone());
        let offset = Millis::from(local.offset().seconds()) * 1000;
        Ok(match self {
            Self::Day => local.start_of_day()?.timestamp().as_millisecond(),
            Self::Quarter | Self::Hour => time - (time + offset).rem_euclid(self.usual_length()),
        })
    }
}

/// As `2026-10-25T02:00:00+02:00`.
pub(super) fn local_text(time: Millis, zone: &TimeZone) -> Result<String, jiff::Error> {
    let time = Timestamp::from_millisecond(time)?;
    Ok(time.display_with_offset(zone.to_offset(time)).to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";
    /// Its offset has three quarters of an hour.
    const KATHMANDU: &str = "<+0545>-5:45";
    /// It skips midnight.
    const SANTIAGO: &str = "<-04>4<-03>,M9.1.6/24,M4.1.6/24";
    /// Its clocks change by half an hour.
    const LORD_HOWE: &str = "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0";

    #[test]
    fn times_are_read_as_people_give_them() {
        let now: Timestamp = "2026-07-02T10:30:00Z".parse().unwrap();
        let now = now.to_zoned_datetime(TimeZone::posix(BERLIN).unwrap());
        for (text, expected) in [
            ("2026-12-25T17:03:42.120Z", "2026-12-25T17:03:42.12Z"),
            ("2026-12-25 17:00:00+05:00", "2026-12-25T12:00:00Z"),
            ("2026-12-25", "2026-12-24T23:00:00Z"),
            (" 2026-07-01 18:00 ", "2026-07-01T16:00:00Z"),
            ("Today", "2026-07-01T22:00:00Z"),
            ("yesterday", "2026-06-30T22:00:00Z"),
            ("2h", "2026-07-02T08:30:00Z"),
            ("1d 30m ago", "2026-07-01T10:00:00Z"),
            ("99999 years", "1970-01-01T00:00:00Z"),
        ] {
            assert_eq!(parse_at(text, &now).unwrap().to_string(), expected);
        }
        for text in ["", "01/02/2026", "2026-02-30", "14:00", "7"] {
            assert!(parse_at(text, &now).unwrap_err().contains("is no time"));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn spans_cover_the_range_and_days_follow_the_calendar(
            zone in select(vec![BERLIN, KATHMANDU, SANTIAGO, LORD_HOWE]),
            step in select(vec![Step::Quarter, Step::Hour, Step::Day]),
            change in select(vec!["03-29", "04-04", "09-06", "10-03", "10-25"]),
            before in 0..48 * HOUR,
        ) {
            let zone = TimeZone::posix(zone).unwrap();
            let noon: Timestamp = format!("2026-{change}T12:00Z").parse().unwrap();
            let (since, until) = (noon.as_millisecond() - before, noon.as_millisecond() + 12 * HOUR);
            let edges = step.edges(since, until, &zone).unwrap();
            prop_assert!(edges[0] <= since && since < edges[1]);
            prop_assert!(edges[edges.len() - 2] < until && until <= edges[edges.len() - 1]);
            let date = |time| Timestamp::from_millisecond(time).unwrap().to_zoned_datetime(zone.clone()).date();
            for pair in edges.windows(2) {
                prop_assert!(pair[0] < pair[1] && pair[0] % QUARTER == 0);
                if step == Step::Day {
                    prop_assert_eq!(date(pair[0]), date(pair[1] - 1));
                    prop_assert_eq!(date(pair[0]).tomorrow().unwrap(), date(pair[1]));
                } else {
                    prop_assert!(pair[1] - pair[0] <= step.usual_length() * 3 / 2);
                }
            }
        }
    }
}
