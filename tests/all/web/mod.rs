//! The set-up page, its API and its guards, on a daemon that listens on loopback.

mod access;
mod backup;
mod browser;
mod drawing;
mod editing;
mod frames;
mod guards;
mod health;
mod history;
mod model;
mod monitoring;
mod names;
mod notify;
mod page;
mod phone;
mod review;
mod rotation;
mod schemas;
mod setup;
mod status;
mod times;
mod upgrade;
mod visits;

use std::fs;
use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};
use ureq::http::{Request, Response};

use crate::support::daemon::Daemon;
use crate::support::{PATIENCE, contracts};

const PACKAGED: &str = include_str!("../../../etc/flowsentry.toml");
const WEB: &str = "web.listen = '127.0.0.1:0'\n";
/// A camera that never has a picture, so that no kernel runs.
const DARK_CAMERA: &str = "[cameras.yard]\ntimeout = '1h'\n\
    pipeline = 'videotestsrc is-live=true ! video/x-raw,width=16,height=16 ! valve drop=true'\n";
const DRAWING: &str = "/api/drawing?camera=yard";
const JSON: (&str, &str) = ("content-type", "application/json");
/// No route takes it, so a request with it changes nothing and reaches no other server.
const UNFIT_BODY: &str = "[]";

/// An HTTP server that the test has started.
pub struct Site {
    host: &'static str,
    port: u16,
    /// Sent with every request.
    token: Option<String>,
}

impl Site {
    /// As the admin, if the config gives no token.
    pub fn of(daemon: &Daemon) -> Self {
        let site = Self::without_token(daemon);
        let token = fs::read_to_string(daemon.folder.path("state/web-token")).ok();
        let token = token.map(|token| token.trim().to_owned());
        Self { token, ..site }
    }

    fn without_token(daemon: &Daemon) -> Self {
        Self::at(daemon.wait_for_port())
    }

    fn at(port: u16) -> Self {
        Self {
            host: "127.0.0.1",
            port,
            token: None,
        }
    }

    pub fn with_token(daemon: &Daemon, token: &str) -> Self {
        let token = Some(token.to_owned());
        Self {
            token,
            ..Self::of(daemon)
        }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}:{}{path}", self.host, self.port)
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Reply {
        let body = body.as_ref();
        let mut request = Request::builder().method(method).uri(self.url(path));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let settings = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE));
        let agent = settings.build().new_agent();
        let response = match body {
            [] => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body).unwrap()),
        };
        let reply = (response.unwrap()).map(|mut body| body.read_to_vec().unwrap());
        // The rest is the page's files, or another server's.
        if path.starts_with("/api/") || ["/healthz", "/metrics"].contains(&path) {
            contracts::check_exchange((method, path, body), &reply);
        }
        Reply(reply)
    }

    fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    fn put(&self, path: &str, body: &Value) -> Reply {
        self.send("PUT", path, &[JSON], body.to_string())
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[JSON], body.to_string())
    }

    fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, &[], "")
    }

    /// Method, path and least role of each route in the OpenAPI file.
    fn routes(&self) -> Vec<[String; 3]> {
        let document = self.get("/openapi.json").json();
        let mut routes = Vec::new();
        for (path, methods) in document["paths"].as_object().unwrap() {
            for (method, operation) in methods.as_object().unwrap() {
                let role = operation["security"][0]["token"][0].as_str().unwrap();
                routes.push([method.to_uppercase(), path.clone(), role.to_owned()]);
            }
        }
        assert!(routes.len() > 40);
        routes
    }

    /// Sends `text`, with the token for `{token}`, and leaves the answer unread.
    fn connect(&self, text: &str) -> TcpStream {
        let token = self.token.as_deref().unwrap_or_default();
        let text = text.replace("{token}", token);
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // The daemon hangs up on a request that is too large.
        let _ = stream.write_all(text.as_bytes());
        stream
    }

    /// `series` is a metric's name after `flowsentry_`, with its labels.
    fn metric(&self, series: &str) -> f64 {
        let (text, start) = (self.get("/metrics").text(), format!("flowsentry_{series} "));
        let value = text.lines().find_map(|line| line.strip_prefix(&start));
        (value.and_then(|value| value.parse().ok()))
            .unwrap_or_else(|| panic!("{series} is not in:\n{text}"))
    }
}

pub struct Reply(Response<Vec<u8>>);

impl Reply {
    fn status(&self) -> u16 {
        self.0.status().as_u16()
    }

    fn header(&self, name: &str) -> &str {
        self.0.headers()[name].to_str().unwrap()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.body()).into_owned()
    }

    #[track_caller]
    fn json(&self) -> Value {
        assert_eq!(self.status(), 200, "{}", self.text());
        serde_json::from_slice(self.0.body()).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, status: u16, words: &str) {
        let text = self.text();
        assert_eq!(self.status(), status, "{text}");
        assert!(text.contains(words), "{words:?} is not in {text:?}");
    }
}

fn upright(x: f64) -> Value {
    json!({"from": [x, 1.0], "to": [x, 0.0]})
}

#[track_caller]
fn assert_near(found: &Value, wanted: &[[f64; 2]]) {
    let points: Vec<[f64; 2]> = serde_json::from_value(found.clone()).unwrap();
    let mut pairs = points.as_flattened().iter().zip(wanted.as_flattened());
    let is_near = points.len() == wanted.len() && pairs.all(|(a, b)| (a - b).abs() < 0.015);
    assert!(is_near, "{found} is not {wanted:?}");
}

/// Starts a daemon on the state that a stopped one left.
fn restart(stopped: &Daemon, config: &str) -> Daemon {
    Daemon::start_with(config, |_, folder| {
        fs::rename(stopped.folder.path("state"), folder.path("state")).unwrap();
    })
}
