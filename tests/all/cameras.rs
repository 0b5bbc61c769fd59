//! Live cameras that fail, against a real RTSP server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::support::broker::Broker;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::{Daemon, assert_every_start_ended, kinds, seq};
use crate::support::footage::{self, DRAWING, Scene};
use crate::support::{faults, wait_for};

const PASSWORD: &str = "p@#%23:/?";

#[test]
fn a_camera_that_fails_in_any_way_comes_back_and_its_neighbour_never_notices() {
    let mut camera = Camera::start(&Settings::default());
    let neighbour = Camera::start(&Settings::default());
    let broker = Broker::start();
    let subscriber = broker.subscribe("flowsentry/#");
    let mut daemon = Daemon::start(&format!(
        "mqtt.url = '{}'\ncameras.next = {{ uri = '{}', timeout = '1m' }}\n[cameras.yard]\nuri = '{}'\n{DRAWING}",
        broker.url(),
        neighbour.uri(),
        camera.uri(),
    ));
    let next = |kind: &str, after: &Value| {
        subscriber.wait_for_event(|event| {
            event["camera"] == "yard"
                && event["type"] == kind
                && event["seq"].as_u64() > after["seq"].as_u64()
        })
    };
    let status = "flowsentry/box/cameras/yard/status";

    let mut online = next("camera_online", &Value::Null);
    for (fault, cause) in [
        ("silence", "no picture has come for 5s"),
        ("end", "ended its stream"),
        ("away", ""),
    ] {
        let entered = next("zone_enter", &online);
        subscriber.wait_for_state(status, "online");
        match fault {
            "silence" => camera.controls().silent = true,
            "end" => camera.controls().end_stream = true,
            _ => camera.go_away(),
        }
        let offline = next("camera_offline", &entered);
        assert!(
            offline["reason"].as_str().unwrap().contains(cause),
            "{offline}"
        );
        let so_far = subscriber.events().into_iter();
        let so_far: Vec<_> = so_far
            .filter(|event| event["camera"] == "yard" && seq(event) <= seq(&offline))
            .collect();
        assert_every_start_ended(&so_far);
        camera.controls().silent = false;
        if fault == "away" {
            subscriber.wait_for_state(status, "offline");
            // Long enough for two retries.
            thread::sleep(Duration::from_secs(2));
            camera.come_back();
        }
        online = next("camera_online", &offline);
        assert_eq!(seq(&online), seq(&offline) + 1, "retries are silent");
    }
    subscriber.wait_for_state(status, "online");
    let snapshot = subscriber.wait_for_topic("flowsentry/box/cameras/yard/snapshot");
    assert_eq!(
        image::load_from_memory(&snapshot.payload).unwrap().width(),
        160
    );
    assert!(
        subscriber
            .wait_for_topic("flowsentry/box/cameras/yard/tracks")
            .json()["tracks"]
            .is_array()
    );
    let stats = subscriber.wait_for_topic("flowsentry/box/stats").json();
    assert!(
        stats["cameras"]["next"]["frames"].as_u64() > Some(0),
        "{stats}"
    );

    daemon.stop();
    subscriber.wait_for_state("flowsentry/box/status", "offline");
    assert_every_start_ended(&subscriber.events());
    assert!(!kinds(&subscriber.events(), "next").contains(&"camera_offline"));
    assert_eq!(neighbour.controls().connections, 1);
}

