//! What earlier releases offered, and every later one must.
//!
//! Each test lists facts about the present interface, and a release's facts are in
//! `tests/fixtures/interface-<version>`. Facts may be added; none may go. CONTRIBUTING.md says how
//! to record a release.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::broker::Broker;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::footage::{self, DRAWING, Scene};
use crate::support::{Scratch, built_plugin, flowsentry, printed_schema, wait_for};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
const CALIBRATION: &str = "cam0=[90 0 48; 0 90 32; 0 0 1]\ncam1=[90 0 48; 0 90 32; 0 0 1]\nbaseline=200\nwidth=96\nheight=64";

type Facts = BTreeSet<String>;

fn releases() -> Vec<PathBuf> {
    let fixtures = fs::read_dir(format!("{TESTS}/fixtures"))
        .unwrap()
        .map(Result::unwrap);
    let releases = fixtures.filter(|it| it.file_name().to_string_lossy().starts_with("interface-"));
    let releases = Vec::from_iter(releases.map(|release| release.path()));
    assert!(!releases.is_empty());
    releases
}

#[track_caller]
fn assert_nothing_is_gone(file: &str, facts: &Facts) {
    let present = Path::new(env!("CARGO_TARGET_TMPDIR")).join("interface");
    fs::create_dir_all(&present).unwrap();
    let lines = facts.iter().map(|fact| format!("{fact}\n"));
    fs::write(present.join(file), String::from_iter(lines)).unwrap();
    for release in releases() {
        let promised = fs::read_to_string(release.join(file)).unwrap();
        let gone = Vec::from_iter(promised.lines().filter(|fact| !facts.contains(*fact)));
        assert!(promised.lines().count() > 0);
        assert!(
            gone.is_empty(),
            "{release:?} promises what {present:?} lacks:\n{}",
            gone.join("\n")
        );
    }
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {complaint}");
    String::from_utf8(output.stdout).unwrap()
}

/// Notes the type of each field, under its path.
fn describe(path: &str, value: &Value, facts: &mut Facts) {
    let kind = match value {
        Value::Null => "",
        Value::Bool(_) => " is a boolean",
        Value::Number(_) => " is a number",
        Value::String(_) => " is text",
        Value::Array(items) => {
            items
                .iter()
                .for_each(|item| describe(&format!("{path}[]"), item, facts));
            " is a list"
        }
        Value::Object(fields) => {
            (fields.iter()).for_each(|(key, it)| describe(&format!("{path}.{key}"), it, facts));
            return;
        }
    };
    facts.insert(format!("{path}{kind}"));
}

#[test]
fn elements_keep_their_properties_pads_metas_and_messages() {
    let folder = Scratch::new();
    let plugin =
        std::env::var_os("FLOWSENTRY_TEST_PLUGIN").map_or_else(built_plugin, PathBuf::from);
    std::os::unix::fs::symlink(plugin, folder.path("libgstoclvision.so")).unwrap();
    // A walk, and then a hand over the lens.
    let (scene, video) = (Scene::new(), folder.path("walk.mp4"));
    footage::write_video(&video, 10, footage::PERIOD_S + 6.0, |seconds| {
        let mut frame = scene.frame(seconds);
        if seconds > footage::PERIOD_S + 1.0 {
            frame.fill(16);
        }
        frame
    });
    let printed = output_of(
        Command::new("/usr/bin/python3")
            .arg(format!("{TESTS}/all/describe_plugin.py"))
            .args([folder.write("calib.txt", CALIBRATION), video])
            .env("GST_PLUGIN_PATH", folder.path(""))
            .env("GST_REGISTRY", folder.path("registry")),
    );
    assert_nothing_is_gone("plugin.txt", &printed.lines().map(str::to_owned).collect());
}

#[test]
fn commands_keep_their_flags() {
    let mut facts = Facts::new();
    let help = output_of(flowsentry().arg("-h"));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = commands.map_while(|line| line.split_whitespace().next());
    for command in commands.filter(|command| *command != "help") {
        for line in output_of(flowsentry().args([command, "-h"])).lines() {
            let words = line.split([' ', ',']).filter(|word| !word.is_empty());
            let flags = Vec::from_iter(words.take_while(|word| word.starts_with('-')));
            facts.extend(flags.iter().map(|flag| format!("{command} takes {flag}")));
            if let Some((_, values)) = line.split_once("[possible values: ") {
                let values = values.trim_end_matches(']').split(", ");
                facts.extend(values.map(|value| format!("{command} takes {value}")));
            }
        }
    }
    assert_nothing_is_gone("commands.txt", &facts);
}

