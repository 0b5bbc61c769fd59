//! What is kept of a camera across restarts: its names, numbers, totals and open starts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::database::Error;
use crate::event::{Details, Event, Kind, LineCount, Position};
use crate::rules::{Decision, Drawing, Effect, Id, Name};

pub(crate) type Records = BTreeMap<Id, CameraRecord>;

/// Stored as JSON, so its fields are part of the database's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CameraRecord {
    /// The latest that it had.
    pub(crate) name: String,
    /// Whether the config has it.
    pub(crate) is_present: bool,
    /// Of the latest event that was sent.
    pub(crate) seq: u64,
    /// The highest track id so far.
    pub(crate) last_track: u64,
    pub(crate) disarmed: bool,
    /// Whether a `camera_online` has had no `camera_offline` yet.
    pub(crate) is_watched: bool,
    /// These three also have what is gone: for the history, and in case it comes back.
    pub(crate) crossings: BTreeMap<Id, LineCount>,
    lines: Places,
    zones: Places,
    open: Vec<OpenStart>,
    /// Where the stream was at the latest event.
    frame: u64,
    stream_time: f64,
}

type Places = BTreeMap<Id, Place>;

/// A line or a zone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Place {
    name: String,
    presence: Presence,
    /// A line's `direction-names`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    directions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Presence {
    Present,
    /// It has left the config file, and may well come back.
    Absent,
    /// On the page.
    Deleted,
}

/// A start that has not had its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OpenStart {
    end: Kind,
    details: Details,
    /// The zone's id. Before format 3 there was only its name.
    place: Option<Id>,
    /// Whether the start was sent, or else kept in the history, as its end then must be.
    announced: bool,
    #[serde(default)]
    is_kept: bool,
    #[serde(default)]
    loiters: bool,
}

impl OpenStart {
    fn effect(&self) -> Effect {
        match (self.announced, self.is_kept) {
            (true, _) => Effect::Sent,
            (false, true) => Effect::HistoryOnly,
            (false, false) => Effect::CountOnly,
        }
    }

    fn zone(&self) -> Option<&str> {
        self.place.as_deref().or(self.details.zone.as_deref())
    }
}

fn track_id(details: &Details) -> Option<u64> {
    details.track.as_ref().map(|track| track.id)
}

impl CameraRecord {
    /// Takes the names of a camera that the config has. Lines and zones that are gone become `absence`.
    pub(crate) fn adopt(&mut self, name: &str, drawing: &Drawing, absence: Presence) {
        (self.name, self.is_present) = (name.to_owned(), true);
        let places = self.lines.values_mut().chain(self.zones.values_mut());
        for place in places.filter(|it| it.presence == Presence::Present) {
            place.presence = absence;
        }
        let drawn = |name: &Name, directions: &[String]| Place {
            name: name.to_string(),
            presence: Presence::Present,
            directions: directions.to_vec(),
        };
        for (name, line) in &drawing.lines {
            (self.lines).insert(Id::of(&line.id, name), drawn(name, &line.direction_names));
        }
        for (name, zone) in &drawing.zones {
            self.zones.insert(Id::of(&zone.id, name), drawn(name, &[]));
        }
    }

