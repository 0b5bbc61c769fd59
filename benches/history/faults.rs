//! Seeded faults of the daemon, its disk, its clock, its broker and its camera, which overlap.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{JoinHandle, sleep, spawn};
use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use crate::common::many_lines;
use crate::scale::folder_bytes;
use crate::support::broker::{Broker, Gate, Subscriber};
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::{Daemon, seq};
use crate::support::{Scratch, faults, flowsentry, wait_for};

const MAX_BYTES: u64 = 1_000_000;
/// Shorter than a write, so that a size that lasts only until the next deletion is seen.
const SIZE_POLL: Duration = Duration::from_millis(2);
const KEEP: &str = "3m";
const TOPICS: &str = "flowsentry/#";
/// After so many faults all are mended until a crossing is stored, so that the next meet traffic.
const FAULTS_PER_ROUND: u32 = 10;
/// By how many years the clock is wrong after a step. The first is back into the 1970s.
const CLOCK_ERRORS: [i64; 6] = [-54, -3, 0, 0, 2, 10];
/// So many of the last minute's events fit into the log whatever their snapshots take.
const SURELY_KEPT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    FullDisk,
    HangingDisk,
    BrokerHangsUp,
    BrokerStalls,
    BrokerRestarts,
    CameraHangsUp,
    CameraFallsSilent,
    ClockSteps,
}

struct Site {
    daemon: Option<Daemon>,
    /// Has the state and the faults' switches, which outlive each daemon.
    folder: Scratch,
    preload: Command,
    camera: Camera,
    broker: Broker,
    gate: Gate,
    /// One for each life of the broker.
    subscribers: Vec<Subscriber>,
    /// Every event that has been seen on disk, by `seq`.
    stored: BTreeMap<u64, Value>,
    /// When each of them was first seen.
    seen: Vec<Instant>,
}

/// A daemon with its surroundings, in which faults can be caused.
pub trait Victim {
    type Fault: Copy + Ord + 'static;
    /// With their weights.
    const FAULTS: &[(Self::Fault, usize)];
    const LONGEST_PAUSE_MS: u32;

    fn cause(&mut self, fault: Self::Fault, choice: usize);
    fn mend(&self);
    /// Mends all, and waits for traffic.
    fn recover(&mut self);
    /// After each fault.
    fn check(&mut self) {}
}

/// Returns how many there were of each kind.
pub fn inflict<V: Victim>(site: &mut V, count: u32, seed: u8) -> BTreeMap<V::Fault, u32> {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let faults = Vec::from_iter(
        V::FAULTS
            .iter()
            .flat_map(|(fault, weight)| vec![*fault; *weight]),
    );
    let mut caused = BTreeMap::new();
    for number in 0..count {
        if number.is_multiple_of(FAULTS_PER_ROUND) {
            site.recover();
        }
        if number.is_multiple_of(100) {
            println!("{number} faults");
        }
        let fault = faults[random.next_u32() as usize % faults.len()];
        *caused.entry(fault).or_default() += 1;
        site.cause(fault, random.next_u32() as usize);
        sleep(Duration::from_millis(
            (random.next_u32() % V::LONGEST_PAUSE_MS).into(),
        ));
        if random.next_u32().is_multiple_of(2) {
            site.mend();
        }
        site.check();
    }
    site.recover();
    caused
}

/// On the state in `folder`, which outlives it, and with the environment of `model`.
pub fn start_daemon_in(folder: &Scratch, config: &str, model: &Command) -> Daemon {
    let daemon = Daemon::start_with(config, |command, own| {
        command.envs(
            model
                .get_envs()
                .filter_map(|(key, value)| Some((key, value?))),
        );
        symlink(folder.path("state"), own.path("state")).unwrap();
    });
    daemon.wait_for_notification("READY=1", 1);
    daemon
}

