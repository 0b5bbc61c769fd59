//! What raises an alert: the armed switch, `active` hours and `cooldown`.

use std::collections::HashMap;
use std::time::Duration;

use crate::event::Kind;
use crate::{Id, Moment, Schedule, Settings};

/// A line or a zone, with its own restrictions.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) id: &'a Id,
    pub(crate) active: Option<&'a Schedule>,
    pub(crate) cooldown: Option<Duration>,
}

pub(crate) struct AlertFilter {
    /// The camera's restrictions, which hold on top of those of its lines and zones.
    active: Option<Schedule>,
    cooldown: Option<Duration>,
    /// The stream time of the latest alert of each type: at each line and zone, and anywhere.
    latest: HashMap<(Kind, Option<Id>), Duration>,
}

impl AlertFilter {
    pub(crate) fn of(settings: &Settings) -> Self {
        Self {
            active: settings.active.clone(),
            cooldown: settings.cooldown,
            latest: HashMap::new(),
        }
    }

    /// Whether an event may be an alert now. Only if so do its cooldowns begin.
    pub(crate) fn allow(&mut self, kind: Kind, place: Option<Place>, now: Moment) -> bool {
        let mut scopes = vec![((kind, None), self.active.as_ref(), self.cooldown)];
        scopes.extend(place.map(|at| ((kind, Some(at.id.clone())), at.active, at.cooldown)));
        let is_allowed = !now.conditions.is_disarmed
            && scopes.iter().all(|(key, active, cooldown)| {
                let since = (self.latest.get(key)).map(|latest| now.time.saturating_sub(*latest));
                let hours = active.zip(now.conditions.local_time);
                since.is_none_or(|since| Some(since) >= *cooldown)
                    && hours.is_none_or(|(schedule, time)| schedule.contains(time))
            });
        if is_allowed {
            (self.latest).extend(scopes.into_iter().map(|(key, ..)| (key, now.time)));
        }
        is_allowed
    }
}
