//! Which decisions raise an alert: `active` hours and `cooldown`.

use std::collections::HashMap;
use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};

use super::Moment;
use crate::config::{Camera, Line, Name, Schedule, Zone};
use crate::event::Kind;

/// A line or a zone, with its own restrictions.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    name: &'a Name,
    active: Option<&'a Schedule>,
    cooldown: Option<Duration>,
}

impl<'a> Place<'a> {
    pub(super) fn line(name: &'a Name, line: &'a Line) -> Self {
        Self {
            name,
            active: line.active.as_ref(),
            cooldown: line.cooldown,
        }
    }

    pub(super) fn zone(name: &'a Name, zone: &'a Zone) -> Self {
        Self {
            name,
            active: zone.active.as_ref(),
            cooldown: zone.cooldown,
        }
    }
}

pub(super) struct AlertFilter {
    /// The camera's restrictions, which hold on top of those of its lines and zones.
    active: Option<Schedule>,
    cooldown: Option<Duration>,
    /// The stream time of the latest alert of each type: at each line and zone, and anywhere.
    latest: HashMap<(Kind, Option<Name>), Duration>,
}

impl AlertFilter {
    pub(super) fn of(camera: &Camera) -> Self {
        Self {
            active: camera.active.clone(),
            cooldown: camera.cooldown,
            latest: HashMap::new(),
        }
    }

    /// Whether an event may be an alert now. If so, its cooldowns begin.
    pub(super) fn allow(&mut self, kind: Kind, place: Option<Place>, now: Moment) -> bool {
        let mut scopes = vec![((kind, None), self.active.as_ref(), self.cooldown)];
        scopes.extend(place.map(|at| ((kind, Some(at.name.clone())), at.active, at.cooldown)));
        let is_allowed = scopes.iter().all(|(key, active, cooldown)| {
            let since = (self.latest.get(key)).map(|latest| now.time.saturating_sub(*latest));
            since.is_none_or(|since| Some(since) >= *cooldown)
                && active.is_none_or(|schedule| is_active(schedule, now))
        });
        if is_allowed {
            (self.latest).extend(scopes.into_iter().map(|(key, ..)| (key, now.time)));
        }
        is_allowed
    }
}

fn is_active(schedule: &Schedule, now: Moment) -> bool {
    let time = now.wall.and_then(|wall| Timestamp::try_from(wall).ok());
    time.is_none_or(|time| schedule.contains(TimeZone::system().to_datetime(time)))
}
