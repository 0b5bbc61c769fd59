//! The journal's part in visits: it keeps each open one's row and picture up to date.

use std::sync::Arc;

use uuid::Uuid;

use super::changes::Row;
use super::journal::Journal;
use crate::event::{Details, Kind};
use crate::history::Millis;
use crate::rules::{Decision, Effect, Footprint, Id};

/// A visit's best picture so far.
#[derive(Clone)]
pub(crate) struct Portrait {
    pub(crate) jpeg: Arc<[u8]>,
    /// Of its object.
    pub(crate) bounds: [f32; 4],
}

/// What is `None` is left as it is stored: the end that a killed daemon owed knows none of that.
#[derive(Clone, Default)]
pub(super) struct VisitRow {
    pub(super) camera: Id,
    pub(super) time: Millis,
    pub(super) vouched: Millis,
    /// The id in the log of its `visit_start`, under which its picture is stored.
    pub(super) start: Option<i64>,
    /// Of the latest of its own events.
    pub(super) details: Details,
    pub(super) is_open: bool,
    pub(super) alerted: bool,
    pub(super) footprint: Option<Footprint>,
    pub(super) bounds: Option<[f32; 4]>,
}

#[derive(Default)]
pub(super) struct OpenVisit {
    row: VisitRow,
    jpeg: Option<Arc<[u8]>>,
}

impl super::EventLog {
    /// The open visits whose starts have been sent.
    pub(crate) fn announced_visits(&self) -> Vec<Uuid> {
        let open = &self.0.state.lock().journal.open_visits;
        Vec::from_iter(open.iter().filter(|it| it.1.row.alerted).map(|it| *it.0))
    }
}

impl Journal {
    /// It may come just before the visit's start.
    pub(super) fn set_portrait(&mut self, id: Uuid, Portrait { jpeg, bounds }: Portrait) {
        for recent in self.recent.iter_mut().filter(|it| it.shows_visit(id)) {
            recent.snapshot = Some(jpeg.clone());
        }
        let visit = self.open_visits.entry(id).or_default();
        (visit.jpeg, visit.row.bounds) = (Some(jpeg.clone()), Some(bounds));
        if let Some(start) = visit.row.start {
            self.unsaved.snapshots.insert(start, jpeg);
            self.unsaved.visits.insert(id, visit.row.clone());
        }
    }

    /// Books one of a visit's own events, and returns the visit's picture.
    pub(super) fn enter_visit(
        &mut self,
        decision: &Decision,
        event: &mut Row,
    ) -> Option<Arc<[u8]>> {
        let id = decision.details.visit?;
        let OpenVisit { mut row, jpeg } = self.open_visits.remove(&id).unwrap_or_default();
        if row.start.is_none() {
            row.camera = event.subject.camera.clone();
            (row.time, row.vouched) = (event.time, event.entry.vouched);
        }
        if decision.kind == Kind::VisitStart {
            (row.start, event.snapshot) = (Some(event.entry.id), Some(event.entry.id));
            self.unsaved.snapshots.extend(row.start.zip(jpeg.clone()));
        }
        (row.details, row.footprint) = (decision.details.clone(), decision.footprint);
        row.is_open = decision.kind != Kind::VisitEnd;
        row.alerted = decision.effect == Effect::Sent;
        self.unsaved.visits.insert(id, row.clone());
        if row.is_open {
            let jpeg = jpeg.clone();
            self.open_visits.insert(id, OpenVisit { row, jpeg });
        }
        jpeg
    }
}
