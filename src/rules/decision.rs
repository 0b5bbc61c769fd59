//! An event as the rules decide it, before it is given its camera, time and number.

use std::time::SystemTime;

use crate::event::{Details, Effect, Event, Kind, Position, Track};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Decision {
    pub(crate) kind: Kind,
    pub(crate) details: Details,
    pub(crate) effect: Effect,
}

impl Decision {
    pub(crate) fn plain(kind: Kind) -> Self {
        Self {
            kind,
            details: Details::default(),
            effect: Effect::default(),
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
            effect: self.effect,
            ..Event::new(self.kind, node, camera, time)
        }
    }

    /// One that is counted in any case.
    pub(super) fn counted(kind: Kind, is_alert: bool) -> Self {
        let mut decision = Self::plain(kind);
        if !is_alert {
            decision.effect = Effect::CountOnly;
        }
        decision
    }

    pub(super) fn about(mut self, track: Track) -> Self {
        self.details.track = Some(track);
        self
    }

    pub(super) fn in_zone(mut self, zone: &str) -> Self {
        self.details.zone = Some(zone.to_owned());
        self
    }
}
