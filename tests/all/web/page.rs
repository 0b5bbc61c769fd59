//! The page as an owner uses it, in a real browser.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::browser::Browser;
use super::{DARK_CAMERA, DRAWING, Site, WEB, assert_near, restart};
use crate::support::Scratch;
use crate::support::broker::{Broker, Gate};
use crate::support::daemon::Daemon;

const CLIP: &str = "/usr/share/doc/opencv-doc/examples/data/vtest.avi";
const MARKUP_NAME: &str = "<img src=x> \"é\" & 'co'";
const TOKEN: &str = "clé secrète";

/// The first seconds of people walking across a campus, again and again.
fn campus(folder: &Scratch) -> String {
    let frames = format!("location={}", folder.path("%d.jpg").display());
    let line = format!(
        "-q filesrc location={CLIP} ! decodebin ! identity eos-after=80 ! videoscale \
         ! video/x-raw,width=384,height=288 ! jpegenc ! multifilesink"
    );
    let mut launch = Command::new("gst-launch-1.0");
    let made = launch.args(line.split_whitespace()).arg(&frames).status();
    assert!(
        made.unwrap().success(),
        "{CLIP} is in the package opencv-doc"
    );
    format!(
        "[cameras.yard]\nrealtime = true\n\
         pipeline = 'multifilesrc {frames} loop=true caps=image/jpeg,framerate=10/1'\n"
    )
}

#[test]
fn a_line_drawn_on_a_real_clip_alerts_the_page_and_the_broker_and_outlives_a_restart() {
    let (broker, frames) = (Broker::start(), Scratch::new());
    let subscriber = broker.subscribe("#");
    let config = format!(
        "# The owner's comment.\nmqtt.url = '{}'\n{WEB}web.token = '{TOKEN}'\n{}",
        broker.url(),
        campus(&frames)
    );
    let mut daemon = Daemon::start(&config);
    let config_file = daemon.folder.path("config.toml");
    let written = fs::read(&config_file).unwrap();
    let browser = Browser::desktop();
    browser.open_view(&Site::of(&daemon), "edit");
    browser.log_in("clé");
    browser.wait_for_text("#wrong-token", "not the token");
    browser.log_in(TOKEN);
    browser.wait_until("$('#picture').width === 384 && $('#tracks rect')");

    browser.click("#tools .lines");
    browser.stroke(&[[0.5, 0.995], [0.5, 0.5], [0.5, 0.005]]);
    browser.type_over("#shapes [name=name]", MARKUP_NAME);
    browser.save_drawing();

    let event = subscriber.wait_for_event(|event| event["type"] == "line_cross");
    assert_eq!(event["line"], MARKUP_NAME);
    let goes_right = event["track"]["box"][0].as_f64().unwrap()
        + event["track"]["box"][2].as_f64().unwrap() / 2.0
        > 0.5;
    assert_eq!(event["direction"] == "left_to_right", goes_right, "{event}");
    browser.wait_until("/[1-9]/.test($('#shapes .counts').innerText)");
    // On a busy machine the camera is rightly shown as overloaded.
    browser
        .wait_until("/All well|Overloaded/.test($('#summary').innerText + $('#badge').innerText)");

    browser.click("#layers [value=rejected]");
    browser.wait_until("$('#track-labels .rejected')?.innerText");
    browser.click("#layers [value=flow]");
    browser.wait_until("$('#picture').width === 768");
    browser.click("#close-edit");
    browser.assert_hidden("#tools");
    browser.click("#armed");
    subscriber.wait_for_state("flowsentry/box/cameras/yard/armed", "OFF");
    browser.click("#views a");
    browser.click("#all-events");
    let row = format!("#history-events [data-id={}]", event["id"]);
    browser.wait_for_text(&row, &format!("Crossed {MARKUP_NAME}"));
    browser.wait_until(&format!("$('{row} .thumbnail img').naturalWidth === 384"));

    daemon.stop();
    browser.wait_for_text("#unreachable", "does not answer");
    assert_eq!(fs::read(&config_file).unwrap(), written);
    let daemon = restart(&daemon, &config.replace("web.token", "#"));
    let site = Site::of(&daemon);
    browser.open_view(&site, "edit");
    browser.wait_for_text("#figure-labels", MARKUP_NAME);
    let line = &site.get(DRAWING).json()["drawing"]["lines"][MARKUP_NAME];
    assert_near(
        &json!([line["from"], line["to"]]),
        &[[0.5, 1.0], [0.5, 0.0]],
    );
    assert_eq!(
        (&line["from"][1], &line["to"][1]),
        (&json!(1.0), &json!(0.0))
    );
    assert_eq!(browser.evaluate("$('img[src=x]')"), Value::Null);
    browser.assert_no_script_failed();
}

