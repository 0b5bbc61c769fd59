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
pub(crate) const DEPTH_HYSTERESIS: f32 = 0.05;
/// Keeps a track that the border cuts off inside a zone that reaches the border.
const INSET: f32 = 0.001;

/// A track that ends sooner is a flicker, which raises no alert and crosses and enters nothing.
const LEAST_LIFE: Duration = Duration::from_millis(250);
/// What has come this many picture widths is no flicker, and may be too fast to wait for.
const SURE_TRAVEL: f32 = 0.1;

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
    /// Since the frame before, and so about until the next. `None` for the first.
    pub(crate) interval: Option<Duration>,
    pub(crate) drawing: &'a Drawing,
    pub(crate) ground: Option<&'a Homography>,
    pub(crate) alerts: &'a mut AlertFilter,
    pub(crate) decisions: &'a mut Vec<Decision>,
}

pub(crate) struct TrackProgress {
    pub(crate) track: Track,
    pub(crate) footprint: Footprint,
    /// That of its `track_start`, which its `track_end` must have too. `None` until it has had one.
    effect: Option<Effect>,
    probation: Option<Probation>,
    lines: BTreeMap<Id, Side>,
    zones: BTreeMap<Id, Stay>,
    speedometer: Speedometer,
}

/// Of a track that may yet turn out to be a flicker.
struct Probation {
    since: Duration,
    /// Where it set out, if the way from there counts.
    origin: Option<Pose>,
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
        let origin = from_origin.then(|| Pose {
            foot: seen.origin.into(),
            height: seen.origin_height,
        });
        let since = context.now.time;
        let mut progress = Self {
            track: Track { id, ..seen.track },
            footprint: Footprint::of(seen.track.bounds),
            effect: None,
            probation: Some(Probation { since, origin }),
            lines: BTreeMap::new(),
            zones: BTreeMap::new(),
            speedometer: Speedometer::default(),
        };
        progress.advance(&seen.track, context);
        progress
    }

    pub(crate) fn advance(&mut self, track: &Track, context: &mut Context) {
        self.move_to(track, context);
        // A predicted box crosses nothing. The step is judged whole once the body is seen again.
        if track.state == TrackState::Occluded {
            return;
        }
        self.footprint = self.footprint.with(Footprint::of(track.bounds));
        let passed = self.probation.take_if(|it| it.is_over(track, context));
        let may_start = self.probation.is_none() || !context.drawing.alerts_on(Kind::TrackStart);
        if self.effect.is_none() && may_start {
            let effect = context.alerts.judge(Kind::TrackStart, None, context.now);
            (context.decisions).push(Decision::new(Kind::TrackStart, effect).about(self.track));
            self.effect = Some(effect);
        }
        let origin = passed.and_then(|probation| probation.origin);
        if let Some(origin) = origin {
            self.pass_lines(origin, context);
        }
        if self.probation.is_none() {
            self.judge(origin, context);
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
        for (name, zone) in drawing.track_zones() {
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
            false => {
                (context.alerts).judge(Kind::ZoneEnter, Some(Place::of_zone(id, zone)), context.now)
            }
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
        let (now, place) = (context.now, Some(Place::of_zone(id, zone)));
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
        for (id, _) in old.zone_ids() {
            if new
                .track_zones()
                .all(|(name, zone)| Id::of(&zone.id, name) != id)
            {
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
        let end = |effect| Decision::new(Kind::TrackEnd, effect).about(self.track);
        decisions.extend(self.effect.map(end));
    }
}

impl Probation {
    fn is_over(&self, track: &Track, context: &Context) -> bool {
        let life = |interval| context.now.time.saturating_sub(self.since) + interval;
        let way = |origin: Pose| in_widths(Pose::of(track).foot - origin.foot, context.now.aspect);
        context.interval.is_none_or(|it| life(it) >= LEAST_LIFE)
            || self
                .origin
                .is_some_and(|it| way(it).length() >= SURE_TRAVEL)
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
    Some(zone.depths(margin).contains(&distance?))
}
