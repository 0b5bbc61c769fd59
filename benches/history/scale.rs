//! A log with many events: how fast it is read, and how fast it is sent.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::common::{Usage, cpu_time};
use crate::support::broker::{Broker, Gate};
use crate::support::daemon::Daemon;

pub const WEB: &str =
    "web = { listen = '127.0.0.1:0', token = 'admin' }\nhistory.max-size = '4GB'\n";
pub const AWAIT_ALL: &str = r#"UPDATE events SET awaited_by = '["delivery"]'"#;
const REPEATS: usize = 5;
const ROUND_TRIP: Duration = Duration::from_millis(50);
const QUERIES: [&str; 8] = [
    "events",
    "events?limit=1000",
    "events?camera=c3&type=line_cross",
    "events?type=tamper",
    "events?camera=c1&since=15d&until=14d",
    "counts?since=30d&step=day",
    "counts?since=30d&step=hour&format=csv",
    "counts?since=30d&step=hour",
];

/// ?1 events over the last 29 days, by turns of ?2 cameras and of the types of a walk.
const FILL: [&str; 3] = [
    "INSERT INTO series
     WITH types (position, type, name) AS (VALUES
         (0, 'track_start', ''), (1, 'zone_enter', 'porch'), (2, 'line_cross', 'gate'),
         (3, 'zone_exit', 'porch'), (4, 'track_end', '')),
     cameras (camera) AS (SELECT 0 UNION ALL SELECT camera + 1 FROM cameras WHERE camera + 1 < ?2)
     SELECT position * ?2 + camera, 'c' || camera, type, name, '' FROM types, cameras WHERE ?1",
    "INSERT INTO events (id, uuid, time, series, snapshot, payload)
     WITH numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ?1),
     timed AS (SELECT n, unixepoch() * 1000 - (?1 - n) * (29 * 86400000 / ?1) AS time FROM numbers)
     SELECT n + 1, unhex(format('%032x', n)), time, series.id, NULL, json_object(
         'schema', 1, 'id', format('00000000-0000-0000-0000-%012x', n), 'type', type,
         'time', strftime('%Y-%m-%dT%H:%M:%fZ', time / 1000.0, 'unixepoch'), 'node', 'box',
         'camera', camera, 'seq', n / ?2 + 1, 'frame', n, 'stream_time', n / 10.0,
         'track', json('{\"id\":7,\"box\":[0.48,0.31,0.04,0.15],\"velocity\":[0.08,0.0],\"age\":3.2}'))
     FROM timed CROSS JOIN series ON series.id = n % (5 * ?2)",
    "INSERT INTO counts
     SELECT time / 900000, camera, place,
            iif(type = 'zone_enter', '', iif(events.id / (5 * ?2) % 2, 'left_to_right', 'right_to_left')),
            '', min(time), count(*)
     FROM events JOIN series ON series.id = series
     WHERE type IN ('line_cross', 'zone_enter') AND ?1 GROUP BY 1, 2, 3, 4",
];

/// A stopped daemon whose log has so many events, after `more` has been done to it.
pub fn filled(events: u32, cameras: u32, more: &str) -> Daemon {
    let mut first = Daemon::start("");
    first.wait_for_notification("READY=1", 1);
    first.stop();
    let log = Connection::open(first.folder.path("state/outbox.sqlite")).unwrap();
    for statement in FILL {
        log.execute(statement, [events, cameras]).unwrap();
    }
    log.execute_batch(more).unwrap();
    first
}

pub fn start_on(stopped: &Daemon, config: &str) -> Daemon {
    Daemon::start_with(config, |_, folder| {
        fs::rename(stopped.folder.path("state"), folder.path("state")).unwrap();
    })
}

pub fn folder_bytes(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).unwrap().flatten();
    files.flat_map(|it| it.metadata()).map(|it| it.len()).sum()
}

/// Gets a path under `/api/`, or puts a switch there.
pub fn request(daemon: &Daemon, path: &str, switch: Option<bool>) -> Vec<u8> {
    request_at(daemon.wait_for_port(), path, switch)
}

pub fn request_at(port: u16, path: &str, switch: Option<bool>) -> Vec<u8> {
    let request = ureq::http::Request::builder()
        .method(if switch.is_some() { "PUT" } else { "GET" })
        .uri(format!("http://127.0.0.1:{port}/api/{path}"))
        .header("authorization", "Bearer admin")
        .header("content-type", "application/json")
        .body(switch.map(|it| it.to_string()).unwrap_or_default());
    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent();
    let mut reply = agent.run(request.unwrap()).unwrap();
    reply.body_mut().with_config().read_to_vec().unwrap()
}

pub fn time_queries(daemon: &Daemon, queries: &[&str]) {
    println!("| /api/ | bytes | slowest of {REPEATS} | mean CPU time |\n|---|---|---|---|");
    for query in queries {
        let before = cpu_time(daemon.id());
        let runs = [(); REPEATS].map(|()| {
            let began = Instant::now();
            let bytes = request(daemon, query, None).len();
            (began.elapsed(), bytes)
        });
        let (time, bytes) = runs.iter().max().unwrap();
        let cpu = (cpu_time(daemon.id()) - before) / REPEATS as u32;
        println!("| `{query}` | {bytes} | {time:.1?} | {cpu:.1?} |");
    }
}

pub fn queries(events: u32) {
    let mut memory = Vec::new();
    for daemon in [Daemon::start(WEB), start_on(&filled(events, 8, ""), WEB)] {
        daemon.wait_for_notification("READY=1", 1);
        let idle = Usage::of(daemon.id());
        let size = fs::metadata(daemon.folder.path("state/outbox.sqlite"))
            .unwrap()
            .len();
        println!("\n{:.1} MB on disk", size as f64 / 1e6);
        time_queries(&daemon, &QUERIES);
        memory.push((idle.megabytes, Usage::of(daemon.id()).megabytes));
    }
    println!(
        "\nmemory with {events} events over that with none: {:.2} at the start, {:.2} after the queries ({memory:.1?} MB)",
        memory[1].0 / memory[0].0,
        memory[1].1 / memory[0].1
    );
}

pub fn backlog(events: u32) {
    for protocol in ["5", "3.1.1"] {
        // Mosquitto's own default, which it tells an MQTT 5 client.
        let broker = Broker::with_settings("allow_anonymous true\nmax_inflight_messages 20");
        let (subscriber, gate) = (
            broker.subscribe_with_acks("flowsentry/+/cameras/+/events"),
            Gate::shut(),
        );
        gate.set_round_trip(ROUND_TRIP);
        gate.lead_to(Some(&broker));
        let config = format!(
            "[mqtt]\nurl = '{}'\nprotocol = '{protocol}'\noutbox-size = 1000000",
            gate.url()
        );
        let _daemon = start_on(&filled(events, 1, AWAIT_ALL), &config);
        let time = subscriber.wait_until("the last event", |all| {
            Some(all.get(events as usize - 1)?.received - all[0].received)
        });
        let numbers = subscriber
            .events()
            .into_iter()
            .map(|event| event["seq"].as_u64().unwrap());
        assert!(numbers.eq(1..=events.into()));
        println!(
            "MQTT {protocol}, {ROUND_TRIP:?} away: {events} events in order in {time:.1?}, {:.0} a second",
            f64::from(events) / time.as_secs_f64()
        );
    }
}
