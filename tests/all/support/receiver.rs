//! A webhook on loopback that also answers as ntfy's server does, and can be made to fail.
#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{contracts, wait_for};

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// Those of the query too, since ntfy takes its parameters from either.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    pub status: u16,
    pub came: Instant,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

#[derive(Default)]
pub struct Controls {
    /// It hangs up unread.
    pub is_down: bool,
    /// It takes each request, and answers once this is false.
    pub stalls: bool,
    /// A status to refuse with, and any further lines of that answer's head.
    pub refusal: Option<(u16, String)>,
    /// As ntfy before 2.16.
    pub lacks_sequences: bool,
    /// As ntfy without `attachment-cache-dir`.
    pub lacks_attachments: bool,
    pub requests: Vec<Request>,
}

pub struct Receiver {
    port: u16,
    controls: Arc<Mutex<Controls>>,
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver = Self {
            port: listener.local_addr().unwrap().port(),
            controls: Arc::default(),
        };
        let controls = receiver.controls.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let controls = controls.clone();
                std::thread::spawn(move || answer(stream, &controls));
            }
        });
        receiver
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }

    pub fn controls(&self) -> MutexGuard<'_, Controls> {
        self.controls.lock().unwrap()
    }

    pub fn accepted(&self) -> Vec<Request> {
        let mut requests = self.controls().requests.clone();
        requests.retain(|request| request.status == 200);
        requests
    }

    /// All that it has accepted, once those are so many.
    pub fn wait_for(&self, count: usize) -> Vec<Request> {
        wait_for(&format!("{count} notifications"), || {
            Some(self.accepted()).filter(|accepted| accepted.len() >= count)
        })
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let is_json = |it: &&Request| it.headers["content-type"] == "application/json";
        for request in self.controls().requests.iter().filter(is_json) {
            contracts::check_webhook(&request.body);
        }
    }
}

fn answer(mut stream: TcpStream, controls: &Mutex<Controls>) -> io::Result<()> {
    if controls.lock().unwrap().is_down {
        return Ok(());
    }
    let mut reader = BufReader::new(&stream);
    let mut lines = (&mut reader).lines().map_while(Result::ok);
    let first = lines.next().unwrap_or_default();
    let target = first
        .split(' ')
        .nth(1)
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut headers =
        BTreeMap::from_iter(url::form_urlencoded::parse(query.as_bytes()).into_owned());
    headers.extend(lines.map_while(|line| {
        let (name, value) = line.split_once(": ")?;
        Some((name.to_lowercase(), value.to_owned()))
    }));
    let length = headers
        .get("content-length")
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut body = vec![0; length.parse().unwrap()];
    // Go's server reads so much of a body that its handler has left, and else hangs up.
    if body.len() > 256 << 10 && controls.lock().unwrap().lacks_attachments {
        return Ok(());
    }
    reader.read_exact(&mut body)?;

    let mut state = controls.lock().unwrap();
    let (status, head, answer) = match state.refusal.clone() {
        Some((status, head)) => (
            status,
            head,
            json!({"code": u32::from(status) * 100 + 1, "http": status}),
        ),
        None if state.lacks_attachments && headers.contains_key("filename") => {
            let error = "invalid request: attachments not allowed";
            (
                400,
                String::new(),
                json!({"code": 40014, "http": 400, "error": error}),
            )
        }
        None => {
            let mut message = json!({"id": "QPlyOmTygSM6", "event": "message", "topic": path[1..]});
            if let Some(sequence) = headers.get("sid").filter(|_| !state.lacks_sequences) {
                message["sequence_id"] = json!(sequence);
            }
            (200, String::new(), message)
        }
    };
    state.requests.push(Request {
        path: path.to_owned(),
        headers,
        body,
        status,
        came: Instant::now(),
    });
    drop(state);
    while controls.lock().unwrap().stalls {
        std::thread::sleep(Duration::from_millis(10));
    }
    write!(
        stream,
        "HTTP/1.1 {status} -\r\n{head}connection: close\r\n\r\n{answer}"
    )
}
