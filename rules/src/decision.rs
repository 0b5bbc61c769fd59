//! An event as the rules decide it, before it is given its camera, time and number.

use std::time::SystemTime;

use uuid::Uuid;

use crate::Id;
use crate::event::{Details, Event, Kind, Position, SCHEMA, Track};

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub kind: Kind,
    pub details: Details,
    /// Its line or zone.
    pub place: Option<Id>,
    pub effect: Effect,
    /// Whether it is to be in a clip.
    pub is_recorded: bool,
}

/// Whether subscribers get an event, and whether counts and states follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    AlertAndCount,
    /// Held back by the armed switch, `active`, `direction`, `cooldown` or `min-stay`.
    CountOnly,
    /// The `zone_enter` of a stay that has lasted `min-stay`, and was counted when it began.
    AlertOnly,
    /// It is stored, and neither sent nor counted.
    HistoryOnly,
}

impl Effect {
    pub fn alerts(self) -> bool {
        matches!(self, Self::AlertAndCount | Self::AlertOnly)
    }

    pub fn counts(self) -> bool {
        matches!(self, Self::AlertAndCount | Self::CountOnly)
    }
}

impl Decision {
    /// An alert.
    pub fn plain(kind: Kind) -> Self {
        Self::counted(kind, true)
    }

    pub fn because(kind: Kind, reason: &str) -> Self {
        let mut decision = Self::plain(kind);
        decision.details.reason = Some(reason.to_owned());
        decision
    }

    /// One that is counted in any case.
    pub fn counted(kind: Kind, is_alert: bool) -> Self {
        Self {
            kind,
            details: Details::default(),
            place: None,
            effect: match is_alert {
                true => Effect::AlertAndCount,
                false => Effect::CountOnly,
            },
            is_recorded: false,
        }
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
            stream_time: (at.time.as_secs_f64() * 1e3).round() / 1e3,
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
