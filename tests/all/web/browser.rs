//! Headless Chromium with a fresh profile, driven over WebDriver.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::{Value, json};

use super::{JSON, Site, number_between};
use crate::support::{Scratch, wait_for};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync";
/// WebDriver's codes for Control with A, and for letting go of both.
const SELECT_ALL: &str = "\u{e009}a\u{e000}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Child,
    site: Site,
    session: String,
    pointer: &'static str,
    _folder: Scratch,
}

fn find_chromium() -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&folders)
        .flat_map(|folder| [folder.join("chromium"), folder.join("chromium-browser")])
        .find(|path| path.is_file())
        .expect("chromium is on PATH (package chromium)")
}

impl Browser {
    pub fn desktop() -> Self {
        Self::start(
            "mouse",
            json!({"width": 1280, "height": 900, "touch": false, "mobile": false}),
        )
    }

    pub fn phone() -> Self {
        Self::start(
            "touch",
            json!({"width": 360, "height": 740, "touch": true, "mobile": true}),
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
        let driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(log)
            .spawn()
            .expect("chromedriver is on PATH (package chromium-driver)");
        let port = wait_for("chromedriver's port", || {
            let log = fs::read_to_string(folder.path("log")).unwrap();
            number_between(&log, "successfully on port ", '.')
        });
        let mut browser = Self {
            driver,
            site: Site { port },
            session: "/session".to_owned(),
            pointer,
            _folder: folder,
        };
        let wanted = json!({
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "goog:chromeOptions": {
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
        let reply = self.site.send("POST", &path, &[JSON], &body.to_string());
        reply.json()["value"].take()
    }

    pub fn open(&self, site: &Site) {
        self.post("/url", json!({"url": site.url("/")}));
    }

    /// In `expression`, `$` finds an element.
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("const $ = (css) => document.querySelector(css); return {expression}");
        self.post("/execute/sync", json!({"script": script, "args": []}))
    }

    pub fn wait_until(&self, expression: &str) {
        wait_for(expression, || {
            (self.evaluate(&format!("!!({expression})")) == true).then_some(())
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
        let found = self.post("/element", json!({"using": "css selector", "value": css}));
        let id = found.as_object().unwrap().values().next().unwrap();
        format!("/element/{}", id.as_str().unwrap())
    }

    pub fn click(&self, css: &str) {
        self.post(&(self.element(css) + "/click"), json!({}));
    }

    pub fn type_over(&self, css: &str, text: &str) {
        let keys = json!({"text": format!("{SELECT_ALL}{text}")});
        self.post(&(self.element(css) + "/value"), keys);
    }

    /// Presses at the first point and lets go at the last. They are fractions of the picture.
    pub fn stroke(&self, points: &[[f64; 2]]) {
        let area = self.evaluate("(scrollTo(0, 0), $('#stage').getBoundingClientRect())");
        let pixel = |start: &str, side: &str, share: f64| {
            (area[start].as_f64().unwrap() + share * area[side].as_f64().unwrap()).round() as i64
        };
        let to_move = |&[x, y]: &[f64; 2]| json!({"type": "pointerMove", "x": pixel("x", "width", x), "y": pixel("y", "height", y)});
        let mut actions: Vec<_> = points.iter().map(to_move).collect();
        actions.insert(1, json!({"type": "pointerDown", "button": 0}));
        actions.push(json!({"type": "pointerUp", "button": 0}));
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
