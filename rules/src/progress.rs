//! One track's state in the rules: its side of each line, and its stay in each zone.

use std::collections::BTreeMap;
use std::time::Duration;

use glam::Vec2;

use crate::alerts::{AlertFilter, Place};
use crate::drawing::Homography;
use crate::event::{Direction, Kind, Track, TrackState};
use crate::geometry::{LinePosition, distance_to_polygon, in_widths, path_meets_polygon};
use crate::speed::Speedometer;
use crate::{Anchor, Decision, Drawing, Effect, Footprint, Id, Moment, Name, Point, Zone};

/// Picture widths that a track must get past a line, or out of a zone, for that to count.
const HYSTERESIS: f32 = 0.01;
/// The same for a zone's distances, as a share of each.
const DEPTH_HYSTERESIS: f32 = 0.05;
/// Keeps a track that the border cuts off inside a zone that reaches the border.
const INSET: f32 = 0.001;

/// A track as the tracker reports it, under the tracker's id.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub track: Track,
    /// The bottom centre of its box where it set out, a little before the tracker confirmed it.
    pub origin: Point,
    /// The height of that box, as a fraction of the picture.
    pub origin_height: f32,
}

/// What the rules know at one frame, and where their decisions go.
pub(crate) struct Context<'a> {
    pub(crate) now: Moment,
    pub(crate) drawing: &'a Drawing,
    pub(crate) ground: Option<&'a Homography>,
    pub(crate) alerts: &'a mut AlertFilter,
    pub(crate) decisions: &'a mut Vec<Decision>,
}

pub(crate) struct TrackProgress {
    pub(crate) track: Track,
    pub(crate) footprint: Footprint,
    /// That of its `track_start`, which its `track_end` must have too.
    effect: Effect,
    lines: BTreeMap<Id, Side>,
    zones: BTreeMap<Id, Stay>,
    speedometer: Speedometer,
}

struct Side {
    /// Where the track was last seen.
    position: LinePosition,
    /// The side on which it was last clear of the line by the hysteresis.
    is_right: Option<bool>,
    /// Whether its latest change of side went through the line.
    went_through: bool,
}

struct Stay {
    /// The zone's at the entry. The exit has the same, so that subscribers can pair them.
    name: Name,
    since: Duration,
    /// That of its `zone_enter`, which its `zone_exit` must have too.
    effect: Effect,
    has_loitered: bool,
}

/// As much of a box as its anchors depend on, in fractions of the picture.
#[derive(Clone, Copy)]
struct Pose {
    foot: Vec2,
    height: f32,
}

impl Pose {
    fn of(track: &Track) -> Self {
        let [left, top, width, height] = track.bounds;
        let foot = Vec2::new(left + width / 2.0, top + height);
        Self { foot, height }
    }

    /// In picture widths.
    fn anchor(self, anchor: Anchor, aspect: f32) -> Vec2 {
        let point = match anchor {
            Anchor::Bottom => self.foot,
            Anchor::Centre => self.foot - Vec2::Y * self.height / 2.0,
        };
        let inside = point.clamp(Vec2::splat(INSET), Vec2::splat(1.0 - INSET));
        in_widths(inside, aspect)
    }
}

impl TrackProgress {
    /// Starts the track `id`. With `from_origin`, its path before it was confirmed is judged too.
    pub(crate) fn start(
        id: u64,
        seen: &Observation,
        from_origin: bool,
        context: &mut Context,
    ) -> Self {
        let mut progress = Self {
            track: Track { id, ..seen.track },
            footprint: Footprint::of(seen.track.bounds),
            effect: context.alerts.judge(Kind::TrackStart, None, context.now),
            lines: BTreeMap::new(),
            zones: BTreeMap::new(),
            speedometer: Speedometer::default(),
        };
        progress.move_to(&seen.track, context);
        let start = Decision::new(Kind::TrackStart, progress.effect);
        context.decisions.push(start.about(progress.track));
        let origin = from_origin.then(|| Pose {
            foot: seen.origin.into(),
            height: seen.origin_height,
        });
        if let Some(origin) = origin {
            progress.pass_lines(origin, context);
        }
        progress.judge(origin, context);
        progress
    }

