//! The running daemon between a real camera and a real broker.

use std::fs;
use std::process::Command;

use crate::support::broker::{Broker, Gate};
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::{Daemon, assert_every_start_ended, kinds, seq};
use crate::support::{Scratch, faults, footage, wait_for};

const PASSWORD: &str = "p@#%23:/?";

#[test]
fn after_sigkill_waiting_events_arrive_and_open_tracks_get_their_end() {
    let (broker, gate, camera) = (
        Broker::start(),
        Gate::shut(),
        Camera::start(&Settings::default()),
    );
    let config = format!(
        "mqtt.url = '{}'\n[cameras.yard]\nuri = '{}'\n{}",
        gate.url(),
        camera.uri(),
        footage::DRAWING
    );
    let mut killed = Daemon::start(&config);
    // With the gate shut, the outbox's log is the only sign of a walker in mid-picture.
    wait_for("a stored crossing", || {
        let log = fs::read(killed.folder.path("state/outbox.sqlite-wal")).ok()?;
        String::from_utf8_lossy(&log)
            .contains("line_cross")
            .then_some(())
    });
    killed.signal("KILL");
    killed.wait_for_exit();

    let subscriber = broker.subscribe("#");
    gate.lead_to(Some(&broker));
    let mut restarted = Daemon::start_with(&config, |_, folder| {
        fs::rename(killed.folder.path("state"), folder.path("state")).unwrap();
    });
    let end = subscriber
        .wait_for_event(|event| event["type"] == "track_end" && event["reason"] == "restart");
    subscriber.wait_for_event(|event| event["type"] == "camera_online" && seq(event) > seq(&end));
    restarted.stop();
    subscriber.wait_for_state("flowsentry/box/status", "offline");

    let events = subscriber.events();
    assert!(
        events.iter().map(seq).eq(1..=events.len() as u64),
        "{events:?}"
    );
    assert_every_start_ended(&events);
    let kinds = kinds(&events, "yard");
    assert!(
        kinds[..seq(&end) as usize].contains(&"zone_enter"),
        "{kinds:?}"
    );
    let count = subscriber
        .wait_for_topic("flowsentry/box/cameras/yard/lines/gate")
        .json();
    assert_eq!(
        count["left_to_right"],
        kinds.iter().filter(|&&kind| kind == "line_cross").count()
    );
}

#[test]
fn denied_events_are_logged_and_kept_and_the_password_is_in_no_log() {
    let folder = Scratch::new();
    let (logins, acl) = (
        folder.path("logins"),
        folder.write(
            "acl",
            "user owner\ntopic deny flowsentry/+/cameras/+/events\ntopic #\n",
        ),
    );
    let made = Command::new("mosquitto_passwd")
        .args(["-c", "-b"])
        .arg(&logins)
        .args(["owner", PASSWORD])
        .status();
    assert!(made.unwrap().success());
    let broker = Broker::with_settings(&format!(
        "password_file {}\nacl_file {}",
        logins.display(),
        acl.display()
    ));
    let subscriber = broker.subscribe("#");
    footage::write_walk(&folder.path("walk.mp4"), 10);
    let url = broker
        .url()
        .replace("://", &format!("://owner:{PASSWORD}@"));
    let config = format!(
        "mqtt.url = '{url}'\ncameras.yard.uri = '{}'",
        folder.path("walk.mp4").display()
    );

    let mut denied = Daemon::start_with(&config, |command, _| {
        _ = command.env("FLOWSENTRY_LOG", "trace")
    });
    assert_eq!(denied.wait_for_exit().code(), Some(1));
    let log = denied.log();
    assert_eq!(
        log.matches("refuses flowsentry/box/cameras/yard/events")
            .count(),
        1,
        "{log}"
    );
    assert!(!log.contains(PASSWORD) && subscriber.events().is_empty());
    assert!(
        subscriber
            .wait_for_topic("flowsentry/box/cameras/yard/snapshot")
            .payload
            .starts_with(&[0xff, 0xd8])
    );

    let open = Broker::start();
    let subscriber = open.subscribe("#");
    let _next = Daemon::start_with(&format!("mqtt.url = '{}'", open.url()), |_, folder| {
        fs::rename(denied.folder.path("state"), folder.path("state")).unwrap();
    });
    subscriber.wait_for_event(|event| event["type"] == "visit_end");
    assert_eq!(seq(&subscriber.events()[0]), 1);
    assert_every_start_ended(&subscriber.events());
}

#[test]
fn events_pass_a_disk_that_hangs() {
    let broker = Broker::start();
    let subscriber = broker.subscribe("#");
    let config = format!("mqtt.url = '{}'\n", broker.url());
    let mut daemon = Daemon::start_with(&config, faults::preload);
    daemon.wait_for_notification("READY=1", 1);
    let hang = daemon.folder.write("disk-hangs", "");
    daemon.reload(&format!("{config}cameras.yard.uri = 'rtsp://127.0.0.1:1'"));
    subscriber.wait_for_event(|event| event["type"] == "camera_offline");
    daemon.wait_for_log("the disk does not answer");
    fs::remove_file(hang).unwrap();
    daemon.stop();
    assert_eq!(subscriber.events().len(), 1);
}
