//! One connection to the broker, the same to its user whether it speaks MQTT 5 or 3.1.1.
//!
//! It never reconnects and never sends anything twice: the outbox knows better what is missing.

use std::sync::Arc;
use std::time::Duration;

use rumqttc::v5::mqttbytes::{QoS as QoS5, v5 as packets5};
use rumqttc::{self as v3, NetworkOptions, Outgoing, QoS, TlsConfiguration, Transport, v5};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::failure::{Failure, explain3, explain5};
use super::message::{Class, Message};
use super::topics::availability;
use crate::config::{Mqtt, Protocol};

/// The most messages that the user of a link may have in flight: 640 a second to a broker that is
/// 50 ms away. An MQTT 5 broker may allow fewer.
pub(super) const WINDOW: usize = 32;
/// Room for the window, the subscriptions and the goodbye.
const REQUESTS: usize = 2 * WINDOW;
const CONNECT_SECONDS: u64 = 10;
/// Commands are a few bytes.
const MAX_INCOMING_BYTES: u32 = 1 << 20;

pub(super) enum Signal {
    Connected,
    /// The oldest publish not yet signalled has left, with this packet id; 0 if it gets no answer.
    Sent(u16),
    /// The answer to a publish: accepted, or why not.
    Answered(u16, Result<(), String>),
    SubscriptionRefused,
    Received {
        topic: String,
        /// Without the spaces at its ends.
        payload: String,
        retained: bool,
    },
    Disconnected,
    Failed(Failure),
}

enum Client {
    V5(v5::AsyncClient),
    V3(v3::AsyncClient),
}

pub(super) struct Link {
    pub(super) protocol: Protocol,
    client: Client,
    signals: mpsc::Receiver<Signal>,
    /// Polls the connection, which must not be interrupted in mid-packet.
    task: JoinHandle<()>,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

// rumqttc has an API for each version; they read alike, but share no trait.
macro_rules! common_options {
    ($api:ident, $mqtt:ident, $id:ident, $transport:ident) => {{
        let mut options = $api::MqttOptions::new($id, $mqtt.endpoint(), $mqtt.port());
        options
            .set_transport($transport)
            .set_keep_alive($mqtt.keep_alive());
        if let Some(username) = &$mqtt.username {
            options.set_credentials(
                username,
                $mqtt.password.as_ref().map_or("", |secret| secret.expose()),
            );
        }
        options
    }};
}

macro_rules! forward {
    ($events:ident, $signals:ident, $translate:ident, $explain:ident) => {
        tokio::spawn(async move {
            let error = loop {
                match $events.poll().await {
                    Ok(event) => tell(&$signals, $translate(event)).await,
                    Err(error) => break error,
                }
            };
            // Answers that were read together with the end of the connection still count.
            while let Some(event) = $events.state.events.pop_front() {
                tell(&$signals, $translate(event)).await;
            }
            tell(&$signals, Some(Signal::Failed($explain(&error)))).await;
        })
    };
}

async fn tell(signals: &mpsc::Sender<Signal>, signal: Option<Signal>) {
    if let Some(signal) = signal {
        // The receiver goes only together with this task.
        let _ = signals.send(signal).await;
    }
}

impl Link {
    /// `will` is the topic on which the broker says `offline` if the connection breaks.
    pub(super) async fn connect(mqtt: &Mqtt, id: &str, will: Option<&str>) -> Result<Self, String> {
        let first = Self::greet(mqtt, mqtt.protocol.unwrap_or(Protocol::V5), id, will).await;
        match first {
            Err(failure) if failure.greeting_rejected && mqtt.protocol.is_none() => {
                Self::greet(mqtt, Protocol::V3, id, will).await
            }
            other => other,
        }
        .map_err(|failure| failure.text)
    }

    async fn greet(
        mqtt: &Mqtt,
        protocol: Protocol,
        id: &str,
        will: Option<&str>,
    ) -> Result<Self, Failure> {
        let tls = mqtt.tls().map_err(Failure::plain)?;
        let tls = tls.map(|tls| TlsConfiguration::Rustls(Arc::new(tls)));
        let (transport, may_want) = match (tls, mqtt.is_websocket()) {
            (None, false) => (Transport::Tcp, "mqtts:// or ws://"),
            (None, true) => (Transport::Ws, "mqtt://, wss:// or a path such as /mqtt"),
            (Some(tls), false) => (
                Transport::Tls(tls),
                "mqtt:// (no TLS), mqtt.cert-file or mqtt.alpn",
            ),
            (Some(tls), true) => (
                Transport::Wss(tls),
                "ws:// (no TLS), a path such as /mqtt or mqtt.cert-file",
            ),
        };
        let mut network = NetworkOptions::new();
        network
            .set_connection_timeout(CONNECT_SECONDS)
            .set_tcp_nodelay(true);
        let (sender, signals) = mpsc::channel(REQUESTS);
        let offline = availability(false);
        let (client, task) = match protocol {
            Protocol::V5 => {
                let mut options = common_options!(v5, mqtt, id, transport);
                options
                    .set_network_options(network)
                    .set_connection_timeout(CONNECT_SECONDS)
                    .set_outgoing_inflight_upper_limit(4 * REQUESTS as u16)
                    .set_max_packet_size(Some(MAX_INCOMING_BYTES));
                if let Some(topic) = will {
                    let will =
                        packets5::LastWill::new(topic, offline, QoS5::AtLeastOnce, true, None);
                    options.set_last_will(will);
                }
                let (client, mut events) = v5::AsyncClient::new(options, REQUESTS);
                (
                    Client::V5(client),
                    forward!(events, sender, translate5, explain5),
                )
            }
            Protocol::V3 => {
                let mut options = common_options!(v3, mqtt, id, transport);
                options.set_max_packet_size(MAX_INCOMING_BYTES as usize, usize::MAX);
                if let Some(topic) = will {
                    options.set_last_will(v3::LastWill::new(
                        topic,
                        offline,
                        QoS::AtLeastOnce,
                        true,
                    ));
                }
                let (client, mut events) = v3::AsyncClient::new(options, REQUESTS);
                events.set_network_options(network);
                (
                    Client::V3(client),
                    forward!(events, sender, translate3, explain3),
                )
            }
        };
        let mut link = Self {
            protocol,
            client,
            signals,
            task,
        };
        loop {
            match link.next().await {
                Signal::Connected => return Ok(link),
                Signal::Failed(failure) if failure.greeting_rejected => {
                    let cure = format!(
                        "check the port in its address, the version of MQTT, and whether it wants {may_want}"
                    );
                    return Err(Failure {
                        text: format!("{}; {cure}", failure.text),
                        ..failure
                    });
                }
                Signal::Failed(failure) => return Err(failure),
                _ => {}
            }
        }
    }