    pub(crate) fn advance(&mut self, track: &Track, context: &mut Context) {
        self.move_to(track, context);
        // A predicted box crosses nothing. The step is judged whole once the body is seen again.
        if track.state != TrackState::Occluded {
            self.footprint = self.footprint.with(Footprint::of(track.bounds));
            self.judge(None, context);
        }
    }

    pub(crate) fn is_in(&self, zone: &str) -> bool {
        self.zones.contains_key(zone)
    }

    fn move_to(&mut self, track: &Track, context: &Context) {
        let id = self.track.id;
        self.track = Track { id, ..*track };
        if let Some(ground) = context.ground {
            (self.speedometer).measure(&mut self.track, context.now.time, ground);
        }
    }

    fn judge(&mut self, origin: Option<Pose>, context: &mut Context) {
        let pose = Pose::of(&self.track);
        self.pass_lines(pose, context);
        let (drawing, aspect) = (context.drawing, context.now.aspect);
        for (name, zone) in &drawing.zones {
            let (id, point) = (Id::of(&zone.id, name), pose.anchor(zone.anchor, aspect));
            let has_passed = origin.is_some_and(|origin| {
                let path = [origin.anchor(zone.anchor, aspect), point];
                path_meets_polygon(path, &zone.polygon, aspect)
            });
            let distance = distance_to_polygon(point, &zone.polygon, aspect);
            if !self.is_in(&id)
                && (distance == 0.0 || has_passed)
                && has_label(&self.track, &zone.labels) == Some(true)
                && within_depth(zone, self.track.distance, 0.0) == Some(true)
            {
                self.enter(&id, name, zone, context);
            }
            if distance > HYSTERESIS
                || within_depth(zone, self.track.distance, DEPTH_HYSTERESIS) == Some(false)
            {
                self.leave(&id, context.now.time, context.decisions);
            }
            self.time_stay(&id, zone, context);
        }
    }

    /// Takes a step to `pose`. The first one only says on which side of each line the track began.
    fn pass_lines(&mut self, pose: Pose, context: &mut Context) {
        let aspect = context.now.aspect;
        for (name, line) in &context.drawing.lines {
            let position = LinePosition::of(pose.anchor(line.anchor, aspect), line, aspect);
            let id = Id::of(&line.id, name);
            let side = self.lines.entry(id.clone()).or_insert(Side {
                position,
                is_right: None,
                went_through: false,
            });
            if let Some(through) = side.position.goes_through(position, line) {
                side.went_through = through;
            }
            side.position = position;
            let is_wanted = has_label(&self.track, &line.labels);
            // A detector may name a track only after it has crossed, so the crossing waits.
            let awaits_label = is_wanted.is_none() && side.is_right.is_some();
            if position.offset.abs() <= HYSTERESIS || awaits_label {
                continue;
            }
            let is_right = position.offset > 0.0;
            let has_changed_sides = side.is_right.replace(is_right) == Some(!is_right);
            if !(has_changed_sides && side.went_through && is_wanted == Some(true)) {
                continue;
            }
            let direction = if is_right {
                Direction::LeftToRight
            } else {
                Direction::RightToLeft
            };
            let place = Some(Place {
                id: &id,
                alerts: line.alert != Some(false)
                    && line.direction.is_none_or(|it| it == direction),
                active: line.active.as_ref(),
                cooldown: line.cooldown,
            });
            let effect = context.alerts.judge(Kind::LineCross, place, context.now);
            let mut crossing = Decision::new(Kind::LineCross, effect).about(self.track);
            crossing.place = Some(id);
            crossing.details.line = Some(name.to_string());
            crossing.details.direction = Some(direction);
            crossing.details.direction_name = line.direction_name(direction).map(str::to_owned);
            context.decisions.push(crossing);
        }
    }

