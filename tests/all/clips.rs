//! Clips, from real RTSP servers to files that players read.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::camera::{Camera, Settings};
use crate::support::daemon::{Daemon, kinds, seq};
use crate::support::footage::{self, DRAWING, HEIGHT, WIDTH};
use crate::support::{Scratch, faults, flowsentry, wait_for};

const SHORT_CLIPS: &str = "clips = { before = '1s', after = '1s', on = ['line_cross'] }\n";

/// The walker is dark on a bright yard.
const DARK: u8 = 110;

fn video_of(daemon: &Daemon, ready: &Value) -> PathBuf {
    daemon
        .folder
        .path("state")
        .join(ready["clip"].as_str().unwrap())
}

fn beside(video: &Path, extension: &str) -> Vec<Value> {
    let lines = fs::read_to_string(video.with_extension(extension)).unwrap();
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// FFmpeg's programs, which must have nothing to complain of.
#[track_caller]
fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().expect("package ffmpeg");
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && complaint.is_empty(),
        "{command:?}: {complaint}"
    );
    output.stdout
}

fn stream_of(video: &Path) -> Value {
    let arguments = ["-count_frames", "-show_streams", "-of", "json"];
    let printed = output_of(
        Command::new("ffprobe")
            .args(["-v", "error"])
            .args(arguments)
            .arg(video),
    );
    serde_json::from_slice::<Value>(&printed).unwrap()["streams"][0].take()
}

/// The middle of the walker at a time of the clip, as a fraction of the picture's width.
fn walker_in(video: &Path, seconds: f64) -> f64 {
    let filter = format!("select=gte(t\\,{}),scale={WIDTH}:{HEIGHT}", seconds - 0.005);
    let arguments = [
        "-vf",
        &filter,
        "-frames:v",
        "1",
        "-pix_fmt",
        "gray",
        "-f",
        "rawvideo",
        "-",
    ];
    let pixels = output_of(
        Command::new("ffmpeg")
            .args(["-v", "error"])
            .arg("-i")
            .arg(video)
            .args(arguments),
    );
    let dark = (0..pixels.len()).filter(|&index| pixels[index] < DARK);
    let columns = Vec::from_iter(dark.map(|index| (index % WIDTH) as f64 + 0.5));
    columns.iter().sum::<f64>() / (columns.len() * WIDTH) as f64
}

/// Checks the clip's frame of each event against the event's box. Returns the clip's video stream.
#[track_caller]
fn assert_shows_its_events(daemon: &Daemon, ready: &Value, margin: f64) -> Value {
    let (video, events) = (video_of(daemon, ready), daemon.events());
    let marks = beside(&video, "events.jsonl");
    assert!(!marks.is_empty());
    assert_eq!(
        Value::from_iter(marks.iter().map(|mark| mark["id"].clone())),
        ready["events"]
    );
    for mark in marks {
        let track = &events
            .iter()
            .find(|event| event["id"] == mark["id"])
            .unwrap()["track"];
        let [left, width] = [0, 2].map(|index| track["box"][index].as_f64().unwrap());
        let shown = walker_in(&video, mark["at"].as_f64().unwrap());
        assert!(
            (shown - left - width / 2.0).abs() < margin,
            "{shown} in {ready} for {track}"
        );
        let frames = beside(&video, "tracks.jsonl");
        let frame = frames.iter().find(|frame| frame["at"] == mark["at"]);
        assert_eq!(&frame.unwrap()["tracks"][0], track);
    }
    let stream = stream_of(&video);
    let duration: f64 = stream["duration"].as_str().unwrap().parse().unwrap();
    assert!(
        (duration - ready["duration"].as_f64().unwrap()).abs() < 0.2,
        "{ready}: {stream}"
    );
    stream
}

/// The walker makes 0.027 of the width in a frame, so this tells the event's own frame.
const SAME_FRAME: f64 = 0.02;

#[test]
fn clips_hold_their_events_frames_with_either_codec_and_any_keyframe_interval() {
    let cases = [("h264", 10), ("h264", 100), ("hevc", 10), ("hevc", 100)];
    let cameras = cases.map(|(codec, keyframe_interval)| {
        Camera::start(&Settings {
            h265: codec == "hevc",
            keyframe_interval,
            ..Settings::default()
        })
    });
    let tables = (cameras.iter().enumerate()).map(|(name, camera)| {
        format!(
            "[cameras.{name}]\nuri = '{}'\ntimeout = '1m'\n{DRAWING}",
            camera.uri()
        )
    });
    let mut daemon = Daemon::start(&format!("{SHORT_CLIPS}{}", String::from_iter(tables)));
    let clips = [0, 1, 2, 3].map(|name| daemon.wait_for_event(&name.to_string(), "clip_ready", 0));
    daemon.stop();
    for ((codec, _), ready) in cases.iter().zip(&clips) {
        let stream = assert_shows_its_events(&daemon, ready, SAME_FRAME);
        assert_eq!(stream["codec_name"], *codec);
        // Encoded again, it would be in our own encoder's profile.
        assert_ne!(stream["profile"], "High");
    }
}

