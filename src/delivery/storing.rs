//! The thread that waits for the disk: it writes the journal, prunes the log, and reads from it.

use std::time::{Duration, Instant};

use serde_json::json;
use uuid::Uuid;

use super::message::{Class, Message};
use super::shared::Shared;
use crate::history::{History, StoreWriter};

/// How often it looks for expired events, for requests of other processes, and at a failed disk.
const POLL: Duration = Duration::from_secs(1);
/// How often a full outbox is mentioned at most.
const DROP_REPORTS: Duration = Duration::from_secs(60);
/// A write that takes longer is reported: a dying card can hang for minutes.
const WRITE_PATIENCE: Duration = Duration::from_secs(5);
const NO_ANSWER: &str = "the disk does not answer";

/// Returns once sending has ended and the file has all there is.
pub(super) fn run(shared: &Shared, mut writer: StoreWriter, history: &History) {
    let (mut drops, mut has_more_to_prune) = (DropReport::default(), true);
    loop {
        let pause = if has_more_to_prune {
            Duration::ZERO
        } else {
            POLL
        };
        let mut state = shared.wait_at_most(pause, |state| {
            state.journal.has_changes()
                || state.sending_ended
                || !state.snapshot_requests.is_empty()
        });
        state.disk_wait = Some(Duration::ZERO);
        drop(state);
        let resets = writer.requested_resets();

        let mut state = shared.lock();
        for (id, camera, line) in &resets {
            state.reset_line(camera, line);
            state.journal.finish_resets(*id);
        }
        let (changes, last_id) = (state.journal.take_changes(), state.journal.last_id());
        let requests = std::mem::take(&mut state.snapshot_requests);
        let (is_last, dropped, limits) =
            (state.sending_ended, state.outbox.dropped, state.retention);
        drop(state);

        writer.write(changes);
        shared.change(|state| state.outbox.stored_through = last_id);
        for (camera, event) in requests {
            answer(shared, history, &camera, event);
        }
        has_more_to_prune = !is_last && writer.prune(&limits);
        let earlier_problem = shared.change(|state| {
            state.disk_wait = None;
            std::mem::replace(&mut state.disk_problem, writer.problem())
        });
        if earlier_problem.as_deref() == Some(NO_ANSWER) && writer.problem().is_none() {
            log::info!(fault = "disk"; "the disk answers again");
        }
        drops.update(dropped, is_last);
        if is_last {
            break;
        }
    }
    writer.close();
    shared.change(|state| state.storing_ended = true);
}

/// Sends the event's snapshot, and then which event it shows.
fn answer(shared: &Shared, history: &History, camera: &str, event: Uuid) {
    let logged = history.event(event).ok().flatten();
    let jpeg = (logged.filter(|logged| logged.event.camera == camera))
        .and_then(|_| history.snapshot(event).ok().flatten());
    let about = json!({"event_id": event, "found": jpeg.is_some()}).to_string();
    shared.change(|state| {
        let reply = |leaf, payload| {
            Message::new(
                Class::Reply,
                state.route.topics.camera(camera, leaf),
                payload,
            )
        };
        let picture = jpeg.map(|jpeg| reply("event_snapshot", jpeg));
        let about = reply("event_snapshot/id", about.into_bytes());
        state.replies.extend(picture.into_iter().chain([about]));
    });
}

/// Reports a write that hangs. To be called by another thread, once every `interval`.
pub(super) fn watch_disk(shared: &Shared, interval: Duration) {
    let mut state = shared.lock();
    let is_overdue = state.disk_wait.as_mut().is_some_and(|wait| {
        *wait += interval;
        *wait >= WRITE_PATIENCE
    });
    let is_news = is_overdue && state.disk_problem.replace(NO_ANSWER.to_owned()).is_none();
    drop(state);
    if is_news {
        log::warn!(
            fault = "disk";
            "{NO_ANSWER}. Events go out from memory, where a restart loses them; see dmesg"
        );
    }
}

#[derive(Default)]
struct DropReport {
    reported: u64,
    at: Option<Instant>,
}

impl DropReport {
    fn update(&mut self, dropped: u64, last: bool) {
        if dropped > self.reported
            && (last || self.at.is_none_or(|at| at.elapsed() >= DROP_REPORTS))
        {
            log::warn!(
                "the outbox is full, and has dropped its oldest events, {dropped} so far; \
                 get the broker to take them, or raise mqtt.outbox-size"
            );
            *self = Self {
                reported: dropped,
                at: Some(Instant::now()),
            };
        }
    }
}
