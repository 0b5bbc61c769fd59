//! Setting up cameras and the broker with no file edited.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::browser::{Browser, ENTER};
use super::{DARK_CAMERA, DRAWING, PACKAGED, Site, WEB, restart, upright};
use crate::support::broker::{Broker, Gate};
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::{Scratch, wait_for};

const PASSWORD: &str = "hunter2 & co";
const CAMERA: &str = "/api/camera?camera=door";

fn locked_camera() -> Camera {
    let login = Some(("viewer", PASSWORD));
    Camera::start(&Settings {
        login,
        ..Settings::default()
    })
}

/// What `flowsentry token` prints for a running daemon.
fn token(daemon: &Daemon) -> String {
    super::access::printed(daemon, &[])[0].clone()
}

fn camera_names(site: &Site) -> Vec<Value> {
    let state = site.get("/api/state").json();
    let cameras = state["cameras"].as_array().unwrap().iter();
    cameras.map(|camera| camera["name"].clone()).collect()
}

fn field(key: &str) -> String {
    format!("#camera-form [name={key}]")
}

/// From the packaged config to the camera "front door" with the line "gate", in the browser alone.
fn set_up(camera: &Camera, broker: &Broker) -> (Daemon, Browser) {
    let no_broker = Gate::shut();
    let daemon = Daemon::start_with("", |command, folder| {
        folder.write("config.toml", PACKAGED);
        command.env("FLOWSENTRY__STATE_DIR", folder.path("state"));
        command.env("FLOWSENTRY__WEB__LISTEN", "127.0.0.1:0");
    });
    let (site, browser) = (Site::without_token(&daemon), Browser::desktop());
    site.get("/api/state")
        .assert_refused(401, "flowsentry token");
    browser.open_at(&site.url(&format!("/#token={}", token(&daemon))));
    browser.wait_for_text("#camera-title", "Add your first camera");
    browser.assert_that("location.hash === ''");

    // The search itself is tested in a network of its own, so here its answer is given.
    let found = json!([{
        "name": "Door/Cam", "address": "127.0.0.1", "problem": null,
        "streams": [{"uri": camera.uri(), "width": 160, "height": 90}],
    }]);
    browser.evaluate(&format!(
        "(window.ask = fetch, window.fetch = (url, options) => \
         url.includes('discover') ? Response.json({found}) : ask(url, options), 0)"
    ));
    browser.type_over(&field("username"), "viewer");
    browser.type_over(&field("password"), "hunter3");
    browser.click("#find");
    browser.click("#found button");
    browser.wait_for_text("#camera-form .notice", "password");
    browser.type_over(&field("password"), PASSWORD);
    browser.click("#camera-form .test");
    browser.wait_until("$('#test-picture').naturalWidth === 160");
    browser.type_over("#camera-name", &format!("front door{ENTER}"));
    browser.wait_until("$('#picture').width === 160");

    browser.click("#summary");
    browser.click("#open-broker");
    browser.wait_until("$('#broker-form').ariaBusy === 'false'");
    browser.type_over(
        "#broker-form [name=url]",
        &format!("{}{ENTER}", no_broker.url()),
    );
    browser.wait_for_text("#broker-form .notice", "port");
    let address = format!("127.0.0.1:{}{ENTER}", broker.port());
    browser.type_over("#broker-form [name=url]", &address);
    browser.wait_for_text("#health", "Connected");

    browser.click("#views [href$=live]");
    browser.click("#open-edit");
    browser.wait_for_text("#no-shapes", "None yet");
    browser.click("#tools .lines");
    browser.stroke(&[[0.5, 0.995], [0.5, 0.5], [0.5, 0.005]]);
    browser.type_over("#shapes [name=name]", &format!("gate{ENTER}"));
    (daemon, browser)
}