#[test]
fn record_uri_gives_the_main_stream_and_is_connected_again_when_it_fails() {
    let small = Camera::start(&Settings::default());
    let main = Camera::start(&Settings {
        size: (320, 180),
        ..Settings::default()
    });
    let mut daemon = Daemon::start(&format!(
        "{SHORT_CLIPS}[cameras.yard]\nuri = '{}'\nrecord-uri = '{}'\ntimeout = '1m'\n{DRAWING}",
        small.uri(),
        main.uri(),
    ));
    let first = daemon.wait_for_event("yard", "clip_ready", 0);
    main.hang_up();
    daemon.wait_for_log("record-uri");
    wait_for("a new connection", || {
        (main.controls().connections > 1).then_some(())
    });
    let crossing =
        daemon.wait_for_event("yard", "line_cross", seq(daemon.events().last().unwrap()));
    let second = daemon.wait_for_event("yard", "clip_ready", seq(&crossing));
    daemon.stop();
    for ready in [first, second] {
        assert_eq!(stream_of(&video_of(&daemon, &ready))["width"], 320);
    }
    assert!(!kinds(&daemon.events(), "yard").contains(&"camera_offline"));
}

#[test]
fn recordings_give_clips_before_the_daemon_ends_and_the_cameras_choose_which() {
    let folder = Scratch::new();
    let video = folder.path("walk.mp4");
    footage::write_walk(&video, 10);
    let mut daemon = Daemon::start(&format!(
        "[clips]\n[cameras.bare]\nuri = {video:?}\n\
         [cameras.off]\nuri = {video:?}\nclips = false\n\
         [cameras.jpeg]\npipeline = 'filesrc location={video:?} ! decodebin ! jpegenc'\n{DRAWING}"
    ));
    assert_eq!(daemon.wait_for_exit().code(), Some(0));
    let events = daemon.events();
    let types_in = |ready: &Value| {
        let shown = |event: &&Value| ready["events"].as_array().unwrap().contains(&event["id"]);
        Value::from_iter(
            events
                .iter()
                .filter(shown)
                .map(|event| event["type"].clone()),
        )
    };
    assert!(!kinds(&events, "off").contains(&"clip_ready"));
    for (camera, types) in [
        ("bare", &["track_start"][..]),
        ("jpeg", &["zone_enter", "line_cross"]),
    ] {
        let ready = daemon.wait_for_event(camera, "clip_ready", 0);
        assert_eq!(types_in(&ready), Value::from(types));
        assert_eq!(
            assert_shows_its_events(&daemon, &ready, SAME_FRAME)["codec_name"],
            "h264"
        );
    }
}

#[test]
fn a_disk_that_hangs_or_refuses_costs_clips_and_no_alert() {
    let camera = Camera::start(&Settings::default());
    let config = format!(
        "{SHORT_CLIPS}[cameras.yard]\nuri = '{}'\ntimeout = '1m'\n{DRAWING}",
        camera.uri()
    );
    let mut daemon = Daemon::start_with(&config, |command, folder| {
        faults::preload(command, folder);
        fs::create_dir(folder.path("state")).unwrap();
        folder.write("state/clips", "in the way");
    });
    let refused = daemon.wait_for_event("yard", "line_cross", 0);
    daemon.wait_for_log("no clip: cannot write to");

    let hanging = daemon.folder.write("clips-hang", "");
    fs::remove_file(daemon.folder.path("state/clips")).unwrap();
    let held = daemon.wait_for_event("yard", "line_cross", seq(&refused));
    daemon.wait_for_event("yard", "line_cross", seq(&held));
    assert!(!kinds(&daemon.events(), "yard").contains(&"clip_ready"));

    fs::remove_file(hanging).unwrap();
    assert_shows_its_events(
        &daemon,
        &daemon.wait_for_event("yard", "clip_ready", 0),
        SAME_FRAME,
    );
    daemon.wait_for_log("clips are written again");
    daemon.stop();
}

#[test]
fn a_nearly_full_disk_costs_old_clips_first_and_then_new_ones() {
    let folder = Scratch::new();
    footage::write_walk(&folder.path("walk.mp4"), 10);
    folder.write(
        "site.toml",
        "state-dir = 'state'\n[clips]\n[cameras.yard]\nuri = 'walk.mp4'",
    );
    fs::create_dir_all(folder.path("state/clips")).unwrap();
    // In a mount namespace of its own, with 95% of a small disk taken by the file `$1`.
    let script = r#"mount -t tmpfs -o size=4000k none state/clips && mkdir state/clips/yard &&
        head -c 3800k /dev/zero >"state/clips/yard/$1" && "$0" run --config site.toml &&
        ls state/clips/yard >&2"#;
    let old_clip = "20260101T000000Z_019b76da-a800-7000-8000-000000000000.mp4";
    for (file, is_ours) in [(old_clip, true), ("holiday.mp4", false)] {
        let output = Command::new("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", script])
            .arg(flowsentry().get_program())
            .arg(file)
            .current_dir(folder.path(""))
            .output()
            .unwrap();
        let [events, log] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(
            output.status.success() && events.contains("track_end"),
            "{log}"
        );
        assert_eq!(events.contains("clip_ready"), is_ours, "{log}");
        assert_eq!(log.contains(file), !is_ours, "{log}");
        assert_eq!(
            log.contains("no clip: the disk is nearly full"),
            !is_ours,
            "{log}"
        );
    }
}
