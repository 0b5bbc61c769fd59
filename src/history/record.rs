//! What a camera's events add up to, kept across restarts: numbers, totals, and open starts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::config::Drawing;
use crate::event::{Details, Event, Kind, LineCount};

/// Stored as JSON, so its fields are part of the database's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CameraRecord {
    /// Of the latest event that was published.
    pub(crate) seq: u64,
    /// The highest track id so far.
    pub(crate) last_track: u64,
    pub(crate) disarmed: bool,
    /// Also of lines that the config no longer has, in case they come back.
    pub(crate) crossings: BTreeMap<String, LineCount>,
    /// What the broker has been told of; `None` once the camera has left the config.
    pub(crate) layout: Option<Layout>,
    /// The lines and zones that Home Assistant has yet to be told to remove.
    pub(crate) retired: Layout,
    open: Vec<OpenStart>,
    /// Where the stream was at the latest event.
    frame: u64,
    stream_time: f64,
}

/// The names of a camera's lines and zones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) lines: BTreeSet<String>,
    pub(crate) zones: BTreeSet<String>,
}

impl Layout {
    pub(crate) fn of(drawing: &Drawing) -> Self {
        Self {
            lines: drawing.lines.keys().map(ToString::to_string).collect(),
            zones: drawing.zones.keys().map(ToString::to_string).collect(),
        }
    }

    pub(crate) fn with(&self, other: &Self) -> Self {
        Self {
            lines: &self.lines | &other.lines,
            zones: &self.zones | &other.zones,
        }
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        Self {
            lines: &self.lines - &other.lines,
            zones: &self.zones - &other.zones,
        }
    }
}

/// A start that has not had its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OpenStart {
    end: Kind,
    details: Details,
    /// False if the start was withheld; the end is then withheld too.
    announced: bool,
    #[serde(default)]
    loiters: bool,
}

impl OpenStart {
    fn is_ended_by(&self, end: Kind, details: &Details) -> bool {
        self.end == end
            && self.details.zone == details.zone
            && (end == Kind::MotionEnd || track_id(&self.details) == track_id(details))
    }
}

fn track_id(details: &Details) -> Option<u64> {
    details.track.as_ref().map(|track| track.id)
}

impl CameraRecord {
    /// Counts the event. True if it is to be published, and has been given its `seq`.
    pub(super) fn enter(&mut self, event: &mut Event) -> bool {
        let (alert, counts) = (event.effect.alerts(), event.effect.counts());
        let (details, wanted) = (&event.details, alert && !self.disarmed);
        let start_of = |end| self.open.iter().position(|it| it.is_ended_by(end, details));
        let publish = match event.kind {
            Kind::MotionStart | Kind::TrackStart | Kind::ZoneEnter => {
                let end = event.kind.end().unwrap_or(event.kind);
                match start_of(end).filter(|_| !counts) {
                    Some(counted) => self.open[counted].announced |= wanted,
                    None => self.open.push(OpenStart {
                        end,
                        details: details.clone(),
                        announced: wanted,
                        loiters: false,
                    }),
                }
                wanted
            }
            Kind::MotionEnd | Kind::TrackEnd | Kind::ZoneExit => {
                start_of(event.kind).is_some_and(|index| self.open.remove(index).announced)
            }
            Kind::Loiter => {
                if let Some(index) = start_of(Kind::ZoneExit) {
                    self.open[index].loiters = true;
                }
                wanted
            }
            Kind::LineCross => {
                if let (Some(line), Some(direction)) = (&details.line, details.direction)
                    && counts
                {
                    let total = self.crossings.entry(line.clone()).or_default();
                    total.add(direction);
                }
                wanted
            }
            Kind::Tamper | Kind::CameraOffline | Kind::CameraOnline | Kind::ClipReady => alert,
        };
        self.last_track = self.last_track.max(track_id(details).unwrap_or(0));
        if event.kind != Kind::ClipReady {
            (self.frame, self.stream_time) = (event.frame, event.stream_time);
        }
        if publish {
            self.seq += 1;
            event.seq = self.seq;
        }
        publish
    }

    /// Raises the numbers to those of a stored event, for a record that is lost or older.
    pub(super) fn catch_up(&mut self, event: &Event) {
        self.seq = self.seq.max(event.seq);
        self.last_track = self.last_track.max(track_id(&event.details).unwrap_or(0));
    }

    /// The ends that are owed, innermost first: zones, tracks, motion.
    pub(crate) fn owed_ends(&self, node: &str, camera: &str, reason: &str) -> Vec<Event> {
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

    pub(crate) fn has_motion(&self) -> bool {
        self.open.iter().any(|open| open.end == Kind::MotionEnd)
    }

    pub(crate) fn has_loiterer(&self) -> bool {
        self.open.iter().any(|open| open.loiters)
    }

    pub(crate) fn occupancy(&self, zone: &str) -> usize {
        let inside = |open: &&OpenStart| {
            open.end == Kind::ZoneExit && open.details.zone.as_deref() == Some(zone)
        };
        self.open.iter().filter(inside).count()
    }

    pub(crate) fn total(&self, line: &str) -> LineCount {
        self.crossings.get(line).copied().unwrap_or_default()
    }
}