#[test]
#[ignore = "make test-home-assistant"]
fn an_owner_gets_a_crossing_in_home_assistant_with_no_file_edited() {
    let (camera, broker, folder) = (locked_camera(), Broker::start(), Scratch::new());
    let mut assistant = Command::new(std::env::var_os("HOME_ASSISTANT_PYTHON").unwrap())
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/home_assistant/assistant.py"
        ))
        .arg(folder.path("assistant"))
        .arg(broker.port().to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(assistant.stdout.take().unwrap()).lines();
    let _running = set_up(&camera, &broker);
    wait_for("a crossing in Home Assistant, and on the phone", || {
        writeln!(assistant.stdin.as_ref().unwrap(), "null").unwrap();
        let answer: Value = serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
        let entity = &answer["states"]["event.front_door_gate_event"];
        let has_picture = answer["notifications"][0]["picture"].is_string();
        (entity["line"] == "gate" && has_picture).then_some(())
    });
    assert!(assistant.wait().unwrap().success());
}

#[test]
fn an_owner_goes_from_the_packaged_config_to_a_crossing_in_the_browser_alone() {
    let (camera, broker) = (locked_camera(), Broker::start());
    let subscriber = broker.subscribe("#");
    let (daemon, browser) = set_up(&camera, &broker);
    let event = subscriber.wait_for_event(|event| event["type"] == "line_cross");
    assert_eq!(
        json!([event["camera"], event["line"]]),
        json!(["front door", "gate"])
    );
    subscriber.wait_until("the line's entity for Home Assistant", |messages| {
        let mut announcements = messages
            .iter()
            .filter(|it| it.topic.starts_with("homeassistant/"));
        announcements
            .any(|it| it.text().contains("gate"))
            .then_some(())
    });

    // The stored address and password stay while their fields are empty.
    browser.click("#close-edit");
    browser.click("#open-settings");
    browser.wait_until("$('#camera-form [name=username]').value === 'viewer'");
    browser.choose(&field("record"), "always");
    browser.type_over(&field("visit-gap"), "20s");
    browser.type_over(&field("min-size"), "0.7");
    browser.type_over(&field("max-size"), &format!("0.1{ENTER}"));
    browser.wait_for_text(
        "#camera-form .notice",
        "Largest object: 0.1% is not allowed; give a number from 0.7% to 100%",
    );
    browser.type_over(&field("max-size"), &format!("90{ENTER}"));
    browser.wait_for_text("#camera-form .outcome", "Saved");
    let stored = fs::read(daemon.folder.path("state/overlay.json")).unwrap();
    let stored: Value = serde_json::from_slice(&stored).unwrap();
    let keys = json!({
        "uri": camera.uri(), "username": "viewer", "password": PASSWORD, "min-size": 0.007, "max-size": 0.9,
        "record": "always", "visit-gap": "20s",
        "lines": {"gate": stored["patch"]["cameras"]["front door"]["lines"]["gate"]},
    });
    assert_eq!(stored["patch"]["cameras"]["front door"], keys);

    browser.click("#remove-camera");
    browser.press("alert/accept");
    browser.wait_for_text("#summary", "No camera");
    assert_eq!(
        fs::read_to_string(daemon.folder.path("config.toml")).unwrap(),
        PACKAGED
    );
    assert!(!daemon.log().contains("hunter"));
    browser.assert_no_script_failed();
}

#[test]
fn setting_up_can_name_no_file() {
    let daemon = Daemon::start(&format!("{WEB}{DARK_CAMERA}"));
    let site = Site::of(&daemon);
    let gate = Gate::shut();
    let uri = gate.url().replace("mqtt", "rtsp");
    for (keys, words) in [
        (
            json!({"pipeline": "videotestsrc"}),
            "pipeline: the page cannot set",
        ),
        (json!({"uri": uri, "password-file": "x"}), "cannot set"),
        (json!({"uri": uri, "ca-file": "x"}), "cannot set"),
        (
            json!({"uri": uri, "stereo": {"calibration": "x"}}),
            "cannot set",
        ),
        (json!({"uri": "clip.mp4"}), "in the config only"),
        (json!({"uri": "file:///clip.mp4"}), "in the config only"),
        (json!({"uri": "v4l2:///clip.mp4"}), "in the config only"),
        (
            json!({"uri": "/dev/v4l/../../clip.mp4"}),
            "in the config only",
        ),
        (
            json!({"uri": uri, "record-uri": "clip.mp4"}),
            "in the config only",
        ),
        (json!({"uri": 7}), "uri: give an address"),
        (json!({"uri": uri, "sensitivity": 2}), "from 0 to 1"),
        (json!({}), "uri: give the camera's address"),
    ] {
        site.put(CAMERA, &keys).assert_refused(422, words);
        site.post("/api/camera/test", &keys)
            .assert_refused(422, words);
    }
    let good = json!({"uri": uri});
    site.put("/api/camera?camera=Yard", &good)
        .assert_refused(422, "differ only in case");
    site.put("/api/camera?camera=a%2Fb", &good)
        .assert_refused(422, "MQTT topic");
    site.put("/api/mqtt", &json!({"url": gate.url(), "key-file": "x"}))
        .assert_refused(422, "cannot set");
    site.delete(CAMERA).assert_refused(404, "no camera");
    // A folder in the way stops root too, which permissions would not.
    fs::create_dir_all(daemon.folder.path("state/overlay.json")).unwrap();
    site.put(CAMERA, &good).assert_refused(500, "overlay.json");
    assert_eq!(camera_names(&site), ["yard"]);
}

