//! How the events of an outage leave: many at a time, and when Home Assistant listens.

use super::*;

const BIRTH: &str = "homeassistant/status";

/// Returns once the node has dealt with everything that was published before.
fn catch_up(broker: &Broker, node: &Node) {
    let armed = node.log.is_armed(&"shed".into());
    node.wait_for(|_| {
        let command = if armed { "OFF" } else { "ON" };
        broker.publish("flowsentry/box/cameras/shed/armed/set", command);
        (node.log.is_armed(&"shed".into()) != armed).then_some(())
    });
}

#[test]
fn a_backlog_fills_the_window_and_stays_in_order() {
    for protocol in PROTOCOLS {
        let (broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
        let subscriber = broker.subscribe(&yard("events"));
        let node = home.start(&gate.url(), protocol);
        let sent = node.cross("yard", 100);
        gate.set_round_trip(Duration::from_millis(400));
        gate.lead_to(Some(&broker));
        // The broker has these before the node has an answer to any but the first.
        received(&subscriber, "yard", 16);
        assert!(node.status().outbox.delivered < 15);
        node.deliver();
        received(&subscriber, "yard", 100);
        assert_eq!(subscriber.events(), as_json(&sent));
    }
}

#[test]
fn a_backlog_waits_for_a_home_assistant_that_was_there() {
    let (broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
    let subscriber = broker.subscribe("#");
    gate.lead_to(Some(&broker));
    let node = home.start(&gate.url(), "");
    subscriber.wait_for_state("flowsentry/box/status", "online");
    broker.publish(BIRTH, "online");
    catch_up(&broker, &node);

    gate.lead_to(None);
    gate.hang_up();
    node.wait_for_problem();
    let sent = node.cross("yard", 10);
    gate.lead_to(Some(&broker));
    catch_up(&broker, &node);
    subscriber.wait_for_state(
        &yard("lines/gate"),
        r#"{"left_to_right":10,"right_to_left":0}"#,
    );
    assert_eq!(
        (node.status().outbox.depth, subscriber.events().len()),
        (10, 0)
    );

    broker.publish(BIRTH, "online");
    received(&subscriber, "yard", 10);
    assert_eq!(subscriber.events(), as_json(&sent));
}

#[test]
fn a_backlog_is_repeated_for_a_home_assistant_that_was_not_known() {
    let (broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
    let node = home.start(&gate.url(), "");
    node.wait_for_problem();
    let sent = node.cross("yard", 10);
    gate.lead_to(Some(&broker));
    node.deliver();

    let assistant = broker.subscribe("#");
    broker.publish(BIRTH, "online");
    received(&assistant, "yard", 10);
    broker.publish(BIRTH, "online");
    catch_up(&broker, &node);
    node.deliver();
    assert_eq!(assistant.events(), as_json(&sent));
}

#[test]
fn a_backlog_slows_down_after_the_broker_has_left_it_unanswered() {
    let (broker, home) = (Broker::start(), Home::new());
    let subscriber = broker.subscribe(&yard("events"));
    let node = home.start(&broker.url(), "keep-alive = '5s'");
    node.cross("yard", 1);
    node.deliver();
    broker.signal("STOP");
    node.cross("yard", 200);
    node.wait_for_problem();
    broker.signal("CONT");
    received(&subscriber, "yard", 201);
    let messages = subscriber.messages();
    let [first, last] = [messages.len() - 150, messages.len() - 1].map(|at| messages[at].received);
    assert!(
        last - first > Duration::from_millis(1500),
        "over 100 a second"
    );
}
