//! A broker that is away, dies, stalls or is old.

use std::thread;

use super::*;

fn expect_state_discovery_and_commands(broker: &Broker, subscriber: &Subscriber, crossings: usize) {
    subscriber.wait_for_state("flowsentry/box/status", "online");
    subscriber.wait_for_topic("homeassistant/device/flowsentry_box_yard/config");
    let count = format!(r#"{{"left_to_right":{crossings},"right_to_left":0}}"#);
    subscriber.wait_for_state(&yard("lines/gate"), &count);
    broker.publish(&yard("armed/set"), "OFF");
    subscriber.wait_for_state(&yard("armed"), "OFF");
}

#[test]
fn a_broker_that_is_down_at_the_start_gets_everything_later() {
    let (broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
    let subscriber = broker.subscribe("#");
    let node = home.start(&gate.url(), "");
    let sent = node.cross("yard", 50);
    node.wait_for_problem();
    assert_eq!(node.backlog(), Backlog::Waiting);
    assert_eq!(node.status().outbox.depth, 50);

    gate.lead_to(Some(&broker));
    assert_eq!(received(&subscriber, "yard", 50), as_json(&sent));
    expect_state_discovery_and_commands(&broker, &subscriber, 50);
    node.deliver();
}

#[test]
fn a_broker_that_is_killed_in_traffic_and_comes_back_empty_loses_nothing() {
    for protocol in PROTOCOLS {
        let (mut broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
        let before = broker.subscribe("#");
        gate.lead_to(Some(&broker));
        let node = home.start(&gate.url(), protocol);
        let mut sent = node.cross("yard", 2000);
        before.wait_for_event(|_| true);
        gate.lead_to(None);
        broker.kill();
        sent.extend(node.cross("yard", 99));
        sent.extend(node.cross_with("yard", *b"picture"));
        node.wait_for_problem();

        broker.restart();
        let after = broker.subscribe("#");
        gate.lead_to(Some(&broker));
        node.deliver();
        let later = received(&after, "yard", 2100);
        let mut all = before.events();
        all.extend(later);
        let all = without_repeats(all);
        assert!(all == as_json(&sent), "{:?}", field(&all, "seq"));
        expect_state_discovery_and_commands(&broker, &after, 2100);
        after.wait_for_state(&yard("snapshot"), "picture");
    }
}

#[test]
fn a_stalled_broker_blocks_no_caller_and_is_noticed() {
    let stall = |protocol: &str| {
        let (broker, home) = (Broker::start(), Home::new());
        let subscriber = broker.subscribe("#");
        let node = home.start(&broker.url(), &format!("{protocol}\nkeep-alive = '5s'"));
        let mut sent = node.cross("yard", 5);
        node.deliver();

        broker.signal("STOP");
        // Far more than the socket holds. A call that blocked would never return.
        for fill in 0..20 {
            sent.extend(node.cross_with("yard", vec![fill; 4 << 20]));
            sent.extend(node.cross("yard", 4));
        }
        assert!(node.wait_for_problem().contains("does not answer"));
        assert!(node.status().outbox.depth >= 100);
        sent.extend(node.cross_with("yard", *b"latest"));

        broker.signal("CONT");
        assert_eq!(received(&subscriber, "yard", 106), as_json(&sent));
        subscriber.wait_for_state(&yard("snapshot"), "latest");
        expect_state_discovery_and_commands(&broker, &subscriber, 106);
    };
    thread::scope(|scope| {
        for protocol in PROTOCOLS {
            scope.spawn(move || stall(protocol));
        }
    });
}

#[test]
fn a_stop_does_not_wait_for_a_stalled_broker_and_keeps_the_events() {
    let (broker, home) = (Broker::start(), Home::new());
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    subscriber.wait_for_state("flowsentry/box/status", "online");
    broker.signal("STOP");
    let sent = node.cross("yard", 10);
    drop(node);
    broker.signal("CONT");
    subscriber.wait_for_state("flowsentry/box/status", "offline");

    let _node = home.start(&broker.url(), "");
    assert_eq!(received(&subscriber, "yard", 10), as_json(&sent));
}

#[test]
fn a_broker_that_knows_only_3_1_1_is_spoken_to_in_that() {
    let (broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
    gate.reject_version_5();
    gate.lead_to(Some(&broker));
    assert!(
        home.start(&gate.url(), "protocol = 5")
            .wait_for_problem()
            .contains("the version of MQTT")
    );

    let node = home.start(&gate.url(), "");
    node.cross("yard", 1);
    node.deliver();
}

#[test]
fn a_snapshot_over_the_brokers_limit_is_reported_and_holds_up_nothing() {
    for protocol in PROTOCOLS {
        let broker = Broker::with_settings("allow_anonymous true\nmax_packet_size 20000");
        let (subscriber, home) = (broker.subscribe("#"), Home::new());
        let node = home.start(&broker.url(), protocol);
        let mut sent = node.cross_with("yard", vec![0; 300_000]);
        sent.extend(node.cross("yard", 99));

        let refusal = node.wait_for(|mut status| status.outbox.refused.pop());
        assert_eq!(refusal.topic, yard("snapshot"));
        assert!(refusal.reason.contains("size limit"), "{}", refusal.reason);
        assert_eq!(received(&subscriber, "yard", 100), as_json(&sent));
        node.cross_with("yard", *b"small");
        subscriber.wait_for_state(&yard("snapshot"), "small");
        node.wait_for(|status| status.outbox.refused.is_empty().then_some(()));
    }
}
