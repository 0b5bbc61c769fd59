//! Keeps a connection to the broker, and moves the outbox and the board across it.
//!
//! A topic has one message on its way at a time. So a camera's events stay in order whatever is
//! refused or repeated, and one refused topic holds up no other.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::board::{Class, Message};
use super::failure::Failure;
use super::link::{Link, Signal, WINDOW};
use super::state::{Connection, Route, State};
use super::topics::availability;
use super::{LAST_SENDING, Shared};
use crate::config::Mqtt;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A connection that lasted this long was sound, and the pauses begin anew.
const SOUND_CONNECTION: Duration = Duration::from_secs(10);
/// How often a session looks for rests that are over and answers that are overdue.
const TICK: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(30);
/// Longer, because each try at such a topic costs the connection.
const LONGEST_REST_AFTER_HANG_UP: Duration = Duration::from_secs(600);
/// So many short connections in a row are a fault in themselves.
const FLAPPING: u32 = 3;

/// Returns when the route changes, or on a stop. Without a goodbye, the will says `offline`.
pub(super) async fn run(shared: &Shared, route: &Arc<Route>, mqtt: &Mqtt) {
    let mut sender = Sender {
        shared,
        route,
        mqtt,
        flights: Vec::new(),
        suspects: HashSet::new(),
    };
    let out_of_time = async {
        shared.wait_async(|state| state.stopping).await;
        sleep(LAST_SENDING).await;
    };
    tokio::select! {
        biased;
        () = shared.wait_async(|state| !Arc::ptr_eq(&state.route, route)) => {}
        () = out_of_time => {}
        () = sender.keep_connected() => {}
    }
}

/// A message that is on its way.
struct Flight {
    message: Message,
    /// Its id in the outbox.
    event: Option<i64>,
    /// Known once it has left.
    packet: Option<u16>,
}

struct Sender<'a> {
    shared: &'a Shared,
    route: &'a Route,
    mqtt: &'a Mqtt,
    flights: Vec<Flight>,
    /// Topics that were on their way when a connection broke. Some brokers hang up on a message
    /// that they refuse, so each of these goes alone next time, to find it.
    suspects: HashSet<String>,
}

