//! Headless Chromium with a fresh profile, driven over WebDriver.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};

use super::{JSON, Site};
use crate::support::broker::free_port;
use crate::support::{Scratch, wait_for};

/// Each question costs the browser time that it needs for the page.
const POLL_PAUSE: Duration = Duration::from_millis(100);
const SECOND_TAP: Duration = Duration::from_millis(700);
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server \
    --disable-background-networking --disable-component-update --disable-sync";
/// WebDriver's codes for Control with A, and for letting go of both.
const SELECT_ALL: &str = "\u{e009}a\u{e000}";
pub const ENTER: &str = "\u{e007}";
pub const DELETE: &str = "\u{e017}";
pub const RIGHT: &str = "\u{e014}";
pub const BACK_TAB: &str = "\u{e008}\u{e004}\u{e000}";
pub const TAB: &str = "\u{e004}";
pub const SAVE: &str = "\u{e009}s\u{e000}";
pub const UNDO: &str = "\u{e009}z\u{e000}";
const PHONE_WIDTH: u32 = 360;

pub struct Browser {
    driver: Child,
    site: Site,
    session: String,
    pointer: &'static str,
    last_click: Mutex<[i64; 2]>,
    pub folder: Scratch,
}

fn find_chromium() -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&folders)
        .flat_map(|folder| [folder.join("chromium"), folder.join("chromium-browser")])
        .find(|path| path.is_file())
        .expect("chromium is on PATH (package chromium)")
}

fn element_path(found: &Value) -> String {
    let id = found.as_object().unwrap().values().next().unwrap();
    format!("/element/{}", id.as_str().unwrap())
}

fn pixel(area: &Value, [x, y]: [f64; 2]) -> [i64; 2] {
    [("x", "width", x), ("y", "height", y)].map(|(start, side, share)| {
        (area[start].as_f64().unwrap() + share * area[side].as_f64().unwrap()).round() as i64
    })
}

fn move_to([x, y]: [i64; 2]) -> Value {
    json!({"type": "pointerMove", "x": x, "y": y})
}

fn button(way: &str) -> Value {
    json!({"type": format!("pointer{way}"), "button": 0})
}

impl Site {
    /// The address at which a browser is logged in.
    pub fn link(&self, path: &str) -> String {
        let login = self.token.as_ref().map(|token| format!("#token={token}"));
        self.url(path) + &login.unwrap_or_default()
    }
}

impl Browser {
    pub fn desktop() -> Self {
        Self::start(
            "mouse",
            json!({"width": 1280, "height": 720, "touch": false, "mobile": false}),
        )
    }

    pub fn phone() -> Self {
        Self::start(
            "touch",
            json!({"width": PHONE_WIDTH, "height": 720, "touch": true, "mobile": true}),
        )
    }

    fn start(pointer: &'static str, screen: Value) -> Self {
        let folder = Scratch::new();
        let log = File::create(folder.path("log")).unwrap();
        let mut flags: Vec<_> = FLAGS.split_whitespace().map(str::to_owned).collect();
        flags.push(format!(
            "--user-data-dir={}",
            folder.path("profile").display()
        ));
        if log.metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox".to_owned());
        }
        // Left to itself, it picks a port that is free for IPv6, and fails if IPv4's is not.
        let port = free_port();
        let driver = Command::new("chromedriver")
            .arg(format!("--port={port}"))
            .stdout(log)
            .spawn()
            .expect("chromedriver is on PATH (package chromium-driver)");
        wait_for("chromedriver", || {
            let log = fs::read_to_string(folder.path("log")).unwrap();
            log.contains("started successfully").then_some(())
        });
        let mut browser = Self {
            driver,
            site: Site::at(port),
            session: "/session".to_owned(),
            pointer,
            last_click: Mutex::default(),
            folder,
        };
        let wanted = json!({
            "acceptInsecureCerts": true,
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "goog:chromeOptions": {
                "prefs": {"download.default_directory": browser.folder.path("downloads")},
                "binary": find_chromium(),
                "args": flags,
                "mobileEmulation": {"deviceMetrics": screen},
            },
        });
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn post(&self, command: &str, body: Value) -> Value {
        let path = format!("{}{command}", self.session);
        let reply = self.site.send("POST", &path, &[JSON], body.to_string());
        reply.json()["value"].take()
    }

    pub fn open(&self, site: &Site) {
        self.open_at(&site.link("/"));
    }

    /// At `/?view=` and what follows.
    pub fn open_view(&self, site: &Site, view: &str) {
        self.open_at(&site.link(&format!("/?view={view}")));
    }

