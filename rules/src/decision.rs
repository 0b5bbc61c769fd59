//! An event as the rules decide it, before it is given its camera, time and number.

use std::time::{Duration, SystemTime};

use uuid::Uuid;

use crate::event::{Details, Event, Kind, Position, SCHEMA, Track};
use crate::{Footprint, Id};

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub kind: Kind,
    pub details: Details,
    /// Its line or zone.
    pub place: Option<Id>,
    pub effect: Effect,
    /// Whether it is of a type that is an alert on its camera.
    pub is_alerting: bool,
    /// For `zone_exit`, how long the track was inside.
    pub stay: Option<Duration>,
    /// For a visit's own events.
    pub footprint: Option<Footprint>,
}

/// How far an event gets. Each does all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Of a stay that has not lasted `min-stay`.
    OccupancyOnly,
    /// Held back by the armed switch, `active`, `direction` or `alert = false`.
    CountOnly,
    /// Held back by `cooldown`, or on a camera that records always. It has its picture and its clip.
    HistoryOnly,
    Sent,
}

impl Decision {
    /// One that is sent.
    pub fn plain(kind: Kind) -> Self {
        Self::new(kind, Effect::Sent)
    }

    pub fn because(kind: Kind, reason: &str) -> Self {
        let mut decision = Self::plain(kind);
        decision.details.reason = Some(reason.to_owned());
        decision
    }

    pub fn new(kind: Kind, effect: Effect) -> Self {
        Self {
            kind,
            details: Details::default(),
            place: None,
            effect,
            is_alerting: kind.can_alert(),
            stay: None,
            footprint: None,
        }
    }

    /// An alert is in a visit and has a picture, whether it is sent or only kept.
    pub fn is_alert(&self) -> bool {
        self.is_alerting && self.effect >= Effect::HistoryOnly
    }

    /// Its `seq` is 0.
    pub fn to_event(
        &self,
        id: Uuid,
        node: &str,
        camera: &str,
        time: SystemTime,
        at: Position,
    ) -> Event {
        Event {
            schema: SCHEMA,
            id,
            kind: self.kind,
            time,
            node: node.to_owned(),
            camera: camera.to_owned(),
            seq: 0,
            frame: at.frame,
            stream_time: at.stream_time(),
            details: self.details.clone(),
        }
    }

    pub(crate) fn about(mut self, track: Track) -> Self {
        self.details.track = Some(track);
        self
    }

    pub(crate) fn in_zone(mut self, id: &Id, name: &str) -> Self {
        (self.place, self.details.zone) = (Some(id.clone()), Some(name.to_owned()));
        self
    }
}
