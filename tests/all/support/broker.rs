//! A real Mosquitto on loopback, and a subscriber that records what passes through it.
#![allow(
    dead_code,
    reason = "the unit tests and the binary's tests each use a part"
)]

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet};
use rumqttc::v5::{Client, Event, MqttOptions};
use serde_json::Value;
use tempfile::TempDir;

use super::{PATIENCE, contracts};

/// Below those that Linux hands out, so that no connection takes one before its server does.
const OWN_PORTS: Range<u16> = 20_000..32_768;

/// A loopback port on which nothing listens. Its UDP twin stays bound, which keeps other tests off it.
pub fn free_port() -> u16 {
    let claim = |port: u16| {
        let twin = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        TcpListener::bind(("127.0.0.1", port)).ok()?;
        std::mem::forget(twin);
        Some(port)
    };
    // Tests begin at different ports, so that a late client of one does not reach the next.
    let first = std::process::id() as usize % (OWN_PORTS.len() / 2);
    OWN_PORTS.skip(first).find_map(claim).unwrap()
}

/// Has two listeners: one for the product, with the test's settings, and an open one for
/// [`Subscriber`]s. Keeps nothing on disk, so it comes back from a restart empty.
pub struct Broker {
    folder: TempDir,
    port: u16,
    open_port: u16,
    process: Child,
}

impl Broker {
    /// Lets anybody in.
    pub fn start() -> Self {
        Self::with_settings("allow_anonymous true")
    }

    /// `settings` are lines of `mosquitto.conf` for the product's listener.
    pub fn with_settings(settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let (port, open_port) = (free_port(), free_port());
        let config = format!(
            "user root\nper_listener_settings true\nset_tcp_nodelay true\n\
             max_queued_messages 100000\nmax_inflight_messages 0\n\
             listener {open_port} 127.0.0.1\nallow_anonymous true\n\
             listener {port} 127.0.0.1\n{settings}\n"
        );
        fs::write(folder.path().join("mosquitto.conf"), config).unwrap();
        Self {
            process: launch(folder.path()),
            folder,
            port,
            open_port,
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The value for `mqtt.url`.
    pub fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    pub fn log(&self) -> String {
        read_log(self.folder.path())
    }

    /// Records everything that matches `filter`, from retained messages on, until the broker ends.
    pub fn subscribe(&self, filter: &str) -> Subscriber {
        Subscriber::connect(self.open_port, filter, false)
    }

    /// For a broker that limits the messages in flight.
    pub fn subscribe_with_acks(&self, filter: &str) -> Subscriber {
        Subscriber::connect(self.open_port, filter, true)
    }

    /// Returns once the broker has the message.
    pub fn publish(&self, topic: &str, payload: &str) {
        let status = Command::new("mosquitto_pub")
            .args(["-h", "127.0.0.1", "-p", &self.open_port.to_string()])
            .args(["-q", "1", "-t", topic, "-m", payload])
            .status()
            .expect("mosquitto_pub runs (package mosquitto-clients)");
        assert!(status.success());
    }

    /// `STOP` stalls the broker with its sockets open, `CONT` resumes it, `HUP` rereads its files.
    pub fn signal(&self, name: &str) {
        let status = Command::new("kill")
            .args(["-s", name, &self.process.id().to_string()])
            .status();
        assert!(status.unwrap().success());
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Comes back on the same ports with no sessions and no retained messages.
    pub fn restart(&mut self) {
        self.kill();
        self.process = launch(self.folder.path());
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
    }
}

fn read_log(folder: &Path) -> String {
    fs::read_to_string(folder.join("log")).unwrap()
}

fn launch(folder: &Path) -> Child {
    // Debian keeps it in sbin, which is not on an ordinary user's PATH.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
    let mut process = Command::new("mosquitto")
        .env("PATH", std::env::join_paths(path).unwrap())
        .arg("-c")
        .arg(folder.join("mosquitto.conf"))
        .stdout(Stdio::null())
        .stderr(fs::File::create(folder.join("log")).unwrap())
        .spawn()
        .expect("mosquitto runs (package mosquitto)");
    let deadline = Instant::now() + PATIENCE;
    while process.try_wait().unwrap().is_none() && Instant::now() < deadline {
        if read_log(folder).contains(" running") {
            return process;
        }
        thread::sleep(Duration::from_millis(10));
    }
    let _ = process.kill();
    let _ = process.wait();
    panic!("Mosquitto does not start:\n{}", read_log(folder));
}

#[derive(Clone)]
pub struct Message {
    pub topic: String,
    pub payload: Vec<u8>,
    /// As the publisher set it.
    pub retain: bool,
    pub qos: u8,
    pub received: Instant,
}

impl Message {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.payload).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.payload)
            .unwrap_or_else(|error| panic!("{} is not JSON: {error}", self.topic))
    }
}

