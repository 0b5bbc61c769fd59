//! `active`: the hours of the week in which a camera, line or zone raises alerts.

use std::ops::Range;

use jiff::civil::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::Texts;

const MAX_PERIODS: usize = 64;
const MAX_PERIOD_CHARACTERS: usize = 100;
const DAY_MINUTES: u32 = 24 * 60;
const WEEK_MINUTES: u32 = 7 * DAY_MINUTES;
const DAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// Periods such as `"Mon-Fri 18:00-07:00"`, `"Sat,Sun"` or `"22:00-06:00"`, on the local clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Texts", into = "Vec<String>")]
#[schemars(with = "Texts")]
pub struct Schedule {
    /// As they were written, to be saved and shown the same way.
    periods: Vec<String>,
    /// Minutes from Monday 00:00. Sunday night's span runs past the week's end.
    spans: Vec<Range<u32>>,
}

impl Schedule {
    pub fn contains(&self, local: DateTime) -> bool {
        let day = local.weekday().to_monday_zero_offset() as u32;
        let minute = day * DAY_MINUTES + local.hour() as u32 * 60 + local.minute() as u32;
        let holds =
            |span: &Range<u32>| span.contains(&minute) || span.contains(&(minute + WEEK_MINUTES));
        self.spans.iter().any(holds)
    }
}

impl TryFrom<Texts> for Schedule {
    type Error = String;

    fn try_from(texts: Texts) -> Result<Self, String> {
        let periods = texts.0;
        if !(1..=MAX_PERIODS).contains(&periods.len()) {
            return Err(format!(
                "give 1 to {MAX_PERIODS} periods, or leave the key out to be active at all times"
            ));
        }
        let mut spans = Vec::new();
        for period in &periods {
            spans.extend(parse_period(period).map_err(|cause| {
                format!(
                    "in \"{period:.40}\", {cause}; write a period as \"Mon-Fri 18:00-07:00\", \
                     \"Sat,Sun\" or \"22:00-06:00\""
                )
            })?);
        }
        Ok(Self { periods, spans })
    }
}

impl From<Schedule> for Vec<String> {
    fn from(schedule: Schedule) -> Self {
        schedule.periods
    }
}

fn parse_period(period: &str) -> Result<Vec<Range<u32>>, String> {
    if period.chars().count() > MAX_PERIOD_CHARACTERS {
        return Err(format!("there are over {MAX_PERIOD_CHARACTERS} characters"));
    }
    // Word processors turn a hyphen between numbers into a dash.
    let text = period.to_lowercase().replace(['–', '—'], "-");
    let first_digit = text.find(|c: char| c.is_ascii_digit());
    let (days, hours) = text.split_at(first_digit.unwrap_or(text.len()));
    let (days, hours) = match (days.trim(), hours) {
        ("", "") => return Err("there are no days and no hours".to_owned()),
        ("", hours) => ("mon-sun", hours),
        (days, "") => (days, "00:00-24:00"),
        both => both,
    };
    let hours: Vec<_> = hours
        .split(',')
        .map(parse_hours)
        .collect::<Result<_, _>>()?;
    let mut spans = Vec::new();
    for range in days.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (parse_day(first)?, parse_day(last)?);
        for step in 0..=(last + 7 - first) % 7 {
            let midnight = (first + step) % 7 * DAY_MINUTES;
            spans.extend((hours.iter()).map(|hours| midnight + hours.start..midnight + hours.end));
        }
    }
    Ok(spans)
}

/// From 0 for Monday.
fn parse_day(name: &str) -> Result<u32, String> {
    let name = name.trim();
    let is_named = |day: &&str| name.len() >= 3 && day.starts_with(name);
    let index = DAYS.iter().position(is_named);
    (index.map(|index| index as u32)).ok_or_else(|| format!("{name:?} is no day of the week"))
}

