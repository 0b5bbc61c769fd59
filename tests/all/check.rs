//! `flowsentry check`: configs as people write them, and what it says about bad ones.

use crate::support::{Scratch, flowsentry};

const CAMERA: &str = "[cameras.yard]\nuri = 'rtsp://127.0.0.1:1/sub'\n";

/// The exit status, and what was printed without the scratch folder's name.
fn check_with(config: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> (i32, String) {
    let scratch = Scratch::new();
    scratch.write("site.toml", config);
    scratch.write("notes.txt", "neither a calibration nor a certificate");
    let output = flowsentry()
        .current_dir(scratch.path(""))
        .args(["check", "--config", "site.toml"])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

fn check(config: impl AsRef<[u8]>) -> (i32, String) {
    check_with(config, &[])
}

#[track_caller]
fn assert_refused(config: impl AsRef<[u8]>, words: &[&str]) {
    let (status, text) = check(config);
    assert_eq!(status, 78, "{text}");
    for word in words.iter().chain(&["site.toml"]) {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}

#[test]
fn a_config_saved_on_windows_is_the_same_config() {
    let clean = "[cameras.\"Côté Jardin.2\"]\nuri = '/dev/null'\nsensitivity = 1.0\n\
                 [cameras.\"Côté Jardin.2\".lines.Gate]\nfrom = [0.0, 1.0]\nto = [1.0, 0.0]\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n").replace(".0", ""));
    let (status, text) = check(clean);
    assert_eq!(status, 0, "{text}");
    assert!(
        text.contains("camera Côté Jardin.2: /dev/null; lines: 1"),
        "{text}"
    );
    assert_eq!(check(windows), (status, text));

    let utf16: Vec<u8> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_refused(utf16, &["UTF-8"]);
}

#[test]
fn a_bad_value_is_named_with_what_is_allowed() {
    let cases: &[(&str, &[&str])] = &[
        (
            "sensitivty = 1",
            &["cameras.yard", "sensitivty", "`sensitivity`"],
        ),
        ("sensitivity = 7", &["cameras.yard.sensitivity", "0 to 1"]),
        ("sensitivity = nan", &["cameras.yard.sensitivity", "0 to 1"]),
        ("rotate = 45", &["cameras.yard.rotate", "0, 90, 180 or 270"]),
        (
            "detections = 'yolo'",
            &["cameras.yard.detections", "own, upstream or both"],
        ),
        (
            "detections = 'upstream'",
            &["cameras.yard.detections", "pipeline"],
        ),
        (
            "fingerprint = 'sha256:9f86'",
            &["cameras.yard.fingerprint", "64 hexadecimal"],
        ),
        (
            "ca-file = 'notes.txt'",
            &["cameras.yard.ca-file", "rtsps://"],
        ),
        (
            "record-uri = 'rtsps://127.0.0.1:1'\nca-file = 'notes.txt'",
            &["cameras.yard.ca-file", "no certificate"],
        ),
        (
            "record-uri = 'absent.mp4'",
            &["cameras.yard.record-uri", "absent.mp4"],
        ),
        (
            "stereo = { layout = 'side-by-side', calibration = 'notes.txt' }",
            &["cameras.yard.stereo.calibration", "notes.txt"],
        ),
        ("sensitivity\u{a0}= 1", &["non-breaking space"]),
        ("transport = 'x'", &["cameras.yard.transport", "tcp or udp"]),
        (
            "pipeline = 'videotestsrc'",
            &["cameras.yard.uri", "exactly one"],
        ),
        (
            "password-file = 'absent'",
            &["cameras.yard.password-file", "absent"],
        ),
        (
            "lines.a = { from = [0, 0] }",
            &["cameras.yard.lines.a", "to"],
        ),
        (
            "lines.a = { from = [0, 0], to = [640, 0] }",
            &["lines.a.to", "fractions"],
        ),
        (
            "zones.a.polygon = [[0, 0], [1, 1]]",
            &["zones.a.polygon", "3 to 256"],
        ),
        (
            "zones.a = { polygon = [[0,0],[1,1],[0,1]], loiter = 20 }",
            &["a.loiter", "20s"],
        ),
        (
            "zones.a = { polygon = [[0,0],[1,1],[0,1]], nearest = 2 }",
            &["a.nearest", "stereo"],
        ),
    ];
    for (line, words) in cases {
        assert_refused(format!("{CAMERA}{line}\n"), words);
    }
    assert_refused(
        "cameras.yard.uri = 'absent.mp4'",
        &["cameras.yard.uri", "No such file"],
    );
    assert_refused("[web]\ncert-file = 'page.pem'", &["web.key-file"]);
    assert_refused("[web]\ntoken = ' '", &["web.token", "empty"]);
    assert_refused("[web]\nhosts = ['http://a']", &["web.hosts", "name alone"]);
}

#[test]
fn names_that_cannot_be_topics_are_refused_by_name() {
    for name in ["a/b", "a+b", "a#b"] {
        assert_refused(
            format!("[cameras.'{name}']\nuri = 'a.mp4'"),
            &[name, "topic"],
        );
        assert_refused(format!("node = '{name}'"), &[name, "topic"]);
    }
    let twins = "cameras.Back-Door.uri = 'a'\ncameras.back_door.uri = 'b'";
    assert_refused(twins, &["Back-Door", "back_door"]);
}

#[test]
fn limits_are_refused() {
    let repeat = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    assert_refused("#".repeat(1 << 20) + "\n", &["1 MiB"]);
    assert_refused(repeat(65, |n| format!("cameras.c{n}.uri = 'a'\n")), &["64"]);
    let lines = repeat(65, |n| {
        format!("lines.l{n} = {{ from = [0,0], to = [1,1] }}\n")
    });
    assert_refused(format!("{CAMERA}{lines}"), &["cameras.yard.lines", "64"]);
    let corners = repeat(257, |n| format!("[{}, 0.{n}],", n % 2));
    assert_refused(format!("{CAMERA}zones.a.polygon = [{corners}]"), &["256"]);
}

#[test]
fn variables_override_whatever_the_case() {
    let variables = [
        ("FLOWSENTRY__CAMERAS__BACK_DOOR__URI", "/dev/zero"),
        ("FLOWSENTRY__CAMERAS__BACK_DOOR__MIN_SIZE", "0.01"),
    ];
    let (status, text) = check_with("cameras.Back-Door.uri = '/dev/null'", &variables);
    assert_eq!(status, 0, "{text}");
    assert_eq!(text.matches("camera ").count(), 1, "{text}");
    assert!(text.contains("Back-Door: /dev/zero"), "{text}");
}

#[test]
fn no_message_shows_a_password() {
    for config in [
        "cameras.a.uri = 'rtsp://me:hunter2@127.0.0.1/a?pw=hunter2'",
        "cameras.a.uri = 'rtsp://me:hunter2@127.0.0.1:port/'",
        "cameras.a.uri = 'ftp://me:hunter2@127.0.0.1/'",
        "cameras.a = 'rtsp://me:hunter2@127.0.0.1/'",
        "cameras.a.password = \"hunter2",
        "cameras.a.password = hunter2",
        "cameras.a.uri = 'rtsp:/me:hunter2@127.0.0.1/'",
        "cameras.a.pipeline = 'rtspsrc user-pw=my!hunter2'",
        "mqtt = 'mqtt://me:hunter2@127.0.0.1'",
    ] {
        let (_, text) = check(config);
        assert!(
            text.contains("site.toml") && !text.contains("hunter2"),
            "{text}"
        );
    }
}

#[test]
fn the_example_is_valid_as_it_comes_and_with_every_line_switched_on() {
    let example = include_str!("../../etc/flowsentry.toml");
    assert_eq!(check(example), (0, "site.toml is valid\n".to_owned()));
    let lines = example
        .lines()
        .map(|line| line.strip_prefix('#').unwrap_or(line));
    let (status, text) = check(lines.collect::<Vec<_>>().join("\n"));
    assert_eq!(status, 0, "{text}");
    assert!(
        text.contains("lines: 1, zones: 1, ignore masks: 1"),
        "{text}"
    );
}

#[test]
fn a_custom_pipeline_is_parsed() {
    assert_eq!(check("cameras.a.pipeline = 'videotestsrc'").0, 0);
    assert_refused(
        "cameras.a.pipeline = 'nosuchsrc'",
        &["cameras.a.pipeline", "nosuchsrc"],
    );
    assert_refused(
        "cameras.a.pipeline = 'videotestsrc ! fakesink'",
        &["cameras.a.pipeline", "no sink"],
    );
}
