//! Lets the host wait for the work on one buffer, and not for what was enqueued behind it.
//!
//! Markers cut the queue into batches, and a buffer remembers the last batch that used it. Once
//! that batch is done, the host reaches the buffer through a second queue. So one frame is uploaded
//! or fetched while another, or another camera's, is computed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ocl::core;

use super::buffer::Allocation;
use super::{Device, Handle, lock};
use crate::Result;

/// An older batch is waited for through the oldest marker that is kept.
const MAX_MARKERS: usize = 64;

#[derive(Default)]
pub(super) struct Batches {
    /// The number of the batch that work now joins.
    open: u64,
    /// The ends of the batches before it, the latest first.
    markers: VecDeque<Arc<Handle<core::Event>>>,
}

impl Device {
    /// Starts the enqueued work without waiting for it.
    pub fn flush(&self) -> Result<()> {
        self.close_batch(&mut lock(&self.context.batches))
    }

    fn close_batch(&self, batches: &mut Batches) -> Result<()> {
        let (none, mut marker) = (None::<core::Event>, core::Event::null());
        let done = Some(&mut marker);
        self.check(core::enqueue_marker_with_wait_list(
            self.queue(),
            none,
            done,
            None,
        ))?;
        batches.open += 1;
        batches.markers.truncate(MAX_MARKERS - 1);
        batches.markers.push_front(Arc::new(Handle::new(marker)));
        self.check(core::flush(self.queue()))
    }
}

impl Allocation {
    /// To be called after enqueueing anything that uses this memory.
    pub(super) fn note_use(&self) {
        let batches = lock(&self.device.context.batches);
        self.last_batch.store(batches.open, Ordering::Relaxed);
    }

    /// Waits for the work on this memory, and gives the queue through which to reach it.
    pub(super) fn wait_until_idle(&self) -> Result<&core::CommandQueue> {
        let device = &self.device;
        let mut batches = lock(&device.context.batches);
        let batch = self.last_batch.load(Ordering::Relaxed);
        if batch == batches.open {
            device.close_batch(&mut batches)?;
        }
        let age = (batches.open - 1 - batch) as usize;
        let marker = batches.markers[age.min(batches.markers.len() - 1)].clone();
        drop(batches);
        device.check(core::wait_for_event(&**marker))?;
        Ok(&device.context.host_queue)
    }
}
