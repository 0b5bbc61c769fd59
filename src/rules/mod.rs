//! From tracks to events: limits, motion, lines, zones and loitering. Time is passed in, and
//! nothing here knows of a GPU, a clock or a broker.

mod geometry;
#[cfg(test)]
mod tests;
mod visitor;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use self::visitor::Visitor;
use crate::config::{Camera, Drawing, Name, Point};
use crate::event::{Details, Direction, Event, Kind, Position, Track};

/// Motion lasts this long after the last track, so that one visit does not flicker.
const MOTION_HOLD: Duration = Duration::from_secs(2);

/// An event, before it is given its place and time.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Decision {
    pub(crate) kind: Kind,
    pub(crate) details: Details,
}

impl Decision {
    pub(crate) fn plain(kind: Kind) -> Self {
        Self {
            kind,
            details: Details::default(),
        }
    }

    pub(crate) fn because(kind: Kind, reason: &str) -> Self {
        let mut decision = Self::plain(kind);
        decision.details.reason = Some(reason.to_owned());
        decision
    }

    pub(crate) fn into_event(
        self,
        node: &str,
        camera: &str,
        time: SystemTime,
        at: Position,
    ) -> Event {
        Event {
            frame: at.frame,
            stream_time: (at.time.as_secs_f64() * 1e3).round() / 1e3,
            details: self.details,
            ..Event::new(self.kind, node, camera, time)
        }
    }

    fn about(kind: Kind, track: Track) -> Self {
        let mut decision = Self::plain(kind);
        decision.details.track = Some(track);
        decision
    }

    fn in_zone(kind: Kind, zone: &str, track: Track) -> Self {
        let mut decision = Self::about(kind, track);
        decision.details.zone = Some(zone.to_owned());
        decision
    }

    fn crossing(line: &str, direction: Direction, track: Track) -> Self {
        let mut decision = Self::about(Kind::LineCross, track);
        decision.details.line = Some(line.to_owned());
        decision.details.direction = Some(direction);
        decision
    }
}

/// Something that the tracker follows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mover {
    pub(crate) track: Track,
    /// Where it stood when it set out, which is a little before the tracker trusted it.
    pub(crate) origin: Point,
}

/// Something that moved and raised no alert.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rejected {
    /// Left, top, width, height in fractions of the picture.
    pub(crate) bounds: [f32; 4],
    pub(crate) reason: &'static str,
}

/// What a mover must meet once to become a track. After that it stays one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    max_size: Option<f32>,
    min_speed: Option<f32>,
    max_speed: Option<f32>,
}

impl Limits {
    pub(crate) fn of(camera: &Camera) -> Self {
        Self {
            max_size: camera.max_size,
            min_speed: camera.min_speed,
            max_speed: camera.max_speed,
        }
    }

    fn objection(&self, mover: &Track, aspect: f32) -> Option<&'static str> {
        let size = mover.bounds[2] * mover.bounds[3];
        let speed = mover.velocity[0].hypot(mover.velocity[1] * aspect);
        if self.max_size.is_some_and(|limit| size > limit) {
            Some("over max-size")
        } else if self.min_speed.is_some_and(|limit| speed < limit) {
            Some("under min-speed")
        } else if self.max_speed.is_some_and(|limit| speed > limit) {
            Some("over max-speed")
        } else {
            None
        }
    }
}

pub(crate) struct Rules {
    limits: Limits,
    drawing: Drawing,
    /// By the tracker's id, which starts again with each stream. Events carry ids of our own.
    visitors: BTreeMap<u64, Visitor>,
    last_id: u64,
    /// When a track was last seen, while motion is on.
    last_motion: Option<Duration>,
    rejected: Vec<Rejected>,
    /// The tracker's ids of `rejected`.
    held_back: Vec<u64>,
}

