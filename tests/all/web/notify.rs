//! From the page's form to a notification: with a stand-in, and with ntfy's own server.

use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::browser::Browser;
use super::{DARK_CAMERA, Site, WEB};
use crate::support::broker::free_port;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::footage::{self, DRAWING};
use crate::support::receiver::{Receiver, Request};
use crate::support::{Scratch, wait_for};

const PHONE: &str = "/api/notifier?name=phone";
const TEST: &str = "/api/notifier/test?name=phone";

#[test]
fn a_recording_ends_only_once_its_visit_has_reached_the_webhook() {
    let (folder, service) = (Scratch::new(), Receiver::start());
    footage::write_walk(&folder.path("walk.mp4"), 10);
    service.controls().refusal = Some((500, String::new()));
    let (hook, walk) = (service.url("s3cret"), folder.path("walk.mp4"));
    let config =
        format!("{WEB}notify.hook.webhook = '{hook}'\n[cameras.yard]\nuri = {walk:?}\n{DRAWING}");
    let mut daemon = Daemon::start(&config);
    daemon.wait_for_event("yard", "visit_end", 0);
    let site = Site::of(&daemon);
    wait_for("ill health", || {
        site.get("/healthz")
            .text()
            .contains("notifier hook: it answers 500")
            .then_some(())
    });
    service.controls().refusal = None;
    assert!(daemon.wait_for_exit().success());

    let mut wanted = daemon.events();
    wanted.retain(|event| event["type"].as_str().unwrap().starts_with("visit_"));
    for event in &mut wanted {
        let visit = event["visit"].as_str().unwrap();
        event["link"] = format!("https://127.0.0.1:{}/?visit={visit}", site.port).into();
    }
    assert_eq!(
        Vec::from_iter(service.accepted().iter().map(Request::json)),
        wanted
    );
    assert!(!daemon.log().contains("s3cret"));
}

#[test]
fn a_stored_token_is_never_shown_and_goes_to_no_other_server() {
    let (first, second) = (Receiver::start(), Receiver::start());
    let config = format!(
        "{WEB}[notify.phone]\nntfy = '{}'\ntoken-file = 'token'",
        first.url("s3cret")
    );
    let daemon = Daemon::start_with(&config, |_, folder| {
        drop(folder.write("token", "tk_s3cret\r\n"))
    });
    let site = Site::of(&daemon);
    let token_sent = |service: &Receiver, keys: Value| {
        assert_eq!(site.post(TEST, &keys).status(), 204);
        service
            .accepted()
            .pop()
            .unwrap()
            .headers
            .remove("authorization")
    };
    let stored = Some("Bearer tk_s3cret".to_owned());
    assert_eq!(token_sent(&first, json!({})), stored);
    assert_eq!(
        token_sent(&first, json!({"webhook": first.url("other")})),
        stored
    );
    assert_eq!(
        token_sent(&second, json!({"ntfy": second.url("other")})),
        None
    );
    let mut shown = site.get(PHONE).text() + &site.get("/api/state").text();
    shown += &site
        .put(PHONE, &json!({"token": "tk_s3cret2"}))
        .json()
        .to_string();
    assert_eq!(token_sent(&first, json!({})).unwrap(), "Bearer tk_s3cret2");
    shown += &site
        .put(PHONE, &json!({"webhook": second.url("s3cret")}))
        .json()
        .to_string();
    assert_eq!(token_sent(&second, json!({})), None);
    assert!(!(shown + &daemon.log()).contains("s3cret"));

    (site.put(PHONE, &json!({"token-file": "token"}))).assert_refused(422, "cannot set");
    (site.post("/api/notifier/test?name=new", &json!({}))).assert_refused(422, "give the address");
    (site.put("/api/snooze", &json!({"for": "8d"}))).assert_refused(422, "at most");
    assert_eq!(site.delete(PHONE).status(), 204);
    assert_eq!(site.get("/api/state").json()["notifiers"], json!([]));
}

#[test]
fn a_notifier_is_set_tested_and_snoozed_on_a_phone() {
    let service = Receiver::start();
    let cameras = DARK_CAMERA.to_owned() + &DARK_CAMERA.replace("yard", "shed");
    let daemon = Daemon::start(&format!("{WEB}{cameras}"));
    let (site, browser) = (Site::of(&daemon), Browser::phone());
    browser.open_view(&site, "setup");
    browser.click("#add-notifier");
    browser.click("#notifier-cameras [value=shed]");
    browser.type_over("#notifier-name", "phone");
    browser.type_over("#notify [name=ntfy]", &service.url(""));
    browser.click("#notify .test");
    browser.wait_for_text("#notify .notice", "Address of the topic: it must end in");
    browser.type_over("#notify [name=ntfy]", &service.url("topic"));
    browser.click("#notify .test");
    browser.wait_for_text("#notify .outcome", "It works");
    assert_eq!(service.accepted()[0].headers["title"], "A test from box");
    browser.click("#notify .primary");
    browser.wait_for_text("#notifiers", "phone");
    assert_eq!(
        site.get(PHONE).json()["settings"],
        json!({"cameras": ["yard"]})
    );

    browser.choose("#snooze select", "2h");
    browser.wait_for_text("#snooze", "No visit is notified until");
    browser.wait_for_text("#summary", "Snoozed");
    browser.click("#notifiers button");
    browser.wait_until(
        "$('#notify form').ariaBusy === 'false' && !$('#notifier-cameras [value=shed]').checked",
    );
    browser.click("#remove-notifier");
    browser.press("alert/accept");
    browser.wait_until("!$('#notifiers li')");
    browser.assert_no_script_failed();
}

