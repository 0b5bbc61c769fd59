//! Stands in for the broker when there is none: one event a line on standard output.

use std::io::{self, Write};
use std::time::Duration;

use super::shared::Shared;
use super::state::State;

/// How often the wait looks at the clock, and the longest delay after a failed write.
const RETRY: Duration = Duration::from_millis(500);

/// Returns when a broker is configured, or on a stop once nothing more can be written.
pub(super) fn run(shared: &Shared) {
    let next = |state: &State| {
        let rested = |camera: &str| {
            !state
                .refused
                .is_backing_off(&state.route.topics.events(camera))
        };
        state.outbox.next(rested).cloned()
    };
    let is_over =
        |state: &State| state.route.mqtt.is_some() || (state.stopping && state.is_flushed());
    loop {
        let state = shared.wait_at_most(RETRY, |state| is_over(state) || next(state).is_some());
        if is_over(&state) {
            return;
        }
        let Some(entry) = next(&state) else { continue };
        let topic = state.route.topics.events(&entry.camera);
        drop(state);
        match writeln!(io::stdout().lock(), "{}", entry.payload) {
            Ok(()) => shared.change(|state| {
                state.acknowledge(&entry);
                state.refused.clear(&topic);
            }),
            Err(cause) => {
                let reason = format!("cannot write to standard output: {cause}");
                if shared.change(|state| state.refused.refuse(&topic, &reason, RETRY)) {
                    log::warn!("{reason}; events stay in the outbox");
                }
            }
        }
    }
}
