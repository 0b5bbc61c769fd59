//! The thread that waits for the disk: it writes the journal's changes, and prunes the log.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::writer::Writer;
use super::{EventLog, State, Update};

/// How often it looks for a stop, expired events, requests of other processes, and at a failed disk.
const POLL: Duration = Duration::from_millis(250);
pub(super) const NO_ANSWER: &str = "the disk does not answer";

/// Returns on a stop, once the file has all there is.
pub(super) fn run(log: &EventLog, mut writer: Writer, stop: &CancellationToken) {
    let mut has_more_to_prune = true;
    loop {
        let mut state = log.0.state.lock();
        if !has_more_to_prune {
            let is_idle = |state: &mut State| state.journal.unsaved.is_empty();
            log.0.changed.wait_while_for(&mut state, is_idle, POLL);
        }
        state.writing_since = Some(state.journal.clock.vouched);
        drop(state);
        let (is_last, resets) = (stop.is_cancelled(), writer.requested_resets());

        let mut state = log.0.state.lock();
        writer.limits = state.limits;
        let journal = &mut state.journal;
        for (id, camera, line) in resets {
            journal.update(&camera, |record| record.crossings.remove(&line));
            journal.unsaved.reset_through = Some(id);
        }
        if is_last {
            journal.save_clock();
        }
        let changes = journal.take_changes();
        let (last_id, now) = (journal.last_id, journal.clock.vouched);
        drop(state);

        let has_events = !(changes.awaited.is_empty() && changes.settled.is_empty());
        writer.write(changes);
        if has_events {
            log.change(|state| state.journal.tell(Update::Stored(last_id)));
        }
        if is_last {
            return writer.close();
        }
        has_more_to_prune = writer.prune(now);
        let earlier_problem = log.change(|state| {
            state.writing_since = None;
            std::mem::replace(&mut state.disk_problem, writer.problem())
        });
        if earlier_problem.as_deref() == Some(NO_ANSWER) && writer.problem().is_none() {
            log::info!(fault = "disk"; "the disk answers again");
        }
    }
}