#[test]
fn on_a_phone_shapes_are_drawn_dragged_and_deleted_and_causes_are_shown() {
    let gate = Gate::shut();
    let daemon = Daemon::start(&format!(
        "mqtt.url = '{}'\n{WEB}cameras.shed.uri = 'absent.mp4'\n\
         {DARK_CAMERA}lines.gate = {{ from = [0.9, 0.9], to = [0.9, 0.1] }}",
        gate.url()
    ));
    let (browser, site) = (Browser::phone(), Site::of(&daemon));
    let drawing = || site.get(DRAWING).json()["drawing"].take();
    browser.open_view(&site, "edit");
    browser.wait_for_text("#summary", "2 problems");
    browser.click("#summary");
    browser.wait_for_text("#health", "check the port in its address");
    browser.press("back");
    browser.wait_for_text("#no-picture", "absent.mp4");
    browser.click("#cameras [value=yard]");
    browser.wait_for_text("#figure-labels", "gate");

    browser.click("#tools .zones");
    for corner in [[0.1, 0.2], [0.5, 0.2], [0.3, 0.8], [0.1, 0.2]] {
        browser.stroke(&[corner]);
    }
    browser.stroke(&[[0.3, 0.8], [0.2, 0.8], [0.1, 0.8]]);
    browser.stroke(&[[0.3, 0.5], [0.4, 0.6], [0.5, 0.8]]);
    browser.stroke(&[[0.2, 0.4], [0.25, 0.4], [0.3, 0.4]]);
    browser.type_over("#shapes .zones [name=loiter]", "soon");
    browser.click("#save");
    browser.wait_for_text("#problem", "\"soon\" is no duration");
    browser.assert_in_sight("#problem");
    browser.assert_that("!/column|zones\\./.test($('#problem').innerText)");
    browser.type_over("#shapes .zones [name=loiter]", "90s");
    browser.click("#tools .ignore");
    browser.stroke(&[[0.7, 0.1], [0.75, 0.2], [0.8, 0.4]]);
    browser.click("#cameras [value=shed]");
    browser.click("#cameras [value=yard]");
    browser.click("#shapes .lines .delete");
    browser.save_drawing();
    let saved = drawing();
    let (zone, mask) = (&saved["zones"]["zone-1"], &saved["ignore"]["mask-1"]);
    assert_near(
        &zone["polygon"],
        &[[0.2, 0.2], [0.6, 0.2], [0.6, 0.8], [0.2, 0.8]],
    );
    assert_near(
        &mask["polygon"],
        &[[0.7, 0.1], [0.8, 0.1], [0.8, 0.4], [0.7, 0.4]],
    );
    assert_eq!(
        (&zone["loiter"], &saved["lines"]),
        (&json!("1m 30s"), &json!({}))
    );
    browser.assert_no_sideways_scrolling();

    // Another's save is not written over unasked, and the edits here are not lost by it.
    browser.click("#restore");
    site.put(DRAWING, &json!({})).json();
    browser.evaluate("scrollTo(0, document.body.scrollHeight)");
    browser.double_click("#save");
    browser.wait_for_text("#problem", "changed elsewhere");
    browser.assert_in_sight("#problem");
    browser.click("#save");
    browser.wait_for_refreshes();
    assert_eq!(drawing()["lines"], json!({}));
    browser.click("#replace");
    browser.wait_for_text("#save", "Saved");
    assert_eq!(drawing(), site.get(DRAWING).json()["config"]);
    browser.assert_no_script_failed();
}
