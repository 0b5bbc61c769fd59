//! A short visit to the broker for `doctor`, which leaves a running daemon undisturbed.

use tokio::time::timeout;

use super::failure::Failure;
use super::link::{Link, Signal};
use super::message::{Class, Message};
use super::topics::Topics;
use crate::config::{Mqtt, Protocol};

pub(crate) struct Visit {
    pub(crate) protocol: Protocol,
    /// The topic of an empty trial message, and the broker's answer to it.
    pub(crate) topic: String,
    pub(crate) answer: Result<(), String>,
}

/// The error says why there is no connection, and what to do.
pub(crate) fn probe(node: &str, mqtt: &Mqtt) -> Result<Visit, String> {
    crate::task::runtime().block_on(visit(node, mqtt))
}

async fn visit(node: &str, mqtt: &Mqtt) -> Result<Visit, String> {
    // The daemon's own id would throw the daemon out.
    let id = format!("{}-doctor", mqtt.client_id(node));
    let mut link = Link::connect(mqtt, &id, None).await?;
    let topic = Topics::new(&mqtt.prefix, node).node("doctor");
    link.publish(&Message::new(Class::Event, topic.clone(), []));
    let answer = async {
        loop {
            match link.next().await {
                Signal::Answered(_, answer) => return answer,
                Signal::Failed(failure) => return Err(failure.text),
                _ => {}
            }
        }
    };
    let answer = timeout(mqtt.keep_alive(), answer)
        .await
        .unwrap_or_else(|_| Err(Failure::silent().text));
    let protocol = link.protocol;
    let _ = timeout(mqtt.keep_alive(), link.disconnect()).await;
    Ok(Visit {
        protocol,
        topic,
        answer,
    })
}
