//! Stands in for the broker when there is none: one event a line on standard output.

use std::io::{self, Write};
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Delivery;
use super::state::State;
use crate::event_log::Entry;

/// How often the wait looks at the clock and for a stop.
const TICK: Duration = Duration::from_millis(100);
/// The longest delay after a failed write.
const RETRY: Duration = Duration::from_millis(500);

/// Returns when a broker is configured, or on a stop once nothing more can be written.
pub(super) async fn run(delivery: &Delivery, stop: &CancellationToken) {
    let mut changes = delivery.changed.subscribe();
    let is_over =
        |state: &State| state.route.mqtt.is_some() || (stop.is_cancelled() && state.is_flushed());
    while !is_over(&delivery.lock()) {
        let Some((topic, entry)) = next(&delivery.lock()) else {
            let _ = timeout(TICK, changes.changed()).await;
            continue;
        };
        let line = entry.payload.clone();
        let written = spawn_blocking(move || writeln!(io::stdout().lock(), "{line}")).await;
        match written.unwrap_or_else(|crash| Err(crash.into())) {
            Ok(()) => delivery.change(|state| {
                state.acknowledge(&entry);
                state.refused.clear(&topic);
            }),
            Err(cause) => {
                let reason = format!("cannot write to standard output: {cause}");
                if delivery.change(|state| state.refused.refuse(&topic, &reason, RETRY)) {
                    log::warn!("{reason}; events stay in the outbox");
                }
            }
        }
    }
}

/// With the topic that it would have, under which a failure is noted.
fn next(state: &State) -> Option<(String, Entry)> {
    let topic = |camera: &str| state.route.topics.events(camera);
    let entry = (state.outbox).next(|camera| !state.refused.is_backing_off(&topic(camera)))?;
    Some((topic(&entry.camera), entry.clone()))
}