pub struct Subscriber {
    record: Arc<(Mutex<Vec<Message>>, Condvar)>,
    client: Client,
}

impl Subscriber {
    fn connect(port: u16, filter: &str, acks: bool) -> Self {
        let mut options =
            MqttOptions::new(format!("test-{}", uuid::Uuid::now_v7()), "127.0.0.1", port);
        // With no acks on their way to it, a killed broker closes the socket without a reset,
        // and all that it had sent still arrives.
        options
            .set_manual_acks(!acks)
            .set_receive_maximum(Some(u16::MAX))
            .set_outgoing_inflight_upper_limit(10)
            .set_max_packet_size(Some(16 << 20))
            .set_keep_alive(Duration::from_secs(3600))
            .set_connection_timeout(PATIENCE.as_secs());
        let (client, mut connection) = Client::new(options, 10);
        let filter = Filter {
            preserve_retain: true,
            ..Filter::new(filter, QoS::AtLeastOnce)
        };
        client.subscribe_many([filter]).unwrap();
        while !matches!(
            connection.recv().unwrap().unwrap(),
            Event::Incoming(Packet::SubAck(_))
        ) {}

        let record = Arc::new((Mutex::new(Vec::new()), Condvar::new()));
        let shared = Arc::clone(&record);
        thread::spawn(move || {
            for event in connection.iter().map_while(Result::ok) {
                if let Event::Incoming(Packet::Publish(publish)) = event {
                    shared.0.lock().unwrap().push(Message {
                        topic: String::from_utf8(publish.topic.to_vec()).unwrap(),
                        payload: publish.payload.to_vec(),
                        retain: publish.retain,
                        qos: publish.qos as u8,
                        received: Instant::now(),
                    });
                    shared.1.notify_all();
                }
            }
        });
        Self { record, client }
    }

    /// Everything so far, in order of arrival.
    pub fn messages(&self) -> Vec<Message> {
        self.record.0.lock().unwrap().clone()
    }

    /// Holds the JSON so far against its schema, and gives each payload's filter there.
    pub fn validate(&self) -> Vec<String> {
        let check = |it: &Message| contracts::check_message(&it.topic, &it.payload);
        self.messages().iter().filter_map(check).collect()
    }

    /// The payloads so far on every `.../events` topic.
    pub fn events(&self) -> Vec<Value> {
        let messages = self.messages();
        messages
            .iter()
            .filter(|m| m.topic.ends_with("/events"))
            .map(Message::json)
            .collect()
    }

    /// Waits until `find` gives something for the messages so far.
    #[track_caller]
    pub fn wait_until<T>(&self, what: &str, mut find: impl FnMut(&[Message]) -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE;
        let mut messages = self.record.0.lock().unwrap();
        loop {
            if let Some(found) = find(&messages) {
                return found;
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                let last = messages.iter().rev().take(40).rev();
                let last: Vec<_> = last
                    .map(|m| format!("{} {:.200}", m.topic, m.text()))
                    .collect();
                panic!("no {what}; the last messages were:\n{}", last.join("\n"));
            };
            messages = self.record.1.wait_timeout(messages, left).unwrap().0;
        }
    }

