//! Counts from events that come as lines of JSON, as `replay`, `events` or a subscriber prints them.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufRead};

use anyhow::Context;
use jiff::tz::TimeZone;

use super::counts::CountQuery;
use super::tally::{Column, Series, Tally};
use super::time::{Millis, QUARTER, millis};
use crate::event::{Event, Kind, Label};

/// Far more than any event, so that input with no line ends is refused before it fills the memory.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// A camera counts as online except between its `camera_offline` and its next other event.
pub(crate) fn count_stream(
    mut input: impl BufRead,
    query: &CountQuery,
    zone: TimeZone,
) -> anyhow::Result<Tally> {
    let (since, until) = (query.since.map(millis), query.until.map(millis));
    let (mut seen, mut counts) = (HashSet::new(), BTreeMap::<_, u32>::new());
    // By camera, when it went offline (false) or gave a sign of life (true).
    let mut signs = BTreeMap::<String, Vec<(Millis, bool)>>::new();
    let mut direction_names = BTreeMap::new();
    for number in 1.. {
        let mut line = String::new();
        let length = io::Read::take(&mut input, MAX_LINE_BYTES).read_line(&mut line);
        if length.with_context(|| format!("line {number}"))? == 0 {
            break;
        }
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        let event: Event = serde_json::from_str(line).with_context(|| {
            format!("line {number} is not an event as `flowsentry events` or `replay` prints it")
        })?;
        // MQTT may deliver an event twice.
        if query.camera.as_ref().is_some_and(|it| *it != event.camera) || !seen.insert(event.id) {
            continue;
        }
        let (details, quarter) = (event.details, millis(event.time) / QUARTER);
        let label = (details.track.and_then(|track| track.label)).map_or("", Label::as_str);
        if let Some(column) = Column::of(event.kind, &details)
            && let Some(name) = details.line.or(details.zone)
            && query.wants(&event.camera, label)
        {
            let series = Series::new(event.camera.clone(), name, label, column);
            direction_names.extend(details.direction_name.map(|name| (series.clone(), name)));
            *counts.entry((series, quarter)).or_default() += 1;
        }
        if event.kind != Kind::ClipReady && event.kind.is_published() {
            let sign = (millis(event.time), event.kind != Kind::CameraOffline);
            signs.entry(event.camera).or_default().push(sign);
        }
    }
    let times = || signs.values().flatten().map(|(time, _)| *time);
    let range = match times().min().zip(times().max()) {
        Some((first, last)) => since.unwrap_or(first)..until.unwrap_or(last + 1),
        None => 0..0,
    };
    let mut tally = Tally::new(range, (query.step, zone), Millis::MAX, query.is_by_label)?;
    for ((series, quarter), count) in counts {
        if tally.range().contains(&(quarter * QUARTER)) {
            let series = tally.open(series)?;
            tally.add(series, quarter, count);
        }
    }
    for (series, name) in direction_names {
        tally.name_direction(series, name);
    }
    for (camera, mut signs) in signs {
        signs.sort_by_key(|(time, _)| *time);
        signs.insert(0, (Millis::MIN, true));
        signs.push((Millis::MAX, false));
        signs.dedup_by_key(|(_, is_online)| *is_online);
        for pair in signs.chunks_exact(2) {
            tally.add_online(&camera, pair[0].0..pair[1].0);
        }
    }
    Ok(tally)
}
