//! Keeps a connection to the broker, and moves events and state across it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::failure::Failure;
use super::home_assistant::HomeAssistant;
use super::link::{Link, Signal};
use super::message::Class;
use super::route::Route;
use super::topics::availability;
use super::window::{InFlight, Origin, Window};
use super::{Delivery, commands};
use crate::backoff::Backoff;
use crate::config::Mqtt;

/// How long a stop goes on sending. What is left stays in the outbox for the next start.
const LAST_SENDING: Duration = Duration::from_secs(2);
const FIRST_RECONNECT: Duration = Duration::from_millis(250);
const LONGEST_RECONNECT: Duration = Duration::from_secs(5);
/// A connection that lasted this long was sound, and the back-off begins anew.
const SOUND_CONNECTION: Duration = Duration::from_secs(10);
/// So many short connections in a row are a fault in themselves.
const FLAPPING: u32 = 3;
/// How often a connection looks at the clock: with nothing to do, and while events wait.
const IDLE_TICK: Duration = Duration::from_millis(500);
const BUSY_TICK: Duration = Duration::from_millis(50);
const LONGEST_TOPIC_RETRY: Duration = Duration::from_secs(30);
/// Longer, because each try at such a topic costs the connection.
const LONGEST_RETRY_AFTER_HANG_UP: Duration = Duration::from_secs(600);
/// A failure that lasts is logged again, in case the log left it out as a repeat.
const REMINDER: Duration = Duration::from_secs(600);

/// Returns when the route changes, or on a stop. Without a goodbye, the will says `offline`.
pub(super) async fn run(
    delivery: &Delivery,
    route: &Arc<Route>,
    mqtt: &Mqtt,
    stop: &CancellationToken,
) {
    let mut sender = Sender {
        delivery,
        stop,
        route,
        mqtt,
        window: Window::default(),
        home_assistant: HomeAssistant::default(),
    };
    let out_of_time = async {
        stop.cancelled().await;
        sleep(LAST_SENDING).await;
    };
    tokio::select! {
        biased;
        () = delivery.wait_until(|state| !Arc::ptr_eq(&state.route, route)) => {}
        () = out_of_time => {}
        () = sender.keep_connected() => {}
    }
    delivery.change(|state| {
        if let Some(Origin::Event(entry)) = sender.window.broke(state).map(|it| it.origin) {
            state.outbox.rewind(&entry.camera);
        }
    });
}

struct Sender<'a> {
    delivery: &'a Delivery,
    stop: &'a CancellationToken,
    route: &'a Route,
    mqtt: &'a Mqtt,
    window: Window,
    home_assistant: HomeAssistant,
}

