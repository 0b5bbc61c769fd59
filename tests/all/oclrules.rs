//! `oclrules` beside `replay`, and the manual's launch lines and example for it.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::Value;

use crate::examples::launch_lines;
use crate::support::broker::Broker;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::kinds;
use crate::support::footage::{self, DRAWING, Scene};
use crate::support::{PATIENCE, Scratch, built_plugin, flowsentry, wait_for};

/// With the plugin, and with the manual's config as `site.toml`.
fn site() -> Scratch {
    let (folder, page) = (Scratch::new(), include_str!("../../docs/oclrules.md"));
    symlink(built_plugin(), folder.path("libgstoclvision.so")).unwrap();
    let config = page.split_once("```toml").unwrap().1.split_once("```");
    folder.write("site.toml", config.unwrap().0);
    folder
}

fn shell(folder: &Scratch, line: &str) -> Command {
    let mut shell = Command::new("timeout");
    shell.args([
        &PATIENCE.as_secs().to_string(),
        "bash",
        "-o",
        "pipefail",
        "-c",
        line,
    ]);
    shell.current_dir(folder.path(""));
    shell.env("GST_PLUGIN_PATH_1_0", folder.path(""));
    shell.env("XDG_STATE_HOME", folder.path(""));
    shell
}

/// The manual's line that has this address, with one of ours in its place.
fn line_with(address: &str, ours: &str) -> String {
    let line = launch_lines().into_iter().find(|it| it.contains(address));
    line.unwrap().replace(address, ours)
}

fn printed_events(command: &mut Command) -> Vec<Value> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let lines = std::str::from_utf8(&output.stdout).unwrap().lines();
    lines.map(|it| serde_json::from_str(it).unwrap()).collect()
}

#[test]
fn it_gives_the_events_of_replay() {
    let (folder, scene) = (site(), Scene::new());
    // A walk, and then a hand over the lens.
    footage::write_video(
        &folder.path("in.mp4"),
        10,
        footage::PERIOD_S + 6.0,
        |seconds| {
            let mut frame = scene.frame(seconds);
            if seconds > footage::PERIOD_S + 1.0 {
                frame.fill(16);
            }
            frame
        },
    );
    let start = "2026-12-25T21:00:00Z";
    let mask = "ignore.left.polygon = [[0, 0], [0.6, 0], [0.6, 1], [0, 1]]";
    for (keys, crosses) in [
        ("sensitivity = 0.7\nactive = '20:00-23:00'", true),
        ("active = '08:00-09:00'", false),
        ("min-size = 0.5", false),
        (mask, false),
    ] {
        let top = "state-dir = '.'\ntimezone = 'Europe/Berlin'";
        folder.write(
            "site.toml",
            format!("{top}\n[cameras.yard]\nuri = 'a'\n{DRAWING}{keys}"),
        );
        let mut replay = flowsentry();
        replay.current_dir(folder.path(""));
        replay.args([
            "replay",
            "in.mp4",
            "--config",
            "site.toml",
            "--start",
            start,
        ]);
        let line = line_with("site.toml", &format!("site.toml start={start}"));
        let mut element = shell(&folder, line.split_once('|').unwrap().0);
        let [replayed, own] = [&mut replay, &mut element].map(|command| {
            let mut events = printed_events(command);
            for event in &mut events {
                event["id"].take();
                event["visit"] = event["visit"].is_string().into();
            }
            events
        });
        assert_eq!(own, replayed, "{keys}");
        let kinds = kinds(&own, "yard");
        assert_eq!(kinds.contains(&"line_cross"), crosses, "{keys}: {kinds:?}");
        assert!(kinds.contains(&"tamper"), "{keys}: {kinds:?}");
    }
}

#[test]
fn the_manuals_line_takes_a_file_to_mqtt() {
    let (folder, broker) = (site(), Broker::start());
    footage::write_walk(&folder.path("in.mp4"), 10);
    let subscriber = broker.subscribe("yard/events");
    let status = shell(&folder, &line_with("mqtt://broker", &broker.url())).status();
    assert!(status.unwrap().success());
    for kind in ["line_cross", "visit_end"] {
        subscriber.wait_until(kind, |all| {
            all.iter().any(|it| it.json()["type"] == kind).then_some(())
        });
    }
}

#[test]
fn the_manuals_line_takes_a_camera_to_an_annotated_stream() {
    let settings = Settings {
        audio: true,
        ..Settings::default()
    };
    let (folder, camera) = (site(), Camera::start(&settings));
    let line = line_with("rtsp://camera/sub", &camera.uri());
    let mut streamer = shell(&folder, &format!("exec {line}")).spawn().unwrap();
    wait_for("a segment in the playlist", || {
        assert_eq!(streamer.try_wait().unwrap(), None);
        let playlist = fs::read_to_string(folder.path("playlist.m3u8")).ok()?;
        playlist.contains("segment00000.ts").then_some(())
    });
    let first_picture = "ffmpeg -v error -i segment00000.ts -frames 1 -f rawvideo -pix_fmt rgb24 -";
    let picture = shell(&folder, first_picture).output().unwrap().stdout;
    let stopped = Command::new("kill").arg(streamer.id().to_string()).status();
    assert!(stopped.unwrap().success());
    streamer.wait().unwrap();
    // The footage is grey.
    let on_the_line = &picture[(80 * 160 + 80) * 3..][..3];
    assert!(
        on_the_line[0].saturating_sub(on_the_line[2]) > 50,
        "{on_the_line:?} is not yellow"
    );
}

#[test]
fn a_python_programs_own_boxes_give_labelled_events() {
    let folder = site();
    footage::write_walk(&folder.path("in.mp4"), 10);
    let rows = (0..(footage::PERIOD_S * 10.0) as u32).filter_map(|frame| {
        let [left, top, width, height] = footage::walker_at(f64::from(frame) / 10.0);
        let [left, width] = [left, width].map(|it| it * footage::WIDTH as f64);
        let [top, height] = [top, height].map(|it| it * footage::HEIGHT as f64);
        (left >= 0.0).then(|| format!("{frame},{left},{top},{width},{height},forklift,0.75\r\n"))
    });
    folder.write("boxes.csv", String::from_iter(rows));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/own_boxes.py");
    let run = |files: &str| shell(&folder, &format!("/usr/bin/python3 '{script}' {files}"));

    let events = printed_events(&mut run("in.mp4 boxes.csv site.toml"));
    let crossing = events.iter().find(|it| it["type"] == "line_cross").unwrap();
    assert_eq!(crossing["track"]["label"], "forklift");
    assert_eq!(crossing["track"]["score"], 0.75);
    assert_eq!(events.last().unwrap()["type"], "visit_end");
    for files in ["none.mp4 boxes.csv site.toml", "in.mp4 boxes.csv none.toml"] {
        assert_eq!(
            run(files).output().unwrap().status.code(),
            Some(1),
            "{files}"
        );
    }
}
