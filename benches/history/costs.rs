//! Whether cost grows faster than the work. Each figure is a ratio of the daemon's CPU times.

use std::fs;
use std::thread::{scope, sleep};
use std::time::Duration;

use rusqlite::Connection;
use serde_json::Value;

use crate::common::{Usage, cpu_time};
use crate::scale::{WEB, filled, request, start_on};
use crate::support::daemon::Daemon;
use crate::support::wait_for;

const EVENTS: u32 = 20_000;
const PAGES: u32 = 400;
const SNAPSHOT_BYTES: u32 = 20_000;
/// The least that is allowed, so that ten times the snapshots are ten times the work.
const LOWERED_BYTES: u64 = 1_000_000;
const BACKLOG: u32 = 100_000;
const WRITES: u32 = 300;
const LINES: u32 = 28;
const READERS: usize = 8;

pub fn run() {
    let ratio = |what: &str, [small, large]: [Duration; 2]| {
        let ratio = large.div_duration_f64(small);
        println!("| {what} | {ratio:.2} ({large:.2?} over {small:.2?}) |");
    };
    println!("| Cost | |\n|---|---|");
    let [one, sixteen] = [1, 16].map(|cameras| with_clips(20_000, cameras));
    ratio(
        "First start with 20,000 clips, 16 cameras over 1",
        [one[0], sixteen[0]],
    );
    ratio("Later starts", [one[1], sixteen[1]]);
    ratio(
        "A page of history, 20,000 clips over 2,000",
        [with_clips(2000, 1)[2], one[2]],
    );
    ratio(
        "Lowering `max-size`, 30,000 snapshots over 3,000",
        [3000, 30_000].map(lowering),
    );
    ratio(
        "A backlog larger than `max-size`, over one that fits",
        ["4GB", "1MB"].map(with_backlog),
    );
    println!(
        "| Memory for {READERS} requests of a year's counts, over idle | {:.0} MB |",
        counting()
    );
}

/// Cameras `c0` and on that never have a picture, so that no kernel runs.
fn dark_cameras(count: u32) -> String {
    let source = "videotestsrc is-live=true ! video/x-raw,width=16,height=16,framerate=1/1 ! valve drop=true";
    let camera =
        |index| format!("cameras.c{index} = {{ timeout = '1h', pipeline = '{source}' }}\n");
    (0..count).map(camera).collect()
}

/// The first start, a later one, and a page of history.
fn with_clips(clips: u32, cameras: u32) -> [Duration; 3] {
    let mut state = filled(EVENTS, cameras, "");
    for clip in EVENTS - clips..EVENTS {
        let folder = state
            .folder
            .path(format!("state/clips/c{}", clip % cameras));
        let id = format!("00000000-0000-0000-0000-{clip:012x}");
        fs::create_dir_all(&folder).unwrap();
        let mark = format!("{{\"id\":\"{id}\",\"at\":1.0}}\n");
        for (extension, content) in [
            ("mp4", "\0\0\0\x08moov"),
            ("events.jsonl", &mark),
            ("tracks.jsonl", ""),
        ] {
            fs::write(
                folder.join(format!("20260101T000000Z_{id}.{extension}")),
                content,
            )
            .unwrap();
        }
    }
    let config = format!("{WEB}clips = {{}}\n{}", dark_cameras(cameras));
    let (mut starts, mut page) = (Vec::new(), Duration::ZERO);
    for _ in 0..2 {
        state = start_on(&state, &config);
        let json = |path| serde_json::from_slice::<Value>(&request(&state, path, None)).unwrap();
        wait_for("the first sweep", || {
            sleep(Duration::from_millis(200));
            let is_swept = json("state")["cameras"][0]["clips"]["count"] == clips / cameras;
            (is_swept && json("events?limit=1")["events"][0]["clip"] == true).then_some(())
        });
        starts.push(cpu_time(state.id()));
        page = spent(&state, || {
            (0..PAGES).for_each(|_| drop(request(&state, "events", None)))
        }) / PAGES;
        state.stop();
    }
    [starts[0], starts[1], page]
}

fn spent(daemon: &Daemon, work: impl FnOnce()) -> Duration {
    let before = cpu_time(daemon.id());
    work();
    cpu_time(daemon.id()) - before
}

fn lowering(snapshots: u32) -> Duration {
    let add = format!(
        "UPDATE events SET snapshot = id;
         INSERT INTO snapshots SELECT id, {SNAPSHOT_BYTES}, zeroblob({SNAPSHOT_BYTES}) FROM events"
    );
    let daemon = start_on(&filled(snapshots, 1, &add), WEB);
    daemon.wait_for_notification("READY=1", 1);
    spent(&daemon, || {
        daemon.reload(&WEB.replace("4GB", &format!("{LOWERED_BYTES}B")));
        wait_for("the folder to be under its limit", || {
            let files = fs::read_dir(daemon.folder.path("state")).unwrap().flatten();
            let bytes: u64 = files
                .flat_map(|file| file.metadata())
                .map(|it| it.len())
                .sum();
            (bytes <= LOWERED_BYTES).then_some(())
        });
    })
}

/// Of so many writes, one every 20 ms.
fn with_backlog(max_size: &str) -> Duration {
    let gate = crate::support::broker::Gate::shut();
    let config = format!(
        "{}mqtt = {{ url = '{}', outbox-size = 1000000 }}\n{}",
        WEB.replace("4GB", max_size),
        gate.url(),
        dark_cameras(1)
    );
    let daemon = start_on(&filled(BACKLOG, 1, crate::scale::AWAIT_ALL), &config);
    daemon.wait_for_notification("READY=1", 1);
    let spent = spent(&daemon, || {
        for write in 0..WRITES {
            request(&daemon, "armed?camera=c0", Some(write % 2 == 1));
            sleep(Duration::from_millis(20));
        }
    });
    let log = Connection::open(daemon.folder.path("state/outbox.sqlite")).unwrap();
    let awaited = "SELECT count(*) FROM events WHERE awaited_by IS NOT NULL";
    assert_eq!(log.query_one(awaited, [], |row| row.get(0)), Ok(BACKLOG));
    spent
}

/// Megabytes at the peak.
fn counting() -> f64 {
    let add = format!(
        "WITH hours (hour) AS (SELECT 1 UNION ALL SELECT hour + 1 FROM hours WHERE hour < 365 * 24),
         lines (line) AS (SELECT 1 UNION ALL SELECT line + 1 FROM lines WHERE line < {LINES}),
         ways (way) AS (VALUES ('left_to_right'), ('right_to_left'))
         INSERT INTO counts SELECT unixepoch() / 900 - 4 * hour, 'c0', 'line ' || line, way, '',
         (unixepoch() - 3600 * hour) * 1000, line FROM hours, lines, ways"
    );
    let daemon = start_on(&filled(1, 1, &add), WEB);
    daemon.wait_for_notification("READY=1", 1);
    let idle = Usage::of(daemon.id());
    let port = daemon.wait_for_port();
    scope(|scope| {
        for _ in 0..READERS {
            scope.spawn(|| {
                let rows = crate::scale::request_at(port, "counts?since=365d&step=hour", None);
                assert!(rows.len() > 50_000_000 && rows.ends_with(b"}]"));
            });
        }
    });
    Usage::of(daemon.id()).peak_megabytes - idle.megabytes
}
