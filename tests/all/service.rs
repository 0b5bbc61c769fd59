//! The daemon as systemd meets it: readiness, watchdog, reload, stop, and a device that fails.

use std::thread;
use std::time::Duration;

use crate::support::camera::{Camera, Settings};
use crate::support::daemon::{Daemon, assert_every_start_ended, seq};
use crate::support::footage::DRAWING;
use crate::support::{faults, flowsentry, wait_for};

#[test]
fn a_reload_restarts_only_what_changed_and_a_bad_one_changes_nothing() {
    let cameras = [(); 3].map(|()| Camera::start(&Settings::default()));
    let [kept, changed, added] = &cameras;
    let table = |name, camera: &Camera, rest| {
        format!(
            "[cameras.{name}]\nuri = '{}'\ntimeout = '1m'\n{rest}\n",
            camera.uri()
        )
    };
    let mut daemon =
        Daemon::start(&[table("kept", kept, ""), table("changed", changed, "")].concat());
    daemon.wait_for_event("kept", "camera_online", 0);
    let started = daemon.wait_for_event("changed", "track_start", 0);

    daemon.reload("cameras.kept.sensitivity = 'high'");
    daemon.wait_for_log("the old config stays in force");
    let tables = [
        table("kept", kept, DRAWING),
        table("changed", changed, "sensitivity = 0.6"),
        table("added", added, ""),
    ];
    daemon.reload(&tables.concat());
    daemon.wait_for_event("changed", "camera_online", seq(&started));
    daemon.wait_for_event("added", "camera_online", 0);
    daemon.wait_for_event("kept", "line_cross", 0);
    assert_eq!(
        cameras
            .each_ref()
            .map(|camera| camera.controls().connections),
        [1, 2, 1]
    );
    assert_eq!(daemon.notified("RELOADING=1"), 2);
    daemon.wait_for_notification("STATUS=3 of 3 cameras online", 1);

    daemon.stop();
    daemon.wait_for_notification("STOPPING=1", 1);
    assert_every_start_ended(&daemon.events());
}

#[test]
fn a_hung_device_starves_the_watchdog_and_a_dead_camera_does_not() {
    let camera = Camera::start(&Settings::default());
    let config = format!(
        "cameras.dead.uri = 'rtsp://127.0.0.1:1'\ncameras.yard.uri = '{}'",
        camera.uri()
    );
    let mut daemon = Daemon::start_with(&config, |command, folder| {
        faults::preload(command, folder);
        command.env("WATCHDOG_USEC", "800000");
    });
    let feeds = |daemon: &Daemon| daemon.notified("WATCHDOG=1");
    daemon.wait_for_event("dead", "camera_offline", 0);
    daemon.wait_for_event("yard", "track_start", 0);
    daemon.wait_for_notification("WATCHDOG=1", feeds(&daemon) + 3);

    daemon.folder.write("device-hangs", "");
    wait_for("the feeding to stop", || {
        let before = feeds(&daemon);
        thread::sleep(Duration::from_secs(2));
        (feeds(&daemon) == before).then_some(())
    });
    daemon.stop();
    assert_every_start_ended(&daemon.events());
}

#[test]
fn with_no_service_manager_a_hung_device_ends_the_process() {
    let camera = Camera::start(&Settings::default());
    let config = format!("cameras.yard.uri = '{}'", camera.uri());
    let mut daemon = Daemon::start_with(&config, |command, folder| {
        faults::preload(command, folder);
        folder.write("device-hangs", "");
        command.env("WATCHDOG_USEC", "800000");
        command.env_remove("NOTIFY_SOCKET");
    });
    assert_eq!(daemon.wait_for_exit().code(), Some(1));
    assert!(daemon.log().contains("analysis hangs"));
}

#[test]
fn a_failing_opencl_call_ends_the_tracks_and_the_process() {
    let camera = Camera::start(&Settings::default());
    let mut daemon = Daemon::start_with(
        &format!("cameras.yard.uri = '{}'", camera.uri()),
        faults::preload,
    );
    daemon.wait_for_event("yard", "track_start", 0);
    daemon.folder.write("device-fails", "");
    assert_eq!(daemon.wait_for_exit().code(), Some(1));
    let events = daemon.events();
    assert_every_start_ended(&events);
    assert_eq!(events.last().unwrap()["type"], "camera_offline");
    assert!(daemon.log().contains("CL_OUT_OF_RESOURCES"));
}

#[test]
fn with_no_opencl_it_names_the_driver_and_is_never_ready() {
    let mut daemon = Daemon::start_with(
        "cameras.yard.uri = 'rtsp://127.0.0.1:1'",
        |command, folder| {
            command.env("OCL_ICD_VENDORS", folder.path("none"));
        },
    );
    assert_eq!(daemon.wait_for_exit().code(), Some(1));
    assert!(daemon.log().contains("install"));
    assert_eq!(daemon.notified("READY=1"), 0);
}

#[test]
fn a_bad_config_exits_78() {
    let output = flowsentry()
        .args(["run", "--config", "/absent.toml"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(78));
    assert!(String::from_utf8_lossy(&output.stderr).contains("/absent.toml"));
}
