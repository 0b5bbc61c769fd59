//! The lock around the [`State`], and how its threads wait for a change.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::watch;

use super::state::State;

pub(super) struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    pub(super) changed_async: watch::Sender<()>,
    /// The name of a thread that has panicked.
    pub(super) crashed: OnceLock<&'static str>,
}

impl Shared {
    pub(super) fn new(state: State) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
            changed_async: watch::Sender::new(()),
            crashed: OnceLock::new(),
        })
    }

    /// Nobody holds the lock across I/O, logging included.
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        self.changed_async.send_replace(());
        result
    }

    pub(super) fn wait_at_most(
        &self,
        timeout: Duration,
        ready: impl Fn(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let mut state = self.lock();
        (self.changed).wait_while_for(&mut state, |state| !ready(state), timeout);
        state
    }

    pub(super) async fn wait_async(&self, ready: impl Fn(&State) -> bool) {
        let mut changes = self.changed_async.subscribe();
        while !ready(&self.lock()) && changes.changed().await.is_ok() {}
    }

    pub(super) fn spawn(
        self: &Arc<Self>,
        name: &'static str,
        work: impl FnOnce(&Self) + Send + 'static,
    ) -> anyhow::Result<()> {
        let shared = Arc::clone(self);
        let thread = thread::Builder::new().name(name.to_owned());
        thread
            .spawn(move || {
                if catch_unwind(AssertUnwindSafe(|| work(&shared))).is_err() {
                    shared.crashed.get_or_init(|| name);
                }
            })
            .with_context(|| format!("cannot start the {name} thread"))?;
        Ok(())
    }
}
