//! Counts and times online, added up by the local quarter, hour or day, and printed span by span.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::iter::once;
use std::ops::Range;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use super::time::{Millis, QUARTER, Step, local_text};
use crate::event::{Details, Direction, Kind};

/// A year by the quarter of an hour, or eleven years by the hour.
pub(super) const MAX_SPANS: i64 = 100_000;
const MAX_ROWS: usize = 500_000;

#[derive(Debug, thiserror::Error)]
#[error(
    "that is over the limit of {MAX_SPANS} spans or {MAX_ROWS} rows; give a shorter time, a longer step or one camera"
)]
pub(crate) struct TooMany;

/// What a count counts. Its text is the one that is stored.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Column {
    LeftToRight,
    RightToLeft,
    #[strum(serialize = "")]
    Entries,
}

impl Column {
    /// `None` for an event that adds to no count.
    pub(crate) fn of(kind: Kind, details: &Details) -> Option<Self> {
        match (kind, details.direction) {
            (Kind::LineCross, Some(Direction::LeftToRight)) => Some(Self::LeftToRight),
            (Kind::LineCross, Some(Direction::RightToLeft)) => Some(Self::RightToLeft),
            (Kind::ZoneEnter, _) => Some(Self::Entries),
            _ => None,
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What has a row in each span, in the order of the rows.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Series {
    pub(super) camera: String,
    pub(super) name: String,
    /// `None` unless the counts are split by label.
    pub(super) label: Option<String>,
    pub(super) column: Column,
}

impl Series {
    pub(super) fn new(camera: String, name: String, label: &str, column: Column) -> Self {
        let label = Some(label.to_lowercase());
        Self {
            camera,
            name,
            label,
            column,
        }
    }

    /// Both of a line's directions, or else only itself.
    pub(super) fn with_siblings(&self) -> Vec<Self> {
        let columns: &[Column] = match self.column {
            Column::Entries => &[Column::Entries],
            _ => &[Column::LeftToRight, Column::RightToLeft],
        };
        let sibling = |&column| Self {
            column,
            ..self.clone()
        };
        columns.iter().map(sibling).collect()
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    /// One JSON object a line
    #[value(name = "jsonl")]
    JsonLines,
    Csv,
    /// One array.
    #[value(skip)]
    Json,
}

/// Of one span of time, and one direction of a line or one zone.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Count")]
pub(crate) struct Row<'a> {
    /// RFC 3339, with the local offset.
    start: &'a str,
    camera: Cow<'a, str>,
    name: Cow<'a, str>,
    /// `null` for a zone, whose entries are counted.
    direction: Option<&'static str>,
    /// `null` if the camera was not online.
    count: Option<u32>,
    /// Of the span, or of as much of it as has passed.
    online_share: f64,
    direction_name: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<Cow<'a, str>>,
}

/// It takes four bytes a row, and a row's text exists only while its span is printed.
pub(crate) struct Tally {
    zone: TimeZone,
    /// Each span's start, and the last one's end.
    edges: Vec<Millis>,
    /// Ends a span that is under way.
    now: Millis,
    is_by_label: bool,
    /// With their places in `counts`.
    series: BTreeMap<Series, usize>,
    /// By series and span.
    counts: Vec<Vec<u32>>,
    /// Milliseconds, by camera and span.
    online: BTreeMap<String, Vec<u32>>,
    /// By camera, line and direction.
    direction_names: BTreeMap<(String, String, Column), String>,
}

impl Tally {
    pub(super) fn new(
        range: Range<Millis>,
        (step, zone): (Step, TimeZone),
        now: Millis,
        is_by_label: bool,
    ) -> anyhow::Result<Self> {
        if (range.end - range.start) / step.usual_length() > MAX_SPANS {
            return Err(TooMany.into());
        }
        let until = match range.is_empty() {
            true => Millis::MIN,
            false => range.end,
        };
        Ok(Self {
            edges: step.edges(range.start, until, &zone)?,
            zone,
            now,
            is_by_label,
            series: BTreeMap::new(),
            counts: Vec::new(),
            online: BTreeMap::new(),
            direction_names: BTreeMap::new(),
        })
    }

    pub(super) fn range(&self) -> Range<Millis> {
        self.edges[0]..self.edges[self.spans()]
    }

    fn spans(&self) -> usize {
        self.edges.len() - 1
    }

    /// Gives a series its rows, a line both its directions, and returns the index for `add`.
    pub(super) fn open(&mut self, mut series: Series) -> Result<usize, TooMany> {
        series.label = self.is_by_label.then(|| series.label.unwrap_or_default());
        if !self.series.contains_key(&series) {
            let (spans, siblings) = (self.spans(), series.with_siblings());
            if (self.counts.len() + siblings.len()) * spans > MAX_ROWS {
                return Err(TooMany);
            }
            for sibling in siblings {
                self.series.insert(sibling, self.counts.len());
                self.counts.push(vec![0; spans]);
            }
            (self.online.entry(series.camera.clone())).or_insert_with(|| vec![0; spans]);
        }
        Ok(self.series[&series])
    }

    /// The quarter must be within `range`.
    pub(super) fn add(&mut self, series: usize, quarter: i64, count: u32) {
        let span = (self.edges).partition_point(|edge| *edge <= quarter * QUARTER);
        if let Some(sum) = self.counts[series].get_mut(span.wrapping_sub(1)) {
            *sum = sum.saturating_add(count);
        }
    }

    /// A camera with no open series has no row, and is passed over.
    pub(super) fn add_online(&mut self, camera: &str, online: Range<Millis>) {
        let Some(sums) = self.online.get_mut(camera) else {
            return;
        };
        let first = (self.edges.partition_point(|edge| *edge <= online.start)).saturating_sub(1);
        for (sum, edges) in sums[first..].iter_mut().zip(self.edges[first..].windows(2)) {
            let (start, end) = (online.start.max(edges[0]), online.end.min(edges[1]));
            match u32::try_from(end.saturating_sub(start)) {
                Ok(overlap) => *sum = sum.saturating_add(overlap),
                Err(_) => break,
            }
        }
    }

    pub(super) fn name_direction(&mut self, series: Series, name: String) {
        (self.direction_names).insert((series.camera, series.name, series.column), name);
    }

    pub(super) fn direction_name(&self, series: &Series) -> Option<&str> {
        let key = (series.camera.clone(), series.name.clone(), series.column);
        self.direction_names.get(&key).map(String::as_str)
    }

    pub(super) fn series(&self) -> impl Iterator<Item = &Series> {
        self.series.keys()
    }

    /// Each span that has a count, with its start.
    pub(super) fn counts(&self, series: &Series) -> impl Iterator<Item = (Millis, u32)> {
        (0..self.spans()).filter_map(|span| Some((self.edges[span], self.count(series, span)?)))
    }

    /// `None` if the camera was offline throughout.
    fn count(&self, series: &Series, span: usize) -> Option<u32> {
        let count = self.counts[*self.series.get(series)?][span];
        (self.online[&series.camera][span] > 0 || count > 0).then_some(count)
    }

    /// The whole text, oldest first, in a piece for each span.
    pub(crate) fn print(self, format: Format) -> impl Iterator<Item = anyhow::Result<Vec<u8>>> {
        let columns = "start,camera,name,direction,count,online_share,direction_name";
        let (head, tail) = match format {
            Format::Csv if self.is_by_label => (format!("{columns},label\n"), ""),
            Format::Csv => (format!("{columns}\n"), ""),
            Format::Json => ("[".to_owned(), "]"),
            Format::JsonLines => (String::new(), ""),
        };
        let spans = (0..self.spans()).map(move |span| self.print_span(span, format));
        once(Ok(head.into())).chain(spans).chain([Ok(tail.into())])
    }

    fn print_span(&self, span: usize, format: Format) -> anyhow::Result<Vec<u8>> {
        let start = local_text(self.edges[span], &self.zone)?;
        let length = (self.edges[span + 1].min(self.now) - self.edges[span]).max(1) as f64;
        let cell: fn(&str) -> Cow<str> = match format {
            Format::Csv => as_text_cell,
            Format::Json | Format::JsonLines => |text| text.into(),
        };
        let rows = self.series().map(|series| {
            let online = self.online[&series.camera][span];
            let thousandths = (f64::from(online) / length * 1e3).round();
            Row {
                start: &start,
                camera: cell(&series.camera),
                name: cell(&series.name),
                direction: Some(series.column.as_str()).filter(|text| !text.is_empty()),
                count: self.count(series, span),
                // Any time online is more than none.
                online_share: thousandths.clamp(online.min(1).into(), 1e3) / 1e3,
                direction_name: self.direction_name(series).map(cell),
                label: series.label.as_deref().map(cell),
            }
        });
        let mut text = Vec::new();
        if format == Format::Csv {
            let mut csv = csv::WriterBuilder::new()
                .has_headers(false)
                .from_writer(text);
            rows.into_iter().try_for_each(|row| csv.serialize(row))?;
            return Ok(csv.into_inner()?);
        }
        for (index, row) in rows.enumerate() {
            text.extend((format == Format::Json && span + index > 0).then_some(b','));
            serde_json::to_writer(&mut text, &row)?;
            text.extend((format == Format::JsonLines).then_some(b'\n'));
        }
        Ok(text)
    }
}

/// An apostrophe keeps a spreadsheet from taking the text for a formula.
pub(super) fn as_text_cell(text: &str) -> Cow<'_, str> {
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}").into(),
        false => text.into(),
    }
}
