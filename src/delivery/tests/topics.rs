//! What a subscriber sees when all is well.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;

const YARD_DISCOVERY: &str = "homeassistant/device/flowsentry_box_yard/config";

#[test]
fn every_topic_has_its_payload_qos_and_retain_flag() {
    for protocol in PROTOCOLS {
        let (broker, home) = (Broker::start(), Home::new());
        let subscriber = broker.subscribe("#");
        let node = home.start(&broker.url(), protocol);
        subscriber.wait_for_state("flowsentry/box/status", "online");

        node.log.set_online(&"yard".into(), true);
        let kinds = [
            Kind::MotionStart,
            Kind::TrackStart,
            Kind::ZoneEnter,
            Kind::LineCross,
        ];
        let picture: Vec<u8> = (0..300_000u32).map(|index| (index % 251) as u8).collect();
        let decisions = kinds.map(|kind| decision(kind, 7)).to_vec();
        let sent = node.record("yard", decisions, picture.clone());
        let at = crate::event::Position {
            frame: 87,
            time: Duration::from_micros(12_430_100),
        };
        node.tracks("yard", SystemTime::UNIX_EPOCH, at, &[track(7)]);
        node.stats("test", Default::default());

        assert_eq!(received(&subscriber, "yard", 4), as_json(&sent));
        for (leaf, payload) in [
            ("status", "online"),
            ("motion", "ON"),
            ("armed", "ON"),
            ("zones/porch", r#"{"count":1}"#),
            ("lines/gate", r#"{"left_to_right":1,"right_to_left":0}"#),
        ] {
            let message = subscriber.wait_for_state(&yard(leaf), payload);
            assert_eq!((message.qos, message.retain), (1, true), "{leaf}");
        }
        let events = subscriber.wait_for_topic(&yard("events"));
        assert_eq!((events.qos, events.retain), (1, false));
        let snapshot = subscriber.wait_for_topic(&yard("snapshot"));
        assert!(snapshot.retain && snapshot.payload == picture);
        let tracks = subscriber.wait_for_topic(&yard("tracks"));
        assert_eq!((tracks.qos, tracks.retain), (0, false));
        assert_eq!(
            tracks.json(),
            json!({"time": "1970-01-01T00:00:00.000Z", "frame": 87, "stream_time": 12.43, "tracks": [track(7)]})
        );
        let stats = subscriber.wait_for_topic("flowsentry/box/stats").json();
        assert_eq!(stats["device"], "test");
        assert!(stats["outbox"]["depth"].is_u64());

        drop(node);
        let ends = &received(&subscriber, "yard", 7)[4..];
        assert_eq!(
            field(ends, "type"),
            ["zone_exit", "track_end", "motion_end"]
        );
        let latecomer = broker.subscribe("#");
        latecomer.wait_for_state("flowsentry/box/status", "offline");
        latecomer.wait_for_state(&yard("status"), "offline");
        latecomer.wait_for_state(&yard("motion"), "OFF");
        latecomer.wait_for_state(&yard("zones/porch"), r#"{"count":0}"#);
    }
}

#[test]
fn the_armed_switch_outlives_a_restart_and_only_the_history_says_who_threw_it() {
    let (broker, home) = (Broker::start(), Home::new());
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    subscriber.wait_for_state("flowsentry/box/status", "online");
    broker.publish(&yard("armed/set"), " off\r\n");
    subscriber.wait_for_state(&yard("armed"), "OFF");
    let withheld = Decision {
        effect: crate::rules::Effect::CountOnly,
        ..decision(Kind::LineCross, 1)
    };
    assert_eq!(node.record("yard", vec![withheld], *b"withheld"), []);
    drop(node);

    let node = home.start(&broker.url(), "");
    let camera = node.log.summary("yard").unwrap();
    assert_eq!(
        (camera.armed, camera.lines["gate"].left_to_right),
        (false, 1)
    );
    node.wait_for(|status| status.broker?.connected.then_some(()));
    subscriber.wait_for_state("flowsentry/box/status", "online");
    broker.publish(&yard("armed/set"), "nonsense");
    broker.publish("flowsentry/box/cameras/nowhere/armed/set", "ON");
    assert!(!node.log.set_armed("nowhere", true, "anna"));
    assert!(node.log.set_armed("yard", true, "anna") && node.log.set_armed("yard", true, "ben"));
    node.cross("yard", 1);
    assert_eq!(
        field(&received(&subscriber, "yard", 1), "type"),
        ["line_cross"]
    );
    let history = node
        .log
        .recent()
        .into_iter()
        .map(|it| json!([it.event.kind, it.event.details.by]));
    assert_eq!(
        Value::from_iter(history),
        json!([
            ["line_cross", null],
            ["armed", "anna"],
            ["disarmed", "mqtt"]
        ])
    );
    let messages = subscriber.messages();
    assert!(messages.iter().all(|it| it.topic != yard("snapshot")));
}

#[test]
fn discovery_points_at_real_topics_and_returns_when_home_assistant_starts() {
    let (broker, home) = (Broker::start(), Home::new());
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    subscriber.wait_for_state("flowsentry/box/status", "online");
    let sent = node.cross_with("yard", *b"picture");
    node.deliver();
    broker.publish(&yard("event_snapshot/get"), &sent[0].id.to_string());

    let discovery = subscriber.wait_for_topic(YARD_DISCOVERY);
    assert!(discovery.retain);
    let device = discovery.json();
    let parent = subscriber
        .wait_for_topic("homeassistant/device/flowsentry_box/config")
        .json();
    assert_eq!(device["dev"]["via_device"], parent["dev"]["ids"][0]);
    assert_eq!(device["o"]["name"], "flowsentry");
    let components = device["cmps"].as_object().unwrap();
    let texts = |key: &str| {
        components
            .values()
            .map(|c| c[key].as_str().unwrap())
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(
        texts("p"),
        [
            "binary_sensor",
            "button",
            "event",
            "image",
            "sensor",
            "switch"
        ]
        .into()
    );
    assert_eq!(texts("unique_id").len(), 15);
    for component in components.values().filter(|it| it["p"] != "button") {
        let topic = component
            .get("state_topic")
            .unwrap_or(&component["image_topic"]);
        subscriber.wait_for_topic(topic.as_str().unwrap());
    }
    let both = json!([{"topic": "flowsentry/box/status"}, {"topic": yard("status")}]);
    assert_eq!(components["motion"]["availability"], both);
    assert_eq!(components["armed"]["command_topic"], yard("armed/set"));

    broker.publish("homeassistant/status", "online");
    for topic in [YARD_DISCOVERY, &yard("motion")] {
        subscriber.wait_until("repeat", |all| {
            all.iter().filter(|m| m.topic == topic).nth(1).map(drop)
        });
    }
}

#[test]
fn what_leaves_the_config_leaves_the_broker() {
    let (broker, home) = (Broker::start(), Home::new());
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    node.event("shed", Kind::TrackStart, 3);
    node.cross("yard", 2);
    node.deliver();

    let without_line = YARD.replace("lines.gate", "# ");
    node.reconfigure(&home.config(&broker.url(), &without_line));
    assert_eq!(
        field(&received(&subscriber, "shed", 2), "type"),
        ["track_start", "track_end"]
    );
    for topic in [
        &yard("lines/gate"),
        "flowsentry/box/cameras/shed/status",
        "homeassistant/device/flowsentry_box_shed/config",
    ] {
        assert!(subscriber.wait_for_state(topic, "").retain);
    }
    let device = subscriber.wait_for_topic(YARD_DISCOVERY).json();
    assert_eq!(
        device["cmps"]["line_gate_left_to_right"],
        json!({"p": "sensor"})
    );
    assert_eq!(
        broker.log().matches(" as flowsentry-box ").count(),
        1,
        "it must not reconnect"
    );

    node.reconfigure(&home.config(&broker.url(), YARD));
    subscriber.wait_for_state(
        &yard("lines/gate"),
        r#"{"left_to_right":2,"right_to_left":0}"#,
    );
}

#[test]
fn a_reload_can_change_the_broker_and_the_prefix() {
    let (old, new, home) = (Broker::start(), Broker::start(), Home::new());
    let (at_old, at_new) = (old.subscribe("#"), new.subscribe("#"));
    let node = home.start(&old.url(), "");
    at_old.wait_for_state("flowsentry/box/status", "online");

    node.reconfigure(&home.config(
        &new.url(),
        &format!("prefix = 'farm/north/'\ndiscovery = false{YARD}"),
    ));
    node.cross("yard", 1);
    at_old.wait_for_state("flowsentry/box/status", "offline");
    at_new.wait_for_topic("farm/north/box/cameras/yard/events");
    assert!(
        at_new
            .messages()
            .iter()
            .all(|message| message.topic.starts_with("farm/north/box/"))
    );
}

#[test]
fn odd_names_stay_text_or_are_refused_by_name() {
    let (broker, home) = (Broker::start(), Home::new());
    let subscriber = broker.subscribe("#");
    let name = r#"Café "Nord" ! {{x}} $1 %c"#;
    let camera = YARD
        .replace("yard", &format!("'{name}'"))
        .replace("porch", &format!("'{name}'"));
    let node = Node::start(&home.config(&broker.url(), &camera));
    node.cross(name, 1);
    let base = format!("flowsentry/box/cameras/{name}");
    assert_eq!(
        subscriber.wait_for_topic(&format!("{base}/events")).json()["camera"],
        name
    );
    subscriber.wait_for_topic(&format!("{base}/zones/{name}"));
    broker.publish(&format!("{base}/armed/set"), "OFF");
    subscriber.wait_for_state(&format!("{base}/armed"), "OFF");

    for (keys, complaint) in [
        ("prefix = 'a/+'", "mqtt.prefix: the name \"+\""),
        ("prefix = ''", "mqtt.prefix"),
        ("prefix = '$SYS'", "mqtt.prefix"),
        (
            "discovery-prefix = 'ha#'",
            "mqtt.discovery-prefix: the name \"ha#\"",
        ),
        ("protocol = 4", "3.1.1"),
        ("keep-alive = '1s'", "mqtt.keep-alive"),
        ("outbox-size = 0", "mqtt.outbox-size"),
        ("password = 'secret'", "mqtt.username"),
        ("ca-file = 'ca.pem'", "mqtts"),
    ] {
        let error = home.try_config(&broker.url(), keys).unwrap_err();
        assert!(error.contains(complaint), "{keys}: {error}");
    }
}

#[test]
fn a_snapshot_precedes_its_event_is_sent_once_and_can_be_asked_for() {
    let (broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
    let subscriber = broker.subscribe(&yard("#"));
    let node = home.start(&gate.url(), "");
    let sent = [*b"one", *b"two"].map(|jpeg| node.cross_with("yard", jpeg).remove(0));
    gate.lead_to(Some(&broker));
    node.deliver();
    gate.hang_up();
    subscriber.wait_until("a second connection", |all| {
        all.iter()
            .filter(|m| m.topic == yard("armed"))
            .nth(1)
            .map(drop)
    });
    node.cross("yard", 1);
    received(&subscriber, "yard", 3);
    let order =
        subscriber
            .messages()
            .into_iter()
            .filter_map(|m| match m.topic.rsplit('/').next() {
                Some("snapshot") => Some(m.text()),
                Some("events") => Some(m.json()["seq"].to_string()),
                _ => None,
            });
    assert_eq!(order.collect::<Vec<_>>(), ["one", "1", "two", "2", "3"]);

    let ask = |camera: &str, id: uuid::Uuid, found: bool| {
        let topic = format!("flowsentry/box/cameras/{camera}/event_snapshot");
        let answers = broker.subscribe(&format!("{topic}/id"));
        broker.publish(&format!("{topic}/get"), &id.to_string());
        let about = answers.wait_for_topic(&format!("{topic}/id")).json();
        assert_eq!(about, json!({"event_id": id, "found": found}));
    };
    ask("yard", sent[0].id, true);
    assert!(
        !subscriber
            .wait_for_state(&yard("event_snapshot"), "one")
            .retain
    );
    ask("yard", uuid::Uuid::now_v7(), false);
    ask("shed", sent[0].id, false);
}

#[test]
fn loitering_tampering_and_a_reset_show_on_their_topics() {
    let (broker, home) = (Broker::start(), Home::new());
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    subscriber.wait_for_state(&yard("tamper"), "OFF");
    for kind in [Kind::ZoneEnter, Kind::Loiter, Kind::Tamper, Kind::LineCross] {
        node.event("yard", kind, 1);
    }
    subscriber.wait_for_state(&yard("loitering"), "ON");
    subscriber.wait_for_state(&yard("tamper"), "ON");
    node.event("yard", Kind::ZoneExit, 1);
    subscriber.wait_for_state(&yard("loitering"), "OFF");

    subscriber.wait_for_state(
        &yard("lines/gate"),
        r#"{"left_to_right":1,"right_to_left":0}"#,
    );
    broker.publish(&yard("lines/gate/reset"), "PRESS");
    subscriber.wait_for_state(
        &yard("lines/gate"),
        r#"{"left_to_right":0,"right_to_left":0}"#,
    );
    assert!(!node.log.reset_line("yard", "porch"));
}

#[test]
fn what_left_the_config_while_the_broker_was_away_is_cleared_after_a_restart() {
    let (broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    subscriber.wait_for_state("flowsentry/box/status", "online");
    let without_line = YARD.replace("lines.gate", "# ");
    node.reconfigure(&home.config(&gate.url(), &without_line));
    node.wait_for_problem();
    drop(node);

    let node = Node::start(&home.config(&broker.url(), &without_line));
    for topic in [
        &yard("lines/gate"),
        "flowsentry/box/cameras/shed/armed",
        "homeassistant/device/flowsentry_box_shed/config",
    ] {
        subscriber.wait_for_state(topic, "");
    }
    let device = subscriber.wait_for_topic(YARD_DISCOVERY).json();
    assert_eq!(device["cmps"]["line_gate_events"], json!({"p": "event"}));
    node.wait_for(|_| node.lock().latest.erasures().is_empty().then_some(()));
    node.wait_for(|_| {
        let memo: Value = node.log.memo("delivery")?;
        let retired = &memo["cameras"]["yard"]["retired"]["lines"];
        (memo["erasures"] == json!([]) && *retired == json!([])).then_some(())
    });
}