    /// Books what the rules have decided. If it makes an event, returns that one's place and `seq`.
    pub(crate) fn enter(
        &mut self,
        decision: &Decision,
        at: Option<Position>,
    ) -> Option<(Position, u64)> {
        let (kind, effect) = (decision.kind, decision.effect);
        let (details, place) = (&decision.details, &decision.place);
        let start_of = |end| {
            self.open.iter().position(|open| {
                (open.end, open.zone()) == (end, place.as_deref())
                    && track_id(&open.details) == track_id(details)
            })
        };
        if let Some(end) = kind.end() {
            // A stay begins again once it has lasted `min-stay`, and a visit once it is sent.
            if let Some(earlier) = start_of(end) {
                self.open.remove(earlier);
            }
            self.open.push(OpenStart {
                end,
                details: details.clone(),
                place: place.clone(),
                announced: effect == Effect::Sent,
                is_kept: effect == Effect::HistoryOnly,
                loiters: false,
            });
        } else if let (Kind::VisitUpdate, Some(visit)) = (kind, start_of(Kind::VisitEnd)) {
            self.open[visit].details = details.clone();
        } else if kind.is_end() {
            // A camera that did not stop in time has had its ends already.
            self.open.remove(start_of(kind)?);
        } else if let (Kind::Loiter, Some(stay)) = (kind, start_of(Kind::ZoneExit)) {
            self.open[stay].loiters = true;
        } else if let (Some(line), Some(direction)) = (place, details.direction) {
            (self.crossings.entry(line.clone()).or_default()).add(direction);
        }
        if matches!(kind, Kind::CameraOnline | Kind::CameraOffline) {
            self.is_watched = kind == Kind::CameraOnline;
        }
        self.last_track = self.last_track.max(track_id(details).unwrap_or(0));
        if let Some(at) = at {
            // So that the end which a killed daemon owes a visit has its length.
            let mut open = self.open.iter_mut().filter(|_| !kind.is_visit());
            if let Some(duration) = open.find_map(|it| it.details.duration.as_mut()) {
                let passed = (at.time.as_secs_f64() - self.stream_time).max(0.0);
                *duration = ((*duration + passed) * 1e3).round() / 1e3;
            }
            (self.frame, self.stream_time) = (at.frame, at.time.as_secs_f64());
        }
        let at = Position {
            frame: self.frame,
            time: Duration::try_from_secs_f64(self.stream_time).unwrap_or_default(),
        };
        match effect {
            Effect::OccupancyOnly | Effect::CountOnly => None,
            Effect::HistoryOnly => Some((at, 0)),
            Effect::Sent => {
                self.seq += 1;
                Some((at, self.seq))
            }
        }
    }

    /// Raises the numbers to those of a stored event, for a record that is lost or older.
    pub(crate) fn catch_up(&mut self, event: &Event) {
        if self.name.is_empty() {
            self.name.clone_from(&event.camera);
        }
        self.seq = self.seq.max(event.seq);
        self.last_track = self.last_track.max(track_id(&event.details).unwrap_or(0));
    }

    /// The ends that are owed, innermost first: zones and obstacles, tracks, motion, the visit.
    pub(crate) fn owed_ends(&self, reason: &str) -> Vec<Decision> {
        let visit = self.open.iter().find(|open| open.end == Kind::VisitEnd);
        let mut ends = Vec::from_iter(self.open.iter().map(|open| Decision {
            details: Details {
                reason: Some(reason.to_owned()),
                visit: visit.and_then(|it| it.details.visit),
                ..open.details.clone()
            },
            place: open.zone().map(Id::from),
            ..Decision::new(open.end, open.effect())
        }));
        let outer = [Kind::TrackEnd, Kind::MotionEnd, Kind::VisitEnd];
        ends.sort_by_key(|end| outer.iter().position(|kind| *kind == end.kind));
        ends
    }

    /// Ids and names.
    pub(crate) fn present_lines(&self) -> impl Iterator<Item = (&Id, &str)> {
        present(&self.lines)
    }

    pub(crate) fn present_zones(&self) -> impl Iterator<Item = (&Id, &str)> {
        present(&self.zones)
    }

    /// None, or those of left to right and of right to left.
    pub(super) fn direction_names(&self, line: &str) -> &[String] {
        self.lines.get(line).map_or(&[], |line| &line.directions)
    }

    pub(crate) fn has_had(&self, place: &Id) -> bool {
        self.lines.contains_key(place) || self.zones.contains_key(place)
    }

    pub(crate) fn line_named(&self, name: &str) -> Option<&Id> {
        self.present_lines().find(|it| it.1 == name).map(|it| it.0)
    }

