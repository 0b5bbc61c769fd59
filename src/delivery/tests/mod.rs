//! Delivery through its handle, against a real Mosquitto and a real file.

mod access;
mod backlog;
#[path = "../../../tests/all/support/broker.rs"]
mod broker;
mod faults;
mod leftovers;
mod properties;
mod storage;
mod topics;

use std::collections::HashSet;
use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use tempfile::TempDir;

use self::broker::{Broker, Gate, Subscriber};
use super::{Backlog, Delivery, Status};
use crate::config::Config;
use crate::event::{Event, Kind};
use crate::event_log::tests::{decision, track};
use crate::event_log::{Batch, EventLog};
use crate::history::Presence;
use crate::rules::Decision;
use crate::schema::contracts;
use crate::task::Task;

const PATIENCE: Duration = Duration::from_secs(90);
const PROTOCOLS: [&str; 2] = ["protocol = '5'", "protocol = '3.1.1'"];
const YARD: &str = "
    [cameras.yard]
    uri = 'rtsp://127.0.0.1/unused'
    lines.gate = { from = [0.5, 1], to = [0.5, 0] }
    zones.porch.polygon = [[0, 0], [1, 0], [1, 1]]
";
const SHED: &str = "
    [cameras.shed]
    uri = 'rtsp://127.0.0.1/unused'
";

/// The folder of a node named `box`.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn outbox(&self) -> PathBuf {
        fs::create_dir_all(self.path("state")).unwrap();
        self.path("state/outbox.sqlite")
    }

    /// `rest` goes on from the `[mqtt]` table.
    fn try_config(&self, url: &str, rest: &str) -> Result<Config, String> {
        let text = format!("node = 'box'\nstate-dir = 'state'\n[mqtt]\nurl = '{url}'\n{rest}");
        fs::write(self.path("config.toml"), text).unwrap();
        Config::load(&self.path("config.toml")).map_err(|error| error.to_string())
    }

    fn config(&self, url: &str, rest: &str) -> Config {
        self.try_config(url, rest).unwrap()
    }

    /// With the cameras `yard` and `shed`.
    fn start(&self, url: &str, mqtt_keys: &str) -> Node {
        Node::start(&self.config(url, &format!("{mqtt_keys}{YARD}{SHED}")))
    }
}

/// Stops with the test.
struct Node {
    delivery: Delivery,
    /// Delivery's, and the log's.
    tasks: [Task; 2],
}

impl Node {
    fn start(config: &Config) -> Self {
        let (log, storing) = EventLog::open(config).unwrap();
        let delivery = Delivery::new(config, &log);
        log.configure(config, Presence::Absent);
        delivery.configure(config);
        let tasks = [delivery.start(), storing];
        Self { delivery, tasks }
    }

    fn reconfigure(&self, config: &Config) {
        self.log.configure(config, Presence::Absent);
        self.configure(config);
    }

    fn event(&self, camera: &str, kind: Kind, track: u64) -> Event {
        self.log
            .append(&camera.into(), decision(kind, track))
            .remove(0)
    }

    fn record(
        &self,
        camera: &str,
        decisions: Vec<Decision>,
        jpeg: impl Into<Arc<[u8]>>,
    ) -> Vec<Event> {
        let batch = Batch {
            decisions,
            snapshot: Some(jpeg.into()),
            ..Batch::default()
        };
        self.log.append(&camera.into(), batch)
    }

    #[track_caller]
    fn wait_until_settled(&self) -> Backlog {
        self.wait_for(|_| Some(self.backlog()).filter(|it| *it != Backlog::Waiting))
    }

    #[track_caller]
    fn wait_for<T>(&self, find: impl Fn(Status) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = find(self.status()) {
                return found;
            }
            assert!(start.elapsed() < PATIENCE, "still {:?}", self.status());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    fn wait_for_problem(&self) -> String {
        self.wait_for(|status| status.broker?.problem)
    }

    #[track_caller]
    fn deliver(&self) {
        assert_eq!(
            self.wait_until_settled(),
            Backlog::Delivered,
            "{:?}",
            self.status()
        );
    }

    /// One crossing that has this picture.
    fn cross_with(&self, camera: &str, jpeg: impl Into<Arc<[u8]>>) -> Vec<Event> {
        self.record(camera, vec![decision(Kind::LineCross, 1)], jpeg)
    }

    fn cross(&self, camera: &str, times: usize) -> Vec<Event> {
        (0..times)
            .map(|_| self.event(camera, Kind::LineCross, 1))
            .collect()
    }
}

impl Deref for Node {
    type Target = Delivery;

    fn deref(&self) -> &Delivery {
        &self.delivery
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.log.close();
        for task in &mut self.tasks {
            assert!(task.stop_by(Instant::now() + PATIENCE));
        }
    }
}

fn yard(leaf: &str) -> String {
    format!("flowsentry/box/cameras/yard/{leaf}")
}

/// The camera's events up to number `last`, with each repeat checked to be identical and left out.
fn received(subscriber: &Subscriber, camera: &str, last: u64) -> Vec<Value> {
    subscriber.wait_for_event(|event| event["camera"] == camera && event["seq"] == last);
    let mut events = subscriber.events();
    events.retain(|event| event["camera"] == camera);
    without_repeats(events)
}

fn without_repeats(mut events: Vec<Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    events.retain(|event| seen.insert(event.to_string()));
    events
}

fn field<'a>(events: &'a [Value], name: &str) -> Vec<&'a Value> {
    events.iter().map(|event| &event[name]).collect()
}

fn as_json(events: &[Event]) -> Vec<Value> {
    events
        .iter()
        .map(|event| serde_json::from_str(&crate::to_json(event)).unwrap())
        .collect()
}
