//! Which camera is analysed next when more want the device than it can take: earliest deadline
//! first, with a later deadline for a camera that sees no movement.

use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::pipeline::TICK;

/// How long a still camera lets the others go first. It keeps two frames a second or more for as
/// long as they keep their rate, which is enough to notice that something has come.
const STILL_CAMERA_DELAY: Duration = Duration::from_millis(400);
/// One frame is scaled, one computed and one tracked at a time. More help only with more cores.
const MIN_SLOTS: usize = 3;

pub(super) struct Scheduler {
    state: Mutex<State>,
}

struct State {
    free_slots: usize,
    /// By deadline, and then by arrival.
    waiting: Vec<(Instant, Arc<Condvar>)>,
}

/// The right to analyse a frame, until it is dropped.
pub(super) struct Slot<'a>(&'a Scheduler);

impl Scheduler {
    /// All cameras share one device.
    pub(super) fn shared() -> &'static Self {
        static SHARED: LazyLock<Scheduler> = LazyLock::new(|| {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            Scheduler::new(MIN_SLOTS.max(cores / 2))
        });
        &SHARED
    }

    fn new(free_slots: usize) -> Self {
        let waiting = Vec::new();
        Self {
            state: Mutex::new(State {
                free_slots,
                waiting,
            }),
        }
    }

    /// Waits for a slot. `None` if `is_cancelled` said so first.
    pub(super) fn acquire(
        &self,
        sees_movement: bool,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Option<Slot<'_>> {
        let delay = if sees_movement {
            Duration::ZERO
        } else {
            STILL_CAMERA_DELAY
        };
        self.acquire_by(Instant::now() + delay, is_cancelled)
    }

    fn acquire_by(&self, deadline: Instant, is_cancelled: &dyn Fn() -> bool) -> Option<Slot<'_>> {
        let call = Arc::new(Condvar::new());
        let mut state = self.state.lock();
        let place = state
            .waiting
            .partition_point(|(other, _)| *other <= deadline);
        state.waiting.insert(place, (deadline, call.clone()));
        let is_turn =
            |state: &State| state.free_slots > 0 && Arc::ptr_eq(&state.waiting[0].1, &call);
        let mut has_given_up = false;
        while !has_given_up && !is_turn(&state) {
            call.wait_for(&mut state, TICK);
            has_given_up = MutexGuard::unlocked(&mut state, is_cancelled);
        }
        state
            .waiting
            .retain(|(_, other)| !Arc::ptr_eq(other, &call));
        state.free_slots -= usize::from(!has_given_up);
        state.call_next();
        (!has_given_up).then(|| Slot(self))
    }
}

impl State {
    fn call_next(&self) {
        if let Some((_, call)) = self.waiting.first().filter(|_| self.free_slots > 0) {
            call.notify_one();
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.free_slots += 1;
        state.call_next();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn movement_goes_first_and_a_still_camera_is_not_starved() {
        let (scheduler, order) = (Scheduler::new(1), Mutex::new(Vec::new()));
        let busy = scheduler
            .acquire(false, &|| false)
            .expect("a free slot is had at once");
        assert!(scheduler.acquire(true, &|| true).is_none());
        let start = Instant::now();
        let arrivals = [
            ("still", start + STILL_CAMERA_DELAY),
            ("moving", start + STILL_CAMERA_DELAY / 2),
            ("moving, much later", start + STILL_CAMERA_DELAY * 2),
        ];
        thread::scope(|scope| {
            for (before, (name, deadline)) in arrivals.into_iter().enumerate() {
                let (scheduler, order) = (&scheduler, &order);
                scope.spawn(move || {
                    let _slot = scheduler.acquire_by(deadline, &|| false);
                    order.lock().push(name);
                });
                while scheduler.state.lock().waiting.len() == before {
                    thread::sleep(Duration::from_millis(1));
                }
            }
            drop(busy);
        });
        assert_eq!(*order.lock(), ["moving", "still", "moving, much later"]);
    }
}