#[test]
fn a_new_resolution_jumping_timestamps_and_a_clock_set_back_disturb_nothing() {
    let camera = Camera::start(&Settings {
        size: (640, 360),
        ..Settings::default()
    });
    let config = format!(
        "[cameras.yard]\nuri = '{}'\ntimeout = '1m'\n{DRAWING}",
        camera.uri()
    );
    let mut daemon = Daemon::start_with(&config, faults::preload);
    // The first walk may be lost to compiling the kernels.
    let settled = seq(&daemon.wait_for_event("yard", "track_end", 0));
    let mut last = daemon.wait_for_event("yard", "track_start", settled);
    let (first, track) = (seq(&last), last["track"]["id"].clone());
    for (kind, x) in [
        ("zone_enter", 0.25),
        ("line_cross", 0.5),
        ("zone_exit", 0.75),
    ] {
        match kind {
            "zone_enter" => camera.controls().timestamp_shift_s = 3600,
            "line_cross" => camera.controls().size = (1280, 720),
            _ => {
                camera.controls().timestamp_shift_s = -3600;
                faults::shift_clock(&daemon.folder, -3600);
            }
        }
        let event = daemon.wait_for_event("yard", kind, seq(&last));
        assert_eq!(
            (seq(&event), &event["track"]["id"]),
            (seq(&last) + 1, &track),
            "{event}"
        );
        let number = |pointer| event.pointer(pointer).unwrap().as_f64().unwrap();
        assert!(
            (number("/track/box/0") + number("/track/box/2") / 2.0 - x).abs() < 0.15,
            "{event}"
        );
        for pointer in ["/track/age", "/stream_time"] {
            let before = last.pointer(pointer).unwrap().as_f64().unwrap();
            assert!(
                (0.0..600.0).contains(&(number(pointer) - before)),
                "{event} after {last}"
            );
        }
        last = event;
    }
    let end = daemon.wait_for_event("yard", "track_end", first);
    assert_eq!(seq(&end), seq(&last) + 1);
    let start = daemon.wait_for_event("yard", "track_start", settled);
    assert!(
        end["time"].as_str() < start["time"].as_str(),
        "the clock did step back"
    );
    daemon.stop();
    assert_eq!(camera.controls().connections, 1);
}

#[test]
fn an_awkward_password_works_however_it_is_given_and_shows_nowhere() {
    let camera = Camera::start(&Settings {
        login: Some(("viewer", PASSWORD)),
        ..Settings::default()
    });
    let broker = Broker::start();
    let subscriber = broker.subscribe("#");
    let uri = camera.uri();
    let with_login = |login: &str| uri.replace("://", &format!("://viewer:{login}@"));
    let config = format!(
        "mqtt.url = '{}'\n[cameras]\n\
         key = {{ uri = '{uri}', username = 'viewer', password = '{PASSWORD}' }}\n\
         file = {{ uri = '{uri}', username = 'viewer', password-file = 'secret' }}\n\
         Set-Outside = {{ uri = '{uri}', username = 'viewer' }}\n\
         pasted.uri = '{}'\nescaped.uri = '{}'\nwrong.uri = '{}'\nlost.uri = '{}/x?pw=hunter2'\n\
         web.uri = 'http://viewer:hunter2@127.0.0.1:1/video?pw=hunter2'\n",
        broker.url(),
        with_login(PASSWORD),
        with_login("p%40%23%2523%3A%2F%3F"),
        with_login("hunter2"),
        with_login(PASSWORD).replace("/sub", ""),
    );
    let mut daemon = Daemon::start_with(&config, |command, folder| {
        folder.write("secret", format!("{PASSWORD}\r\n"));
        command
            .env("FLOWSENTRY__CAMERAS__SET_OUTSIDE__PASSWORD", PASSWORD)
            .env("FLOWSENTRY_LOG", "trace");
    });
    for name in ["key", "file", "Set-Outside", "pasted", "escaped"] {
        subscriber.wait_for_state(&format!("flowsentry/box/cameras/{name}/status"), "online");
    }
    for name in ["wrong", "lost", "web"] {
        subscriber
            .wait_for_event(|event| event["camera"] == name && event["type"] == "camera_offline");
    }
    daemon.wait_for_log("check username and password");
    daemon.stop();
    let messages = subscriber.messages();
    let published = messages
        .iter()
        .flat_map(|message| [message.topic.clone(), message.text()]);
    for text in published.chain([daemon.log()]) {
        for secret in ["p@#%23", "p%40%23", "hunter2"] {
            assert!(!text.contains(secret), "{text}");
        }
    }
}

/// Serves the walker as multipart JPEG to one client.
fn serve_mjpeg() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let uri = format!("http://{}/video", listener.local_addr().unwrap());
    let scene = Scene::new();
    thread::spawn(move || -> std::io::Result<()> {
        let (mut client, _) = listener.accept()?;
        BufReader::new(&client)
            .lines()
            .map_while(Result::ok)
            .find(String::is_empty);
        write!(
            client,
            "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=next\r\n\r\n"
        )?;
        for index in 0.. {
            let jpeg = footage::jpeg(scene.frame(f64::from(index) / 10.0));
            write!(
                client,
                "--next\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n",
                jpeg.len()
            )?;
            client.write_all(&[&jpeg[..], b"\r\n"].concat())?;
            thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    });
    uri
}

