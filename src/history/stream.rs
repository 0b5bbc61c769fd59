//! Counts from events that come as lines of JSON, as `replay`, `events` or a subscriber prints them.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufRead};

use anyhow::Context;
use jiff::tz::TimeZone;

use super::counts::{Count, CountQuery, Tally};
use super::journal::count_key;
use super::time::{Millis, millis};
use crate::event::{Event, Kind};

/// Far more than any event, so that input with no line ends is refused before it fills the memory.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// A camera counts as online except between its `camera_offline` and its next other event.
pub(super) fn count_stream(
    mut input: impl BufRead,
    query: &CountQuery,
    zone: TimeZone,
) -> anyhow::Result<Vec<Count>> {
    let (since, until) = (query.since.map(millis), query.until.map(millis));
    let (mut seen, mut counts) = (HashSet::new(), BTreeMap::<_, u64>::new());
    // By camera, when it went offline (false) or gave a sign of life (true).
    let mut signs = BTreeMap::<String, Vec<(Millis, bool)>>::new();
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
        if let Some(key) = count_key(&event) {
            *counts.entry(key).or_default() += 1;
        }
        if event.kind != Kind::ClipReady {
            let sign = (millis(event.time), event.kind != Kind::CameraOffline);
            signs.entry(event.camera).or_default().push(sign);
        }
    }
    let times = || signs.values().flatten().map(|(time, _)| *time);
    let Some((first, last)) = times().min().zip(times().max()) else {
        return Ok(Vec::new());
    };
    let range = since.unwrap_or(first)..until.unwrap_or(last + 1);
    let mut tally = Tally::new(range, query.step, zone)?;
    for (key, count) in counts {
        tally.add(key.quarter, &key.camera, &key.name, key.column, count);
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
    tally.finish(Millis::MAX)
}
