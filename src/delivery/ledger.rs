//! What a camera's events add up to, kept across restarts: numbers, counts, and open starts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::event::{Details, Event, Kind, LineCount};

/// Stored as JSON, so its fields are part of the outbox's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ledger {
    /// Of the latest event that was sent.
    pub(super) seq: u64,
    pub(super) disarmed: bool,
    /// Also of lines that the config no longer has, in case they come back.
    pub(super) crossings: BTreeMap<String, LineCount>,
    /// What the broker has been told of; `None` once the camera has left the config.
    pub(super) layout: Option<Layout>,
    open: Vec<Open>,
    /// Where the stream was at the latest event.
    frame: u64,
    stream_time: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Layout {
    pub(super) lines: BTreeSet<String>,
    pub(super) zones: BTreeSet<String>,
}

impl Layout {
    pub(super) fn with(&self, other: &Self) -> Self {
        Self {
            lines: &self.lines | &other.lines,
            zones: &self.zones | &other.zones,
        }
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        Self {
            lines: &self.lines - &other.lines,
            zones: &self.zones - &other.zones,
        }
    }
}

/// A start that has not had its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Open {
    end: Kind,
    details: Details,
    /// False if the camera was disarmed at the start; the end is then withheld too.
    announced: bool,
}

impl Open {
    fn is_ended_by(&self, event: &Event) -> bool {
        let track = |details: &Details| details.track.map(|track| track.id);
        self.end == event.kind
            && self.details.zone == event.details.zone
            && (self.end == Kind::MotionEnd || track(&self.details) == track(&event.details))
    }
}

impl Ledger {
    /// Counts the event, and gives it its number unless it is to be withheld.
    pub(super) fn enter(&mut self, mut event: Event) -> Option<Event> {
        let armed = !self.disarmed;
        let mut open = |end| {
            self.open.push(Open {
                end,
                details: event.details.clone(),
                announced: armed,
            });
            armed
        };
        let send = match event.kind {
            Kind::MotionStart => open(Kind::MotionEnd),
            Kind::TrackStart => open(Kind::TrackEnd),
            Kind::ZoneEnter => open(Kind::ZoneExit),
            Kind::MotionEnd | Kind::TrackEnd | Kind::ZoneExit => {
                let start = self.open.iter().position(|open| open.is_ended_by(&event));
                start.is_some_and(|index| self.open.remove(index).announced)
            }
            Kind::Loiter | Kind::LineCross => armed,
            Kind::Tamper | Kind::CameraOffline | Kind::CameraOnline | Kind::ClipReady => true,
        };
        if let (Kind::LineCross, Some(line), Some(direction)) =
            (event.kind, &event.details.line, event.details.direction)
        {
            self.crossings
                .entry(line.clone())
                .or_default()
                .add(direction);
        }
        (self.frame, self.stream_time) = (event.frame, event.stream_time);
        send.then(|| {
            self.seq += 1;
            event.seq = self.seq;
            event
        })
    }

    /// The ends that are owed, innermost first: zones, tracks, motion.
    pub(super) fn owed_ends(&self, node: &str, camera: &str, reason: &str) -> Vec<Event> {
        let now = SystemTime::now();
        [Kind::ZoneExit, Kind::TrackEnd, Kind::MotionEnd]
            .iter()
            .flat_map(|&kind| self.open.iter().filter(move |open| open.end == kind))
            .map(|open| Event {
                frame: self.frame,
                stream_time: self.stream_time,
                details: Details {
                    reason: Some(reason.to_owned()),
                    ..open.details.clone()
                },
                ..Event::new(open.end, node, camera, now)
            })
            .collect()
    }

    pub(super) fn has_motion(&self) -> bool {
        self.open.iter().any(|open| open.end == Kind::MotionEnd)
    }

    pub(super) fn occupancy(&self, zone: &str) -> usize {
        let inside =
            |open: &&Open| open.end == Kind::ZoneExit && open.details.zone.as_deref() == Some(zone);
        self.open.iter().filter(inside).count()
    }

    pub(super) fn count(&self, line: &str) -> LineCount {
        self.crossings.get(line).copied().unwrap_or_default()
    }
}
