//! Logins, ACLs and TLS.

use std::net::TcpListener;
use std::process::Command;

use rustls::server::Acceptor;

use super::*;
use crate::delivery::probe;

const PASSWORD: &str = "p@#%23:/?";

/// `arguments` are split at spaces.
fn run(home: &Home, program: &str, arguments: &str) {
    let output = Command::new(program)
        .args(arguments.split(' '))
        .current_dir(home.path(""))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn an_awkward_password_works_wherever_it_is_written_and_shows_nowhere() {
    let home = Home::new();
    run(
        &home,
        "mosquitto_passwd",
        &format!("-c -b logins owner {PASSWORD}"),
    );
    let broker = Broker::with_settings(&format!("password_file {}", home.path("logins").display()));
    let subscriber = broker.subscribe("#");
    fs::write(home.path("secret"), format!("\u{feff}{PASSWORD}\r\n")).unwrap();
    let inside = |password: &str| {
        broker
            .url()
            .replace("://", &format!("://owner:{password}@"))
    };

    for protocol in PROTOCOLS {
        for (url, keys) in [
            (
                broker.url(),
                format!("username = 'owner'\npassword = '{PASSWORD}'"),
            ),
            (
                broker.url(),
                "username = 'owner'\npassword-file = 'secret'".to_owned(),
            ),
            (inside(PASSWORD), String::new()),
            (inside("p%40%23%2523%3A%2F%3F"), String::new()),
        ] {
            let node = home.start(&url, &format!("{protocol}\n{keys}"));
            node.cross("yard", 1);
            node.deliver();
            assert_eq!(node.status().broker.unwrap().address, broker.url());
        }
        let node = home.start(&inside(&format!("{PASSWORD}wrong")), protocol);
        assert!(node.wait_for_problem().contains("user name and password"));
        assert!(!format!("{:?}", node.status()).contains("p@"));
    }
    assert_eq!(received(&subscriber, "yard", 8).len(), 8);
    assert!(
        subscriber
            .messages()
            .iter()
            .all(|m| !format!("{} {}", m.topic, m.text()).contains("p@"))
    );
}

#[test]
fn events_that_the_acl_denies_are_reported_and_kept_while_the_rest_flow() {
    let home = Home::new();
    let acl = home.path("acl");
    fs::write(
        &acl,
        format!("topic deny {}\ntopic flowsentry/#\n", yard("events")),
    )
    .unwrap();
    let broker =
        Broker::with_settings(&format!("allow_anonymous true\nacl_file {}", acl.display()));
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    let (denied, allowed) = (node.cross("yard", 5), node.cross("shed", 5));

    assert_eq!(received(&subscriber, "shed", 5), as_json(&allowed));
    assert_eq!(node.wait_until_settled(), Backlog::Refused);
    let outbox = node.status().outbox;
    assert_eq!((outbox.depth, outbox.dropped), (5, 0));
    for topic in [
        &yard("events"),
        "homeassistant/device/flowsentry_box/config",
    ] {
        let refusal = outbox.refused.iter().find(|refusal| refusal.topic == topic);
        assert!(refusal.unwrap().reason.contains("ACL"));
    }

    fs::write(&acl, "topic #\n").unwrap();
    broker.signal("HUP");
    assert_eq!(received(&subscriber, "yard", 5), as_json(&denied));
    subscriber.wait_for_topic("homeassistant/device/flowsentry_box/config");
    node.wait_for(|status| status.outbox.refused.is_empty().then_some(()));
}

#[test]
fn a_broker_that_hangs_up_on_a_denied_topic_still_gets_the_rest() {
    for protocol in PROTOCOLS {
        let home = Home::new();
        let acl = home.path("acl");
        fs::write(&acl, format!("topic deny {}\ntopic #\n", yard("armed"))).unwrap();
        // With no queue, Debian's Mosquitto ends the connection after a denied publish.
        let settings = "allow_anonymous true\nmax_queued_messages 0";
        let broker = Broker::with_settings(&format!("{settings}\nacl_file {}", acl.display()));
        let subscriber = broker.subscribe("#");
        let node = home.start(&broker.url(), protocol);
        let sent = node.cross("yard", 50);
        assert_eq!(received(&subscriber, "yard", 50), as_json(&sent));
    }
}

/// `ca` signs `broker` and `box`; `stranger` is another authority.
fn make_certificates(home: &Home) {
    let new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    for name in ["ca", "stranger"] {
        run(
            home,
            "openssl",
            &format!("req -x509 {new_key} -subj /CN={name} -keyout {name}.key -out {name}.pem"),
        );
    }
    fs::write(home.path("extensions"), "subjectAltName = IP:127.0.0.1\n").unwrap();
    for name in ["broker", "box"] {
        run(
            home,
            "openssl",
            &format!("req {new_key} -subj /CN={name} -keyout {name}.key -out request"),
        );
        let signer = "-CA ca.pem -CAkey ca.key -CAcreateserial -extfile extensions";
        run(
            home,
            "openssl",
            &format!("x509 -req -in request {signer} -out {name}.pem"),
        );
    }
}

#[test]
fn tls_works_with_an_own_authority_and_a_client_certificate() {
    let home = Home::new();
    make_certificates(&home);
    let as_on_windows = fs::read_to_string(home.path("ca.pem"))
        .unwrap()
        .replace('\n', "\r\n");
    fs::write(home.path("windows.pem"), format!("\u{feff}{as_on_windows}")).unwrap();
    let broker = Broker::with_settings(&format!(
        "cafile {0}ca.pem\ncertfile {0}broker.pem\nkeyfile {0}broker.key\n\
         require_certificate true\nuse_identity_as_username true",
        home.path("").display()
    ));
    let url = broker.url().replace("mqtt:", "mqtts:");
    let plain = Broker::start();
    let identity = "cert-file = 'box.pem'\nkey-file = 'box.key'";

    for protocol in PROTOCOLS {
        let subscriber = broker.subscribe(&yard("events"));
        let node = home.start(
            &url,
            &format!("{protocol}\nca-file = 'windows.pem'\n{identity}"),
        );
        let sent = node.cross("yard", 1);
        assert_eq!(received(&subscriber, "yard", sent[0].seq), as_json(&sent));
    }
    for (url, keys, cure) in [
        (
            &url,
            format!("ca-file = 'stranger.pem'\n{identity}"),
            "mqtt.ca-file",
        ),
        (&url, "ca-file = 'ca.pem'".to_owned(), "mqtt.cert-file"),
        (&broker.url(), String::new(), "mqtts://"),
        (
            &plain.url().replace("mqtt:", "mqtts:"),
            "ca-file = 'ca.pem'".to_owned(),
            "mqtt:// (no TLS)",
        ),
    ] {
        let problem = probe("box", &home.config(url, &keys).mqtt.unwrap())
            .err()
            .unwrap();
        assert!(problem.contains(cure), "{keys}: {problem}");
    }
    for (keys, complaint) in [
        ("ca-file = 'missing.pem'", "mqtt.ca-file"),
        (
            "ca-file = 'ca.key'",
            "mqtt.ca-file: it holds no certificate",
        ),
        ("cert-file = 'box.pem'", "mqtt.key-file"),
        (
            "ca-file = 'ca.pem'\ncert-file = 'box.pem'\nkey-file = 'box.pem'",
            "mqtt.key-file",
        ),
        (
            "ca-file = 'ca.pem'\ncert-file = 'box.pem'\nkey-file = 'ca.key'",
            "mqtt.cert-file",
        ),
    ] {
        let error = home.try_config(&url, keys).unwrap_err();
        assert!(error.contains(complaint), "{keys}: {error}");
    }
}

#[test]
fn a_refused_erasure_is_no_lasting_problem_and_is_tried_again() {
    let home = Home::new();
    let acl = home.path("acl");
    fs::write(
        &acl,
        format!("topic deny {}\ntopic #\n", yard("lines/gate")),
    )
    .unwrap();
    let broker =
        Broker::with_settings(&format!("allow_anonymous true\nacl_file {}", acl.display()));
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    node.wait_for(|mut status| status.outbox.refused.pop());

    node.reconfigure(&home.config(&broker.url(), SHED));
    node.wait_for(|_| node.lock().refused.has(&yard("lines/gate")).then_some(()));
    assert!(node.status().outbox.refused.is_empty());
    fs::write(&acl, "topic #\n").unwrap();
    broker.signal("HUP");
    subscriber.wait_for_state(&yard("lines/gate"), "");
}

#[test]
fn websockets_work_with_and_without_tls() {
    let home = Home::new();
    make_certificates(&home);
    let plain = "protocol websockets\nsocket_domain ipv4\nallow_anonymous true".to_owned();
    let secure = format!(
        "{plain}\ncertfile {0}broker.pem\nkeyfile {0}broker.key",
        home.path("").display()
    );
    for (scheme, settings, keys) in [("ws", plain, ""), ("wss", secure, "ca-file = 'ca.pem'")] {
        let broker = Broker::with_settings(&settings);
        let url = format!("{scheme}://127.0.0.1:{}/mqtt", broker.port());
        for protocol in PROTOCOLS {
            let subscriber = broker.subscribe("#");
            let node = home.start(&url, &format!("{protocol}\n{keys}"));
            let picture = "picture".repeat(20_000);
            let mut sent = node.cross_with("yard", picture.as_bytes());
            sent.extend(node.cross("yard", 49));
            assert_eq!(received(&subscriber, "yard", sent[49].seq), as_json(&sent));
            subscriber.wait_for_state(&yard("snapshot"), &picture);
        }
        if scheme == "wss" {
            let config = home.config(&url, "ca-file = 'stranger.pem'");
            let problem = probe("box", &config.mqtt.unwrap()).err().unwrap();
            assert!(problem.contains("mqtt.ca-file"), "{problem}");
        }
    }
    let broker = Broker::start();
    let config = home.config(&broker.url().replace("mqtt:", "ws:"), "");
    let problem = probe("box", &config.mqtt.unwrap()).err().unwrap();
    assert!(problem.contains("wants mqtt://"), "{problem}");
}

#[test]
fn alpn_is_offered_in_the_handshake() {
    let home = Home::new();
    make_certificates(&home);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("mqtts://{}", listener.local_addr().unwrap());
    for (alpn, offered) in [
        ("'x-mqtt'", &["x-mqtt"][..]),
        ("['a', 'mqtt']", &["a", "mqtt"]),
    ] {
        let node = home.start(
            &url,
            &format!("protocol = 5\nca-file = 'ca.pem'\nalpn = {alpn}"),
        );
        let (mut stream, mut acceptor) = (listener.accept().unwrap().0, Acceptor::default());
        let hello = loop {
            assert_ne!(acceptor.read_tls(&mut stream).unwrap(), 0);
            if let Some(hello) = acceptor.accept().unwrap() {
                break hello;
            }
        };
        assert!(
            hello
                .client_hello()
                .alpn()
                .unwrap()
                .eq(offered.iter().map(|name| name.as_bytes()))
        );
        drop(node);
    }
    for (url, keys, complaint) in [
        (&*url, "alpn = ''", "mqtt.alpn"),
        ("mqtt://127.0.0.1", "alpn = 'a'", "mqtts or wss"),
    ] {
        assert!(home.try_config(url, keys).unwrap_err().contains(complaint));
    }
}
