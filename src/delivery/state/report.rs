//! The state as it is reported: to the page, the metrics, and whoever waits for delivery.

use super::State;
use crate::delivery::status::{self, Backlog};

impl State {
    /// No event is left that could be sent now, or once it is stored.
    pub(in crate::delivery) fn is_flushed(&self) -> bool {
        let mut cameras = self.outbox.cameras();
        cameras.all(|camera| {
            self.refused
                .is_backing_off(&self.route.topics.events(camera))
        })
    }

    pub(in crate::delivery) fn backlog(&self) -> Backlog {
        let hopeless = |camera| self.refused.is_hopeless(&self.route.topics.events(camera));
        if self.outbox.depth() == 0 {
            Backlog::Delivered
        } else if self.outbox.cameras().all(hopeless) {
            Backlog::Refused
        } else {
            Backlog::Waiting
        }
    }

    pub(in crate::delivery) fn outbox_status(&self) -> status::Outbox {
        // A topic that cannot be erased costs no alert, so it is only logged.
        let refused = (self.refused.list()).filter(|it| !self.latest.is_erasing(&it.topic));
        status::Outbox {
            depth: self.outbox.depth(),
            capacity: self.outbox.capacity,
            delivered: self.outbox.delivered,
            dropped: self.outbox.dropped,
            disk_problem: self.log.disk_problem(),
            refused: refused.collect(),
        }
    }
}
