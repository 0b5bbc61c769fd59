//! Obstacle zones: whether the way is clear, from depth alone.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::alerts::{AlertFilter, Place};
use crate::event::Kind;
use crate::geometry::distance_to_polygon;
use crate::progress::DEPTH_HYSTERESIS;
use crate::{Decision, DepthMap, Drawing, Effect, Id, Moment, Name, Point, Zone};

/// An obstacle shows a surface of 10 by 10 cm, and enough samples to be more than a false match.
const LEAST_AREA_M2: f32 = 0.01;
const LEAST_SAMPLES: usize = 8;
/// A zone with a greater share of unknown depth is not known to be clear.
const MOST_UNKNOWN_SHARE: f32 = 0.5;
/// An obstacle starts at once, and ends once its zone has been clear for this long.
const CLEAR_FOR: Duration = Duration::from_millis(500);
/// A distance that has changed by this factor is worth an `obstacle_update`.
const NOTABLE_CHANGE: f32 = 1.2;
/// The `reason` where nothing can be seen, and of the one end after which the way is known to be free.
const UNKNOWN: &str = "unknown";
const CLEAR: &str = "clear";

#[derive(Default)]
pub(crate) struct Obstacles {
    /// Each zone's polygon, and which samples lie in it.
    masks: BTreeMap<Id, (Vec<Point>, Vec<bool>)>,
    open: BTreeMap<Id, Obstacle>,
}

struct Obstacle {
    /// The zone's at the start, so that subscribers can pair the events.
    name: Name,
    effect: Effect,
    /// The latest that subscribers were told; none for `unknown`.
    told_m: Option<f32>,
    nearest_m: Option<f32>,
    last_blocked: Duration,
}

#[derive(Clone, Copy)]
enum Sight {
    Clear,
    /// At a distance in metres, or for want of depth.
    Blocked(Option<f32>),
}

impl Obstacles {
    pub(crate) fn update(
        &mut self,
        depth: Option<&DepthMap>,
        drawing: &Drawing,
        alerts: &mut AlertFilter,
        now: Moment,
        decisions: &mut Vec<Decision>,
    ) {
        let scene = depth.map(|map| (map, map.above_ground()));
        for (name, zone) in drawing.obstacle_zones() {
            let id = Id::of(&zone.id, name);
            let sight = match &scene {
                Some((map, raised)) => self.look(&id, zone, map, raised),
                None => Sight::Blocked(None),
            };
            match (sight, self.open.get_mut(&id)) {
                (Sight::Blocked(distance), None) => {
                    let place = Some(Place::of_zone(&id, zone));
                    let obstacle = Obstacle {
                        name: name.clone(),
                        effect: alerts.judge(Kind::ObstacleStart, place, now),
                        told_m: distance,
                        nearest_m: distance,
                        last_blocked: now.time,
                    };
                    decisions.push(obstacle.news(Kind::ObstacleStart, &id));
                    self.open.insert(id, obstacle);
                }
                (Sight::Blocked(distance), Some(obstacle)) => {
                    if obstacle.follow(distance, now.time) {
                        decisions.push(obstacle.news(Kind::ObstacleUpdate, &id));
                    }
                }
                (Sight::Clear, Some(obstacle))
                    if now.time.saturating_sub(obstacle.last_blocked) >= CLEAR_FOR =>
                {
                    decisions.push(obstacle.event(
                        Kind::ObstacleEnd,
                        &id,
                        obstacle.nearest_m,
                        Some(CLEAR),
                    ));
                    self.open.remove(&id);
                }
                (Sight::Clear, _) => {}
            }
        }
    }

    fn look(&mut self, id: &Id, zone: &Zone, map: &DepthMap, raised: &[Option<f32>]) -> Sight {
        let (polygon, mask) = self.masks.entry(id.clone()).or_default();
        if *polygon != zone.polygon || mask.len() != raised.len() {
            polygon.clone_from(&zone.polygon);
            *mask = Vec::from_iter(
                map.places()
                    .map(|at| distance_to_polygon(at, polygon, 1.0) == 0.0),
            );
        }
        let inside = || (0..mask.len()).filter(|&at| mask[at]);
        let margin = if self.open.contains_key(id) {
            DEPTH_HYSTERESIS
        } else {
            0.0
        };
        let reach = zone.depths(margin);
        let mut depths = Vec::from_iter(
            inside()
                .filter_map(|at| raised[at])
                .filter(|it| reach.contains(it)),
        );
        depths.sort_by(f32::total_cmp);
        let area_m2: f32 = depths.iter().map(|&depth| map.area_m2(depth)).sum();
        if let Some(&distance) = depths
            .get(LEAST_SAMPLES - 1)
            .filter(|_| area_m2 >= LEAST_AREA_M2)
        {
            return Sight::Blocked(Some(distance));
        }
        let unknown = inside().filter(|&at| map.depths[at].is_none()).count();
        // A zone that holds no sample is not seen either.
        match unknown as f32 >= MOST_UNKNOWN_SHARE * inside().count() as f32 {
            true => Sight::Blocked(None),
            false => Sight::Clear,
        }
    }

    /// Ends the obstacles of all zones that `drawing` does not have.
    pub(crate) fn keep_only(&mut self, drawing: &Drawing, decisions: &mut Vec<Decision>) {
        let is_gone = |id: &Id| {
            drawing
                .obstacle_zones()
                .all(|(name, zone)| Id::of(&zone.id, name) != *id)
        };
        self.masks.retain(|id, _| !is_gone(id));
        for (id, obstacle) in self.open.extract_if(.., |id, _| is_gone(id)) {
            decisions.push(obstacle.event(Kind::ObstacleEnd, &id, obstacle.nearest_m, None));
        }
    }

    pub(crate) fn is_in(&self, zone: &Id) -> bool {
        self.open.contains_key(zone)
    }
}

impl Obstacle {
    /// Whether subscribers need telling.
    fn follow(&mut self, distance: Option<f32>, now: Duration) -> bool {
        self.last_blocked = now;
        self.nearest_m = self.nearest_m.into_iter().chain(distance).reduce(f32::min);
        let is_news = match (self.told_m, distance) {
            (Some(told), Some(new)) => (told / new).max(new / told) >= NOTABLE_CHANGE,
            (told, new) => told.is_some() != new.is_some(),
        };
        if is_news {
            self.told_m = distance;
        }
        is_news
    }

    fn news(&self, kind: Kind, zone: &Id) -> Decision {
        self.event(
            kind,
            zone,
            self.told_m,
            self.told_m.is_none().then_some(UNKNOWN),
        )
    }

    fn event(
        &self,
        kind: Kind,
        zone: &Id,
        distance: Option<f32>,
        reason: Option<&str>,
    ) -> Decision {
        let mut decision = Decision::new(kind, self.effect).in_zone(zone, &self.name);
        decision.details.distance = distance.map(|metres| (metres * 100.0).round() / 100.0);
        decision.details.reason = reason.map(str::to_owned);
        decision
    }
}
