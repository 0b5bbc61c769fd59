//! State folders that earlier releases wrote, and clocks that are wrong.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{DARK_CAMERA, DRAWING, Site, WEB, restart};
use crate::support::broker::{Broker, Gate};
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::{Daemon, seq};
use crate::support::faults::{self, YEAR_S};
use crate::support::{Scratch, footage, wait_for};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// What `state-7ccc08a` was made with, but for the cameras' sources.
const YARD: &str = "lines.gate = { from = [0.5, 1], to = [0.5, 0] }\n\
    lines.drive = { from = [0.7, 1], to = [0.7, 0] }\n";
const EVERYTHING: &str = "since=2025-01-01&step=day";

/// The release 7ccc08a saw two walks in `yard`, the second after its page had set a broker that was
/// away. The page also redrew the yard, removed `shed`, and added `front door`, which was disarmed.
fn copy_state(folder: &Scratch, camera: &str, broker: &str) {
    let mut copy = Command::new("cp");
    copy.arg("-r")
        .arg(Path::new(FIXTURES).join("state-7ccc08a"));
    assert!(copy.arg(folder.path("state")).status().unwrap().success());
    let settings = fs::read(folder.path("state/settings.json")).unwrap();
    let mut settings: Value = serde_json::from_slice(&settings).unwrap();
    settings["cameras"]["front door"]["uri"] = json!(camera);
    settings["mqtt"]["url"] = json!(broker);
    folder.write("state/settings.json", settings.to_string());
}

fn camera(site: &Site, name: &str) -> Value {
    let state = site.get("/api/state").json();
    let mut cameras = state["cameras"].as_array().unwrap().iter();
    cameras.find(|it| it["name"] == name).unwrap().clone()
}

fn crossings(site: &Site) -> Vec<Value> {
    let page = site.get("/api/events?type=line_cross").json();
    page["events"].as_array().unwrap().clone()
}

/// Of all time, or from `since`.
fn count(site: &Site, query: &str, name: &str) -> u64 {
    let rows = site.get(&format!("/api/counts?{query}")).json();
    let rows = rows
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["name"] == name);
    rows.filter_map(|row| row["count"].as_u64()).sum()
}

/// Each of so many crossings has its snapshot and its clip.
#[track_caller]
fn assert_evidence(site: &Site, expected: usize) {
    let events = wait_for("the clips' rows", || {
        Some(crossings(site)).filter(|all| all.iter().all(|event| event["clip"] == true))
    });
    assert_eq!(events.len(), expected);
    for (event, route) in events
        .iter()
        .flat_map(|it| [(it, "snapshot"), (it, "clip")])
    {
        let id = event["id"].as_str().unwrap();
        assert_eq!(site.get(&format!("/api/{route}?event={id}")).status(), 200);
    }
}

#[test]
fn the_state_folder_of_7ccc08a_opens_whole() {
    let login = Some(("viewer", "hunter2 & co"));
    let door = Camera::start(&Settings {
        login,
        ..Settings::default()
    });
    let logins = Scratch::new();
    let mut add_login = Command::new("mosquitto_passwd");
    add_login
        .args(["-c", "-b"])
        .arg(logins.path("logins"))
        .args(["owner", "s3cret"]);
    assert!(add_login.status().unwrap().success());
    let broker = Broker::with_settings(&format!(
        "password_file {}",
        logins.path("logins").display()
    ));
    let subscriber = broker.subscribe("#");
    let config = format!("{WEB}[clips]\n{DARK_CAMERA}{YARD}[cameras.shed]\nuri = 'gone.mp4'");
    let mut daemon = Daemon::start_with(&config, |_, folder| {
        copy_state(folder, &door.uri(), &broker.url())
    });
    let site = Site::of(&daemon);

    let waiting = subscriber.wait_for_event(|event| event["type"] == "line_cross");
    assert_eq!(
        (&waiting["direction_name"], &waiting["id"]),
        (&json!("in"), &crossings(&site)[0]["id"])
    );
    subscriber.wait_for_state("flowsentry/box/cameras/front door/status", "online");
    subscriber.wait_for_state("flowsentry/box/cameras/front door/armed", "OFF");
    let assert_whole = |site: &Site| {
        assert_evidence(site, 3);
        let counts = ["gate", "drive (deleted)", "porch"].map(|name| count(site, EVERYTHING, name));
        assert_eq!(counts, [2, 1, 1]);
        assert_eq!(
            camera(site, "yard")["lines"],
            json!({"gate": {"left_to_right": 2, "right_to_left": 0}})
        );
        assert_eq!(
            site.get("/api/state").json()["former_cameras"],
            json!(["shed"])
        );
        assert_eq!(
            site.get(DRAWING).json()["drawing"]["zones"]["porch"]["polygon"][0],
            json!([0.25, 0.5])
        );
        let events = site.get("/api/events?camera=yard").json();
        let numbers = Vec::from_iter(events["events"].as_array().unwrap().iter().map(seq));
        assert!(
            numbers.iter().copied().eq((1..=numbers.len() as u64).rev()),
            "{numbers:?}"
        );
    };
    assert_whole(&site);
    for (path, mode) in [
        ("", 0o700),
        ("clips/yard", 0o700),
        ("outbox.sqlite", 0o600),
        ("outbox.sqlite-wal", 0o600),
        ("overlay.json", 0o600),
    ] {
        let file = fs::metadata(daemon.folder.path("state").join(path)).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, mode, "{path}");
    }
    daemon.stop();
    assert!(!daemon.folder.path("state/settings.json").exists());
    let daemon = restart(&daemon, &config);
    let site = Site::of(&daemon);
    assert_whole(&site);

    // A clip that somebody deletes is just gone.
    fs::remove_dir_all(daemon.folder.path("state/clips/yard")).unwrap();
    let event = &crossings(&site)[0];
    assert_eq!(event["clip"], false);
    let clip = format!("/api/clip?event={}", event["id"].as_str().unwrap());
    site.get(&clip).assert_refused(404, "is kept");
}

