//! `flowsentry run` as a child process, with a folder of its own and a stand-in for systemd's socket.
#![allow(dead_code, reason = "the tests and the soak benchmark each use a part")]

use std::fs::{self, File};
use std::os::unix::net::UnixDatagram;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use super::{Scratch, flowsentry, wait_for};

pub const NODE: &str = "box";

pub struct Daemon {
    pub folder: Scratch,
    process: Child,
    notifications: Arc<Mutex<Vec<String>>>,
}

impl Daemon {
    /// `config` is what follows `node` and `state-dir`.
    pub fn start(config: &str) -> Self {
        Self::start_with(config, |_, _| {})
    }

    /// `prepare` may add to the command and put files in the folder.
    pub fn start_with(config: &str, prepare: impl FnOnce(&mut Command, &Scratch)) -> Self {
        let folder = Scratch::new();
        write_config(&folder, config);
        let notifications = listen(UnixDatagram::bind(folder.path("notify")).unwrap());
        let mut command = flowsentry();
        command
            .args(["run", "--config"])
            .arg(folder.path("config.toml"))
            .env("NOTIFY_SOCKET", folder.path("notify"))
            .env_remove("http_proxy")
            .stdout(File::create(folder.path("stdout")).unwrap())
            .stderr(File::create(folder.path("stderr")).unwrap());
        prepare(&mut command, &folder);
        Self {
            process: command.spawn().unwrap(),
            folder,
            notifications,
        }
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path("stderr")).unwrap()
    }

    /// The events on standard output so far.
    pub fn events(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.folder.path("stdout")).unwrap();
        let whole_lines = text
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        whole_lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Waits for a camera's first event of a type after the one numbered `seq`.
    pub fn wait_for_event(&self, camera: &str, kind: &str, seq: u64) -> Value {
        wait_for(&format!("{kind} of {camera} after {seq}"), || {
            self.events().into_iter().find(|event| {
                event["camera"] == camera
                    && event["type"] == kind
                    && event["seq"].as_u64() > Some(seq)
            })
        })
    }

    pub fn wait_for_log(&self, words: &str) {
        wait_for(&format!("{words:?} in the log"), || {
            self.log().contains(words).then_some(())
        });
    }

    /// Of a page that listens on `127.0.0.1:0`, since its latest start.
    pub fn wait_for_port(&self) -> u16 {
        wait_for("the page's address", || {
            let log = self.log();
            let (_, rest) = log.rsplit_once("the page is at http://127.0.0.1:")?;
            rest.split_once('/')?.0.parse().ok()
        })
    }

    /// How many lines such as `READY=1` systemd has been sent.
    pub fn notified(&self, line: &str) -> usize {
        let all = self.notifications.lock().unwrap();
        all.iter().filter(|sent| *sent == line).count()
    }

    pub fn last_notification(&self, prefix: &str) -> Option<String> {
        let all = self.notifications.lock().unwrap();
        all.iter().rfind(|sent| sent.starts_with(prefix)).cloned()
    }

    pub fn wait_for_notification(&self, line: &str, count: usize) {
        wait_for(line, || (self.notified(line) >= count).then_some(()));
    }

    pub fn signal(&self, name: &str) {
        let status = Command::new("kill")
            .args(["-s", name, &self.id().to_string()])
            .status();
        assert!(status.unwrap().success());
    }

    /// Returns once the daemon has dealt with the new config.
    pub fn reload(&self, config: &str) {
        self.wait_for_notification("READY=1", 1);
        let before = self.notified("READY=1");
        write_config(&self.folder, config);
        self.signal("HUP");
        self.wait_for_notification("READY=1", before + 1);
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_for("the daemon's exit", || self.process.try_wait().unwrap())
    }

    pub fn stop(&mut self) {
        self.signal("TERM");
        assert_eq!(self.wait_for_exit().code(), Some(0));
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            let events = fs::read_to_string(self.folder.path("stdout")).unwrap_or_default();
            eprintln!("the daemon's log:\n{}its events:\n{events}", self.log());
        }
    }
}

fn write_config(folder: &Scratch, config: &str) {
    folder.write(
        "config.toml",
        format!("node = '{NODE}'\nstate-dir = 'state'\n{config}"),
    );
}

/// Reads all the time, since a sender blocks once a few datagrams wait.
fn listen(socket: UnixDatagram) -> Arc<Mutex<Vec<String>>> {
    let lines = Arc::<Mutex<Vec<String>>>::default();
    let shared = Arc::downgrade(&lines);
    socket
        .set_read_timeout(Some(Duration::from_secs(1)))
        .unwrap();
    std::thread::spawn(move || {
        let mut datagram = [0; 1024];
        loop {
            let length = socket.recv(&mut datagram).unwrap_or(0);
            let Some(lines) = shared.upgrade() else {
                return;
            };
            let text = String::from_utf8_lossy(&datagram[..length]);
            lines
                .lock()
                .unwrap()
                .extend(text.lines().map(str::to_owned));
        }
    });
    lines
}

pub fn seq(event: &Value) -> u64 {
    event["seq"].as_u64().unwrap()
}

/// The types of one camera's events, in order.
pub fn kinds<'a>(events: &'a [Value], camera: &str) -> Vec<&'a str> {
    let own = events.iter().filter(|event| event["camera"] == camera);
    own.map(|event| event["type"].as_str().unwrap()).collect()
}

#[track_caller]
pub fn assert_every_start_ended(events: &[Value]) {
    let mut open = Vec::new();
    for event in events {
        let subject = |what| {
            (
                what,
                &event["camera"],
                &event["track"]["id"],
                &event["zone"],
            )
        };
        match event["type"].as_str().unwrap().split_once('_') {
            Some((what, "start" | "enter")) => open.push(subject(what)),
            Some((what, "end" | "exit")) => {
                let start = open.iter().position(|start| *start == subject(what));
                open.remove(start.unwrap_or_else(|| panic!("{event} has no start")));
            }
            _ => {}
        }
    }
    assert!(open.is_empty(), "{open:?} have no end");
}