pub fn soak(count: u32, seed: u8) {
    let mut site = Site::start();
    let (is_running, largest_folder) = watch_size(site.folder.path("state"));
    let caused = inflict(&mut site, count, seed);
    let oldest_kept = site.read_log();
    let last = site.stored.values().last().unwrap()["id"].clone();
    site.subscribers
        .last()
        .unwrap()
        .wait_for_event(|event| event["id"] == last);

    drop(is_running);
    let largest_folder = largest_folder.join().unwrap();

    let mut received: Vec<_> = site
        .subscribers
        .iter()
        .flat_map(Subscriber::events)
        .map(undated)
        .collect();
    let (messages, mut seen) = (received.len(), HashSet::new());
    received.retain(|event| seen.insert(event["id"].to_string()));
    received.retain(|event| site.stored.get(&seq(event)) == Some(event));
    assert!(
        received.iter().eq(site.stored.values()),
        "{:?}",
        received.iter().map(seq).collect::<Vec<_>>()
    );
    println!(
        "{count} faults: {caused:?}\n\
         {} stored events, all delivered in order; {} repeats; {} more sent from memory\n\
         the log goes back to event {oldest_kept}; the folder had at most {} of {MAX_BYTES} bytes",
        received.len(),
        messages - seen.len(),
        seen.len() - received.len(),
        largest_folder,
    );
    assert!(largest_folder <= MAX_BYTES);
    let mut valid = BTreeMap::<_, u32>::new();
    for topic in site.subscribers.iter().flat_map(Subscriber::validate) {
        *valid.entry(topic).or_default() += 1;
    }
    println!("every JSON payload keeps to its schema: {valid:?}");
}

/// Gives the most that the folder has held, once the sender is dropped.
fn watch_size(folder: PathBuf) -> (Sender<()>, JoinHandle<u64>) {
    let (is_running, end) = channel();
    let watch = move || {
        let mut largest = 0;
        while end.recv_timeout(SIZE_POLL) == Err(RecvTimeoutError::Timeout) {
            largest = largest.max(folder_bytes(&folder));
        }
        largest
    };
    (is_running, spawn(watch))
}

impl Site {
    fn start() -> Self {
        let (folder, mut preload) = (Scratch::new(), flowsentry());
        faults::preload(&mut preload, &folder);
        fs::create_dir(folder.path("state")).unwrap();
        let (broker, gate) = (Broker::start(), Gate::shut());
        gate.lead_to(Some(&broker));
        let mut site = Self {
            daemon: None,
            folder,
            preload,
            camera: Camera::start(&Settings::default()),
            subscribers: vec![broker.subscribe(TOPICS)],
            broker,
            gate,
            stored: BTreeMap::new(),
            seen: Vec::new(),
        };
        site.start_daemon();
        site
    }

    fn start_daemon(&mut self) {
        let config = format!(
            "mqtt.url = '{}'\nhistory = {{ max-size = '{MAX_BYTES}B', keep = '{KEEP}' }}\n[cameras.yard]\nuri = '{}'\n{}",
            self.gate.url(),
            self.camera.uri(),
            many_lines()
        );
        self.daemon = Some(start_daemon_in(&self.folder, &config, &self.preload));
    }

