//! `flowsentry schema`. Traffic is validated wherever a test has some: see `support::contracts`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{DARK_CAMERA, JSON, Site, WEB};
use crate::support::broker::{Broker, Gate};
use crate::support::camera::{Camera, Settings};
use crate::support::contracts::Contract;
use crate::support::daemon::Daemon;
use crate::support::footage::DRAWING;
use crate::support::{Scratch, printed_schema, wait_for};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path())
}

/// The code blocks of one language in the manual.
fn examples(language: &str) -> Vec<String> {
    let pages = files_in("docs").chain(files_in(""));
    let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let blocks = pages.flat_map(|page| {
        let text = fs::read_to_string(page).unwrap();
        let blocks = text.split("```").skip(1).step_by(2);
        Vec::from_iter(blocks.filter_map(|it| Some(it.strip_prefix(language)?.to_owned())))
    });
    blocks.collect()
}

/// `value` with one field renamed, for each of its fields that is not a table.
fn misspellings(value: &Value) -> Vec<Value> {
    let mut all = Vec::new();
    for (key, inner) in value.as_object().into_iter().flatten() {
        let mut changed = value.clone();
        if !inner.is_object() {
            changed[format!("{key}x")] = changed.as_object_mut().unwrap().remove(key).unwrap();
            all.push(changed);
            continue;
        }
        for misspelt in misspellings(inner) {
            changed[key] = misspelt;
            all.push(changed.clone());
        }
    }
    all
}

#[test]
fn the_configs_schema_takes_every_config_and_no_misspelt_key() {
    let schema = Contract::new(printed_schema("config"));
    let fixtures = files_in("tests/fixtures").map(|folder| folder.join("config.toml"));
    let files = (fixtures.chain(files_in("etc")))
        .filter(|path| path.is_file() && path.extension().is_some_and(|it| it == "toml"));
    let mut configs = examples("toml");
    configs.extend(files.map(|path| fs::read_to_string(path).unwrap()));
    let mut refused = 0;
    for text in &configs {
        let config: Value = toml::from_str(text).unwrap();
        assert_eq!(schema.validate(&[], &config), Ok(()));
        for misspelt in misspellings(&config) {
            assert!(schema.validate(&[], &misspelt).is_err(), "{misspelt}");
            refused += 1;
        }
    }
    assert!(refused > 50, "only {refused} keys were found");
    for faulty in [
        json!({"camera": {}}),
        json!({"cameras": {"yard": {"rotate": 45}}}),
        json!({"cameras": {"yard": {"stereo": {"quality": "best"}}}}),
        json!({"cameras": {"yard": {"lines": {"gate": {"from": [0, 0], "to": [640, 360]}}}}}),
    ] {
        assert!(schema.validate(&[], &faulty).is_err(), "{faulty}");
    }
}

#[test]
fn the_manuals_event_is_valid_and_not_with_any_field_renamed() {
    let examples = examples("json");
    let event = examples.iter().find(|it| it.contains(r#"{"schema":1"#));
    let event = event.unwrap().replace("...", "0000-7000-8000-000000000000");
    let mut event: Value = serde_json::from_str(&event).unwrap();
    let strict = Contract::strict("events");
    assert_eq!(strict.validate(&[], &event), Ok(()));
    let renamed = misspellings(&event);
    assert!(renamed.len() > 10 && renamed.iter().all(|it| strict.validate(&[], it).is_err()));

    event["of_a_later_release"] = json!(1);
    assert!(strict.validate(&[], &event).is_err());
    let published = Contract::new(printed_schema("events"));
    assert_eq!(published.validate(&[], &event), Ok(()));
}

#[test]
fn the_manuals_openapi_file_is_current() {
    let committed = fs::read(Path::new(ROOT).join("docs/openapi.json")).unwrap();
    let document = printed_schema("openapi");
    assert!(
        serde_json::from_slice::<Value>(&committed).unwrap() == document,
        "run: target/quick/flowsentry schema openapi >docs/openapi.json"
    );
    // schemars numbers a second type of one name, and a client's classes would get those names.
    for name in document["components"]["schemas"]
        .as_object()
        .unwrap()
        .keys()
    {
        assert!(!name.ends_with(char::is_numeric), "{name}");
    }
}

/// Other tests reach these through a browser, whose requests are not validated.
#[test]
fn routes_that_only_the_page_uses_keep_their_contracts() {
    let (broker, no_model) = (Broker::start(), Gate::shut());
    let source = no_model.url().replace("mqtt:", "http:");
    let daemon = Daemon::start(&format!(
        "{WEB}model-source.url = '{source}'\n{DARK_CAMERA}{DRAWING}"
    ));
    let site = Site::of(&daemon);
    for (method, route, body, status) in [
        ("PUT", "armed?camera=yard", json!(false), 204),
        ("PUT", "snooze", json!({"for": "2h"}), 204),
        ("PUT", "timezone", json!({"timezone": "Europe/Berlin"}), 204),
        (
            "PATCH",
            "storage",
            json!({"history": {"keep": "60d"}, "clips": {}}),
            200,
        ),
        ("DELETE", "totals?camera=yard&line=gate", Value::Null, 204),
        ("POST", "mqtt/test", json!({"url": broker.url()}), 204),
        ("POST", "model", json!({}), 202),
    ] {
        let reply = site.send(method, &format!("/api/{route}"), &[JSON], body.to_string());
        assert_eq!(reply.status(), status, "{route}: {}", reply.text());
    }
    assert!(site.get("/api/state").json()["snoozed_until"].is_string());
    let id = wait_for("the disarming in the history", || {
        let page = site.get("/api/events?type=disarmed").json();
        page["events"][0]["id"].as_str().map(str::to_owned)
    });
    assert_eq!(
        site.get(&format!("/api/event?event={id}")).json()["by"],
        "admin"
    );
    let backup = site.get("/api/backup");
    site.send("POST", "/api/restore", &[], backup.0.body())
        .json();
}

#[test]
#[ignore = "make test-client"]
fn a_generated_client_drives_the_daemon() {
    let (camera, broker) = (Camera::start(&Settings::default()), Broker::start());
    let daemon = Daemon::start("web = { listen = '127.0.0.1:0', token = 'secret' }");
    let url = format!("http://127.0.0.1:{}", daemon.wait_for_port());
    let tools = PathBuf::from(std::env::var_os("CLIENT_TOOLS").unwrap());
    let folder = Scratch::new();
    let run = |command: &mut Command| {
        let command = command.env("PATH", &tools).env("no_proxy", "127.0.0.1");
        assert!(command.status().unwrap().success(), "{command:?}");
    };
    run(Command::new(tools.join("openapi-python-client"))
        .args(["generate", "--fail-on-warning", "--meta", "none", "--url"])
        .arg(format!("{url}/openapi.json"))
        .arg("--config")
        .arg(Path::new(ROOT).join("tests/client/generator.yaml"))
        .arg("--output-path")
        .arg(folder.path("flowsentry_client")));
    run(Command::new(tools.join("python"))
        .arg(Path::new(ROOT).join("tests/client/drive.py"))
        .args([&url, "secret", &camera.uri(), &broker.url()])
        .env("PYTHONPATH", folder.path("")));
}