    /// Safe to cancel.
    pub(super) async fn next(&mut self) -> Signal {
        self.signals
            .recv()
            .await
            .unwrap_or_else(|| Signal::Failed(Failure::plain("the connection has ended")))
    }

    // The requests below fail only once the connection has, and `next` tells of that.

    pub(super) fn publish(&self, message: &Message) {
        let (topic, payload) = (&message.topic, message.payload.to_vec());
        let retain = message.class.is_retained();
        let (qos5, qos3) = match message.class {
            Class::Live => (QoS5::AtMostOnce, QoS::AtMostOnce),
            _ => (QoS5::AtLeastOnce, QoS::AtLeastOnce),
        };
        match &self.client {
            Client::V5(client) => {
                let seconds = |time: Duration| time.as_secs().clamp(1, u32::MAX.into()) as u32;
                let properties = packets5::PublishProperties {
                    message_expiry_interval: message.lifetime.map(seconds),
                    ..Default::default()
                };
                let _ =
                    client.try_publish_with_properties(topic, qos5, retain, payload, properties);
            }
            Client::V3(client) => drop(client.try_publish(topic, qos3, retain, payload)),
        }
    }

    pub(super) fn subscribe(&self, filter: String) {
        match &self.client {
            Client::V5(client) => drop(client.try_subscribe(filter, QoS5::AtLeastOnce)),
            Client::V3(client) => drop(client.try_subscribe(filter, QoS::AtLeastOnce)),
        }
    }

    /// Leaves politely, so that the broker does not send the will.
    pub(super) async fn disconnect(mut self) {
        let _queued = match &self.client {
            Client::V5(client) => client.try_disconnect().is_ok(),
            Client::V3(client) => client.try_disconnect().is_ok(),
        };
        while !matches!(self.next().await, Signal::Disconnected | Signal::Failed(_)) {}
    }
}

fn outgoing(packet: Outgoing) -> Option<Signal> {
    match packet {
        Outgoing::Publish(id) => Some(Signal::Sent(id)),
        Outgoing::Disconnect => Some(Signal::Disconnected),
        _ => None,
    }
}

fn received(topic: &[u8], payload: &[u8], retained: bool) -> Signal {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Signal::Received {
        topic: text(topic),
        payload: text(payload).trim().to_owned(),
        retained,
    }
}

fn translate5(event: v5::Event) -> Option<Signal> {
    use packets5::{Packet, PubAckReason, SubscribeReasonCode};
    match event {
        v5::Event::Outgoing(packet) => outgoing(packet),
        v5::Event::Incoming(Packet::ConnAck(_)) => Some(Signal::Connected),
        v5::Event::Incoming(Packet::PubAck(ack)) => {
            let answer = match ack.reason {
                PubAckReason::Success | PubAckReason::NoMatchingSubscribers => Ok(()),
                PubAckReason::NotAuthorized => {
                    Err("not authorized; allow this topic in the broker's ACL".to_owned())
                }
                other => Err(format!("{other:?}; see the broker's log")),
            };
            Some(Signal::Answered(ack.pkid, answer))
        }
        v5::Event::Incoming(Packet::SubAck(ack)) => {
            let granted = matches!(ack.return_codes[..], [SubscribeReasonCode::Success(_)]);
            (!granted).then_some(Signal::SubscriptionRefused)
        }
        v5::Event::Incoming(Packet::Publish(publish)) => {
            Some(received(&publish.topic, &publish.payload, publish.retain))
        }
        v5::Event::Incoming(_) => None,
    }
}

fn translate3(event: v3::Event) -> Option<Signal> {
    use v3::{Packet, SubscribeReasonCode};
    match event {
        v3::Event::Outgoing(packet) => outgoing(packet),
        v3::Event::Incoming(Packet::ConnAck(_)) => Some(Signal::Connected),
        v3::Event::Incoming(Packet::PubAck(ack)) => Some(Signal::Answered(ack.pkid, Ok(()))),
        v3::Event::Incoming(Packet::SubAck(ack)) => {
            let granted = matches!(ack.return_codes[..], [SubscribeReasonCode::Success(_)]);
            (!granted).then_some(Signal::SubscriptionRefused)
        }
        v3::Event::Incoming(Packet::Publish(publish)) => Some(received(
            publish.topic.as_bytes(),
            &publish.payload,
            publish.retain,
        )),
        v3::Event::Incoming(_) => None,
    }
}