    fn enter(&mut self, id: &Id, name: &Name, zone: &Zone, context: &mut Context) {
        let effect = match zone.min_stay.is_some_and(|stay| !stay.is_zero()) {
            true => Effect::OccupancyOnly,
            false => (context.alerts).judge(Kind::ZoneEnter, Some(place_of(id, zone)), context.now),
        };
        let entry = Decision::new(Kind::ZoneEnter, effect);
        context
            .decisions
            .push(entry.about(self.track).in_zone(id, name));
        let stay = Stay {
            name: name.clone(),
            since: context.now.time,
            effect,
            has_loitered: false,
        };
        self.zones.insert(id.clone(), stay);
    }

    /// Decides what the length of a stay brings: the entry after `min-stay`, and `loiter`.
    fn time_stay(&mut self, id: &Id, zone: &Zone, context: &mut Context) {
        let Some(stay) = self.zones.get_mut(id) else {
            return;
        };
        let (now, place) = (context.now, Some(place_of(id, zone)));
        let length = now.time.saturating_sub(stay.since);
        if stay.effect == Effect::OccupancyOnly && Some(length) >= zone.min_stay {
            stay.effect = context.alerts.judge(Kind::ZoneEnter, place, now);
            let entry = Decision::new(Kind::ZoneEnter, stay.effect);
            (context.decisions).push(entry.about(self.track).in_zone(id, &stay.name));
        }
        if !stay.has_loitered && zone.loiter.is_some_and(|limit| length >= limit) {
            stay.has_loitered = true;
            let effect = context.alerts.judge(Kind::Loiter, place, now);
            let loiter = Decision::new(Kind::Loiter, effect);
            context
                .decisions
                .push(loiter.about(self.track).in_zone(id, &stay.name));
        }
    }

    fn leave(&mut self, zone: &Id, now: Duration, decisions: &mut Vec<Decision>) {
        if let Some(stay) = self.zones.remove(zone) {
            let mut exit = Decision::new(Kind::ZoneExit, stay.effect);
            exit.stay = Some(now.saturating_sub(stay.since));
            decisions.push(exit.about(self.track).in_zone(zone, &stay.name));
        }
    }

    /// Forgets lines that were moved, since that is no crossing, and leaves zones that are gone.
    pub(crate) fn redraw(
        &mut self,
        old: &Drawing,
        new: &Drawing,
        now: Duration,
        decisions: &mut Vec<Decision>,
    ) {
        self.lines.retain(|id, _| {
            let shape = |drawing: &Drawing| {
                let mut lines = drawing.lines.iter();
                let (_, line) = lines.find(|(name, line)| Id::of(&line.id, name) == *id)?;
                Some((line.from, line.to, line.anchor))
            };
            shape(old) == shape(new)
        });
        let kept = new.zone_ids();
        for (id, _) in old.zone_ids() {
            if kept.iter().all(|(kept, _)| *kept != id) {
                self.leave(&id, now, decisions);
            }
        }
        if old.ground != new.ground {
            self.speedometer = Speedometer::default();
        }
    }

    pub(crate) fn end(mut self, now: Duration, decisions: &mut Vec<Decision>) {
        for id in Vec::from_iter(self.zones.keys().cloned()) {
            self.leave(&id, now, decisions);
        }
        decisions.push(Decision::new(Kind::TrackEnd, self.effect).about(self.track));
    }
}

fn place_of<'a>(id: &'a Id, zone: &'a Zone) -> Place<'a> {
    Place {
        id,
        alerts: zone.alert != Some(false),
        active: zone.active.as_ref(),
        cooldown: zone.cooldown,
    }
}

/// `None` if labels are asked for and the track has none yet.
fn has_label(track: &Track, wanted: &[String]) -> Option<bool> {
    if wanted.is_empty() {
        return Some(true);
    }
    let label = track.label?.as_str();
    Some((wanted.iter()).any(|wanted| wanted.trim().eq_ignore_ascii_case(label)))
}

/// `None` if the zone asks for a distance and the track has none just now.
fn within_depth(zone: &Zone, distance: Option<f32>, margin: f32) -> Option<bool> {
    if zone.nearest.is_none() && zone.farthest.is_none() {
        return Some(true);
    }
    let nearest = zone.nearest.unwrap_or(0.0) * (1.0 - margin);
    let farthest = zone.farthest.unwrap_or(f32::INFINITY) * (1.0 + margin);
    Some((nearest..=farthest).contains(&distance?))
}