    /// The latest message on `topic`, once there is one.
    #[track_caller]
    pub fn wait_for_topic(&self, topic: &str) -> Message {
        self.wait_until(topic, |all| all.iter().rfind(|m| m.topic == topic).cloned())
    }

    /// Waits until the latest message on `topic` is `payload`.
    #[track_caller]
    pub fn wait_for_state(&self, topic: &str, payload: &str) -> Message {
        self.wait_until(&format!("'{payload}' on {topic}"), |all| {
            all.iter()
                .rfind(|m| m.topic == topic)
                .filter(|m| m.text() == payload)
                .cloned()
        })
    }

    /// The first event, of any camera, that `wanted` accepts.
    #[track_caller]
    pub fn wait_for_event(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.wait_until("such event", |all| {
            all.iter()
                .filter(|m| m.topic.ends_with("/events"))
                .map(Message::json)
                .find(&wanted)
        })
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        let _ = self.client.try_disconnect();
        if !thread::panicking() {
            self.validate();
        }
    }
}

/// A relay in front of a broker. While shut it hangs up on new connections, which gives a
/// [`Subscriber`] the time to reach a restarted broker before the product does.
pub struct Gate {
    port: u16,
    setting: Arc<Mutex<GateSetting>>,
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

#[derive(Clone, Copy, Default)]
struct GateSetting {
    target: Option<u16>,
    only_3_1_1: bool,
    round_trip: Duration,
}

impl Gate {
    pub fn shut() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let gate = Self {
            port: listener.local_addr().unwrap().port(),
            setting: Arc::default(),
            connections: Arc::default(),
        };
        let setting = Arc::downgrade(&gate.setting);
        let connections = Arc::clone(&gate.connections);
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Some(setting) = setting.upgrade() else {
                    return;
                };
                let setting = *setting.lock().unwrap();
                if setting.target.is_some() {
                    connections.lock().unwrap().extend(near.try_clone());
                }
                let _ = admit(near, setting);
            }
        });
        gate
    }

    /// The value for `mqtt.url`.
    pub fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    /// Where new connections go; `None` shuts the gate.
    pub fn lead_to(&self, broker: Option<&Broker>) {
        self.setting.lock().unwrap().target = broker.map(Broker::port);
    }

    /// Breaks every connection, and leaves the broker as it is.
    pub fn hang_up(&self) {
        for connection in self.connections.lock().unwrap().drain(..) {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }

    /// Puts the broker far away from new connections.
    pub fn set_round_trip(&self, time: Duration) {
        self.setting.lock().unwrap().round_trip = time;
    }

    /// Answers a version 5 greeting as a broker does that knows only 3.1.1.
    pub fn reject_version_5(&self) {
        self.setting.lock().unwrap().only_3_1_1 = true;
    }
}

fn admit(mut near: TcpStream, setting: GateSetting) -> io::Result<()> {
    const UNACCEPTABLE_PROTOCOL_VERSION: [u8; 4] = [0x20, 2, 0, 1];
    let Some(target) = setting.target else {
        return Ok(());
    };
    let mut buffer = [0; 1024];
    let length = near.read(&mut buffer)?;
    let greeting = &buffer[..length];
    if setting.only_3_1_1 && greeting.windows(5).any(|bytes| bytes == b"MQTT\x05") {
        near.write_all(&UNACCEPTABLE_PROTOCOL_VERSION)?;
        return near.shutdown(Shutdown::Both);
    }
    let mut far = TcpStream::connect(("127.0.0.1", target))
        .inspect_err(|_| _ = near.shutdown(Shutdown::Both))?;
    far.write_all(greeting)?;
    relay(near.try_clone()?, far.try_clone()?, setting.round_trip / 2);
    relay(far, near, setting.round_trip / 2);
    Ok(())
}

fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    let (sender, receiver) = mpsc::sync_channel(64);
    thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        let _ = to.set_nodelay(true);
        let _ = receiver.iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        let _ = to.shutdown(Shutdown::Both);
    });
}
