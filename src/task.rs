//! The one async runtime, and the one way to stop what runs in the background.
//!
//! Whatever waits for the network is a future on [`runtime`]. Whatever waits for a device or a disk
//! has a thread. Either is a [`Task`], and gets a [`CancellationToken`] that tells it to end.

use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;
use std::{io, thread};

use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

/// So that a long answer to the page does not hold up an alert.
const WORKER_THREADS: usize = 2;

/// It is never shut down, so a name lookup that hangs cannot hold up the exit.
pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(WORKER_THREADS)
            .thread_name("async")
            .enable_all()
            .build()
            .expect("a process that has just started can have two threads")
    });
    &RUNTIME
}

/// Waits for `work` on each of `items`, which has a thread of its own.
pub(crate) fn map_at_once<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let threads = Vec::from_iter(items.iter().map(|item| scope.spawn(|| work(item))));
        let results = threads.into_iter().map(|thread| thread.join());
        Vec::from_iter(results.map(|it| it.unwrap_or_else(|panic| resume_unwind(panic))))
    })
}

/// Dropping it asks it to stop, and does not wait.
pub(crate) struct Task<T = ()> {
    name: &'static str,
    stop: CancellationToken,
    result: Receiver<T>,
    returned: Option<T>,
}

#[derive(Debug, thiserror::Error)]
#[error("the {0} task crashed")]
pub(crate) struct Crashed(&'static str);

impl<T: Send + 'static> Task<T> {
    pub(crate) fn spawn<F>(name: &'static str, work: impl FnOnce(CancellationToken) -> F) -> Self
    where
        F: Future<Output = T> + Send + 'static,
    {
        let (task, done) = Self::new(name);
        let work = work(task.stop.clone());
        runtime().spawn(async move { done.send(work.await) });
        task
    }

    pub(crate) fn thread(
        name: &'static str,
        work: impl FnOnce(CancellationToken) -> T + Send + 'static,
    ) -> io::Result<Self> {
        let (task, done) = Self::new(name);
        let (stop, thread) = (task.stop.clone(), thread::Builder::new());
        (thread.name(name.to_owned())).spawn(move || done.send(work(stop)))?;
        Ok(task)
    }

    fn new(name: &'static str) -> (Self, mpsc::Sender<T>) {
        let (done, result) = mpsc::channel();
        let task = Self {
            name,
            stop: CancellationToken::new(),
            result,
            returned: None,
        };
        (task, done)
    }

    pub(crate) fn cancel(&self) {
        self.stop.cancel();
    }

    /// What it returned, or `None` if it still runs at `deadline`.
    pub(crate) fn wait_until(&mut self, deadline: Instant) -> Result<Option<&T>, Crashed> {
        if self.returned.is_none() {
            let patience = deadline.saturating_duration_since(Instant::now());
            self.returned = match self.result.recv_timeout(patience) {
                Err(RecvTimeoutError::Disconnected) => return Err(Crashed(self.name)),
                result => result.ok(),
            };
        }
        Ok(self.returned.as_ref())
    }

    /// The same without waiting.
    pub(crate) fn poll(&mut self) -> Result<Option<&T>, Crashed> {
        self.wait_until(Instant::now())
    }

    /// False if it still runs at `deadline`, and is left behind.
    pub(crate) fn stop_by(&mut self, deadline: Instant) -> bool {
        self.cancel();
        !matches!(self.wait_until(deadline), Ok(None))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_task_ends_when_it_is_told_to_and_a_crash_is_noticed() {
        let deadline = Instant::now() + Duration::from_secs(60);
        let mut task = Task::spawn("patient", CancellationToken::cancelled_owned);
        assert!(matches!(task.poll(), Ok(None)));
        assert!(task.stop_by(deadline));

        let doomed = [
            Task::<()>::spawn("doomed", |_| async { panic!("on purpose") }),
            Task::thread("doomed", |_| panic!("on purpose")).unwrap(),
        ];
        for mut task in doomed {
            let crash = task.wait_until(deadline).unwrap_err();
            assert!(crash.to_string().contains("doomed"));
        }
    }
}
