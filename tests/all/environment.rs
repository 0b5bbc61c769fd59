//! A config that is made of variables alone.

use std::process::Command;

use crate::support::broker::Broker;
use crate::support::{Scratch, flowsentry, footage};

/// The exit status and all that was printed, on a machine that has no config file.
fn without_file(folder: &Scratch, line: &str, variables: &[(&str, &str)]) -> (i32, String) {
    // In a mount namespace of its own, in case the package is installed.
    let script = r#"[ ! -e /etc/flowsentry ] || mount -t tmpfs none /etc/flowsentry && exec "$@""#;
    let plain = flowsentry();
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--mount", "sh", "-c", script, "sh"])
        .arg(plain.get_program())
        .args(line.split(' '))
        .current_dir(folder.path(""));
    for (name, _) in plain.get_envs() {
        command.env_remove(name);
    }
    for (key, value) in variables {
        command.env(format!("FLOWSENTRY__{key}"), value);
    }
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[test]
fn every_command_takes_its_config_from_variables_alone() {
    let (folder, broker) = (Scratch::new(), Broker::start());
    let (subscriber, url) = (broker.subscribe("#"), broker.url());
    footage::write_walk(&folder.path("walk.mp4"), 10);
    let variables = [
        ("NODE", "gate.north.example"),
        ("STATE_DIR", "state"),
        ("MQTT__URL", &url),
        ("WEB__LISTEN", "127.0.0.1:0"),
        ("WEB__HOSTS", r#"["a.example", "b.example"]"#),
        ("WEB__TOKEN", "[007]"),
        ("MODEL_SOURCE__URL", "http://127.0.0.1:1/model"),
        ("MODEL_SOURCE__SHA256", &"0".repeat(64)),
        ("CAMERAS__BACK_DOOR__URI", "walk.mp4"),
        ("CAMERAS__BACK_DOOR__LINES__GATE__FROM", "[0.5, 1]"),
        ("CAMERAS__BACK_DOOR__LINES__GATE__TO", " [0.5, 0]\r\n"),
        // A key inside a table that another variable gives.
        ("CAMERAS__BACK_DOOR__ZONES__PORCH__LOITER", "1h"),
        (
            "CAMERAS__BACK_DOOR__ZONES",
            "{Porch.polygon = [[0.25, 0.5], [0.75, 0.5], [0.75, 1], [0.25, 1]]}",
        ),
    ];
    for (line, expected_status, words) in [
        ("check", 0, "lines: 1, zones: 1"),
        ("doctor", 0, "ok    cameras: back-door"),
        ("run", 0, "runs on"),
        ("token", 0, "[007]\n"),
        ("events", 0, r#""zone":"Porch""#),
        ("counts", 0, "gate"),
        ("replay walk.mp4 --camera back-door", 0, "line_cross"),
        ("backup saved.tar.gz", 0, ""),
        ("restore saved.tar.gz", 0, "gate.north.example"),
        ("model get", 1, "127.0.0.1:1"),
    ] {
        let (status, text) = without_file(&folder, line, &variables);
        assert_eq!(status, expected_status, "{line}: {text}");
        assert!(text.contains(words), "{line}: {text}");
        assert!(!text.contains("config file"), "{line}: {text}");
    }
    let crossing = subscriber.wait_for_event(|event| event["type"] == "line_cross");
    assert_eq!(crossing["node"], "gate.north.example");
}

#[test]
fn a_missing_file_or_a_bad_variable_is_named() {
    let (folder, node) = (Scratch::new(), [("NODE", "box")]);
    let default = "/etc/flowsentry/flowsentry.toml";
    let cases = [
        ("check", &[][..], default),
        ("check --config absent.toml", &node, "absent.toml"),
        (&format!("run --config {default}"), &node, default),
        ("check", &[("COLOUR", "red")], "in the environment"),
        ("check", &[("WEB__HOSTS", "[a, b]")], "WEB__HOSTS: write"),
        (
            "check",
            &[("MQTT", "{password = hunter2}")],
            "FLOWSENTRY__MQTT",
        ),
    ];
    for (line, variables, words) in cases {
        let (status, text) = without_file(&folder, line, variables);
        assert_eq!(status, 78, "{line}: {text}");
        assert!(text.contains(words), "{line}: {text}");
        assert!(!text.contains("hunter2"), "{text}");
    }
}
