//! Lets threads launch a frame's kernels in turn.
//!
//! A GPU driver has one lock, which each call takes. Threads that launch side by side hand it over
//! at every call, which slows them all.

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard};

use super::{Device, lock};

static DRIVER: Mutex<()> = Mutex::new(());

thread_local! {
    /// Present within [`Device::in_turn`], and filled while this thread has the turn.
    static TURN: RefCell<Option<Option<MutexGuard<'static, ()>>>> = const { RefCell::new(None) };
}

impl Device {
    /// Runs `work`, such as one frame's. From its first launch until it flushes, waits or ends,
    /// other threads within this function launch nothing, which makes many streams faster.
    pub fn in_turn<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                TURN.set(None);
            }
        }
        if self.info().is_gpu {
            TURN.set(Some(None));
        }
        let _leave = Leave;
        work()
    }
}

pub(super) fn take() {
    TURN.with_borrow_mut(|turn| {
        if let Some(guard @ None) = turn {
            *guard = Some(lock(&DRIVER));
        }
    });
}

pub(super) fn give_up() {
    TURN.with_borrow_mut(|turn| drop(turn.as_mut().map(Option::take)));
}
