//! Crossings and zone entries by the local quarter, hour or day, with the camera's time online.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::time::SystemTime;

use jiff::tz::TimeZone;
use rusqlite::{Connection, named_params};
use serde::Serialize;

use super::changes::Column;
use super::query::History;
use super::time::{Millis, QUARTER, Step, local_text, millis};
use super::{database, store};
use crate::event::Direction;

/// A year by the quarter of an hour, or eleven years by the hour.
const MAX_SPANS: i64 = 100_000;
const MAX_ROWS: usize = 500_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct CountQuery {
    pub(crate) camera: Option<String>,
    /// By default a day ago, or 30 days for `Step::Day`. The span that holds it counts whole.
    pub(crate) since: Option<SystemTime>,
    pub(crate) until: Option<SystemTime>,
    pub(crate) step: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Count {
    /// RFC 3339, with the local offset.
    pub(crate) start: String,
    pub(crate) camera: String,
    pub(crate) name: String,
    /// `None` for a zone, whose entries are counted.
    pub(crate) direction: Option<Direction>,
    /// `None` if the camera was offline throughout.
    pub(crate) count: Option<u64>,
    /// Of the span, or of as much of it as has passed.
    pub(crate) online_share: f64,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "that is over the limit of {MAX_SPANS} spans or {MAX_ROWS} rows; give a shorter time, a longer step or one camera"
)]
pub(crate) struct TooMany;

/// Counts and times online as they are added up, from the database or from a stream of events.
pub(super) struct Tally {
    zone: TimeZone,
    /// Each span's start, and the last one's end.
    edges: Vec<Millis>,
    cameras: BTreeMap<String, CameraTally>,
    rows: usize,
}

struct CameraTally {
    /// By span.
    online: Vec<Millis>,
    /// By name, column and span. A column that is not used is empty.
    counts: BTreeMap<String, [Vec<u64>; Column::ALL.len()]>,
}

impl Tally {
    pub(super) fn new(range: Range<Millis>, step: Step, zone: TimeZone) -> anyhow::Result<Self> {
        if (range.end - range.start) / step.usual_length() > MAX_SPANS {
            return Err(TooMany.into());
        }
        let until = if range.is_empty() {
            Millis::MIN
        } else {
            range.end
        };
        Ok(Self {
            edges: step.edges(range.start, until, &zone)?,
            zone,
            cameras: BTreeMap::new(),
            rows: 0,
        })
    }

    fn range(&self) -> Range<Millis> {
        self.edges[0]..self.edges[self.edges.len() - 1]
    }

    fn camera(&mut self, camera: &str) -> &mut CameraTally {
        let spans = self.edges.len() - 1;
        entry(&mut self.cameras, camera, || CameraTally {
            online: vec![0; spans],
            counts: BTreeMap::new(),
        })
    }

    /// Gives a line or a zone its rows, and returns those of `column`; none past the limit.
    fn column(&mut self, camera: &str, name: &str, column: Column) -> &mut [u64] {
        let (spans, rows) = (self.edges.len() - 1, self.rows);
        let wanted: &[Column] = match column {
            Column::Entries => &[Column::Entries],
            _ => &[Column::LeftToRight, Column::RightToLeft],
        };
        let columns = entry(&mut self.camera(camera).counts, name, Default::default);
        if columns[column as usize].is_empty() {
            if rows <= MAX_ROWS {
                for column in wanted {
                    columns[*column as usize] = vec![0; spans];
                }
            }
            self.rows += spans * wanted.len();
        }
        &mut entry(&mut self.camera(camera).counts, name, Default::default)[column as usize]
    }

    pub(super) fn add(
        &mut self,
        quarter: i64,
        camera: &str,
        name: &str,
        column: Column,
        count: u64,
    ) {
        let time = quarter.saturating_mul(QUARTER);
        if self.range().contains(&time) {
            let span = self.edges.partition_point(|edge| *edge <= time) - 1;
            if let Some(sum) = self.column(camera, name, column).get_mut(span) {
                *sum += count;
            }
        }
    }

    pub(super) fn add_online(&mut self, camera: &str, online: Range<Millis>) {
        let first = self.edges.partition_point(|edge| *edge <= online.start);
        for span in first.saturating_sub(1)..self.edges.len() - 1 {
            let overlap = online.end.min(self.edges[span + 1]) - online.start.max(self.edges[span]);
            if overlap <= 0 {
                break;
            }
            self.camera(camera).online[span] += overlap;
        }
    }