#[test]
fn a_config_with_every_key_stays_valid() {
    let folder = Scratch::new();
    folder.write("secret", "0123456789abcdef0123456789abcdef\n");
    folder.write("calib.txt", CALIBRATION);
    let request =
        "req -x509 -newkey ed25519 -nodes -subj /CN=box -keyout key.pem -out certificate.pem";
    output_of(
        Command::new("openssl")
            .args(request.split(' '))
            .current_dir(folder.path("")),
    );
    for release in releases() {
        let config = folder.write(
            "config.toml",
            fs::read(release.join("config.toml")).unwrap(),
        );
        let mut check = flowsentry();
        check.env("FLOWSENTRY__CAMERAS__YARD__MIN_SIZE", "0.003");
        let printed = output_of(check.args(["check", "--config"]).arg(config));
        assert!(
            printed.contains("lines: 1, zones: 1, ignore masks: 1"),
            "{printed}"
        );
    }
}

/// Notes each field that `schema` has, with its types and words.
fn describe_schema(path: &str, schema: &Value, root: &Value, facts: &mut Facts) {
    let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let kinds = list("type")
        .chain([&schema["type"]])
        .filter_map(Value::as_str);
    let kinds = kinds.filter(|kind| !["null", "object"].contains(kind));
    facts.extend(kinds.map(|kind| format!("{path}: {kind}")));
    facts.extend(list("enum").map(|word| format!("{path}: {word}")));
    let target = schema["$ref"]
        .as_str()
        .and_then(|it| root.pointer(&it[1..]));
    let mut parts = Vec::from_iter(list("anyOf").chain(target).map(|it| (String::new(), it)));
    parts.extend(schema.get("items").map(|it| ("[]".to_owned(), it)));
    parts.extend((schema.get("additionalProperties")).map(|it| (".*".to_owned(), it)));
    let fields = schema["properties"].as_object().into_iter().flatten();
    for (step, part) in fields.map(|(key, it)| (format!(".{key}"), it)).chain(parts) {
        describe_schema(&format!("{path}{step}"), part, root, facts);
    }
}

/// Traffic shows only some fields, and is held against these schemas by the other tests.
#[test]
fn the_schemas_keep_their_fields() {
    let mut facts = Facts::new();
    for subject in ["mqtt", "webhook", "config"] {
        let schema = printed_schema(subject);
        describe_schema(subject, &schema, &schema, &mut facts);
    }
    let api = printed_schema("openapi");
    for (path, methods) in api["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let route = format!("{} {path}", method.to_uppercase());
            let json = |part: &Value| part["content"]["application/json"]["schema"].clone();
            let mut parts = vec![("takes ".to_owned(), json(&operation["requestBody"]))];
            for parameter in operation["parameters"].as_array().unwrap() {
                let name = parameter["name"].as_str().unwrap();
                parts.push((format!("?{name}"), parameter["schema"].clone()));
            }
            for (status, reply) in operation["responses"].as_object().unwrap() {
                facts.insert(format!("{route} gives {status}"));
                parts.push(("gives ".to_owned(), json(reply)));
            }
            for (part, schema) in parts {
                describe_schema(&format!("{route} {part}"), &schema, &api, &mut facts);
            }
        }
    }
    assert_nothing_is_gone("schemas.txt", &facts);
}

