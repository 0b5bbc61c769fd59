//! A camera's retained snapshot, which must not outlast the history's own copy.

use std::sync::Arc;

use super::State;
use crate::event_log::Entry;
use crate::history::duration_millis;

impl State {
    pub(super) fn queue_snapshot(&mut self, before: &Entry, jpeg: Arc<[u8]>) {
        if !self.route.sends_snapshots() {
            return;
        }
        let camera = &before.camera;
        self.outbox.push_snapshot(camera, before.id, jpeg);
        if let Some(announced) = self.announced.get_mut(camera) {
            announced.pictured = Some(before.vouched);
            // An erasure that is still to be sent would follow this picture.
            self.latest
                .forget(&self.route.topics.camera(camera, "snapshot"));
            self.save_memo();
        }
    }

    /// MQTT 3.1.1 knows no expiry, so the daemon clears them too.
    pub(in crate::delivery) fn expire_snapshots(&mut self) {
        let oldest = self.log.vouched_now() - duration_millis(self.snapshot_lifetime);
        let is_allowed = self.route.sends_snapshots();
        let expired = self.announced.iter_mut().filter_map(|(camera, announced)| {
            (announced.pictured).take_if(|time| !is_allowed || *time < oldest)?;
            Some(camera.clone())
        });
        for camera in Vec::from_iter(expired) {
            self.outbox.clear_snapshots(&camera);
            self.erase(self.route.topics.camera(&camera, "snapshot"));
            self.save_memo();
        }
    }
}
