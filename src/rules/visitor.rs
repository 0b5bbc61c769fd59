//! One track's history with each line and zone.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Decision;
use super::geometry::{Bearing, Spot, distance_to_polygon};
use crate::config::{Drawing, Name, Point, Zone};
use crate::event::{Direction, Kind, Track};

/// Picture widths that a track must get past a line, or out of a zone, for that to count.
const DEAD_BAND: f32 = 0.01;
/// The same for a zone's distances, as a share of each.
const DEPTH_BAND: f32 = 0.05;
/// Keeps a track that the border cuts off inside a zone that reaches the border.
const INSET: f32 = 0.001;

pub(super) struct Visitor {
    pub(super) track: Track,
    lines: BTreeMap<Name, Approach>,
    zones: BTreeMap<Name, Stay>,
}

struct Approach {
    bearing: Bearing,
    /// The side on which the track was last clear of the dead band.
    settled_right: Option<bool>,
    /// Whether its latest change of side went through the line.
    went_through: bool,
}

struct Stay {
    since: Duration,
    loitered: bool,
}

impl Visitor {
    pub(super) fn new(track: Track) -> Self {
        Self {
            track,
            lines: BTreeMap::new(),
            zones: BTreeMap::new(),
        }
    }

    pub(super) fn is_in(&self, zone: &str) -> bool {
        self.zones.contains_key(zone)
    }

    /// Judges the step that `track` has just made.
    pub(super) fn advance(
        &mut self,
        time: Duration,
        aspect: f32,
        drawing: &Drawing,
        out: &mut Vec<Decision>,
    ) {
        let [left, top, width, height] = self.track.bounds;
        let foot = Point(left + width / 2.0, top + height);
        self.pass_lines(foot, aspect, drawing, out);
        self.visit_zones(spot(foot, aspect), time, aspect, drawing, out);
    }

    /// Takes a step to `foot`. The first one only says on which side of each line the track began.
    pub(super) fn pass_lines(
        &mut self,
        foot: Point,
        aspect: f32,
        drawing: &Drawing,
        out: &mut Vec<Decision>,
    ) {
        for (name, line) in &drawing.lines {
            let bearing = Bearing::of(spot(foot, aspect), line, aspect);
            let approach = self.lines.entry(name.clone()).or_insert(Approach {
                bearing,
                settled_right: None,
                went_through: false,
            });
            if let Some(through) = approach.bearing.passage(bearing, line) {
                approach.went_through = through;
            }
            approach.bearing = bearing;
            if bearing.offset.abs() > DEAD_BAND {
                let right = bearing.offset > 0.0;
                if approach.settled_right.replace(right) == Some(!right) && approach.went_through {
                    let direction = if right {
                        Direction::LeftToRight
                    } else {
                        Direction::RightToLeft
                    };
                    out.push(Decision::crossing(name, direction, self.track));
                }
            }
        }
    }

    fn visit_zones(
        &mut self,
        foot: Spot,
        time: Duration,
        aspect: f32,
        drawing: &Drawing,
        out: &mut Vec<Decision>,
    ) {
        for (name, zone) in &drawing.zones {
            let was_in = self.is_in(name);
            let (band, depth_band) = if was_in {
                (DEAD_BAND, DEPTH_BAND)
            } else {
                (0.0, 0.0)
            };
            let is_in = distance_to_polygon(foot, &zone.polygon, aspect) <= band
                && within_depth(zone, self.track.distance, depth_band).unwrap_or(was_in);
            if !is_in {
                self.leave(name, out);
                continue;
            }
            let stay = self.zones.entry(name.clone()).or_insert_with(|| {
                out.push(Decision::in_zone(Kind::ZoneEnter, name, self.track));
                Stay {
                    since: time,
                    loitered: false,
                }
            });
            let stayed = time.saturating_sub(stay.since);
            if !stay.loitered && zone.loiter.is_some_and(|limit| stayed >= limit) {
                stay.loitered = true;
                out.push(Decision::in_zone(Kind::Loiter, name, self.track));
            }
        }
    }

    /// Forgets lines that were moved, since that is no crossing, and leaves zones that are gone.
    pub(super) fn redraw(&mut self, old: &Drawing, new: &Drawing, out: &mut Vec<Decision>) {
        self.lines
            .retain(|name, _| old.lines.get(name) == new.lines.get(name));
        for name in old
            .zones
            .keys()
            .filter(|name| !new.zones.contains_key(*name))
        {
            self.leave(name, out);
        }
    }

    pub(super) fn end(self, out: &mut Vec<Decision>) {
        for name in self.zones.keys() {
            out.push(Decision::in_zone(Kind::ZoneExit, name, self.track));
        }
        out.push(Decision::about(Kind::TrackEnd, self.track));
    }

    fn leave(&mut self, zone: &str, out: &mut Vec<Decision>) {
        if self.zones.remove(zone).is_some() {
            out.push(Decision::in_zone(Kind::ZoneExit, zone, self.track));
        }
    }
}

fn spot(Point(x, y): Point, aspect: f32) -> Spot {
    let inset = |value: f32| value.clamp(INSET, 1.0 - INSET);
    Spot::new(Point(inset(x), inset(y)), aspect)
}

/// `None` if the zone asks for a distance and the track has none just now.
fn within_depth(zone: &Zone, distance: Option<f32>, band: f32) -> Option<bool> {
    if zone.nearest.is_none() && zone.farthest.is_none() {
        return Some(true);
    }
    let distance = distance?;
    Some(
        zone.nearest
            .is_none_or(|limit| distance >= limit * (1.0 - band))
            && zone
                .farthest
                .is_none_or(|limit| distance <= limit * (1.0 + band)),
    )
}