/// Minutes from midnight. An end before the start is on the next day.
fn parse_hours(hours: &str) -> Result<Range<u32>, String> {
    let (start, end) = (hours.split_once('-')).ok_or("the hours need a start and an end")?;
    match (parse_time(start)? % DAY_MINUTES, parse_time(end)?) {
        (start, end) if start < end => Ok(start..end),
        (start, end) if start > end => Ok(start..end + DAY_MINUTES),
        _ => Err("the hours end when they start".to_owned()),
    }
}

fn parse_time(time: &str) -> Result<u32, String> {
    let time = time.trim();
    let minutes = || {
        let (hour, minute) = time
            .split_once(':')
            .filter(|(_, minute)| minute.len() == 2)?;
        let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok()?);
        let total = u32::from(hour) * 60 + u32::from(minute);
        (minute < 60 && total <= DAY_MINUTES).then_some(total)
    };
    minutes().ok_or_else(|| format!("{time:?} is no time from 00:00 to 24:00"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn parse(periods: Value) -> Result<Schedule, String> {
        serde_json::from_value(periods).map_err(|error| error.to_string())
    }

    /// `day` is 1 for Monday.
    fn at(day: i8, hour: i8, minute: i8) -> DateTime {
        jiff::civil::date(2024, 1, day).at(hour, minute, 30, 0)
    }

    #[test]
    fn a_night_belongs_to_the_day_on_which_it_starts() {
        let nights = parse(json!(["Tue-Wed 18:00-07:00", "Sun 23:00-01:00"])).unwrap();
        for (time, is_active) in [
            (at(2, 6, 0), false),
            (at(2, 17, 59), false),
            (at(2, 18, 0), true),
            (at(4, 6, 59), true),
            (at(4, 7, 0), false),
            (at(4, 18, 0), false),
            (at(1, 0, 59), true),
            (at(1, 1, 0), false),
        ] {
            assert_eq!(nights.contains(time), is_active, "{time}");
        }
    }

    #[test]
    fn other_spellings_mean_the_same_and_are_saved_as_written() {
        let plain = parse(json!(["Sat,Sun,Mon 08:00-24:00"])).unwrap();
        for text in [
            "sat - MON 8:00 – 0:00",
            " Saturday, Sunday,\u{a0}Monday\t08:00-24:00 ",
        ] {
            let schedule = parse(json!(text)).unwrap();
            assert_eq!(schedule.spans, plain.spans, "{text}");
            assert_eq!(json!(schedule), json!([text]));
        }
    }

    #[test]
    fn a_faulty_period_is_named_with_its_fault() {
        for (periods, cause) in [
            (json!([]), "leave the key out"),
            (json!([" "]), "no days and no hours"),
            (json!(["Mo-Fr"]), "\"mo\" is no day"),
            (json!(["Mon 18:00"]), "a start and an end"),
            (json!(["6pm-7am"]), "\"6pm\" is no time"),
            (json!(["18:00-24:01"]), "\"24:01\" is no time"),
            (json!(["07:00-07:00"]), "end when they start"),
            (json!(7), "text or a list"),
        ] {
            let message = parse(periods).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn hours_and_their_reverse_divide_the_week(
            start in (0..24, 0..60), end in (0..24, 0..60), time in (1i8..8, 0i8..24, 0i8..60),
        ) {
            prop_assume!(start != end);
            let holds = |from: (i32, i32), to: (i32, i32)| {
                let text = format!("{}:{:02}-{}:{:02}", from.0, from.1, to.0, to.1);
                parse(json!(text)).unwrap().contains(at(time.0, time.1, time.2))
            };
            prop_assert_ne!(holds(start, end), holds(end, start));
        }

        #[test]
        fn any_text_gives_a_schedule_or_advice(text in "(Mon|sun|é|[0-9]{1,3}|[-:, –]){0,12}") {
            if let Err(message) = parse(json!(text)) {
                prop_assert!(message.contains("write a period as"), "{}", message);
            }
        }
    }
}
