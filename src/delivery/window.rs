//! The messages in flight, and which may follow them.
//!
//! A topic has one message in flight until the broker has accepted one, so that nothing overtakes
//! a message that it refuses. After that, a camera's events fill the window.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::link::WINDOW;
use super::message::{Class, Message};
use super::state::State;
use crate::event_log::Entry;

/// More would only wait in the socket, ahead of other cameras' events.
const MAX_PICTURES: usize = 2;
/// A backlog leaves at 1,000 events a second at most, after a burst. Mosquitto queues 1,000 for a
/// subscriber that is slower than we are, and drops the rest.
const EVENT_SPACING: Duration = Duration::from_millis(1);
const BURST: Duration = Duration::from_millis(200);
/// A broker that left an event unanswered for this long may have dropped it for coming too fast.
const UNANSWERED: Duration = Duration::from_secs(3);
/// The backlog then slows down, first to under the 100 a second that AWS IoT allows, burst included.
const SLOW_SPACING: Duration = Duration::from_millis(15);
const SLOWEST_SPACING: Duration = Duration::from_millis(120);

/// Where a message came from, and goes back to if the connection breaks.
pub(super) enum Origin {
    Latest,
    Event(Entry),
    Snapshot { camera: String, before: i64 },
    Reply,
}

pub(super) struct InFlight {
    pub(super) message: Message,
    pub(super) origin: Origin,
    /// Known once it has left.
    packet: Option<u16>,
    since: Instant,
}

impl InFlight {
    fn new(message: Message, origin: Origin) -> Self {
        Self {
            message,
            origin,
            packet: None,
            since: Instant::now(),
        }
    }
}

#[derive(Default)]
pub(super) struct Window {
    in_flight: Vec<InFlight>,
    /// Topics whose latest answer on this connection was an acceptance.
    accepted: HashSet<String>,
    /// Topics that were in flight when a connection broke. Some brokers hang up on a message
    /// that they refuse, so each of these goes alone next time, to find it.
    suspects: HashSet<String>,
    /// When the events so far would have left at an even pace.
    paced_until: Option<Instant>,
    /// In place of `EVENT_SPACING`, until the backlog has left.
    slow_spacing: Option<Duration>,
}

impl Window {
    pub(super) fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// Takes the most urgent message that may go now out of the state.
    pub(super) fn admit(&mut self, state: &mut State, holds_events: bool) -> Option<&Message> {
        self.slow_spacing.take_if(|_| state.outbox.depth() == 0);
        let fresh = |topic: &str| !state.refused.has(topic);
        let rested = |topic: &str| !state.refused.is_backing_off(topic);
        // A refused topic is tried again only in a lull, since the try may cost the connection.
        let next = (self.choose(state, holds_events, fresh)).or_else(|| {
            self.is_empty()
                .then(|| self.choose(state, holds_events, rested))?
        })?;
        match &next.origin {
            Origin::Latest => state.latest.mark_sent(&next.message),
            Origin::Event(entry) => {
                state.outbox.mark_sent(entry);
                let earliest = Instant::now();
                let from = self.paced_until.map_or(earliest, |at| at.max(earliest));
                self.paced_until = Some(from + self.slow_spacing.unwrap_or(EVENT_SPACING));
            }
            Origin::Snapshot { camera, .. } => state.outbox.pop_snapshot(camera),
            Origin::Reply => drop(state.replies.pop_front()),
        }
        self.in_flight.push(next);
        self.in_flight.last().map(|it| &it.message)
    }

    fn choose(
        &self,
        state: &State,
        holds_events: bool,
        allowed: impl Fn(&str) -> bool,
    ) -> Option<InFlight> {
        let flying = || self.in_flight.iter().map(|it| &it.message);
        if self.in_flight.len() >= WINDOW || flying().any(|it| self.suspects.contains(&it.topic)) {
            return None;
        }
        let is_idle = |topic: &str| flying().all(|message| message.topic != topic);
        let is_open =
            |topic: &str| allowed(topic) && (self.accepted.contains(topic) || is_idle(topic));
        let latest = (state
            .latest
            .next(|it| allowed(&it.topic) && is_idle(&it.topic)))
        .map(|message| InFlight::new(message.clone(), Origin::Latest));
        // One by one, so that no answer names an event whose picture was refused.
        let reply = (state.replies.front())
            .filter(|next| allowed(&next.topic) && flying().all(|it| it.class != Class::Reply))
            .map(|message| InFlight::new(message.clone(), Origin::Reply));
        let queued = (!holds_events).then(|| self.choose_queued(state, is_open));
        let candidates = [latest, reply, queued.flatten()].into_iter().flatten();
        let next = candidates.min_by_key(|it| it.message.class)?;
        (self.is_empty() || !self.suspects.contains(&next.message.topic)).then_some(next)
    }

