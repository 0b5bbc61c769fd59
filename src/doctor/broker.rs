//! Logs in at the broker, and publishes one empty message.

use super::Finding::{self, Failure, Good, Warning};
use crate::config::{Config, Protocol};
use crate::delivery::probe;

pub(super) fn check(config: &Config) -> Vec<Finding> {
    let Some(mqtt) = &config.mqtt else {
        return vec![Warning(
            "none is set, so events go to standard output; add an [mqtt] table".into(),
        )];
    };
    let visit = match probe(&config.node, mqtt) {
        Ok(visit) => visit,
        Err(problem) => return vec![Failure(format!("{}: {problem}", mqtt.url))],
    };
    let publishing = match visit.answer {
        Err(reason) => Failure(format!("it refuses {}: {reason}", visit.topic)),
        Ok(()) if visit.protocol == Protocol::V3 => Warning("MQTT 3.1.1 cannot tell whether its ACL drops a message; see that a subscriber gets the events".into()),
        Ok(()) => Good(format!("it accepts {}", visit.topic)),
    };
    vec![
        Good(format!("{} answers in MQTT {}", mqtt.url, visit.protocol)),
        publishing,
    ]
}