    /// `now` ends a span that is under way.
    pub(super) fn finish(self, now: Millis) -> anyhow::Result<Vec<Count>> {
        if self.rows > MAX_ROWS {
            return Err(TooMany.into());
        }
        let mut rows = Vec::with_capacity(self.rows);
        for (span, edges) in self.edges.windows(2).enumerate() {
            let start = local_text(edges[0], &self.zone)?;
            let length = (edges[1].min(now) - edges[0]).max(1) as f64;
            for (camera, tally) in &self.cameras {
                let online = tally.online[span];
                // Any time online is more than none.
                let thousandths = (online as f64 / length * 1e3).round();
                let online_share = thousandths.clamp(online.min(1) as f64, 1e3) / 1e3;
                for (name, columns) in &tally.counts {
                    for (column, counts) in Column::ALL.iter().zip(columns) {
                        rows.extend(counts.get(span).map(|&count| Count {
                            start: start.clone(),
                            camera: camera.clone(),
                            name: name.clone(),
                            direction: column.direction(),
                            count: (online > 0 || count > 0).then_some(count),
                            online_share,
                        }));
                    }
                }
            }
        }
        Ok(rows)
    }

    fn read(
        &mut self,
        connection: &Connection,
        camera: Option<&str>,
        running_until: Option<Millis>,
    ) -> Result<(), database::Error> {
        let records = store::read_records(connection)?.into_iter();
        for (name, record) in records.filter(|(name, _)| camera.is_none_or(|it| it == name)) {
            let layout = record.layout.unwrap_or_default();
            for line in layout.lines {
                self.column(&name, &line, Column::LeftToRight);
            }
            for zone in layout.zones {
                self.column(&name, &zone, Column::Entries);
            }
        }
        let Range { start, end } = self.range();
        let mut counts = connection.prepare(
            "SELECT quarter, camera, name, direction, count FROM counts
             WHERE quarter >= ? AND quarter < ? AND (?3 IS NULL OR camera = ?3)",
        )?;
        let mut rows = counts.query((start / QUARTER, end / QUARTER, camera))?;
        while let Some(row) = rows.next()? {
            let text = |index| row.get_ref_unwrap(index).as_str().unwrap_or_default();
            let direction = text(3);
            if let Some(column) = Column::ALL.iter().find(|it| it.as_str() == direction) {
                let count = row.get::<_, u32>(4)?.into();
                self.add(row.get(0)?, text(1), text(2), *column, count);
            }
        }
        let mut uptimes = connection.prepare(
            "SELECT * FROM (SELECT camera, since, until FROM uptime
                            UNION ALL SELECT camera, since, coalesce(:now, until) FROM online)
             WHERE until > :start AND since < :end AND (:camera IS NULL OR camera = :camera)",
        )?;
        let mut rows = uptimes.query(
            named_params! { ":now": running_until, ":start": start, ":end": end, ":camera": camera },
        )?;
        while let Some(row) = rows.next()? {
            self.add_online(&row.get::<_, String>(0)?, row.get(1)?..row.get(2)?);
        }
        Ok(())
    }
}

/// As `BTreeMap::entry`, which would copy the key for each of a month's counts.
fn entry<'a, T>(map: &'a mut BTreeMap<String, T>, key: &str, new: impl FnOnce() -> T) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), new());
    }
    map.get_mut(key).expect("it has just been inserted")
}

impl History {
    /// A row for each span, line and direction, and zone, oldest first, up to now.
    pub(crate) fn counts(&self, query: &CountQuery) -> anyhow::Result<Vec<Count>> {
        let (now, step) = (millis(SystemTime::now()), query.step);
        let until = query.until.map_or(now, millis).min(now);
        let days = if step == Step::Day { 30 } else { 1 };
        let usual_since = (until - days * Step::Day.usual_length()).max(0);
        let mut since = query.since.map_or(usual_since, millis);
        if (until - since) / step.usual_length() > MAX_SPANS {
            // A time so long ago means "everything".
            since = since.max(self.read(first_time)?.unwrap_or(usual_since));
        }
        let mut tally = Tally::new(since..until, step, TimeZone::system())?;
        let running_until = database::is_daemon_running(&self.folder).then_some(now);
        self.read(|file| tally.read(file, query.camera.as_deref(), running_until))?;
        tally.finish(now)
    }
}

fn first_time(connection: &Connection) -> Result<Option<Millis>, database::Error> {
    let query = "SELECT min(time) FROM (SELECT min(quarter) * ? AS time FROM counts
                 UNION ALL SELECT min(since) FROM uptime UNION ALL SELECT min(since) FROM online)";
    Ok(connection.query_one(query, [QUARTER], |row| row.get(0))?)
}

pub(crate) fn write_counts_csv(counts: &[Count], out: impl Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record([
        "start",
        "camera",
        "name",
        "direction",
        "count",
        "online_share",
    ])?;
    for row in counts {
        let (camera, name) = (as_text_cell(&row.camera), as_text_cell(&row.name));
        csv.serialize((
            &row.start,
            camera,
            name,
            row.direction,
            row.count,
            row.online_share,
        ))?;
    }
    csv.flush()
}

/// An apostrophe keeps a spreadsheet from taking the text for a formula.
pub(super) fn as_text_cell(text: &str) -> Cow<'_, str> {
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}").into(),
        false => text.into(),
    }
}
