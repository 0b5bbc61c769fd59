//! What must not stay on the broker.

use std::collections::BTreeMap;

use super::*;

/// The retained topics that are not cleared, once `is_ready` holds for them.
fn wait_for_retained(subscriber: &Subscriber, is_ready: impl Fn(&[String]) -> bool) {
    subscriber.wait_until("the retained topics", |messages| {
        let retained = messages.iter().filter(|message| message.retain);
        let latest = BTreeMap::from_iter(retained.map(|it| (it.topic.clone(), it.payload.len())));
        let left = Vec::from_iter(latest.into_iter().filter(|it| it.1 > 0).map(|it| it.0));
        is_ready(&left).then_some(())
    });
}

#[test]
fn another_prefix_or_no_discovery_clears_the_old_topics_and_devices() {
    let (broker, home) = (Broker::start(), Home::new());
    let subscriber = broker.subscribe("#");
    let count = |topics: &[String], words| topics.iter().filter(|it| it.contains(words)).count();
    let node = home.start(&broker.url(), "");
    node.cross_with("yard", *b"picture");
    node.deliver();
    wait_for_retained(&subscriber, |topics| count(topics, "homeassistant/") == 3);

    node.reconfigure(&home.config(&broker.url(), &format!("prefix = 'cctv'{YARD}{SHED}")));
    wait_for_retained(&subscriber, |topics| {
        count(topics, "flowsentry") == 0 && count(topics, "homeassistant/") == 3
    });
    drop(node);
    let _node = home.start(&broker.url(), "prefix = 'cctv'\ndiscovery = false");
    wait_for_retained(&subscriber, |topics| {
        count(topics, "homeassistant/") == 0 && count(topics, "cctv/box/") > 10
    });
}

#[test]
fn a_snapshot_leaves_the_broker_with_the_history() {
    for protocol in PROTOCOLS {
        let (broker, home) = (Broker::start(), Home::new());
        let subscriber = broker.subscribe("#");
        let node = home.start(
            &broker.url(),
            &format!("{protocol}\n[history]\nkeep = '1s'"),
        );
        node.cross_with("yard", *b"picture");
        subscriber.wait_for_state(&yard("snapshot"), "picture");
        node.wait_for(|_| {
            node.log.tick();
            let mut messages = subscriber.messages().into_iter();
            messages.find(|it| it.topic == yard("snapshot") && it.payload.is_empty())
        });
    }
}

#[test]
fn with_snapshots_off_no_picture_reaches_the_broker() {
    let (broker, home) = (Broker::start(), Home::new());
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    node.cross_with("yard", *b"before");
    node.deliver();
    node.reconfigure(&home.config(&broker.url(), &format!("snapshots = false{YARD}")));
    subscriber.wait_for_state(&yard("snapshot"), "");

    let event = node.cross_with("yard", *b"after").remove(0);
    received(&subscriber, "yard", 2);
    broker.publish(&yard("event_snapshot/get"), &event.id.to_string());
    assert_eq!(
        subscriber.wait_for_topic(&yard("event_snapshot/id")).json()["found"],
        false
    );
    let messages = subscriber.messages();
    assert!(messages.iter().all(|message| message.payload != b"after"));
    let device = messages
        .iter()
        .rfind(|it| it.topic.contains("yard/config"))
        .unwrap();
    assert!(!device.text().contains("image_topic"));
}