impl Sender<'_> {
    async fn keep_connected(&mut self) {
        let (broker, id) = (&self.mqtt.url, self.mqtt.client_id(&self.route.node));
        let will = self.route.topics.node("status");
        let mut reconnects = Backoff::new(FIRST_RECONNECT, LONGEST_RECONNECT);
        let (mut flaps, mut logged) = (0, None::<(String, Instant)>);
        loop {
            let problem = match Link::connect(self.mqtt, &id, Some(&will)).await {
                Ok(link) => {
                    let (since, protocol) = (Instant::now(), link.protocol);
                    log::info!(fault = "broker"; "connected to the broker {broker} with MQTT {protocol}");
                    if logged.take().is_some() && self.mqtt.discovery {
                        self.home_assistant.outage_ended(since);
                    }
                    let Err(problem) = self.converse(link, flaps >= FLAPPING).await else {
                        return;
                    };
                    if let Some(culprit) = self.delivery.change(|state| self.window.broke(state)) {
                        let cure = "check the broker's ACL and size limit";
                        let reason = format!("each time it is sent, {problem}; {cure}");
                        self.refused(&culprit, &reason, LONGEST_RETRY_AFTER_HANG_UP);
                    }
                    flaps += 1;
                    if since.elapsed() >= SOUND_CONNECTION {
                        flaps = 0;
                        reconnects.reset();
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
            if (logged.as_ref()).is_none_or(|(old, at)| *old != problem || at.elapsed() >= REMINDER)
            {
                log::warn!(
                    fault = "broker";
                    "no connection to the broker {broker}: {problem}. Events wait in the outbox"
                );
                logged = Some((problem.clone(), Instant::now()));
            }
            self.delivery
                .change(|state| state.note_connection(Err(problem)));
            if timeout(reconnects.next_delay(), self.stop.cancelled())
                .await
                .is_ok()
            {
                return;
            }
        }
    }

    /// Ends well only on a stop.
    async fn converse(&mut self, mut link: Link, is_flapping: bool) -> Result<(), String> {
        self.subscriptions()
            .for_each(|filter| link.subscribe(filter));
        self.delivery.change(|state| {
            state.note_connection(Ok(()));
            // Tracks that waited for a connection are stale by the time there is one.
            state.latest.retain(|class| class != Class::Live);
            state.latest.repeat(&self.route.topics.node("status"));
        });
        // The broker may have come back empty. But if connections keep breaking, one of the
        // repeats may be the cause, so what it has never had gets its chance first.
        let delay = if is_flapping {
            SOUND_CONNECTION
        } else {
            Duration::ZERO
        };
        let mut repeat_at = Some(Instant::now() + delay);
        let mut changes = self.delivery.changed.subscribe();
        let mut progress = Instant::now();
        loop {
            let (now, is_stopping) = (Instant::now(), self.stop.is_cancelled());
            self.home_assistant.update(now);
            if repeat_at.take_if(|at| *at <= now).is_some() {
                self.delivery.change(|state| state.latest.repeat_all());
            }
            if self.window.is_empty() {
                progress = now;
            } else if now - progress > 2 * self.mqtt.keep_alive() {
                // Pings cannot tell when the socket is full, or when only the answers are missing.
                return Err(Failure::silent().text);
            }
            if self.send_what_fits(&link) {
                link.disconnect().await;
                return Ok(());
            }
            let tick = if self.delivery.lock().is_flushed() {
                IDLE_TICK
            } else {
                BUSY_TICK
            };
            tokio::select! {
                signal = link.next() => {
                    if matches!(signal, Signal::Answered(..)) {
                        progress = Instant::now();
                    }
                    self.handle(signal)?;
                }
                _ = changes.changed() => {}
                () = sleep(tick) => {}
                () = self.stop.cancelled(), if !is_stopping => {}
            }
        }
    }

    fn subscriptions(&self) -> impl Iterator<Item = String> {
        let birth = self.route.discovery().map(|it| it.birth_topic());
        self.route.topics.commands().into_iter().chain(birth)
    }

    /// True once the daemon is stopping and has said all that it has to say.
    fn send_what_fits(&mut self, link: &Link) -> bool {
        let (mut state, holds_events) = (self.delivery.lock(), self.home_assistant.holds_events());
        let is_stopping = self.stop.is_cancelled();
        state.end_tampering(is_stopping);
        while let Some(message) = self.window.admit(&mut state, holds_events) {
            link.publish(message);
        }
        if !(is_stopping && (holds_events || state.is_flushed()) && self.window.is_empty()) {
            return false;
        }
        let status = self.route.topics.node("status");
        state
            .latest
            .put(Class::NodeStatus, status, availability(false));
        let goodbye = self.window.admit(&mut state, holds_events);
        goodbye.inspect(|message| link.publish(message)).is_none()
    }

    fn handle(&mut self, signal: Signal) -> Result<(), String> {
        match signal {
            Signal::Sent(packet) => self.window.sent(packet),
            Signal::Answered(packet, answer) => {
                match (self.window.answered(packet, answer.is_ok()), answer) {
                    (Some(sent), Ok(())) => self.accepted(&sent),
                    (Some(sent), Err(reason)) => self.refused(&sent, &reason, LONGEST_TOPIC_RETRY),
                    (None, _) => {}
                }
            }
            Signal::Received {
                topic,
                payload,
                retained,
            } => match self.route.topics.camera_levels(&topic) {
                Some(levels) => {
                    if let Err(why) = commands::obey(self.delivery, &levels, &payload, retained) {
                        log::warn!("the message on {topic} is ignored: {why}");
                    }
                }
                None => self.hear_home_assistant(payload == availability(true), retained),
            },
            Signal::SubscriptionRefused => log::warn!(
                "the broker refuses a subscription; its ACL must allow reading {}",
                self.subscriptions().collect::<Vec<_>>().join(", ")
            ),
            Signal::Failed(failure) => return Err(failure.text),
            Signal::Connected | Signal::Disconnected => {}
        }
        Ok(())
    }

    fn hear_home_assistant(&mut self, is_online: bool, is_retained: bool) {
        let unheard = self.home_assistant.heard(is_online, is_retained);
        if is_online && !is_retained {
            self.delivery.change(|state| {
                state.latest.repeat_all();
                state.outbox.put_back(unheard);
            });
        }
    }

    fn accepted(&mut self, sent: &InFlight) {
        let message = &sent.message;
        let was_refused = self.delivery.change(|state| {
            match &sent.origin {
                Origin::Event(entry) if state.outbox.is_behind_another(entry) => return false,
                Origin::Event(entry) if state.acknowledge(entry) => {
                    self.home_assistant.note_delivery(entry);
                }
                Origin::Latest => state.settle_retained(message),
                Origin::Event(_) | Origin::Snapshot { .. } | Origin::Reply => {}
            }
            state.refused.clear(&message.topic)
        });
        if was_refused {
            log::info!(fault = &*message.topic; "the broker accepts {} again", message.topic);
        }
    }

    /// Events and state are tried again; a picture is given up.
    fn refused(&self, sent: &InFlight, reason: &str, retry: Duration) {
        let (message, topic) = (&sent.message, &*sent.message.topic);
        let is_news = self.delivery.change(|state| {
            match &sent.origin {
                // The refusal of the one before it has been counted.
                Origin::Event(entry) if state.outbox.is_behind_another(entry) => return false,
                Origin::Event(entry) => state.outbox.rewind(&entry.camera),
                Origin::Latest => state.latest.repeat(topic),
                Origin::Reply => state.replies.clear(),
                Origin::Snapshot { .. } => {}
            }
            state.refused.refuse(topic, reason, retry)
        });
        if is_news {
            let outcome = match message.class {
                Class::Event => ". Its events stay in the outbox",
                Class::Erase => ". It was to be cleared, which is tried again",
                _ => "",
            };
            log::error!(fault = topic; "the broker refuses {topic}: {reason}{outcome}");
        }
    }
}