    pub(crate) fn has_motion(&self) -> bool {
        self.open.iter().any(|open| open.end == Kind::MotionEnd)
    }

    pub(crate) fn has_loiterer(&self) -> bool {
        self.open.iter().any(|open| open.loiters)
    }

    pub(crate) fn occupancy(&self, zone: &str) -> usize {
        let inside = |open: &&OpenStart| {
            matches!(open.end, Kind::ZoneExit | Kind::ObstacleEnd) && open.zone() == Some(zone)
        };
        self.open.iter().filter(inside).count()
    }

    pub(crate) fn total(&self, line: &str) -> LineCount {
        self.crossings.get(line).copied().unwrap_or_default()
    }
}

fn present(places: &Places) -> impl Iterator<Item = (&Id, &str)> {
    let is_present = |(_, place): &(_, &Place)| place.presence == Presence::Present;
    (places.iter().filter(is_present)).map(|(id, place)| (id, &*place.name))
}

/// What the history calls a camera, a line or a zone.
pub(super) struct Naming<'a> {
    /// The latest name that it had.
    pub(super) name: &'a str,
    /// Whether it was deleted, or is gone and another has its name.
    is_deleted: bool,
}

impl<'a> Naming<'a> {
    pub(super) fn of_camera(records: &'a Records, id: &'a str) -> Self {
        let record = records.get(id);
        let name = record.map_or(id, |record| &record.name);
        let is_deleted = !record.is_some_and(|record| record.is_present)
            && (records.values()).any(|other| other.is_present && other.name == name);
        Self { name, is_deleted }
    }

    pub(super) fn of_place(records: &'a Records, camera: &str, is_line: bool, id: &'a str) -> Self {
        let places = (records.get(camera)).map(|it| if is_line { &it.lines } else { &it.zones });
        let place = places.and_then(|places| places.get(id));
        let name = place.map_or(id, |place| &place.name);
        let is_deleted = match place.map_or(Presence::Absent, |place| place.presence) {
            Presence::Present => false,
            Presence::Absent => places.is_some_and(|all| present(all).any(|it| it.1 == name)),
            Presence::Deleted => true,
        };
        Self { name, is_deleted }
    }

    /// The name that keeps its counts apart from those of another.
    pub(super) fn distinct(&self) -> String {
        let suffix = if self.is_deleted { " (deleted)" } else { "" };
        format!("{}{suffix}", self.name)
    }

    pub(super) fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.distinct() == name
    }
}

/// Of the cameras with this distinct name, as a JSON array for `json_each`.
pub(super) fn ids_of_camera(records: &Records, name: &str) -> String {
    let is_named = |id: &&Id| Naming::of_camera(records, id).distinct() == name;
    crate::to_json(&Vec::from_iter(records.keys().filter(is_named)))
}

/// The distinct names of the cameras that are gone.
pub(crate) fn former_cameras(records: &Records) -> Vec<String> {
    let gone = records.iter().filter(|(_, record)| !record.is_present);
    let names = gone.map(|(id, _)| Naming::of_camera(records, id).distinct());
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// A row that cannot be read is left out, with a warning.
pub(crate) fn read_records(connection: &Connection) -> Result<Records, Error> {
    let mut records = BTreeMap::new();
    let mut select = connection.prepare("SELECT id, CAST(record AS BLOB) FROM cameras")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let Ok(camera) = row.get::<_, String>(0) else {
            continue;
        };
        match serde_json::from_slice(&row.get::<_, Vec<u8>>(1).unwrap_or_default()) {
            Ok(record) => drop(records.insert(Id::from(&*camera), record)),
            Err(cause) => log::warn!(
                "the record of the camera {camera} is damaged ({cause}): its totals start again \
                 from 0, and it is armed; its events are whole"
            ),
        }
    }
    Ok(records)
}