#[test]
fn h265_with_audio_udp_and_mjpeg_all_see_the_walker() {
    let h265 = Camera::start(&Settings {
        h265: true,
        audio: true,
        ..Settings::default()
    });
    let udp = Camera::start(&Settings::default());
    let mut daemon = Daemon::start(&format!(
        "[cameras.h265]\nuri = '{}'\n{DRAWING}[cameras.udp]\nuri = '{}'\ntransport = 'udp'\n{DRAWING}\
         [cameras.mjpeg]\nuri = '{}'\ntimeout = '1m'\n{DRAWING}",
        h265.uri(),
        udp.uri(),
        serve_mjpeg(),
    ));
    for camera in ["h265", "udp", "mjpeg"] {
        assert_eq!(
            daemon.wait_for_event(camera, "line_cross", 0)["direction"],
            "left_to_right"
        );
    }
    daemon.stop();
}

#[test]
fn a_camera_that_outruns_the_device_counts_its_drops_and_is_not_online_while_blind() {
    let camera = Camera::start(&Settings::default());
    let broker = Broker::start();
    let subscriber = broker.subscribe("flowsentry/#");
    let config = format!(
        "mqtt.url = '{}'\n[cameras.yard]\nuri = '{}'\ntimeout = '1m'",
        broker.url(),
        camera.uri()
    );
    let daemon = Daemon::start_with(&config, faults::preload);
    let status = "flowsentry/box/cameras/yard/status";
    subscriber.wait_for_state(status, "online");
    let hang = daemon.folder.write("device-hangs", "");
    let sent = || camera.controls().sent.len();
    let before = sent();
    wait_for("three seconds of frames", || {
        (sent() > before + 30).then_some(())
    });
    subscriber.wait_for_state(status, "offline");
    std::fs::remove_file(hang).unwrap();
    subscriber.wait_for_state(status, "online");
    subscriber.wait_until("dropped frames in the stats", |messages| {
        let stats = messages
            .iter()
            .rfind(|message| message.topic.ends_with("/stats"))?
            .json();
        let count = |key| stats["cameras"]["yard"][key].as_u64().unwrap();
        (count("dropped") >= 10 && count("analysed") + count("dropped") <= count("frames"))
            .then_some(())
    });
}

#[test]
fn a_lossy_h265_camera_with_rare_keyframes_stays_online_and_gives_no_tamper() {
    let camera = Camera::start(&Settings {
        h265: true,
        keyframe_interval: 45,
        ..Settings::default()
    });
    let mut daemon = Daemon::start(&format!(
        "cameras.yard = {{ uri = '{}', timeout = '3s' }}",
        camera.uri()
    ));
    let online = daemon.wait_for_event("yard", "camera_online", 0);
    let keyframe = (camera.controls().sent.len() + 2).next_multiple_of(45);
    camera.controls().lost_frame = Some(keyframe);
    daemon.wait_for_log("pictures are left out until the next keyframe");
    wait_for("pictures again", || {
        (camera.controls().sent.len() > keyframe + 50).then_some(())
    });
    daemon.stop();
    let events = daemon.events();
    let later = kinds(&events[seq(&online) as usize..], "yard");
    assert!(
        !later.contains(&"tamper") && !later.contains(&"camera_offline"),
        "{later:?}"
    );
}

#[test]
fn a_camera_that_stays_below_its_rate_is_overloaded_until_it_keeps_up() {
    let broker = Broker::start();
    let subscriber = broker.subscribe("flowsentry/box/stats");
    let config = format!(
        "mqtt.url = '{}'\n[cameras.yard]\nanalysis-rate = 4\ntimeout = '1m'\n\
         pipeline = 'videotestsrc is-live=true pattern=black ! video/x-raw,width=64,height=64,framerate=4/1'",
        broker.url()
    );
    let daemon = Daemon::start_with(&config, faults::preload);
    daemon.wait_for_log("camera yard is online");
    let reported = |overloaded: bool| {
        let stats = subscriber.messages().pop()?.json()["cameras"]["yard"].take();
        (stats["overloaded"] == overloaded).then_some(stats)
    };
    // The device works for a tenth of the time.
    let stats = wait_for("overload in the stats", || {
        let hang = daemon.folder.write("device-hangs", "");
        thread::sleep(Duration::from_millis(1800));
        std::fs::remove_file(hang).unwrap();
        thread::sleep(Duration::from_millis(200));
        reported(true)
    });
    assert!(stats["analysed_share"].as_f64() < Some(0.8), "{stats}");
    daemon.wait_for_log("% of its frames are analysed");
    daemon.wait_for_log("no longer overloaded");
}