    pub fn open_at(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// `command` is `back`, `refresh` or `alert/accept`.
    pub fn press(&self, command: &str) {
        self.post(&format!("/{command}"), json!({}));
    }

    fn devtools(&self, command: &str, parameters: Value) {
        let call = json!({"cmd": command, "params": parameters});
        self.post("/goog/cdp/execute", call);
    }

    fn network(&self, command: &str, parameters: Value) {
        self.devtools("Network.enable", json!({}));
        self.devtools(&format!("Network.{command}"), parameters);
    }

    pub fn set_time_zone(&self, name: &str) {
        self.devtools("Emulation.setTimezoneOverride", json!({"timezoneId": name}));
    }

    pub fn set_phone_size(&self, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": true});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        self.wait_until(&format!("innerHeight === {height}"));
    }

    /// The next `PUT` reaches the daemon, and its answer does not reach the page.
    pub fn lose_next_answer(&self) {
        self.evaluate(
            "((ask) => void (window.fetch = async (url, options) => {
                const answer = await ask(url, options);
                if (options.method !== 'PUT') return answer;
                window.fetch = ask;
                throw new TypeError('lost');
            }))(fetch)",
        );
    }

    /// Waits for a whole download whose name ends so.
    pub fn downloaded(&self, ending: &str) -> PathBuf {
        wait_for(&format!("a download of {ending}"), || {
            let files = fs::read_dir(self.folder.path("downloads")).ok()?.flatten();
            let mut whole = files.filter(|file| file.metadata().is_ok_and(|it| it.len() > 0));
            let file = whole.find(|file| file.file_name().to_string_lossy().ends_with(ending));
            file.map(|file| file.path())
        })
    }

    #[track_caller]
    pub fn assert_no_sideways_scrolling(&self) {
        self.assert_that("document.documentElement.scrollWidth === screen.width");
    }

    /// Makes the requests of these routes under `/api/` fail, and no others.
    pub fn block(&self, routes: &[&str]) {
        let urls = Vec::from_iter(routes.iter().map(|route| format!("*/api/{route}?*")));
        self.network("setBlockedURLs", json!({"urls": urls}));
    }

    pub fn delay_requests(&self, milliseconds: u32) {
        let link = json!({
            "offline": false, "latency": milliseconds, "downloadThroughput": -1, "uploadThroughput": -1,
        });
        self.network("emulateNetworkConditions", link);
    }

    /// Waits until the page has asked for the daemon's state a few more times.
    pub fn wait_for_refreshes(&self) {
        self.evaluate("performance.clearResourceTimings()");
        self.wait_until(
            "performance.getEntriesByType('resource').filter(({name}) => name.includes('api/state')).length > 2",
        );
    }

    #[track_caller]
    pub fn assert_that(&self, expression: &str) {
        let holds = self.evaluate(&format!("!!({expression})"));
        assert_eq!(holds, true, "{expression}");
    }

    #[track_caller]
    pub fn assert_hidden(&self, css: &str) {
        self.assert_that(&format!("!$({}).checkVisibility()", json!(css)));
    }

    /// Without scrolling, and with nothing lying over it.
    #[track_caller]
    pub fn assert_in_sight(&self, css: &str) {
        let ([x, y], css) = (self.centre(css), json!(css));
        self.assert_that(&format!(
            "$({css}).contains(document.elementFromPoint({x}, {y}))"
        ));
    }

    fn centre(&self, css: &str) -> [i64; 2] {
        self.wait_for_text(css, "");
        let area = self.evaluate(&format!("$({}).getBoundingClientRect()", json!(css)));
        pixel(&area, [0.5, 0.5])
    }

    /// In `expression`, `$` finds an element.
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("const $ = (css) => document.querySelector(css); return {expression}");
        self.post("/execute/sync", json!({"script": script, "args": []}))
    }

    pub fn wait_until(&self, expression: &str) {
        wait_for(expression, || {
            let holds = self.evaluate(&format!("!!({expression})")) == true;
            if !holds {
                std::thread::sleep(POLL_PAUSE);
            }
            holds.then_some(())
        });
    }

    /// Waits until `words` can be read in the first element that matches.
    pub fn wait_for_text(&self, css: &str, words: &str) {
        let (css, words) = (json!(css), json!(words));
        self.wait_until(&format!(
            "$({css})?.checkVisibility() && $({css}).innerText.includes({words})"
        ));
    }

    /// The WebDriver path of the first element that matches, once it is shown.
    fn element(&self, css: &str) -> String {
        self.wait_for_text(css, "");
        element_path(&self.post("/element", json!({"using": "css selector", "value": css})))
    }

    pub fn click(&self, css: &str) {
        let element = self.element(css);
        self.evaluate(&format!(
            "$({}).scrollIntoView({{block: 'nearest'}})",
            json!(css)
        ));
        self.wait_out_second_tap(self.centre(css));
        self.post(&(element + "/click"), json!({}));
    }

    /// The page takes a quick click at the place of the last one for a slip.
    fn wait_out_second_tap(&self, place: [i64; 2]) {
        let last = std::mem::replace(&mut *self.last_click.lock().unwrap(), place);
        if (last.iter().zip(place)).all(|(last, next)| (last - next).abs() < 20) {
            std::thread::sleep(SECOND_TAP);
        }
    }

    pub fn choose(&self, select: &str, value: &str) {
        self.wait_for_text(select, "");
        let css = format!("{select} [value={}]", json!(value));
        let option = self.post("/element", json!({"using": "css selector", "value": css}));
        self.post(&(element_path(&option) + "/click"), json!({}));
    }

    pub fn log_in(&self, token: &str) {
        self.type_over("#token", &format!("{token}{ENTER}"));
    }

    pub fn save_drawing(&self) {
        self.click("#save");
        self.wait_for_text("#save", "Saved");
    }

    pub fn type_over(&self, css: &str, text: &str) {
        let keys = json!({"text": format!("{SELECT_ALL}{text}")});
        self.post(&(self.element(css) + "/value"), keys);
    }

    /// As a person does in the dialog of a file input, which may be hidden.
    pub fn pick_file(&self, css: &str, file: &std::path::Path) {
        let input = self.post("/element", json!({"using": "css selector", "value": css}));
        self.post(&(element_path(&input) + "/value"), json!({"text": file}));
    }

    /// Sends keys to whatever has the focus.
    pub fn keys(&self, text: &str) {
        let script = json!({"script": "return document.activeElement", "args": []});
        let focused = element_path(&self.post("/execute/sync", script));
        self.post(&(focused + "/value"), json!({"text": text}));
    }

    pub fn point_at(&self, css: &str) {
        self.act(vec![move_to(self.centre(css))]);
    }

    /// Two clicks at one place, whatever has come to lie there between them.
    pub fn double_click(&self, css: &str) {
        if self.pointer == "mouse" {
            // WebDriver's clicks would be too far apart on a busy machine, so these are counted.
            let [x, y] = self.centre(css);
            for count in [1, 2] {
                for kind in ["mousePressed", "mouseReleased"] {
                    let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": count});
                    self.devtools("Input.dispatchMouseEvent", event);
                }
                std::thread::sleep(Duration::from_millis(200));
            }
            return;
        }
        let pause = json!({"type": "pause", "duration": 200});
        let actions = [
            move_to(self.centre(css)),
            button("Down"),
            button("Up"),
            pause,
            button("Down"),
            button("Up"),
        ];
        self.act(actions.to_vec());
    }

    /// Presses at the first point and lets go at the last. They are fractions of the picture.
    pub fn stroke(&self, points: &[[f64; 2]]) {
        let area = self.evaluate("(scrollTo(0, 0), $('#stage').getBoundingClientRect())");
        let mut actions = Vec::from_iter(points.iter().map(|&point| move_to(pixel(&area, point))));
        actions.insert(1, button("Down"));
        actions.push(button("Up"));
        self.act(actions);
    }

    fn act(&self, actions: Vec<Value>) {
        let pointer = json!({
            "type": "pointer",
            "id": self.pointer,
            "parameters": {"pointerType": self.pointer},
            "actions": actions,
        });
        self.post("/actions", json!({"actions": [pointer]}));
    }

    /// Refused requests are left to the test; exceptions and breaches of the page's policy fail it.
    pub fn assert_no_script_failed(&self) {
        let log = self.post("/se/log", json!({"type": "browser"}));
        let mut entries = log.as_array().unwrap().iter();
        assert!(entries.all(|entry| entry["source"] == "network"), "{log:#}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session ends Chromium. A second panic would abort all the tests.
        let _ = std::panic::catch_unwind(|| {
            if std::thread::panicking() {
                let text = self.evaluate("document.body.innerText");
                eprintln!("the page says: {text}");
            }
        });
        let _ = std::panic::catch_unwind(|| self.site.send("DELETE", &self.session, &[], ""));
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
