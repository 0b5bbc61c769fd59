//! `flowsentry replay`, and `flowsentry run` on files.

use std::fs;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::daemon::{Daemon, assert_every_start_ended, kinds};
use crate::support::footage::{self, DRAWING, Scene};
use crate::support::{Scratch, flowsentry};

const AWKWARD_NAME: &str = "a \"walk\" ! fakesink #1 +%20é.mp4";
const ONE_WALK: [&str; 10] = [
    "motion_start",
    "track_start",
    "visit_start",
    "zone_enter",
    "visit_update",
    "line_cross",
    "zone_exit",
    "track_end",
    "motion_end",
    "visit_end",
];

fn replay(folder: &Scratch, arguments: &[&str]) -> Output {
    flowsentry()
        .current_dir(folder.path(""))
        .arg("replay")
        .args(arguments)
        .output()
        .unwrap()
}

#[track_caller]
fn events(output: &Output) -> Vec<Value> {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let lines = std::str::from_utf8(&output.stdout).unwrap().lines();
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[track_caller]
fn assert_fails(output: &Output, words: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{message}");
    assert!(
        message.contains(words) && output.stdout.is_empty(),
        "{message}"
    );
}

#[test]
fn a_walk_gives_the_same_events_and_rows_each_time() {
    let folder = Scratch::new();
    footage::write_walk(&folder.path(AWKWARD_NAME), 30);
    let config =
        format!("state-dir = 'state'\n[cameras.yard]\nuri = 'rtsp://127.0.0.1:1'\n{DRAWING}");
    folder.write("site.toml", config);
    let [first, second] = ["1.txt", "2.txt"].map(|rows| {
        let output = replay(
            &folder,
            &[AWKWARD_NAME, "--config", "site.toml", "--tracks", rows],
        );
        (
            events(&output),
            fs::read_to_string(folder.path(rows)).unwrap(),
        )
    });
    assert_eq!(first, second);
    assert!(!folder.path("state").exists());

    let (events, rows) = first;
    assert_eq!(kinds(&events, "yard"), ONE_WALK);
    let crossing = &events[5];
    assert_eq!(crossing["direction"], "left_to_right");
    let seconds = crossing["stream_time"].as_f64().unwrap();
    assert!((seconds - footage::MIDDLE_S).abs() < 0.4, "{crossing}");
    assert_eq!(crossing["frame"], (seconds * 30.0).round() as u64);

    let numbers = |row: &str| row.split(',').map(|field| field.parse().unwrap()).collect();
    let rows: Vec<Vec<f64>> = rows.lines().map(numbers).collect();
    assert_eq!(rows[0][0], events[1]["frame"].as_f64().unwrap() + 1.0);
    assert!(
        rows.windows(2).all(|pair| pair[1][0] == pair[0][0] + 1.0),
        "thinned frames have rows too"
    );
    for row in rows.iter().filter(|row| (90.0..130.0).contains(&row[0])) {
        let [left, _, width, _] = footage::walker_at((row[0] - 1.0) / 30.0);
        let centre = (left + width / 2.0) * footage::WIDTH as f64;
        assert!(
            (row[2] + row[4] / 2.0 - centre).abs() < 8.0,
            "{row:?} is not at {centre}"
        );
    }
}

#[test]
fn masks_and_limits_silence_a_walker_and_the_overlay_is_a_whole_video() {
    let folder = Scratch::new();
    footage::write_walk(&folder.path("walk.mp4"), 10);
    folder.write(
        "site.toml",
        format!(
            "[cameras.masked]\nuri = 'a'\nignore.all.polygon = [[0, 0.3], [1, 0.3], [1, 1], [0, 1]]\n\
             [cameras.limited]\nuri = 'a'\nmin-speed = 2\n{DRAWING}"
        ),
    );
    let common = ["walk.mp4", "--config", "site.toml"];
    assert_fails(&replay(&folder, &common), r#"["limited", "masked"]"#);
    for extra in [
        &["--camera", "masked"][..],
        &["--camera", "limited", "--overlay", "out.mp4"],
    ] {
        assert_eq!(
            events(&replay(&folder, &[&common, extra].concat())),
            [] as [Value; 0]
        );
    }

    let status = Command::new("gst-launch-1.0")
        .current_dir(folder.path(""))
        .args(
            "-q filesrc location=out.mp4 ! decodebin ! videoconvert ! video/x-raw,format=RGB"
                .split(' '),
        )
        .args("! multifilesink location=%d.rgb max-files=25".split(' '))
        .status();
    assert!(status.unwrap().success());
    assert!(!folder.path("60.rgb").exists());
    let last = fs::read(folder.path("59.rgb")).unwrap();
    let on_the_line = &last[(300 * 640 + 320) * 3..][..3];
    assert!(
        i32::from(on_the_line[0]) - i32::from(on_the_line[2]) > 50,
        "{on_the_line:?} is not yellow"
    );
    // The footage is grey, so only the rejected walker's box and its reason can be pink.
    let is_pink = |rgb: &&[u8]| rgb[0].min(rgb[2]).saturating_sub(rgb[1]) > 15;
    let mid_walk = fs::read(folder.path("40.rgb")).unwrap();
    assert!(mid_walk.chunks(3).filter(is_pink).count() > 100);
}

#[test]
fn bad_input_is_explained_and_destroys_nothing() {
    let folder = Scratch::new();
    let rows = folder.write("rows.txt", "earlier result");
    folder.write("notes.mp4", "this is no video at all");
    folder.write("empty.mp4", "");
    for video in ["absent.mp4", "notes.mp4", "empty.mp4"] {
        assert_fails(&replay(&folder, &[video, "--tracks", "rows.txt"]), video);
    }
    assert_fails(
        &replay(&folder, &["rows.txt", "--overlay", "./rows.txt"]),
        "is an input",
    );
    assert_eq!(fs::read_to_string(rows).unwrap(), "earlier result");
}

#[test]
fn a_covered_lens_is_tamper() {
    let (folder, scene) = (Scratch::new(), Scene::new());
    footage::write_video(&folder.path("covered.mp4"), 4, 30.0, |seconds| {
        let mut frame = scene.frame(0.0);
        if seconds > 10.0 {
            frame.fill(12);
        }
        frame
    });
    let events = events(&replay(&folder, &["covered.mp4"]));
    assert_eq!(kinds(&events, "replay"), ["tamper"]);
    assert_eq!(events[0]["reason"], "covered");
}

#[test]
fn run_plays_files_to_their_end_as_replay_does() {
    let folder = Scratch::new();
    let video = folder.path(AWKWARD_NAME);
    footage::write_walk(&video, 10);
    let uri = url::Url::from_file_path(&video).unwrap();
    let pipeline = format!("filesrc location={:?} ! decodebin", video.to_str().unwrap());
    let mut daemon = Daemon::start(&format!(
        "[cameras.'Côté \"Jardin\" !']\nuri = '{}'\n{DRAWING}\
         [cameras.uri]\nuri = '{uri}'\n{DRAWING}\
         [cameras.custom]\npipeline = '{pipeline}'\n{DRAWING}",
        video.display(),
    ));
    assert_eq!(daemon.wait_for_exit().code(), Some(0));
    let ran = daemon.events();
    assert_every_start_ended(&ran);

    let config = daemon.folder.path("config.toml");
    let replayed = events(&replay(
        &folder,
        &[
            AWKWARD_NAME,
            "--camera",
            "uri",
            "--config",
            config.to_str().unwrap(),
        ],
    ));
    assert_eq!(kinds(&replayed, "uri"), ONE_WALK);
    let essence = |event: &Value| {
        ["type", "seq", "frame", "stream_time", "track"].map(|key| event[key].clone())
    };
    for camera in ["Côté \"Jardin\" !", "uri", "custom"] {
        let own = ran.iter().filter(|event| event["camera"] == camera);
        assert!(
            own.map(essence).eq(replayed.iter().map(essence)),
            "{camera}"
        );
    }
}

#[test]
fn a_realtime_file_takes_its_own_time_and_then_ends() {
    let folder = Scratch::new();
    let video = folder.path("still.mp4");
    footage::write_video(&video, 10, 3.0, |_| Scene::new().frame(0.0));
    let began = Instant::now();
    let mut daemon = Daemon::start(&format!(
        "cameras.yard = {{ uri = '{}', realtime = true }}",
        video.display()
    ));
    assert_eq!(daemon.wait_for_exit().code(), Some(0));
    assert!(began.elapsed() >= Duration::from_millis(2900));
    assert!(daemon.log().contains("played to its end"));
}

#[test]
fn only_a_terminal_gets_a_progress_bar() {
    let folder = Scratch::new();
    footage::write_walk(&folder.path("walk.mp4"), 10);
    let piped = replay(&folder, &["walk.mp4"]);
    assert!(!String::from_utf8_lossy(&piped.stderr).contains('%'));
    let on_terminal = Command::new("script")
        .args(["-qec", r#""$BINARY" replay walk.mp4 >events"#, "/dev/null"])
        .env("BINARY", flowsentry().get_program())
        .envs([("TERM", "xterm"), ("SHELL", "/bin/sh")])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&on_terminal.stdout).contains('%'));
    assert_eq!(fs::read(folder.path("events")).unwrap(), piped.stdout);
}

#[test]
fn run_fails_when_a_file_is_missing() {
    let mut daemon = Daemon::start("cameras.yard.uri = 'absent.mp4'");
    assert_eq!(daemon.wait_for_exit().code(), Some(1));
    assert!(daemon.log().contains("absent.mp4"));
    assert_eq!(kinds(&daemon.events(), "yard"), ["camera_offline"]);
}

/// Writes the matrix in the track's header as a phone does that is held upright.
fn tag_with_quarter_turn(video: &std::path::Path) {
    const MATRIX_AFTER_NAME: usize = 44;
    let mut bytes = fs::read(video).unwrap();
    let header = bytes.windows(4).position(|name| name == b"tkhd").unwrap();
    let matrix = [0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).concat();
    bytes[header + MATRIX_AFTER_NAME..][..matrix.len()].copy_from_slice(&matrix);
    fs::write(video, bytes).unwrap();
}

#[test]
fn a_tagged_or_rotated_recording_is_analysed_upright() {
    let (folder, scene) = (Scratch::new(), Scene::new());
    let config = format!(
        "[cameras.tagged]\nuri = 'a'\n{DRAWING}[cameras.turned]\nuri = 'a'\nrotate = 180\n{DRAWING}"
    );
    folder.write("site.toml", config);
    for (camera, turn) in [("tagged", "90l"), ("turned", "180")] {
        let (video, filter) = (
            folder.path("walk.mp4"),
            format!("videoflip video-direction={turn}"),
        );
        footage::write_filtered(&video, 10, footage::PERIOD_S, &filter, |seconds| {
            scene.frame(seconds)
        });
        tag_with_quarter_turn(&video);
        let arguments = [
            "walk.mp4",
            "--config",
            "site.toml",
            "--camera",
            camera,
            "--tracks",
            "rows",
        ];
        let events = events(&replay(&folder, &arguments));
        assert_eq!(kinds(&events, camera), ONE_WALK);
        assert_eq!(events[5]["direction"], "left_to_right");
        let rows = fs::read_to_string(folder.path("rows")).unwrap();
        let row = rows.lines().find(|row| row.starts_with("36,")).unwrap();
        let left: f64 = row.split(',').nth(2).unwrap().parse().unwrap();
        assert!(
            (left - footage::walker_at(3.5)[0] * footage::WIDTH as f64).abs() < 10.0,
            "{row}"
        );
    }
}

#[test]
fn a_recording_that_is_cut_short_says_how_much_was_read_and_start_dates_its_events() {
    let folder = Scratch::new();
    footage::write_walk(&folder.path("walk.mp4"), 10);
    let whole = fs::read(folder.path("walk.mp4")).unwrap();
    folder.write("cut.mp4", &whole[..whole.len() * 2 / 3]);
    let output = replay(&folder, &["cut.mp4", "--start", "2031-05-06T07:08:00Z"]);
    let warning = String::from_utf8_lossy(&output.stderr);
    assert!(
        warning.contains("cut.mp4: the recording ends early: ")
            && warning.contains(" s of 6.0 s were read"),
        "{warning}"
    );
    let first = &events(&output)[0];
    let seconds = first["stream_time"].as_f64().unwrap();
    assert_eq!(first["time"], format!("2031-05-06T07:08:{seconds:06.3}Z"));
}
