//! What subscribers ask of the daemon.

use super::shared::Shared;
use super::topics::Command;

/// Each costs a read of the disk, and the memory of a picture until that is sent.
const MAX_OPEN_REQUESTS: usize = 16;

/// A retained request would be repeated at each connection, which only the switch can bear.
pub(super) fn obey(shared: &Shared, topic: &str, command: Command, payload: &str, retained: bool) {
    let outcome = match command {
        // Somebody takes a retained command off the broker.
        _ if payload.is_empty() => Ok(()),
        Command::Arm { camera } => arm(shared, camera, payload),
        _ if retained => Err("it is retained"),
        Command::Reset { camera, line } => shared
            .change(|state| state.reset_line(camera, line))
            .then(|| log::info!(camera; "the totals of {camera}'s line {line} are reset"))
            .ok_or("there is no such line"),
        Command::Snapshot { camera } => request_snapshot(shared, camera, payload),
    };
    if let Err(reason) = outcome {
        log::warn!("the message on {topic} is ignored: {reason}");
    }
}

fn arm(shared: &Shared, camera: &str, payload: &str) -> Result<(), &'static str> {
    let armed = match payload.to_ascii_uppercase().as_str() {
        "ON" => true,
        "OFF" => false,
        _ => return Err("it takes ON or OFF"),
    };
    if !shared.change(|state| state.set_armed(camera, armed)) {
        return Err("there is no such camera");
    }
    log::info!(camera; "{camera} is {}", if armed { "armed" } else { "disarmed" });
    Ok(())
}

fn request_snapshot(shared: &Shared, camera: &str, payload: &str) -> Result<(), &'static str> {
    let event = payload.parse().map_err(|_| "it takes an event's id")?;
    shared.change(|state| {
        if !state.journal.records().contains_key(camera) {
            return Err("there is no such camera");
        }
        if state.snapshot_requests.len() + state.replies.len() >= MAX_OPEN_REQUESTS {
            return Err("too many requests are open");
        }
        state.snapshot_requests.push((camera.to_owned(), event));
        Ok(())
    })
}