impl Sender<'_> {
    async fn keep_connected(&mut self) {
        let (id, will) = (
            self.mqtt.client_id(&self.route.node),
            self.route.topics.node("status"),
        );
        let broker = &self.mqtt.url;
        let (mut pause, mut flaps, mut logged) = (FIRST_PAUSE, 0, String::new());
        loop {
            let problem = match Link::connect(self.mqtt, &id, Some(&will)).await {
                Ok(link) => {
                    if flaps < FLAPPING {
                        log::info!(
                            "connected to the broker {broker} with MQTT {}",
                            link.protocol()
                        );
                        logged.clear();
                    }
                    let since = Instant::now();
                    let Err(problem) = self.converse(link, flaps >= FLAPPING).await else {
                        return;
                    };
                    self.find_culprit(&problem);
                    flaps += 1;
                    if since.elapsed() >= SOUND_CONNECTION {
                        (pause, flaps) = (FIRST_PAUSE, 0);
                    }
                    if flaps >= FLAPPING {
                        format!(
                            "it keeps ending the connection; see its log and its ACL, and that no \
                             other box has the same node name or the client id {id:?}"
                        )
                    } else {
                        problem
                    }
                }
                Err(problem) => problem,
            };
            if problem != logged {
                log::warn!(
                    "no connection to the broker {broker}: {problem}. Events wait in the outbox"
                );
                logged.clone_from(&problem);
            }
            self.shared
                .change(|state| state.connection = Connection::Down(problem));
            if timeout(pause, self.shared.wait_async(|state| state.stopping))
                .await
                .is_ok()
            {
                return;
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Ends well only on a stop.
    async fn converse(&mut self, mut link: Link, flapping: bool) -> Result<(), String> {
        link.subscribe(self.route.topics.arm_command("+"));
        if let Some(discovery) = self.route.discovery() {
            link.subscribe(discovery.birth_topic());
        }
        self.shared.change(|state| {
            state.connection = Connection::Up;
            state.board.forget_live();
            state.board.repeat(&self.route.topics.node("status"));
        });
        // The broker may have come back empty. But if connections keep breaking, one of the
        // repeats may be the cause, so what it has never had gets its chance first.
        let delay = if flapping {
            SOUND_CONNECTION
        } else {
            Duration::ZERO
        };
        let mut repeat_at = Some(Instant::now() + delay);
        let mut changes = self.shared.changed_async.subscribe();
        let mut progress = Instant::now();
        loop {
            if repeat_at.take_if(|at| *at <= Instant::now()).is_some() {
                self.shared
                    .change(|state| state.board.repeat_through(Class::Snapshot));
            }
            if self.flights.is_empty() {
                progress = Instant::now();
            } else if progress.elapsed() > 2 * self.mqtt.keep_alive() {
                // Pings cannot tell when the socket is full, or when only the answers are missing.
                return Err(Failure::silent().text);
            }
            if self.send_what_fits(&link) {
                link.disconnect().await;
                return Ok(());
            }
            tokio::select! {
                signal = link.next() => {
                    if matches!(signal, Signal::Answered(..)) {
                        progress = Instant::now();
                    }
                    self.handle(signal)?;
                }
                _ = changes.changed() => {}
                () = sleep(TICK) => {}
            }
        }
    }

    /// True once the daemon is stopping and has said all that it has to say.
    fn send_what_fits(&mut self, link: &Link) -> bool {
        let mut state = self.shared.lock();
        loop {
            while let Some(flight) = self.next_flight(&state) {
                state.board.mark_sent(&flight.message);
                link.publish(&flight.message);
                self.flights.push(flight);
            }
            if !(state.stopping && state.is_flushed() && self.flights.is_empty()) {
                return false;
            }
            state.board.put_text(
                Class::NodeStatus,
                self.route.topics.node("status"),
                availability(false),
            );
            if self.next_flight(&state).is_none() {
                return true;
            }
        }
    }

    fn next_flight(&self, state: &State) -> Option<Flight> {
        // A refused topic is tried again only in a lull, since the try may cost the connection.
        let retry = || self.next_among(state, |topic| !state.holds.is_resting(topic));
        self.next_among(state, |topic| !state.holds.has(topic))
            .or_else(|| self.flights.is_empty().then(retry)?)
    }

    fn next_among(&self, state: &State, allowed: impl Fn(&str) -> bool) -> Option<Flight> {
        let flying = || self.flights.iter().map(|flight| &flight.message);
        if self.flights.len() >= WINDOW
            || flying().any(|message| self.suspects.contains(&message.topic))
        {
            return None;
        }
        let is_free =
            |topic: &str| allowed(topic) && flying().all(|message| message.topic != topic);
        // Pictures go one by one, or on a slow uplink an event would wait behind many.
        let picture_flying = flying().any(|message| message.class == Class::Snapshot);
        let latest = state.board.next(|message| {
            is_free(&message.topic) && !(picture_flying && message.class == Class::Snapshot)
        });
        let entry = state
            .outbox
            .next(|entry| is_free(&self.route.topics.events(&entry.camera)));
        let (message, event) = match entry {
            Some(entry) if latest.is_none_or(|message| message.class > Class::Event) => {
                let topic = self.route.topics.events(&entry.camera);
                let payload = Arc::clone(&entry.payload).into();
                (
                    Message {
                        class: Class::Event,
                        topic,
                        payload,
                    },
                    Some(entry.id),
                )
            }
            _ => (latest?.clone(), None),
        };
        let must_wait = self.suspects.contains(&message.topic) && !self.flights.is_empty();
        (!must_wait).then_some(Flight {
            message,
            event,
            packet: None,
        })
    }

    fn handle(&mut self, signal: Signal) -> Result<(), String> {
        match signal {
            Signal::Sent(packet) => {
                if let Some(index) = self
                    .flights
                    .iter()
                    .position(|flight| flight.packet.is_none())
                {
                    self.flights[index].packet = Some(packet);
                    if packet == 0 {
                        self.flights.remove(index);
                    }
                }
            }
            Signal::Answered(packet, answer) => {
                if let Some(index) = self
                    .flights
                    .iter()
                    .position(|flight| flight.packet == Some(packet))
                {
                    let flight = self.flights.remove(index);
                    self.suspects.remove(&flight.message.topic);
                    match answer {
                        Ok(()) => self.accepted(&flight),
                        Err(reason) => self.refused(&flight.message, &reason, LONGEST_REST),
                    }
                }
            }
            Signal::Received {
                topic,
                payload,
                retained,
            } => self.obey(&topic, payload.trim(), retained),
            Signal::SubscriptionRefused => log::warn!(
                "the broker refuses a subscription; its ACL must allow reading {} and, for \
                 discovery, {}/status",
                self.route.topics.arm_command("+"),
                self.mqtt.discovery_prefix
            ),
            Signal::Failed(failure) => return Err(failure.text),
            Signal::Connected | Signal::Disconnected => {}
        }
        Ok(())
    }

    fn accepted(&self, Flight { message, event, .. }: &Flight) {
        let was_refused = self.shared.change(|state| {
            if let Some(id) = event {
                state.outbox.acknowledge(*id);
            } else if message.class == Class::Erase {
                state.board.forget(message);
            }
            state.holds.lift(&message.topic)
        });
        if was_refused {
            log::info!("the broker accepts {} again", message.topic);
        }
    }

    fn refused(&self, message: &Message, reason: &str, longest_rest: Duration) {
        let is_news = self.shared.change(|state| {
            match message.class {
                Class::Erase | Class::Snapshot => state.board.forget(message),
                _ => state.board.repeat(&message.topic),
            }
            state.holds.refuse(&message.topic, reason, longest_rest)
        });
        if is_news {
            let kept = if message.class == Class::Event {
                ". Its events stay in the outbox"
            } else {
                ""
            };
            log::error!("the broker refuses {}: {reason}{kept}", message.topic);
        }
    }

    /// A suspect that was alone on its way when the connection broke again counts as refused.
    fn find_culprit(&mut self, problem: &str) {
        let flights = std::mem::take(&mut self.flights);
        for flight in &flights {
            self.shared.lock().board.repeat(&flight.message.topic);
        }
        if let [Flight { message, .. }] = &flights[..]
            && self.suspects.contains(&message.topic)
        {
            let reason =
                format!("each time it is sent, {problem}; check the broker's ACL and size limit");
            self.refused(message, &reason, LONGEST_REST_AFTER_HANG_UP);
        }
        let answerable = flights
            .into_iter()
            .filter(|flight| flight.message.class != Class::Live);
        self.suspects
            .extend(answerable.map(|flight| flight.message.topic));
    }

    fn obey(&self, topic: &str, payload: &str, retained: bool) {
        let Some(camera) = self.route.topics.camera_to_arm(topic) else {
            // Home Assistant has started. A retained message of that is old news.
            if payload == availability(true) && !retained {
                self.shared
                    .change(|state| state.board.repeat_through(Class::NodeStatus));
            }
            return;
        };
        let armed = match payload.to_ascii_uppercase().as_str() {
            "ON" => true,
            "OFF" => false,
            // Somebody takes a retained command off the broker.
            "" => return,
            _ => return log::warn!("{topic} takes ON or OFF; the message there is ignored"),
        };
        if self.shared.change(|state| state.set_armed(camera, armed)) {
            log::info!(camera; "{camera} is {}", if armed { "armed" } else { "disarmed" });
        } else {
            log::warn!("{topic} is ignored: there is no such camera");
        }
    }
}
