//! Reads crossings, zone entries and the cameras' times online from the log.

use std::collections::HashMap;
use std::iter::zip;
use std::ops::Range;
use std::time::SystemTime;

use jiff::tz::TimeZone;
use rusqlite::Connection;

use super::query::{History, has_label, text};
use super::record::{Naming, Records};
use super::tally::{Column, MAX_SPANS, Series, Tally};
use super::time::{DAY, Millis, QUARTER, Step, millis};

#[derive(Clone, Debug, Default)]
pub(crate) struct CountQuery {
    pub(crate) camera: Option<String>,
    /// Only tracks with one of these; empty for all.
    pub(crate) labels: Vec<String>,
    /// A row for each label.
    pub(crate) is_by_label: bool,
    /// By default a day ago, or 30 days for `Step::Day`. The span that holds it counts whole.
    pub(crate) since: Option<SystemTime>,
    pub(crate) until: Option<SystemTime>,
    pub(crate) step: Step,
}

impl CountQuery {
    pub(super) fn wants(&self, camera: &str, label: &str) -> bool {
        self.camera.as_ref().is_none_or(|it| it == camera) && has_label(&self.labels, label)
    }
}

impl History {
    /// A row for each span, line and direction, and zone, up to now.
    pub(crate) fn counts(&self, query: &CountQuery, zone: TimeZone) -> anyhow::Result<Tally> {
        let (now, step) = (millis(SystemTime::now()), query.step);
        let until = query.until.map_or(now, millis).min(now);
        let days = if step == Step::Day { 30 } else { 1 };
        let usual_since = (until - days * DAY).max(0);
        let mut since = query.since.map_or(usual_since, millis);
        if (until - since) / step.usual_length() > MAX_SPANS {
            // A time so long ago means "everything".
            since = since.max(
                self.read(|file, _| first_time(file))?
                    .unwrap_or(usual_since),
            );
        }
        let mut tally = Tally::new(since..until, (step, zone), now, query.is_by_label)?;
        self.read(|file, records| {
            add_counts(&mut tally, file, records, query)?;
            for (camera, since, until) in self.uptimes(file, tally.range(), now)? {
                let camera = Naming::of_camera(records, &camera).distinct();
                tally.add_online(&camera, since..until);
            }
            Ok(())
        })?;
        Ok(tally)
    }
}

fn first_time(connection: &Connection) -> anyhow::Result<Option<Millis>> {
    let query = "SELECT min(time) FROM (SELECT min(quarter) * ? AS time FROM counts
                 UNION ALL SELECT min(since) FROM uptime UNION ALL SELECT min(since) FROM online)";
    Ok(connection.query_one(query, [QUARTER], |row| row.get(0))?)
}

fn add_counts(
    tally: &mut Tally,
    connection: &Connection,
    records: &Records,
    query: &CountQuery,
) -> anyhow::Result<()> {
    let open = |tally: &mut Tally, id: &str, place: &str, label: &str, column| {
        let camera = Naming::of_camera(records, id).distinct();
        let name = Naming::of_place(records, id, column != Column::Entries, place).distinct();
        let is_wanted = query.wants(&camera, label);
        let series = Series::new(camera, name, label, column);
        if let Some(record) = records.get(id).filter(|_| column != Column::Entries) {
            for (way, name) in zip(series.with_siblings(), record.direction_names(place)) {
                tally.name_direction(way, name.clone());
            }
        }
        is_wanted.then(|| tally.open(series)).transpose()
    };
    // A line or zone that has counted nothing has its rows too.
    let label = query.labels.first().map_or("", String::as_str);
    for (id, record) in records.iter().filter(|(_, record)| record.is_present) {
        let lines = record.present_lines().map(|it| (it.0, Column::LeftToRight));
        let zones = record.present_zones().map(|it| (it.0, Column::Entries));
        for (place, column) in lines.chain(zones) {
            open(tally, id, place, label, column)?;
        }
    }
    let mut select = connection.prepare(
        "SELECT camera, place, label, direction, quarter, count FROM counts
         WHERE quarter >= ? AND quarter < ?",
    )?;
    let Range { start, end } = tally.range();
    let mut rows = select.query((start / QUARTER, end / QUARTER))?;
    // A year has millions of rows, so each series is named only once.
    let (mut known, mut key) = (HashMap::new(), String::new());
    while let Some(row) = rows.next()? {
        let texts = [0, 1, 2, 3].map(|at| text(row, at));
        key.clear();
        key.extend(texts.iter().flat_map(|text| [*text, "\0"]));
        if !known.contains_key(&key) {
            let [camera, place, label, column] = texts;
            let column = column.parse().unwrap_or(Column::Entries);
            known.insert(key.clone(), open(tally, camera, place, label, column)?);
        }
        if let Some(series) = known[&key] {
            tally.add(series, row.get(4)?, row.get(5)?);
        }
    }
    Ok(())
}