    /// Checks that the log has no gap, has changed no event and has lost no young one and no count,
    /// and returns its oldest `seq`.
    fn read_log(&mut self) -> u64 {
        let file = self.folder.path("state/outbox.sqlite");
        let log = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
        let known = self.stored.keys().last().copied().unwrap_or(1);
        // An entry that is only in the history has no number.
        let mut select = log
            .prepare("SELECT payload FROM events WHERE payload ->> 'seq' >= ? ORDER BY id")
            .unwrap();
        let rows = select
            .query_map([known as i64], |row| row.get::<_, String>(0))
            .unwrap();
        for (payload, expected) in rows.zip(known..) {
            let event = undated(serde_json::from_str(&payload.unwrap()).unwrap());
            assert_eq!(seq(&event), expected);
            assert_eq!(self.stored.entry(expected).or_insert(event.clone()), &event);
        }
        let oldest = "SELECT coalesce(min(nullif(payload ->> 'seq', 0)), 0) FROM events";
        let oldest = log.query_one(oldest, [], |row| row.get::<_, u32>(0));
        self.seen.resize(self.stored.len(), Instant::now());
        let young =
            (self.seen.iter().rev().take(SURELY_KEPT)).filter(|at| at.elapsed().as_secs() < 60);
        let (oldest, young) = (oldest.unwrap() as usize, young.count());
        assert!(
            young == 0 || (1..=self.stored.len() + 1 - young).contains(&oldest),
            "{oldest}"
        );
        let crossings = self
            .stored
            .values()
            .filter(|event| event["type"] == "line_cross");
        let counted = log.query_one("SELECT total(count) FROM counts", [], |row| {
            row.get::<_, f64>(0)
        });
        assert!(counted.unwrap() as usize >= crossings.count());
        oldest as u64
    }
}

impl Victim for Site {
    type Fault = Fault;
    /// A fault that ends the video is rarer, since no event comes for seconds.
    const FAULTS: &[(Fault, usize)] = &[
        (Fault::Kill, 2),
        (Fault::FullDisk, 4),
        (Fault::HangingDisk, 3),
        (Fault::BrokerHangsUp, 3),
        (Fault::BrokerStalls, 3),
        (Fault::BrokerRestarts, 3),
        (Fault::CameraHangsUp, 1),
        (Fault::CameraFallsSilent, 1),
        (Fault::ClockSteps, 4),
    ];
    const LONGEST_PAUSE_MS: u32 = 400;

    fn cause(&mut self, fault: Fault, choice: usize) {
        match fault {
            Fault::Kill => {
                let log = self.daemon.take().unwrap().log();
                assert!(
                    !log.contains("damaged") && !log.contains("unreadable"),
                    "{log}"
                );
                let _ = fs::remove_file(self.folder.path("disk-hangs"));
                self.start_daemon();
                let file = self.folder.path("state/outbox.sqlite");
                let log = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY);
                let verdict = log
                    .unwrap()
                    .query_one("PRAGMA integrity_check", [], |row| row.get(0));
                assert_eq!(verdict, Ok("ok".to_owned()));
            }
            Fault::FullDisk => drop(self.folder.write("disk-is-full", "")),
            Fault::HangingDisk => drop(self.folder.write("disk-hangs", "")),
            Fault::BrokerHangsUp => self.gate.hang_up(),
            Fault::BrokerStalls => self.broker.signal("STOP"),
            Fault::BrokerRestarts => {
                self.gate.lead_to(None);
                self.broker.restart();
                self.subscribers.push(self.broker.subscribe(TOPICS));
            }
            Fault::ClockSteps => {
                let years = CLOCK_ERRORS[choice % CLOCK_ERRORS.len()];
                faults::shift_clock(&self.folder, years * faults::YEAR_S);
            }
            Fault::CameraHangsUp => self.camera.hang_up(),
            Fault::CameraFallsSilent => self.camera.controls().silent = true,
        }
    }

    fn mend(&self) {
        for switch in ["disk-is-full", "disk-hangs"] {
            let _ = fs::remove_file(self.folder.path(switch));
        }
        self.broker.signal("CONT");
        self.gate.lead_to(Some(&self.broker));
        self.camera.controls().silent = false;
    }

    fn recover(&mut self) {
        self.mend();
        let before = self.stored.keys().last().copied().unwrap_or(0);
        wait_for("a crossing", || {
            sleep(Duration::from_millis(100));
            self.read_log();
            let mut new = self.stored.range(before + 1..);
            new.any(|(_, event)| event["type"] == "line_cross")
                .then_some(())
        });
    }

    fn check(&mut self) {
        self.read_log();
    }
}

/// An event is dated anew when a wrong clock is set right.
fn undated(mut event: Value) -> Value {
    event["time"].take();
    event
}