#[test]
fn the_state_folder_of_3ca1ecb_opens_whole() {
    let daemon = Daemon::start_with(&format!("{WEB}{DARK_CAMERA}{YARD}"), |_, folder| {
        fs::create_dir(folder.path("state")).unwrap();
        for (fixture, name) in [
            ("outbox-v1.sqlite", "outbox.sqlite"),
            ("drawings-v1.json", "drawings.json"),
        ] {
            fs::copy(
                Path::new(FIXTURES).join(fixture),
                folder.path("state").join(name),
            )
            .unwrap();
        }
    });
    assert_eq!(seq(&daemon.wait_for_event("yard", "motion_end", 0)), 7);
    let site = Site::of(&daemon);
    assert_eq!(
        (crossings(&site).len(), count(&site, EVERYTHING, "gate")),
        (1, 1)
    );
    let yard = camera(&site, "yard");
    assert_eq!(
        yard["lines"],
        json!({"gate": {"left_to_right": 1, "right_to_left": 0}})
    );
    assert_eq!(yard["zones"], json!({"Côté porch": 0}));
}

#[test]
fn a_clock_ten_years_ahead_is_said_and_deletes_nothing() {
    let (gate, config) = (Gate::shut(), format!("{WEB}[clips]\n{DARK_CAMERA}{YARD}"));
    let daemon = Daemon::start_with(&config, |command, folder| {
        faults::preload(command, folder);
        faults::shift_clock(folder, 10 * YEAR_S);
        copy_state(folder, &gate.url().replace("mqtt", "rtsp"), &gate.url());
    });
    let site = Site::of(&daemon);
    daemon.wait_for_log("days since the last run, and is taken to be wrong");
    for (days, years) in [(2, 0), (3, 20)] {
        site.get("/healthz").assert_refused(503, "clock: it says");
        faults::shift_clock(&daemon.folder, years * YEAR_S + 11 * YEAR_S);
        wait_for("the jump in the log", || {
            (daemon.log().matches("while running").count() == days - 1).then_some(())
        });
        // Other limits are applied at once, before the second of these two entries is stored.
        daemon.reload(&format!("history.keep = '{days}d'\n{config}"));
        for armed in [false, true] {
            site.put("/api/armed?camera=yard", &json!(armed));
            let newest =
                || site.get("/api/events?type=armed,disarmed").json()["events"][0]["type"].take();
            wait_for("the entry", || {
                (newest() == ["disarmed", "armed"][usize::from(armed)]).then_some(())
            });
        }
        assert_evidence(&site, 3);
        assert_eq!(count(&site, EVERYTHING, "gate"), 2);
    }
}

#[test]
fn what_is_recorded_in_1970_is_kept_and_dated_once_the_clock_is_set() {
    let (scratch, broker, gate) = (Scratch::new(), Broker::start(), Gate::shut());
    let (subscriber, walk) = (broker.subscribe("#"), scratch.path("walk.mp4"));
    footage::write_walk(&walk, 10);
    let config = format!(
        "{WEB}mqtt.url = '{}'\n[clips]\n{DARK_CAMERA}[cameras.walk]\nuri = {walk:?}\n{}",
        gate.url(),
        footage::DRAWING
    );
    let began = jiff::Timestamp::now();
    let daemon = Daemon::start_with(&config, |command, folder| {
        faults::preload(command, folder);
        faults::shift_clock(folder, 3600 - began.as_second());
    });
    let site = Site::of(&daemon);
    wait_for("a clip", || {
        Some(camera(&site, "walk")["clips"].take()).filter(Value::is_object)
    });
    assert_evidence(&site, 1);
    site.get("/healthz")
        .assert_refused(503, "clock: it says 1970-01-01");

    faults::shift_clock(&daemon.folder, 0);
    let time_of = |event: &Value| {
        event["time"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    let stored = wait_for("the right date", || {
        crossings(&site).pop().filter(|it| time_of(it) > began)
    });
    assert!(
        time_of(&stored) < jiff::Timestamp::now() && !site.get("/healthz").text().contains("clock")
    );
    assert_evidence(&site, 1);
    assert_eq!(count(&site, "since=1h", "gate"), 1);
    assert_eq!(count(&site, "since=1970-01-01&until=1970-02-01", "gate"), 0);
    gate.lead_to(Some(&broker));
    let sent = subscriber.wait_for_event(|event| event["type"] == "line_cross");
    assert_eq!(sent["time"], stored["time"]);
}
