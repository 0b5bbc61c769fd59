//! The history, clips and counts, through the API and on the page.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::browser::Browser;
use super::{DRAWING, Site, WEB, upright};
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::wait_for;

const CROSSINGS: &str = "/api/events?type=line_cross";
const ROWS: &str = "document.querySelectorAll('#history-events [data-id]')";

fn watch(camera: &Camera, config: &str) -> (Daemon, Site) {
    let daemon = Daemon::start(&format!(
        "{WEB}{config}[cameras.yard]\nuri = '{}'\ntimeout = '1h'\nvisit-gap = '0s'\n\
         lines.gate = {{ from = [0.5, 1], to = [0.5, 0], direction-names = ['in', 'out'] }}",
        camera.uri()
    ));
    let site = Site::of(&daemon);
    (daemon, site)
}

fn wait_for_events(site: &Site, path: &str, count: usize) -> Vec<Value> {
    wait_for(path, || {
        let events = site.get(path).json()["events"].as_array().cloned();
        events.filter(|events| events.len() >= count)
    })
}

fn ids(events: &[Value]) -> Value {
    events.iter().map(|event| event["id"].clone()).collect()
}

#[test]
fn on_a_phone_a_crossing_is_found_played_with_its_track_and_counted() {
    let camera = Camera::start(&Settings::default());
    let (_daemon, site) = watch(&camera, "clips = { before = '1s', after = '1s' }\n");
    let event = wait_for_events(&site, CROSSINGS, 1).pop().unwrap();
    let id = event["id"].as_str().unwrap();
    wait_for_events(&site, "/api/events?type=clip_ready", 1);
    // Further crossings would push this one's row out of sight.
    camera.controls().silent = true;
    let browser = Browser::phone();
    let clip = format!("/api/clip?event={id}");
    let part = site.send("GET", &clip, &[("range", "bytes=4-7")], "");
    assert_eq!((part.status(), &*part.text()), (206, "ftyp"));
    assert_eq!(part.header("content-type"), "video/mp4");
    let unknown = "?event=0193f7c2-0000-7000-8000-000000000000";
    for route in ["event", "snapshot", "clip", "clip/tracks"] {
        site.get(&format!("/api/{route}{unknown}"))
            .assert_refused(404, "is kept");
    }
    for query in [
        "events?type=crossing",
        "events?since=soon",
        "events?limit=-1",
        "events?cursor=x",
        "counts?step=year",
        "counts?format=xls",
    ] {
        let key = query.split(['?', '=']).nth(1).unwrap();
        site.get(&format!("/api/{query}")).assert_refused(400, key);
    }

    // A thumbnail that failed is fetched again.
    browser.block(&["snapshot"]);
    browser.open_view(&site, "history");
    browser.choose("#history-filter [name=name]", "gate");
    let row = format!("#history-events [data-id='{id}']");
    browser.wait_for_text(&format!("{row}.has-clip"), "yard · in");
    browser.wait_until("/^(Today|Yesterday)$/.test($('#history-events .day').innerText)");
    browser.wait_for_refreshes();
    browser.block(&[]);
    browser.wait_until(&format!("$(\"{row} img\").naturalWidth === 160"));

    browser.click(&format!("{row} button"));
    browser.wait_until("$('#player video').videoWidth === 160 && $('#clip-shape path')");
    let notes = site.get(&format!("/api/clip/tracks?event={id}")).json();
    let noted = notes["events"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["id"] == id);
    let at = noted.unwrap()["at"].as_f64().unwrap() + 0.01;
    browser.evaluate(&format!(
        "($('#player video').pause(), $('#player video').currentTime = {at})"
    ));
    let left = &event["track"]["box"][0];
    browser.wait_until(&format!(
        "Math.abs($('#clip-tracks rect')?.getAttribute('x') / $('#screen').clientWidth - {left}) < 0.01"
    ));
    browser.press("back");
    browser.wait_until("!$('#player').open && $('#history-filter [name=name]').value === 'gate'");
    browser.press("back");
    browser.wait_until("$('#history-filter [name=name]').value === ''");
    browser.assert_no_sideways_scrolling();

    browser.click("#views [href$=counts]");
    browser.wait_until("/[1-9] in/.test($('.chart .legend')?.innerText)");
    browser.click(".spans button:has([data-count]:not([data-count='']))");
    browser.wait_for_text(".chart .hint", "0 out");
    browser.assert_no_sideways_scrolling();
    browser.click("#csv");
    let csv = fs::read_to_string(browser.downloaded(".csv")).unwrap();
    assert!(
        csv.starts_with("start,camera,name,direction,count,online_share"),
        "{csv}"
    );
    browser.click(".chart .hint a");
    browser.wait_for_text("#history-events [data-type=line_cross]", "Crossed gate");

    browser.open_view(&site, "edit");
    browser.wait_until("/[1-9] in/.test($('#shapes .counts')?.innerText)");
    browser.click("#shapes .counts");
    browser.click("#shapes .reset");
    browser.press("alert/accept");
    browser.wait_for_text("#shapes .counts", "0 in");
    browser.assert_no_script_failed();
}

#[test]
fn a_list_has_no_hole_after_an_absence_and_holds_still_under_the_pointer() {
    const LINES: usize = 60;
    let camera = Camera::start(&Settings::default());
    let (_daemon, site) = watch(&camera, "");
    let browser = Browser::desktop();
    let listed = || browser.evaluate(&format!("[...{ROWS}].map((row) => row.dataset.id)"));
    let set_hidden = |hidden: bool| {
        browser.evaluate(&format!(
            "(Object.defineProperty(document, 'hidden', {{value: {hidden}, configurable: true}}), \
             document.dispatchEvent(new Event('visibilitychange')))"
        ));
    };
    browser.open_view(&site, "history&type=line_cross");
    browser.point_at("#history-events [data-id]");
    let before = listed();
    browser.wait_for_text("#history-events .fresh", "new");
    assert_eq!(listed(), before);
    browser.point_at("#views");
    browser.wait_until("$('#history-events .fresh').hidden");
    assert_ne!(listed(), before);

    // So many lines that one walk gives more crossings than the page asks for at a time.
    set_hidden(true);
    let line = |index: usize| (format!("line-{index}"), upright(0.4 + index as f64 / 300.0));
    let lines = Value::from_iter((0..LINES).map(line));
    site.put(DRAWING, &json!({"lines": lines})).json();
    let all = format!("{CROSSINGS}&limit=1000");
    wait_for_events(&site, &all, LINES + 5);
    site.put(DRAWING, &json!({})).json();
    set_hidden(false);
    let events = wait_for("the page to list every crossing", || {
        browser.evaluate("$('#history-events .more:not([hidden])')?.click()");
        Some(wait_for_events(&site, &all, 0)).filter(|events| listed() == ids(events))
    });
    let distinct = BTreeSet::from_iter(events.iter().map(|event| event["seq"].as_u64()));
    assert_eq!(distinct.len(), events.len());

    // A new line of a deleted one's name starts at 0.
    camera.controls().silent = true;
    site.put(DRAWING, &json!({"lines": {"gate": upright(0.001)}}))
        .json();
    let series = "line_crossings_total{camera=\"yard\",line=\"gate\",direction=\"left_to_right\"}";
    assert_eq!(site.metric(series), 0.0);
    browser.assert_no_script_failed();
}
