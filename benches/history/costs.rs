//! Whether cost grows faster than the work. Each figure is a ratio of the daemon's CPU times.

use std::fs;
use std::thread::{scope, sleep};
use std::time::Duration;

use rusqlite::Connection;
use serde_json::Value;

use crate::common::{Usage, cpu_time};
use crate::scale::{WEB, filled, folder_bytes, request, start_on};
use crate::support::daemon::Daemon;
use crate::support::wait_for;

const EVENTS: u32 = 20_000;
const PAGES_PER_TURN: u32 = 10;
const PAGE_TURNS: usize = 101;
const LOWERING_TURNS: usize = 3;
/// How they lie in the file. Moving a page rewrites its parent too, unless that moves with it.
const SNAPSHOT_ORDERS: [(&str, &str); 2] = [("as written", "id"), ("scattered", "series, id")];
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
    let [(many, one), (_, sixteen)] = [1, 16].map(|cameras| with_clips(20_000, cameras));
    ratio(
        "First start with 20,000 clips, 16 cameras over 1",
        [one[0], sixteen[0]],
    );
    ratio("Later starts", [one[1], sixteen[1]]);
    ratio(
        "A page of history, 20,000 clips over 2,000",
        by_turns(PAGE_TURNS, &[with_clips(2000, 1).0, many], page),
    );
    for (what, order) in SNAPSHOT_ORDERS {
        ratio(
            &format!("Lowering `max-size`, 30,000 snapshots over 3,000, {what}"),
            by_turns(LOWERING_TURNS, &[3000, 30_000], |&it| lowering(it, order)),
        );
    }
    ratio(
        "A backlog larger than `max-size`, over one that fits",
        ["4GB", "1MB"].map(with_backlog),
    );
    println!(
        "| Memory for {READERS} requests of a year's counts, over idle | {:.0} MB |",
        counting()
    );
}

/// Measures the two in turn, so that both meet the same load. Gives the turn with the median ratio.
fn by_turns<T>(turns: usize, cases: &[T; 2], measure: impl Fn(&T) -> Duration) -> [Duration; 2] {
    let mut times = Vec::from_iter((0..turns).map(|_| cases.each_ref().map(&measure)));
    let ratio = |[small, large]: &[Duration; 2]| large.div_duration_f64(*small);
    times.sort_by(|one, other| ratio(one).total_cmp(&ratio(other)));
    times[turns / 2]
}

/// Cameras `c0` and on that never have a picture, so that no kernel runs.
fn dark_cameras(count: u32) -> String {
    let source = "videotestsrc is-live=true ! video/x-raw,width=16,height=16,framerate=1/1 ! valve drop=true";
    let camera =
        |index| format!("cameras.c{index} = {{ timeout = '1h', pipeline = '{source}' }}\n");
    (0..count).map(camera).collect()
}

/// A running daemon, with the cost of its first start and of a later one.
fn with_clips(clips: u32, cameras: u32) -> (Daemon, [Duration; 2]) {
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
    let starts = [true, false].map(|is_first| {
        if !is_first {
            state.stop();
        }
        state = start_on(&state, &config);
        let json = |path| serde_json::from_slice::<Value>(&request(&state, path, None)).unwrap();
        wait_for("the first sweep", || {
            sleep(Duration::from_millis(200));
            let is_swept = json("state")["cameras"][0]["clips"]["count"] == clips / cameras;
            (is_swept && json("events?limit=1")["events"][0]["clip"] == true).then_some(())
        });
        cpu_time(state.id())
    });
    (state, starts)
}

fn page(daemon: &Daemon) -> Duration {
    let ask = || (0..PAGES_PER_TURN).for_each(|_| drop(request(daemon, "events", None)));
    spent(daemon, ask) / PAGES_PER_TURN
}

fn spent(daemon: &Daemon, work: impl FnOnce()) -> Duration {
    let before = cpu_time(daemon.id());
    work();
    cpu_time(daemon.id()) - before
}

fn lowering(snapshots: u32, order: &str) -> Duration {
    let add = format!(
        "UPDATE events SET snapshot = id;
         INSERT INTO snapshots SELECT id, {SNAPSHOT_BYTES}, zeroblob({SNAPSHOT_BYTES}) FROM events
         ORDER BY {order}"
    );
    let daemon = start_on(&filled(snapshots, 1, &add), WEB);
    daemon.wait_for_notification("READY=1", 1);
    spent(&daemon, || {
        daemon.reload(&WEB.replace("4GB", &format!("{LOWERED_BYTES}B")));
        wait_for("the folder to be under its limit", || {
            (folder_bytes(&daemon.folder.path("state")) <= LOWERED_BYTES).then_some(())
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
