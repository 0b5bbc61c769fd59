//! `flowsentry events` and `flowsentry counts`, beside a running daemon and without one.

use std::fs;
use std::path::Path;
use std::process::{Output, Stdio};

use serde_json::Value;

use crate::support::broker::Broker;
use crate::support::daemon::Daemon;
use crate::support::{Scratch, faults, flowsentry, footage, wait_for};

/// Keeps the daemon running after a recording's end, and runs no kernel.
const IDLE_CAMERA: &str = "[cameras.idle]\ntimeout = '1h'\n\
    pipeline = 'videotestsrc is-live=true ! video/x-raw,width=16,height=16 ! valve drop=true'\n";

/// `arguments` are split at spaces.
fn try_run(folder: &Scratch, arguments: &str) -> Output {
    let mut command = flowsentry();
    command.args(arguments.split(' ')).arg("--config");
    command.arg(folder.path("config.toml")).env("TZ", "UTC");
    command.output().unwrap()
}

#[track_caller]
fn run(folder: &Scratch, arguments: &str) -> String {
    let output = try_run(folder, arguments);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn events(folder: &Scratch, arguments: &str) -> Vec<Value> {
    let lines = run(folder, arguments);
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The sum of the rows of CSV that have `cells`.
fn total(csv: &str, cells: &str) -> u64 {
    assert!(csv.starts_with("start,camera,name,direction,count,online_share,direction_name\n"));
    let rows = csv.lines().filter(|row| row.contains(cells));
    rows.filter_map(|row| row.split(',').nth(4)?.parse::<u64>().ok())
        .sum()
}

fn stored_total(folder: &Scratch) -> Option<u64> {
    let log = rusqlite::Connection::open(folder.path("state/outbox.sqlite")).unwrap();
    let query = "SELECT record ->> '$.crossings.gate.left_to_right' FROM cameras WHERE id = 'yard'";
    let total: Option<u32> = log.query_one(query, [], |row| row.get(0)).unwrap();
    total.map(Into::into)
}

#[test]
fn the_history_has_what_was_sent_and_outlives_a_restart() {
    let scratch = Scratch::new();
    footage::write_walk(&scratch.path("walk.mp4"), 10);
    let walk = scratch.path("walk.mp4").display().to_string();
    let config = format!("[cameras.yard]\nuri = '{walk}'\n{}", footage::DRAWING);
    let mut first = Daemon::start(&config);
    assert!(first.wait_for_exit().success());
    assert_eq!(events(&first.folder, "events"), first.events());

    let second = Daemon::start_with(&format!("{IDLE_CAMERA}{config}"), |_, folder| {
        fs::rename(first.folder.path("state"), folder.path("state")).unwrap();
    });
    second.wait_for_event("yard", "motion_end", 0);
    let folder = &second.folder;
    let sent = [first.events(), second.events()].concat();
    wait_for("every event to be stored", || {
        (events(folder, "events --since 1h") == sent).then_some(())
    });
    let starts = events(folder, "events --camera yard --type track_start");
    assert!(
        starts.iter().map(|event| &event["track"]["id"]).eq(&[1, 2]),
        "{starts:?}"
    );
    assert_eq!(events(folder, "events --name gate").len(), 2);
    assert_eq!(run(folder, "events --until 1h"), "");
    let csv = run(folder, "events --format csv --type line_cross,loiter");
    assert_eq!(
        csv.matches(",yard,line_cross,gate,,left_to_right,").count(),
        2,
        "{csv}"
    );

    let counts = run(folder, "counts --since 2h");
    assert_eq!(total(&counts, ",yard,gate,left_to_right,"), 2);
    assert!(
        counts.contains(",yard,gate,left_to_right,,0.0,\n"),
        "{counts}"
    );
    assert!(counts.contains(",yard,gate,right_to_left,0,"), "{counts}");
    let piped = fs::File::open(folder.write("events", run(folder, "events"))).unwrap();
    let piped = flowsentry()
        .args(["counts", "-"])
        .stdin(Stdio::from(piped))
        .output()
        .unwrap();
    assert_eq!(
        total(
            &String::from_utf8_lossy(&piped.stdout),
            ",gate,left_to_right,"
        ),
        2
    );

    assert_eq!(stored_total(folder), Some(2));
    run(folder, "counts --reset gate");
    assert_eq!(stored_total(folder), None);
    assert_eq!(
        total(&run(folder, "counts --step day"), ",gate,left_to_right,"),
        2
    );
}

#[test]
fn an_older_state_folder_is_read_and_left_as_it_is() {
    let folder = Scratch::new();
    folder.write("config.toml", "state-dir = '.'");
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/outbox-v1.sqlite");
    let before = fs::read(fixture).unwrap();
    let file = folder.write("outbox.sqlite", &before);
    assert!(
        events(&folder, "events")
            .iter()
            .map(|event| &event["seq"])
            .eq(&[1, 2, 3, 4])
    );
    assert_eq!(
        total(
            &run(&folder, "counts --step day --since 2020-01-01"),
            ",gate,"
        ),
        1
    );

    for (arguments, complaint) in [
        ("events --camera yrad", "there are: shed, yard"),
        ("events --type crossing", "line_cross"),
        ("events --since 01/02/2026", "is no time"),
        ("counts --since 1h --until 2h", "later than"),
        ("counts --step week", "15m, hour or day"),
        ("counts --reset door", "no line"),
        ("counts --reset gate", "start this one's daemon"),
    ] {
        let output = try_run(&folder, arguments);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && error.contains(complaint),
            "{arguments}: {error}"
        );
    }
    // Standard input is read only for "-", so one that stays open, as through ssh, holds nothing up.
    let mut counts = flowsentry();
    counts
        .arg("counts")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut counts = counts
        .env("FLOWSENTRY__STATE_DIR", folder.path(""))
        .spawn()
        .unwrap();
    wait_for("counts to end", || counts.try_wait().unwrap());
    assert!(fs::read(file).unwrap() == before);
}

#[test]
fn events_pass_a_full_disk_and_are_stored_once_there_is_room() {
    let broker = Broker::start();
    let subscriber = broker.subscribe("#");
    let config = format!("mqtt.url = '{}'\n", broker.url());
    let daemon = Daemon::start_with(&config, faults::preload);
    daemon.wait_for_notification("READY=1", 1);
    let full = daemon.folder.write("disk-is-full", "");
    daemon.reload(&format!(
        "{config}cameras.yard.pipeline = 'fakesrc num-buffers=0'"
    ));
    let sent = subscriber.wait_for_event(|event| event["type"] == "camera_offline");
    daemon.wait_for_log("disk is full");
    assert_eq!(run(&daemon.folder, "events"), "");
    fs::remove_file(full).unwrap();
    daemon.wait_for_log("stored on disk again");
    assert_eq!(events(&daemon.folder, "events"), [sent]);
}