    /// A snapshot whose event is next, or else an event.
    fn choose_queued(&self, state: &State, is_open: impl Fn(&str) -> bool) -> Option<InFlight> {
        let topics = &state.route.topics;
        let pictures = self.in_flight.iter();
        let pictures = pictures
            .filter(|it| it.message.class == Class::Snapshot)
            .count();
        let mut behind_snapshot = Vec::new();
        for (camera, (before, jpeg), is_due) in state.outbox.snapshots() {
            let topic = topics.camera(camera, "snapshot");
            if !is_due && !state.refused.has(&topics.events(camera)) {
                continue;
            }
            if is_open(&topic) && pictures < MAX_PICTURES {
                let (camera, before) = (camera.to_owned(), *before);
                let message = Message {
                    lifetime: Some(state.snapshot_lifetime),
                    ..Message::new(Class::Snapshot, topic, Arc::clone(jpeg))
                };
                return Some(InFlight::new(message, Origin::Snapshot { camera, before }));
            }
            if !state.refused.has(&topic) {
                behind_snapshot.push(camera);
            }
        }
        if self
            .paced_until
            .is_some_and(|at| at > Instant::now() + BURST)
        {
            return None;
        }
        let entry = state
            .outbox
            .next(|camera| is_open(&topics.events(camera)) && !behind_snapshot.contains(&camera))?;
        let payload = Arc::clone(&entry.payload);
        let message = Message::new(Class::Event, topics.events(&entry.camera), payload);
        Some(InFlight::new(message, Origin::Event(entry.clone())))
    }

    /// The oldest message that had not left has, with this packet id; 0 if it gets no answer.
    pub(super) fn sent(&mut self, packet: u16) {
        match self.in_flight.iter().position(|it| it.packet.is_none()) {
            Some(index) if packet == 0 => drop(self.in_flight.remove(index)),
            Some(index) => self.in_flight[index].packet = Some(packet),
            None => {}
        }
    }

    pub(super) fn answered(&mut self, packet: u16, is_accepted: bool) -> Option<InFlight> {
        let index = self
            .in_flight
            .iter()
            .position(|it| it.packet == Some(packet))?;
        let answered = self.in_flight.remove(index);
        let topic = &answered.message.topic;
        self.suspects.remove(topic);
        match is_accepted {
            true => self.accepted.insert(topic.clone()),
            false => self.accepted.remove(topic),
        };
        Some(answered)
    }

    /// Returns the message that ended the connection, if a suspect was alone in flight again.
    /// Any others go back into the state.
    pub(super) fn broke(&mut self, state: &mut State) -> Option<InFlight> {
        let is_ignored =
            |it: &InFlight| it.message.class == Class::Event && it.since.elapsed() >= UNANSWERED;
        if self.in_flight.iter().any(is_ignored) {
            let slower = self
                .slow_spacing
                .map_or(SLOW_SPACING, |spacing| 2 * spacing);
            self.slow_spacing = Some(slower.min(SLOWEST_SPACING));
        }
        self.accepted.clear();
        state.replies.clear();
        if matches!(&self.in_flight[..], [only] if self.suspects.contains(&only.message.topic)) {
            return self.in_flight.pop();
        }
        for InFlight {
            message, origin, ..
        } in self.in_flight.drain(..)
        {
            match origin {
                Origin::Latest => state.latest.repeat(&message.topic),
                Origin::Event(entry) => state.outbox.rewind(&entry.camera),
                Origin::Snapshot { camera, before } => {
                    // Unless the camera has gone meanwhile.
                    if !state.latest.is_erasing(&message.topic) {
                        state.outbox.push_snapshot(&camera, before, message.payload);
                    }
                }
                Origin::Reply => {}
            }
            if message.class != Class::Live {
                self.suspects.insert(message.topic);
            }
        }
        None
    }
}
