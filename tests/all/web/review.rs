//! Review, its viewer and the shop's week, as an owner uses them.

use std::fs;

use serde_json::{Value, json};

use super::browser::Browser;
use super::{DRAWING, Site, restart};
use crate::support::broker::free_port;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::{footage, wait_for};

const PLAYS: &str = "$('#screen video').checkVisibility() && $('#screen video').videoWidth === 160";

/// Newest first.
fn wait_for_visits(site: &Site, are_enough: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    wait_for("visits", || {
        let visits = site.get("/api/visits").json()["visits"].as_array().cloned();
        visits.filter(|visits| !visits.is_empty() && are_enough(visits))
    })
}

fn id(visit: &Value) -> &str {
    visit["id"].as_str().unwrap()
}

fn card(visit: &Value) -> String {
    format!("#visits [data-id='{}']", id(visit))
}

#[test]
fn a_day_is_reviewed_and_its_visits_are_kept_deleted_and_called_false() {
    let camera = Camera::start(&Settings::default());
    let config = format!(
        "web.listen = '127.0.0.1:{}'\ntimezone = 'Asia/Tokyo'\nclips = {{ before = '1s', after = '1s' }}\n\
         [cameras.yard]\nuri = '{}'\ntimeout = '1h'\nvisit-gap = '0s'\n{}",
        free_port(),
        camera.uri(),
        footage::DRAWING
    );
    let mut daemon = Daemon::start(&config);
    let (site, browser) = (Site::of(&daemon), Browser::desktop());
    // The camera may come, and be connected anew, in the middle of a walk.
    let is_whole =
        |visit: &Value| visit["lines"] == json!(["gate"]) && visit["zones"] == json!(["porch"]);
    wait_for_visits(&site, |visits| visits[1..].iter().any(is_whole));
    // From here on, the walks make one visit that goes on.
    site.put("/api/camera?camera=yard", &json!({"visit-gap": "5m"}))
        .json();
    // The one that the restart has ended may still be open on the disk.
    let recent = site.get("/api/state").json()["events"].take();
    let has_ended = |visit: &Value| {
        let mut events = recent.as_array().unwrap().iter();
        events.any(|it| it["type"] == "visit_end" && it["visit"] == visit["id"])
    };
    let visits = wait_for_visits(&site, |visits| {
        visits[0]["is_open"] == true && !has_ended(&visits[0])
    });
    let oldest = visits.iter().rposition(is_whole).unwrap();
    let [lasting, second, first] = [0, oldest - 1, oldest].map(|index| &visits[index]);

    browser.open(&site);
    browser.wait_for_text(&card(first), "yard · gate · porch");
    browser.wait_for_text(&card(lasting), "Now");
    browser.wait_for_text("#unseen", &visits.len().to_string());
    browser.wait_until("$('#marks .unseen') && $('#visits img').naturalWidth === 160");
    browser.click("#hours button:enabled");
    browser.wait_for_text("#chosen-hour", ":00");
    browser.wait_for_text(&card(first), "");
    browser.click("#chosen-hour");
    browser.point_at(&card(first));
    browser.wait_until(&format!("$(\"{} video\")?.currentTime > 0", card(first)));

    watch(&browser, &site, first);
    browser.click("#keep");
    browser.wait_for_text("#keep", "Kept");
    browser.click("#newer");
    browser.wait_until(&format!("location.search.endsWith('{}')", id(second)));
    browser.click("#delete-visit");
    browser.press("alert/accept");
    browser.wait_until(&format!("!$('#player').open && !$(\"{}\")", card(second)));
    site.get(&format!("/api/visit?visit={}", id(second)))
        .assert_refused(404, "is kept");
    browser.click("#only [value=kept]");
    browser.wait_until("document.querySelectorAll('#visits [data-id]').length === 1");
    browser.wait_for_text(&format!("{}.kept:not(.unseen)", card(first)), "");
    browser.click("#only [value=unseen]");
    browser.wait_for_text(&card(lasting), "");
    browser.click("#mark-seen");
    browser.wait_for_text("#visits", "Nothing new");
    let unseen = site.get("/api/visits?unseen=true").json();
    assert_eq!(unseen["visits"], json!([]));

    // A notification's link, to a visit that is still being filmed.
    browser.open_at(&site.link(&format!("/?visit={}", id(lasting))));
    browser.wait_for_text("#download", "Download so far");
    browser.click("#download");
    browser.downloaded("(unfinished).mp4");
    // At its end more of it is loaded, and meanwhile its last frame stays in sight.
    browser.wait_until("$('#screen video').played.length");
    browser.evaluate(
        "void ($('#screen video').onemptied = () => (window.stays ??= $('#screen canvas').checkVisibility()))",
    );
    browser.wait_until("window.stays !== undefined");
    browser.assert_that("window.stays");
    browser.wait_until(&format!("{PLAYS} && $('#screen canvas').hidden"));

    // The viewer goes on by itself after the daemon was away.
    daemon.stop();
    camera.controls().silent = true;
    browser.wait_for_text("#player-note", "does not answer");
    let _daemon = restart(&daemon, &config);
    browser.wait_until(&format!(
        "$('#download').innerText === 'Download' && {PLAYS}"
    ));

    browser.click("#false-alert");
    browser.wait_for_text(
        "#remedies li",
        &format!("camera's {} stored", visits.len() - 1),
    );
    browser.wait_until("$('#clip-shape .ignore')");
    // Every walk takes the same way, so the mask would hide them all, and asks.
    browser.click("#remedies [value=ignore]");
    browser.press("alert/accept");
    browser.wait_for_text("#remedies [value=ignore]", "Applied");
    browser.evaluate("void (window.confirm = () => true)");
    browser.click("#remedies [value=max-size]");
    browser.wait_for_text("#remedies [value=max-size]", "Applied");
    assert!(site.get(DRAWING).json()["drawing"]["ignore"]["mask-1"].is_object());
    let settings = site.get("/api/camera?camera=yard").json()["settings"].take();
    assert!(settings["max-size"].is_f64() && settings["visit-gap"] == "5m");

    read_the_week(&browser, &site);
    browser.open_at(&site.link("/?visit=cut-sho"));
    browser.wait_for_text("#player-note", "has expired or was deleted");
    browser.assert_no_script_failed();
}