#[test]
fn what_is_set_outlives_a_restart_and_its_password_is_kept_from_everybody() {
    let (camera, other, gate) = (locked_camera(), locked_camera(), Gate::shut());
    let config = format!("{WEB}{DARK_CAMERA}");
    let mut daemon = Daemon::start(&config);
    let token = token(&daemon);
    let site = Site::with_token(&daemon, &token);
    let keys = json!({
        "uri": camera.uri(), "username": "viewer", "password": PASSWORD, "lines": {"gate": upright(0.5)},
    });
    let saved = site.put(CAMERA, &keys);
    assert_eq!(saved.json()["has_password"], true);
    assert!(!saved.text().contains("hunter2") && !saved.text().contains("/sub"));
    site.put("/api/mqtt", &json!({"url": gate.url(), "prefix": "cctv"}))
        .json();
    assert_eq!(site.delete("/api/camera?camera=yard").status(), 204);
    for file in ["state/overlay.json", "state/web-token"] {
        let permissions = fs::metadata(daemon.folder.path(file))
            .unwrap()
            .permissions();
        assert_eq!(permissions.mode() & 0o777, 0o600, "{file}");
    }

    daemon.stop();
    let daemon = restart(&daemon, &config);
    let site = Site::with_token(&daemon, &token);
    assert_eq!(camera_names(&site), ["door"]);
    assert_eq!(
        site.get("/api/mqtt").json()["settings"],
        json!({"prefix": "cctv"})
    );
    wait_for("a picture", || {
        (site.metric("camera_online{camera=\"door\"}") == 1.0).then_some(())
    });
    let test = |uri: String| {
        site.post(
            "/api/camera/test?camera=door",
            &json!({"uri": uri, "username": "viewer"}),
        )
    };
    assert_eq!(test(camera.uri()).header("content-type"), "image/jpeg");
    test(other.uri()).assert_refused(422, "password");

    // A line that is saved with its camera counts from zero too, once it has been deleted.
    let crossings = || {
        site.metric(
            "line_crossings_total{camera=\"door\",line=\"gate\",direction=\"left_to_right\"}",
        )
    };
    wait_for("a crossing", || (crossings() > 0.0).then_some(()));
    camera.controls().silent = true;
    for lines in [json!({}), json!({"gate": upright(0.001)})] {
        site.put(CAMERA, &json!({"username": "viewer", "lines": lines}))
            .json();
    }
    assert_eq!(crossings(), 0.0);

    // A camera of a removed one's name starts without its lines.
    let lines = || site.get(&DRAWING.replace("yard", "door")).json()["drawing"]["lines"].take();
    assert_eq!(lines()["gate"]["from"], json!([0.001, 1.0]));
    assert_eq!(site.delete(CAMERA).status(), 204);
    site.put(CAMERA, &json!({"uri": other.uri()})).json();
    assert_eq!(lines(), json!({}));
    assert_eq!(site.delete("/api/mqtt").status(), 204);
    assert_eq!(site.get("/api/state").json()["broker"], Value::Null);
}
