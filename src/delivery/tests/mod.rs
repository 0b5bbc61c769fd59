//! Delivery through its handle, against a real Mosquitto and a real file.

mod access;
mod backlog;
#[path = "../../../tests/all/support/broker.rs"]
mod broker;
mod faults;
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
use crate::history::tests::{event, track};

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
        Node(Delivery::start(&self.config(url, &format!("{mqtt_keys}{YARD}{SHED}"))).unwrap())
    }
}

/// Stops with the test.
struct Node(Delivery);

impl Node {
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
            self.wait_until_delivered(PATIENCE),
            Backlog::Delivered,
            "{:?}",
            self.status()
        );
    }

    /// One crossing that has this picture.
    fn cross_with(&self, camera: &str, jpeg: impl Into<Arc<[u8]>>) -> Vec<Event> {
        self.record(vec![event(camera, Kind::LineCross, 1)], Some(jpeg.into()))
    }

    fn cross(&self, camera: &str, times: usize) -> Vec<Event> {
        (0..times)
            .filter_map(|_| self.event(event(camera, Kind::LineCross, 1)))
            .collect()
    }
}

impl Deref for Node {
    type Target = Delivery;

    fn deref(&self) -> &Delivery {
        &self.0
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.0.stop();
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