fn watch(browser: &Browser, site: &Site, visit: &Value) {
    browser.click(&format!("{} button", card(visit)));
    browser.wait_for_text("#alerts", "Crossed gate · in");
    browser.wait_until(PLAYS);
    let crossing = "[...$('#alerts').children].find((it) => it.innerText.includes('Crossed'))";
    browser.evaluate(&format!(
        "({crossing}.firstChild.click(), $('#screen video').pause(), $('#screen video').currentTime += 2)"
    ));
    browser.click("#full");
    browser.wait_until("document.fullscreenElement?.querySelector('#clip-tracks .cause')");
    browser.assert_that("document.fullscreenElement.querySelector('#clip-shape .lines')");
    browser.click("#media [value=picture]");
    browser.wait_until("$('#screen img').checkVisibility() && $('#screen img').naturalWidth");
    browser.click("#full");
    browser.wait_until("!document.fullscreenElement");

    browser.click("#download");
    let start: jiff::Timestamp = visit["start"].as_str().unwrap().parse().unwrap();
    let tokyo = jiff::tz::TimeZone::get("Asia/Tokyo").unwrap();
    let name = tokyo.to_datetime(start).strftime("yard %F %H-%M-%S.mp4");
    let saved = fs::read(browser.downloaded(&name.to_string())).unwrap();
    let clip = site.get(&format!("/api/clip?visit={}", id(visit)));
    assert!(saved == *clip.0.body());
}

fn read_the_week(browser: &Browser, site: &Site) {
    let state = site.get("/api/state").json();
    let crossings = &state["cameras"][0]["lines"]["gate"]["left_to_right"];
    browser.open_view(site, "counts&period=week");
    browser.wait_for_text(".week .choice", &format!("{crossings} in"));
    browser.click(".week td:has(span:not(:empty))");
    browser.wait_until("/:00 · [1-9]\\d* in/.test($('.week .readout').innerText)");
    browser.click(".week .choice :last-child");
    browser.wait_for_text(".week", "Inside is in minus out");
    browser.wait_for_text(".week:nth-child(2)", "The median stay is");
    // The walker goes to the right, so each arrow's tip is right of its tail.
    browser.wait_until("$('#heat .outline')?.getAttribute('d')");
    browser.assert_that(
        "$('#heat .outline').getAttribute('d').match(/^M([\\d.]+),.*?L([\\d.]+)/).slice(1).reduce((tail, tip) => tip - tail) > 10",
    );
    browser.set_phone_size(390, 720);
    browser.assert_no_sideways_scrolling();
}

#[test]
fn a_clips_address_opens_that_clip_alone_and_dies_with_its_token() {
    let daemon = Daemon::start(super::WEB);
    let (admin, nobody) = (Site::of(&daemon), Site::without_token(&daemon));
    let added = admin.post("/api/tokens", &json!({"name": "Anna", "role": "viewer"}));
    let token = added.json()["token"].as_str().unwrap().to_owned();
    let query = "event=0193f7c2-0000-7000-8000-000000000000";
    let link =
        Site::with_token(&daemon, &token).post(&format!("/api/clip/link?{query}"), &json!({}));
    let url = format!("/{}", link.json()["url"].as_str().unwrap());
    assert!(!url.contains(&token));
    nobody.get(&url).assert_refused(404, "no such clip");
    for other in [url.replace("0193", "0194"), url.replace("clip", "snapshot")] {
        nobody.get(&other).assert_refused(401, "Bearer");
    }
    admin.delete("/api/tokens?name=Anna");
    nobody.get(&url).assert_refused(401, "Bearer");
}
