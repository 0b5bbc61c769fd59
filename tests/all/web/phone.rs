//! On a small screen and a poor link: nothing moves under a finger, hides a field or is lost.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;

use super::browser::{Browser, ENTER};
use super::{DARK_CAMERA, DRAWING, Site, assert_near, restart};
use crate::support::broker::free_port;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;

const SETTINGS: &str = "/api/camera?camera=yard";

/// The port of a server that gives everybody the same answer.
fn answering(answer: &'static [u8]) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 1024]);
            let _ = stream.write_all(answer);
            let _ = stream.read(&mut [0; 1024]);
        }
    });
    port
}

#[test]
fn on_a_phone_shapes_and_forms_stay_put_and_outlast_the_daemons_absence() {
    let config = format!("web.listen = '127.0.0.1:{}'\n{DARK_CAMERA}", free_port());
    let mut daemon = Daemon::start(&config);
    let (site, browser) = (Site::of(&daemon), Browser::phone());
    browser.open_view(&site, "edit");
    browser.wait_for_text("#no-shapes", "None yet");
    draw_with_taps(&browser, &site);

    browser.set_phone_size(390, 720);
    browser.click("#close-edit");
    browser.block(&["camera"]);
    browser.click("#open-settings");
    browser.wait_for_text("#camera-form .outcome", "Waiting");
    browser.block(&[]);
    browser.wait_until("$('#camera-form [name=timeout]').value === '1h'");
    browser.assert_in_sight("#camera-form [name=sensitivity]");
    browser.click("#camera-form summary");
    browser.type_over("#camera-form [name=analysis-width]", &format!("1e{ENTER}"));
    browser.wait_for_text("#camera-form .notice", "Analysis width: give a number");
    browser.wait_for_refreshes();
    browser.assert_in_sight("#camera-form [name=analysis-width]");

    // A restart is no other's save, and neither is this one's own whose answer was lost.
    browser.type_over("#camera-form [name=analysis-width]", "128");
    daemon.stop();
    browser.keys(ENTER);
    browser.wait_for_text("#camera-form .outcome", "Waiting");
    let _daemon = restart(&daemon, &config);
    browser.wait_for_text("#camera-form .outcome", "Saved");
    browser.lose_next_answer();
    browser.choose("#camera-form [name=rotate]", "90");
    browser.type_over("#camera-name", &format!("lawn{ENTER}"));
    browser.wait_for_text("#camera-title", "Settings of lawn");
    let lawn = SETTINGS.replace("yard", "lawn");
    assert_eq!(site.get(&lawn).json()["settings"]["analysis-width"], 128);
    let turned = site.get(&DRAWING.replace("yard", "lawn")).json();
    let line = &turned["drawing"]["lines"]["line-1"];
    assert_near(
        &json!([line["from"], line["to"]]),
        &[[0.9, 0.5], [0.1, 0.5]],
    );
    browser.wait_until("$('#camera-form [name=analysis-width]').value === '128'");
    site.put(&lawn, &json!({"sensitivity": 0.9})).json();
    browser.type_over("#camera-form [name=min-size]", &format!("1{ENTER}"));
    browser.wait_for_text("#camera-form .notice", "changed elsewhere");

    for view in ["settings", "counts"] {
        browser.open_view(&site, &format!("{view}&camera=shed"));
        browser.wait_for_text("#gone", "There is no camera “shed”");
        browser.assert_hidden("#camera-form");
        browser.assert_hidden("#counts");
    }
    browser.click("#views [href$=setup]");
    browser.click("#open-broker");
    browser.wait_until("!$('#broker-form').inert");
    browser.assert_in_sight("#broker-form [name=url]");
    // MQTT's answer to a ping, where a greeting is due.
    let address = format!("127.0.0.1:{}{ENTER}", answering(b"\xd0\x00"));
    browser.type_over("#broker-form [name=url]", &address);
    browser.wait_for_text(
        "#broker-form .notice",
        "Its answer is not MQTT; check the port in its address",
    );
    let port = answering(b"HTTP/1.1 500 Broken\r\ncontent-length: 0\r\n\r\n");
    let tested = site.post(
        "/api/camera/test",
        &json!({"uri": format!("http://127.0.0.1:{port}/")}),
    );
    assert_eq!(
        tested.text().trim(),
        "it gives no video: Broken (500); check its address"
    );

    // A camera is added although its form is left during the test.
    let camera = Camera::start(&Settings::default());
    camera.controls().silent = true;
    browser.click("#add-camera");
    browser.type_over("#camera-name", "door");
    browser.type_over("#camera-form [name=uri]", &(camera.uri() + ENTER));
    browser.wait_for_text("#camera-form .outcome", "Testing");
    browser.click("#views a");
    camera.controls().silent = false;
    browser.wait_for_text("#toast", "The camera “door” is saved");
    browser.wait_for_text("#review-camera", "door");
    browser.assert_no_sideways_scrolling();
    browser.assert_no_script_failed();
}

fn draw_with_taps(browser: &Browser, site: &Site) {
    browser.set_phone_size(360, 560);
    browser.click("#tools .lines");
    browser.stroke(&[[0.5, 0.1]]);
    browser.stroke(&[[0.5, 0.9]]);
    browser.wait_for_text("#shapes .lines", "Not saved yet");
    browser.assert_that("scrollY === 0");

    // Drawn downwards, its arrow "in" points to the left. Flip leaves the line as it lies.
    let side_of_in = "Math.sign(parseFloat([...$('#figure-labels').children] \
        .find((it) => it.innerText.startsWith('in')).style.getPropertyValue('--x')) - $('#stage').clientWidth / 2)";
    assert_eq!(browser.evaluate(side_of_in), -1);
    browser.click("#flip");
    assert_eq!(browser.evaluate(side_of_in), 1);
    browser.save_drawing();
    browser.assert_in_sight("#save");
    let line = site.get(DRAWING).json()["drawing"]["lines"]["line-1"].take();
    assert_eq!(line["direction-names"], json!(["out", "in"]));
    assert!(line["from"][1].as_f64() < line["to"][1].as_f64(), "{line}");

    browser.set_phone_size(720, 390);
    browser.click("#tools .zones");
    for corner in [[0.1, 0.1], [0.4, 0.1], [0.3, 0.4]] {
        browser.stroke(&[corner]);
    }
    browser.assert_in_sight("#finish");
    browser.click("#finish");
    browser.save_drawing();

    // The second tap would land on the next row's Delete.
    browser.set_phone_size(390, 720);
    browser.evaluate("scrollTo(0, 0)");
    browser.double_click("#shapes .delete");
    browser.assert_that("$('#shapes').children.length === 1");
    browser.click("#discard");
}
