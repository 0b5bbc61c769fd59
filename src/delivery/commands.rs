//! What subscribers ask of the daemon.

use uuid::Uuid;

use super::Delivery;
use super::message::{Class, Message};
use super::payloads::SnapshotReply;

/// Each costs a read of the disk, and the memory of a picture until that is sent.
const MAX_OPEN_REQUESTS: usize = 16;
const NO_CAMERA: &str = "there is no such camera";

/// `levels` are the topic's, from the camera's name on. The error says why it is ignored.
pub(super) fn obey(
    delivery: &Delivery,
    levels: &[&str],
    payload: &str,
    retained: bool,
) -> Result<(), &'static str> {
    match *levels {
        // Somebody takes a retained command off the broker.
        _ if payload.is_empty() => Ok(()),
        [camera, "armed", "set"] => arm(delivery, camera, payload),
        // It would be repeated at each connection, which only the switch can bear.
        _ if retained => Err("it is retained"),
        [camera, "lines", line, "reset"] => (delivery.log.reset_line(camera, line))
            .then(|| log::info!(camera; "the totals of {camera}'s line {line} are reset"))
            .ok_or("there is no such line"),
        [camera, "event_snapshot", "get"] => request_snapshot(delivery, camera, payload),
        _ => Err("it is no command"),
    }
}

fn arm(delivery: &Delivery, camera: &str, payload: &str) -> Result<(), &'static str> {
    let armed = match payload.to_ascii_uppercase().as_str() {
        "ON" => true,
        "OFF" => false,
        _ => return Err("it takes ON or OFF"),
    };
    let is_known = delivery.log.set_armed(camera, armed, "mqtt");
    is_known.then_some(()).ok_or(NO_CAMERA)
}

fn request_snapshot(delivery: &Delivery, camera: &str, payload: &str) -> Result<(), &'static str> {
    let event = payload.parse().map_err(|_| "it takes an event's id")?;
    delivery.log.summary(camera).ok_or(NO_CAMERA)?;
    let mut state = delivery.lock();
    if state.open_requests + state.replies.len() >= MAX_OPEN_REQUESTS {
        return Err("too many requests are open");
    }
    state.open_requests += 1;
    let (delivery, camera) = (delivery.clone(), camera.to_owned());
    tokio::task::spawn_blocking(move || answer(&delivery, &camera, event));
    Ok(())
}

/// Sends the event's snapshot, and then which event it shows.
fn answer(delivery: &Delivery, camera: &str, event: Uuid) {
    let found = delivery.log.snapshot(event).ok().flatten();
    let is_allowed = delivery.lock().route.sends_snapshots();
    let jpeg = found
        .filter(|it| is_allowed && it.0.camera == camera)
        .map(|it| it.1);
    let about = crate::to_json(&SnapshotReply {
        event_id: event,
        found: jpeg.is_some(),
    });
    delivery.change(|state| {
        let topic = |leaf| state.route.topics.camera(camera, leaf);
        let picture = jpeg.map(|jpeg| Message::new(Class::Reply, topic("event_snapshot"), jpeg));
        let about = Message::new(Class::Reply, topic("event_snapshot/id"), about.into_bytes());
        state.replies.extend(picture.into_iter().chain([about]));
        state.open_requests -= 1;
    });
}