impl Rules {
    pub(crate) fn new(limits: Limits, drawing: Drawing) -> Self {
        Self {
            limits,
            drawing,
            visitors: BTreeMap::new(),
            last_id: 0,
            last_motion: None,
            rejected: Vec::new(),
            held_back: Vec::new(),
        }
    }

    /// Takes all that the tracker follows at `time`. `aspect` is the picture's height over its width.
    pub(crate) fn observe(
        &mut self,
        time: Duration,
        aspect: f32,
        movers: &[Mover],
    ) -> Vec<Decision> {
        let mut out = Vec::new();
        let is_gone = |id: &u64, _: &mut Visitor| movers.iter().all(|mover| mover.track.id != *id);
        for (_, visitor) in self.visitors.extract_if(.., is_gone) {
            visitor.end(&mut out);
        }
        self.rejected.clear();
        let held_back = std::mem::take(&mut self.held_back);
        for Mover { track, origin } in movers {
            if !self.visitors.contains_key(&track.id) {
                // What it crossed while it broke a limit does not count.
                let origin = (!held_back.contains(&track.id)).then_some(*origin);
                self.admit(track, origin, time, aspect, &mut out);
            }
            if let Some(visitor) = self.visitors.get_mut(&track.id) {
                visitor.track = Track {
                    id: visitor.track.id,
                    ..*track
                };
                visitor.advance(time, aspect, &self.drawing, &mut out);
                self.last_motion = Some(time);
            }
        }
        if self
            .last_motion
            .take_if(|last| time.saturating_sub(*last) >= MOTION_HOLD)
            .is_some()
        {
            out.push(Decision::plain(Kind::MotionEnd));
        }
        out
    }

    fn admit(
        &mut self,
        mover: &Track,
        origin: Option<Point>,
        time: Duration,
        aspect: f32,
        out: &mut Vec<Decision>,
    ) {
        if let Some(reason) = self.limits.objection(mover, aspect) {
            self.rejected.push(Rejected {
                bounds: mover.bounds,
                reason,
            });
            self.held_back.push(mover.id);
            return;
        }
        if self.last_motion.replace(time).is_none() {
            out.push(Decision::plain(Kind::MotionStart));
        }
        self.last_id += 1;
        let track = Track {
            id: self.last_id,
            ..*mover
        };
        out.push(Decision::about(Kind::TrackStart, track));
        let mut visitor = Visitor::new(track);
        if let Some(origin) = origin {
            visitor.pass_lines(origin, aspect, &self.drawing, out);
        }
        self.visitors.insert(mover.id, visitor);
    }

    /// Gives every open start its end.
    pub(crate) fn close(&mut self) -> Vec<Decision> {
        let mut out = Vec::new();
        for visitor in std::mem::take(&mut self.visitors).into_values() {
            visitor.end(&mut out);
        }
        out.extend(
            self.last_motion
                .take()
                .map(|_| Decision::plain(Kind::MotionEnd)),
        );
        self.rejected.clear();
        self.held_back.clear();
        out
    }

    /// Swaps the lines and zones under running tracks.
    pub(crate) fn redraw(&mut self, drawing: Drawing) -> Vec<Decision> {
        let mut out = Vec::new();
        for visitor in self.visitors.values_mut() {
            visitor.redraw(&self.drawing, &drawing, &mut out);
        }
        self.drawing = drawing;
        out
    }

    pub(crate) fn drawing(&self) -> &Drawing {
        &self.drawing
    }

    pub(crate) fn tracks(&self) -> impl Iterator<Item = Track> {
        self.visitors.values().map(|visitor| visitor.track)
    }

    /// The movers of the latest frame that broke a limit.
    pub(crate) fn rejected(&self) -> &[Rejected] {
        &self.rejected
    }

    /// How many tracks stand in each zone.
    pub(crate) fn occupancy(&self) -> impl Iterator<Item = (&Name, usize)> {
        self.drawing.zones.keys().map(|zone| {
            let inside = self.visitors.values().filter(|visitor| visitor.is_in(zone));
            (zone, inside.count())
        })
    }
}
