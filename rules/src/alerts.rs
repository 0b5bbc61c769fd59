//! What holds an event back: the armed switch, `active` hours and `cooldown`.

use std::collections::HashMap;
use std::time::Duration;

use crate::event::Kind;
use crate::{Effect, Id, Moment, Record, Schedule, Settings, Zone};

/// A line or a zone, with its own restrictions.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) id: &'a Id,
    pub(crate) alerts: bool,
    pub(crate) active: Option<&'a Schedule>,
    pub(crate) cooldown: Option<Duration>,
}

impl<'a> Place<'a> {
    pub(crate) fn of_zone(id: &'a Id, zone: &'a Zone) -> Self {
        Self {
            id,
            alerts: zone.alert != Some(false),
            active: zone.active.as_ref(),
            cooldown: zone.cooldown,
        }
    }
}

pub(crate) struct AlertFilter {
    /// The camera's restrictions, which hold on top of those of its lines and zones.
    active: Option<Schedule>,
    cooldown: Option<Duration>,
    record: Record,
    /// The stream time of the latest sent event of each type: at each line and zone, and anywhere.
    latest: HashMap<(Kind, Option<Id>), Duration>,
}

impl AlertFilter {
    pub(crate) fn of(settings: &Settings) -> Self {
        Self {
            active: settings.active.clone(),
            cooldown: settings.cooldown,
            record: settings.record,
            latest: HashMap::new(),
        }
    }

    /// How far an event gets now. Only one that is sent begins its cooldowns.
    pub(crate) fn judge(&mut self, kind: Kind, place: Option<Place>, now: Moment) -> Effect {
        let is_armed = self.is_armed(now) && place.is_none_or(|at| is_within(at.active, now));
        if place.is_some_and(|at| !at.alerts) || !is_armed && self.record == Record::Armed {
            return Effect::CountOnly;
        }
        let mut scopes = vec![((kind, None), self.cooldown)];
        scopes.extend(place.map(|at| ((kind, Some(at.id.clone())), at.cooldown)));
        let is_cooling = scopes.iter().any(|(key, cooldown)| {
            let since = (self.latest.get(key)).map(|latest| now.time.saturating_sub(*latest));
            since.is_some_and(|since| Some(since) < *cooldown)
        });
        if !is_armed || is_cooling {
            return Effect::HistoryOnly;
        }
        (self.latest).extend(scopes.into_iter().map(|(key, _)| (key, now.time)));
        Effect::Sent
    }

    /// Whether the camera may keep pictures and video.
    pub(crate) fn may_record(&self, now: Moment) -> bool {
        self.record == Record::Always || self.is_armed(now)
    }

    fn is_armed(&self, now: Moment) -> bool {
        !now.conditions.is_disarmed && is_within(self.active.as_ref(), now)
    }
}

fn is_within(hours: Option<&Schedule>, now: Moment) -> bool {
    (hours.zip(now.conditions.local_time)).is_none_or(|(hours, time)| hours.contains(time))
}
