//! One camera's week by weekday and hour, beside the week before.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::Serialize;

use super::counts::CountQuery;
use super::query::{History, has_label, text};
use super::record::{Naming, ids_of_camera};
use super::tally::{Column, Series, Tally};
use super::time::{HOUR, Millis, Step, local_text, system_time};

/// By weekday from Monday, and local hour. `None` for an hour that was not watched, or is yet to come.
type Hours<T> = [[Option<T>; 24]; 7];

/// Hours are by weekday from Monday and local hour, and `null` if unwatched or yet to come.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Week {
    /// Monday's midnight, with the local offset.
    start: String,
    lines: Vec<LineWeek>,
    zones: Vec<ZoneWeek>,
}

/// Pairs are in and out.
#[derive(Serialize, JsonSchema)]
struct LineWeek {
    name: String,
    directions: [String; 2],
    hours: Hours<[u32; 2]>,
    last_week: Hours<[u32; 2]>,
    /// At the end of each hour.
    occupancy: Hours<u32>,
}

#[derive(Serialize, JsonSchema)]
struct ZoneWeek {
    name: String,
    hours: Hours<u32>,
    last_week: Hours<u32>,
    /// Seconds.
    median_stay: Option<u32>,
    last_median_stay: Option<u32>,
}

/// How a stay is stored: whole seconds with two significant digits, so that a busy zone has few rows.
pub(crate) fn rounded_stay(stay: Duration) -> u32 {
    let seconds = stay.as_secs_f64();
    let unit = 10f64.powi(seconds.max(10.0).log10() as i32 - 1);
    ((seconds / unit).round() * unit) as u32
}

impl History {
    /// The week that holds `day`.
    pub(crate) fn week(
        &self,
        camera: &str,
        labels: &[String],
        day: Date,
        zone: &TimeZone,
    ) -> anyhow::Result<Week> {
        let monday = day.checked_sub(day.weekday().to_monday_zero_offset().days())?;
        let start = |weeks: i8| {
            let midnight = monday.checked_add(weeks.weeks())?.into();
            zone.to_timestamp(midnight).map(Timestamp::as_millisecond)
        };
        let (before, start, end) = (start(-1)?, start(0)?, start(1)?);
        let query = CountQuery {
            camera: Some(camera.to_owned()),
            labels: labels.to_vec(),
            since: Some(system_time(before)),
            until: Some(system_time(end)),
            step: Step::Hour,
            is_by_label: false,
        };
        let tally = self.counts(&query, zone.clone())?;
        let by_hour = |ways: &[Series], times| hours(&tally, ways, times, zone);
        let medians = self.median_stays(camera, labels, start..end)?;
        let last_medians = self.median_stays(camera, labels, before..start)?;

        let (mut lines, mut zones) = (Vec::new(), Vec::new());
        for series in tally.series() {
            let (name, mut ways) = (series.name.clone(), series.with_siblings());
            let entries = |hours: Hours<[u32; 2]>| hours.map(|day| day.map(|it| Some(it?[0])));
            match series.column {
                Column::Entries => zones.push(ZoneWeek {
                    hours: entries(by_hour(&ways, start..end)?),
                    last_week: entries(by_hour(&ways, before..start)?),
                    median_stay: medians.get(&name).copied(),
                    last_median_stay: last_medians.get(&name).copied(),
                    name,
                }),
                Column::LeftToRight => {
                    let directions = put_in_first(&tally, &mut ways);
                    let hours = by_hour(&ways, start..end)?;
                    lines.push(LineWeek {
                        name,
                        directions,
                        hours,
                        last_week: by_hour(&ways, before..start)?,
                        occupancy: hours.map(occupancy),
                    });
                }
                Column::RightToLeft => {}
            }
        }
        let start = local_text(start, zone)?;
        Ok(Week {
            start,
            lines,
            zones,
        })
    }

    /// By zone, of the stays that ended within `times`.
    fn median_stays(
        &self,
        camera: &str,
        labels: &[String],
        times: Range<Millis>,
    ) -> anyhow::Result<BTreeMap<String, u32>> {
        let mut stays = BTreeMap::<String, BTreeMap<u32, u32>>::new();
        self.read(|file, records| {
            let mut select = file.prepare(
                "SELECT camera, zone, label, seconds, sum(count) FROM stays
                 WHERE hour >= ? AND hour < ? AND camera IN (SELECT value FROM json_each(?))
                 GROUP BY 1, 2, 3, 4",
            )?;
            let cameras = ids_of_camera(records, camera);
            let mut rows = select.query((times.start / HOUR, times.end / HOUR, cameras))?;
            while let Some(row) = rows.next()? {
                if has_label(labels, text(row, 2)) {
                    let zone = Naming::of_place(records, text(row, 0), false, text(row, 1));
                    let counts = stays.entry(zone.distinct()).or_default();
                    *counts.entry(row.get(3)?).or_default() += row.get::<_, u32>(4)?;
                }
            }
            Ok(())
        })?;
        let medians = stays.into_iter().filter_map(|(zone, counts)| {
            let (total, mut passed) = (counts.values().sum::<u32>(), 0);
            let (median, _) = counts.into_iter().find(|(_, count)| {
                passed += count;
                2 * passed >= total
            })?;
            Some((zone, median))
        });
        Ok(medians.collect())
    }
}

/// Of a line's two ways or a zone's one. The hour that comes twice when the clocks go back has the
/// counts of both.
fn hours(
    tally: &Tally,
    ways: &[Series],
    times: Range<Millis>,
    zone: &TimeZone,
) -> anyhow::Result<Hours<[u32; 2]>> {
    let mut hours = Hours::default();
    for (way, series) in ways.iter().enumerate() {
        for (start, count) in tally.counts(series).filter(|it| times.contains(&it.0)) {
            let local = zone.to_datetime(Timestamp::from_millisecond(start)?);
            let day = local.weekday().to_monday_zero_offset() as usize;
            hours[day][local.hour() as usize].get_or_insert([0; 2])[way] += count;
        }
    }
    Ok(hours)
}

/// Returns the names of a line's two ways. In is left to right, unless those say otherwise.
fn put_in_first(tally: &Tally, ways: &mut [Series]) -> [String; 2] {
    let name = |way: usize| tally.direction_name(&ways[way]);
    let mut names = [name(0).unwrap_or("in"), name(1).unwrap_or("out")];
    if names[0].eq_ignore_ascii_case("out") || names[1].eq_ignore_ascii_case("in") {
        ways.reverse();
        names.reverse();
    }
    names.map(str::to_owned)
}

/// Missed crossings add up, so each day starts from 0, and never goes below it.
fn occupancy(day: [Option<[u32; 2]>; 24]) -> [Option<u32>; 24] {
    let mut inside = 0u32;
    day.map(|hour| {
        let [came, left] = hour?;
        inside = inside.saturating_add(came).saturating_sub(left);
        Some(inside)
    })
}
