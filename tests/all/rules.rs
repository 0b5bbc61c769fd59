//! The rules, through the built binary.

use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::daemon::{Daemon, assert_every_start_ended, kinds};
use crate::support::footage::{self, DRAWING, Scene};
use crate::support::{Scratch, flowsentry};

const GATE: &str = "from = [0.5, 1], to = [0.5, 0]";
const PORCH: &str = "polygon = [[0.25, 0.5], [0.75, 0.5], [0.75, 1], [0.25, 1]]";

fn replay(folder: &Scratch, camera: &str, arguments: &[&str]) -> Vec<Value> {
    folder.write(
        "site.toml",
        format!("[cameras.yard]\nuri = 'video.mp4'\n{camera}"),
    );
    let output = (flowsentry()
        .current_dir(folder.path(""))
        .env("TZ", "Europe/Berlin"))
    .args(["replay", "video.mp4", "--config", "site.toml"])
    .args(arguments)
    .output()
    .unwrap();
    assert!(output.status.success(), "{output:?}");
    let events = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    events.map(Result::unwrap).collect()
}

#[test]
fn counts_go_on_while_alerts_are_held_back() {
    let (folder, broker, scene) = (Scratch::new(), Broker::start(), Scene::new());
    let video = folder.path("two walks.mp4");
    footage::write_video(&video, 10, 2.0 * footage::PERIOD_S + 0.5, |time| {
        scene.frame(time)
    });
    let subscriber = broker.subscribe("flowsentry/#");
    let mut daemon = Daemon::start(&format!(
        "mqtt.url = '{}'\n[cameras.yard]\nuri = {video:?}\n\
         lines.out = {{ {GATE}, direction = 'right_to_left' }}\n\
         lines.rare = {{ {GATE}, cooldown = '1m', direction-names = ['in', 'out'] }}\n\
         zones.long = {{ {PORCH}, min-stay = '1s' }}\n\
         zones.longer = {{ {PORCH}, min-stay = '10s' }}\n\
         ground.picture = [[0, 1], [1, 1], [1, 0], [0, 0]]\n\
         ground.metres = [[0, 0], [16, 0], [16, 9], [0, 9]]",
        broker.url()
    ));
    assert_eq!(daemon.wait_for_exit().code(), Some(0));
    subscriber.wait_for_state("flowsentry/box/status", "offline");
    for line in ["out", "rare"] {
        let topic = format!("flowsentry/box/cameras/yard/lines/{line}");
        subscriber.wait_for_state(&topic, r#"{"left_to_right":2,"right_to_left":0}"#);
    }
    let events = subscriber.events();
    assert_every_start_ended(&events);
    let of_type = |kind| Vec::from_iter(events.iter().filter(|event| event["type"] == kind));
    let zones = of_type("zone_enter")
        .into_iter()
        .map(|entry| &entry["zone"]);
    assert_eq!(Vec::from_iter(zones), ["long", "long"]);
    let [crossing] = of_type("line_cross")[..] else {
        panic!("{events:?}");
    };
    assert_eq!(
        [&crossing["line"], &crossing["direction_name"]],
        ["rare", "in"]
    );

    // The walker makes 17.2 m in 4 s, 1.5 m from the near edge.
    let track = &crossing["track"];
    let near = |value: &Value, truth: f64, margin| (value.as_f64().unwrap() - truth).abs() < margin;
    assert!(near(&track["speed_kmh"], 15.5, 1.0), "{track}");
    assert!(
        near(&track["ground"][0], 8.4, 0.6) && near(&track["ground"][1], 1.5, 0.4),
        "{track}"
    );
    assert_eq!(track["state"], "moving");
}

#[test]
fn active_hours_follow_the_local_clock_in_summer_and_in_winter() {
    let folder = Scratch::new();
    footage::write_walk(&folder.path("video.mp4"), 10);
    let camera = format!("active = ['Fri 18:00-07:00']\n{DRAWING}");
    for (start, count) in [("2026-07-04T05:30:00Z", 0), ("2026-12-05T05:30:00Z", 10)] {
        assert_eq!(
            replay(&folder, &camera, &["--start", start]).len(),
            count,
            "{start}"
        );
    }
    let held_back = ["--start", "2026-07-04T05:30:00Z", "--counted"];
    assert_eq!(replay(&folder, &camera, &held_back).len(), 7);
}

#[test]
fn somebody_who_stands_still_for_two_minutes_loiters_once() {
    let (folder, scene, stay) = (Scratch::new(), Scene::new(), 125.0);
    let middle = footage::MIDDLE_S;
    footage::write_video(
        &folder.path("video.mp4"),
        4,
        footage::PERIOD_S + stay,
        |time| scene.frame(time.min(middle).max(time - stay)),
    );
    let events = replay(
        &folder,
        &format!("zones.porch = {{ {PORCH}, loiter = '2m' }}"),
        &[],
    );
    let story = "motion_start track_start visit_start zone_enter visit_end \
                 visit_start loiter zone_exit track_end motion_end visit_end";
    assert_eq!(kinds(&events, "yard").join(" "), story);
    assert_eq!(events[6]["track"]["state"], json!("stationary"));
}

#[test]
fn a_faulty_rule_is_refused_with_its_key_and_cure() {
    let folder = Scratch::new();
    let line = |key| format!("cameras.a.lines.b = {{ {GATE}, {key} }}");
    let zone = |keys| format!("cameras.a.zones.b = {{ {PORCH}, {keys} }}");
    for (table, key, cure) in [
        (line("anchor = 'top'"), "lines.b.anchor", "bottom or centre"),
        (
            line("direction = 'in'"),
            "lines.b.direction",
            "left_to_right",
        ),
        (
            line("direction-names = ['in']"),
            "b.direction-names",
            "two different names",
        ),
        (line("active = ['weekends']"), "lines.b.active", "Sat,Sun"),
        (line("cooldown = 30"), "lines.b.cooldown", "with a unit"),
        (
            zone("labels = ['']"),
            "zones.b.labels",
            "1 to 64 characters",
        ),
        (
            zone("loiter = '1s', min-stay = '2s'"),
            "zones.b.loiter",
            "min-stay",
        ),
        (
            "cameras.a.ground = { picture = [], metres = [] }".into(),
            "a.ground.picture",
            "give 4",
        ),
        ("clips.on = ['crossing']".into(), "clips.on", "line_cross"),
        (
            "clips.before = '2m'".into(),
            "clips.before",
            "at most \"1m\"",
        ),
    ] {
        let config = folder.write(
            "site.toml",
            format!("cameras.a.uri = 'rtsp://127.0.0.1:1'\n{table}"),
        );
        let output = flowsentry()
            .args(["check", "--config"])
            .arg(config)
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(78), "{table}");
        assert!(message.contains(key) && message.contains(cure), "{message}");
    }
}