/// The server that `NTFY` names, with its files in a folder that outlives it.
struct Ntfy(Child);

impl Ntfy {
    fn start(folder: &Scratch, address: SocketAddr, settings: &str) -> Self {
        let files = format!(
            "cache-file: {}.db\nlisten-http: {address}\nbase-url: http://{address}",
            address.port()
        );
        let config = folder.write("ntfy.yml", format!("{files}\n{settings}"));
        let mut command = Command::new(std::env::var_os("NTFY").unwrap());
        command
            .args(["serve", "--config"])
            .arg(config)
            .current_dir(folder.path(""));
        let server = Self(command.stderr(Stdio::null()).spawn().unwrap());
        wait_for("ntfy", || TcpStream::connect(address).ok());
        server
    }
}

impl Drop for Ntfy {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "make test-ntfy"]
fn real_ntfy_gets_each_visit_once_and_a_camera_that_stays_away() {
    const TOKEN: &str = "tk_0123456789abcdefghijklmnopqrs";
    const NAME: &str = "Côté \"jardin\" & 100%";
    // Nobody logs in by this digest.
    let guarded = format!(
        "attachment-cache-dir: files\nauth-file: users.db\nauth-default-access: read-only\n\
         auth-users: ['box:$2a$10${}:admin']\nauth-tokens: ['box:{TOKEN}']\n\
         visitor-request-limit-burst: 100000",
        "a".repeat(53)
    );
    let (folder, mut camera) = (Scratch::new(), Camera::start(&Settings::default()));
    let [full, bare] = [(); 2].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())));
    let _bare = Ntfy::start(&folder, bare, "visitor-request-limit-burst: 100000");
    let server = Ntfy::start(&folder, full, &guarded);
    let daemon = Daemon::start(&format!(
        "{WEB}notify.phone = {{ ntfy = 'http://{full}/door', token = '{TOKEN}' }}\n\
         notify.bare.ntfy = 'http://{bare}/door/'\n\
         [cameras.'{NAME}']\nuri = '{}'\nvisit-gap = '1s'\n{DRAWING}",
        camera.uri()
    ));
    let site = Site::of(&daemon);
    (site.post(TEST, &json!({"token": "tk_wrong"}))).assert_refused(422, "check the token");
    let wait_for_message = |address: SocketAddr, key: &str, words: &str| {
        wait_for(words, || {
            let lines = Site::at(address.port()).get("/door/json?poll=1").text();
            let all: Vec<Value> = lines
                .lines()
                .map(|it| serde_json::from_str(it).unwrap())
                .collect();
            all.iter()
                .any(|it| it[key].as_str().unwrap().contains(words))
                .then_some(all)
        })
    };
    let first = wait_for_message(full, "message", " s");
    let (start, end) = (&first[0], &first[1]);
    assert_eq!(start["title"], format!("Movement at {NAME}"));
    assert_eq!(
        (&start["priority"], &end["priority"]),
        (&json!(4), &json!(2))
    );
    let visit = start["sequence_id"].as_str().unwrap();
    assert!(end["sequence_id"] == visit && end["click"].as_str().unwrap().ends_with(visit));
    let (_, file) = end["attachment"]["url"]
        .as_str()
        .unwrap()
        .split_once(&full.to_string())
        .unwrap();
    let best = site.get(&format!("/api/snapshot?visit={visit}"));
    assert!(Site::at(full.port()).get(file).0.body() == best.0.body());
    assert_eq!(start["attachment"]["type"], "image/jpeg");

    drop(server);
    wait_for("ill health", || {
        site.get("/healthz")
            .text()
            .contains("notifier phone")
            .then_some(())
    });
    let latest = crate::support::daemon::seq(daemon.events().last().unwrap());
    daemon.wait_for_event(NAME, "visit_start", latest);
    camera.go_away();
    let _server = Ntfy::start(&folder, full, &guarded);
    wait_for_message(full, "title", "is offline");
    camera.come_back();
    for address in [full, bare] {
        let mut messages = wait_for_message(address, "title", "is back");
        let back = messages
            .iter()
            .position(|it| it["title"] == format!("Camera {NAME} is back"));
        messages.truncate(back.unwrap() + 1);
        let [.., offline, back] = &messages[..] else {
            panic!()
        };
        assert_eq!(offline["sequence_id"], back["sequence_id"]);
        assert_eq!(messages[0]["attachment"].is_object(), address == full);
        messages.retain(|it| it["priority"] == 4);
        let events = daemon.events();
        let before = events
            .iter()
            .position(|it| it["type"] == "camera_offline")
            .unwrap();
        let visits = events[..before]
            .iter()
            .filter(|it| it["type"] == "visit_start");
        let wanted = visits.map(|it| &it["visit"]).chain([&events[before]["id"]]);
        assert_eq!(
            Vec::from_iter(messages.iter().map(|it| &it["sequence_id"])),
            Vec::from_iter(wanted)
        );
    }
    assert!(!daemon.log().contains(TOKEN));
}