#[test]
fn the_daemon_keeps_its_topics_payloads_and_routes() {
    let (camera, broker) = (Camera::start(&Settings::default()), Broker::start());
    let subscriber = broker.subscribe("#");
    let mut daemon = Daemon::start(&format!(
        "mqtt.url = '{}'\nweb = {{ listen = '127.0.0.1:0', open = true }}\n[cameras.yard]\nuri = '{}'\ntimeout = '1m'\n\
         {DRAWING}zones.porch.loiter = '300ms'",
        broker.url(),
        camera.uri(),
    ));
    let wait_for_type = |kind: &str| subscriber.wait_for_event(|event| event["type"] == kind);
    let crossing = wait_for_type("line_cross");
    for kind in ["loiter", "zone_exit", "track_end"] {
        wait_for_type(kind);
    }
    subscriber.wait_for_topic("flowsentry/box/cameras/yard/snapshot");
    let mut facts = describe_routes(&daemon, crossing["id"].as_str().unwrap());

    broker.publish("flowsentry/box/cameras/yard/armed/set", "OFF");
    subscriber.wait_for_state("flowsentry/box/cameras/yard/armed", "OFF");
    camera.hang_up();
    wait_for_type("camera_offline");
    subscriber.wait_for_topic("flowsentry/box/stats");
    daemon.stop();
    subscriber.wait_for_state("flowsentry/box/status", "offline");
    for message in subscriber.messages() {
        let topic = &message.topic;
        if topic.ends_with("/set") || !topic.starts_with(['f', 'h']) {
            continue;
        }
        facts.insert(format!(
            "{topic} has QoS {}, retain {}",
            message.qos, message.retain
        ));
        match serde_json::from_slice::<Value>(&message.payload) {
            Ok(event) if topic.ends_with("/events") => {
                describe(event["type"].as_str().unwrap(), &event, &mut facts);
            }
            // Home Assistant knows an entity by its unique id, and takes the rest as it comes.
            Ok(device) if topic.starts_with("homeassistant/") => {
                let entities = device["cmps"].as_object().unwrap().values();
                let entity =
                    |it: &Value| format!("{topic} has the {} {}", it["p"], it["unique_id"]);
                facts.extend(entities.map(entity));
            }
            Ok(value) => describe(topic, &value, &mut facts),
            Err(_) if topic.ends_with("/snapshot") => {}
            Err(_) => drop(facts.insert(format!("{topic} says {}", message.text()))),
        }
    }
    // These depend on the moment at which they were sent.
    facts.retain(|fact| !fact.contains(".cause") && !fact.contains("yard.tracks[]"));
    assert_nothing_is_gone("daemon.txt", &facts);
}

fn describe_routes(daemon: &Daemon, event: &str) -> Facts {
    let port = daemon.wait_for_port();
    let url = |route: &str| format!("http://127.0.0.1:{port}{}", route.replace("ID", event));
    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent();
    let mut facts = Facts::new();
    for route in [
        "/",
        "/healthz",
        "/metrics",
        "/api/state",
        "/api/snapshot?event=ID",
        "/api/frame?camera=yard&layer=video",
        "/api/drawing?camera=yard",
    ] {
        // A frame may take longer than one request waits.
        let mut reply = wait_for(route, || {
            agent
                .get(url(route))
                .call()
                .ok()
                .filter(|it| it.status() == 200)
        });
        let media_type = reply.body().mime_type().unwrap().to_owned();
        facts.insert(format!("GET {route} gives {media_type}"));
        let headers = reply
            .headers()
            .keys()
            .filter(|name| name.as_str().starts_with("flowsentry"));
        facts.extend(headers.map(|name| format!("GET {route} has the header {name}")));
        let body = reply.body_mut().read_to_vec().unwrap();
        if let Ok(mut value) = serde_json::from_slice::<Value>(&body) {
            // What these lists hold depends on the moment, and MQTT carries the same.
            for list in ["/events", "/cameras/0/tracks"] {
                value
                    .pointer_mut(list)
                    .and_then(Value::as_array_mut)
                    .map(Vec::clear);
            }
            describe(&format!("GET {route} "), &value, &mut facts);
        } else if route == "/metrics" {
            let text = String::from_utf8(body).unwrap();
            for (series, _) in text
                .lines()
                .filter_map(|line| line.strip_prefix("flowsentry_")?.rsplit_once(' '))
            {
                let (name, labels) = series.split_once('{').unwrap_or((series, ""));
                facts.insert(format!("metric {name}"));
                let labels = labels
                    .split("\",")
                    .filter_map(|label| label.split_once('='));
                facts.extend(
                    labels.map(|(label, _)| format!("metric {name} has the label {label}")),
                );
            }
        }
    }
    let drawing = r#"{"lines": {"gate": {"from": [0.5, 1], "to": [0.5, 0]}}, "ignore": {},
        "zones": {"porch": {"polygon": [[0.2, 0.5], [0.7, 0.5], [0.7, 1]], "loiter": "2s"}}}"#;
    for (route, body) in [
        ("/api/armed?camera=yard", "true"),
        ("/api/drawing?camera=yard", drawing),
    ] {
        let reply = agent
            .put(url(route))
            .content_type("application/json")
            .send(body);
        facts.insert(format!("PUT {route} gives {}", reply.unwrap().status()));
    }
    facts
}
