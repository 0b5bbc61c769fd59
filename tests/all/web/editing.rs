//! Editing a drawing in the browser: nothing is lost, and the page says only what is true.

use serde_json::{Value, json};

use super::browser::{BACK_TAB, Browser, DELETE, ENTER, RIGHT, SAVE, TAB, UNDO};
use super::{DARK_CAMERA, DRAWING, Site, WEB, assert_near, upright};
use crate::support::Scratch;
use crate::support::daemon::Daemon;

const THREE_LINES: &str = "lines.a = { from = [0.2, 1], to = [0.2, 0] }\n\
    lines.b = { from = [0.3, 1], to = [0.3, 0] }\nlines.c = { from = [0.4, 1], to = [0.4, 0] }\n";

fn open(config: &str) -> (Daemon, Site, Browser) {
    let daemon = Daemon::start(&format!("{WEB}{DARK_CAMERA}{config}"));
    let (site, browser) = (Site::of(&daemon), Browser::desktop());
    browser.open_view(&site, "edit");
    browser.wait_for_text("#shapes .lines", "0 in · 0 out");
    (daemon, site, browser)
}

fn names(browser: &Browser) -> Value {
    browser.evaluate("[...document.querySelectorAll('#shapes [name=name]')].map((it) => it.value)")
}

fn set(browser: &Browser, key: &str, text: &str) {
    browser.type_over(&format!("#shapes .selected [name={key}]"), text);
}

#[test]
fn no_slip_loses_a_shape_and_saved_is_shown_only_while_it_is_true() {
    let (_daemon, site, browser) = open(THREE_LINES);
    let drawing = || site.get(DRAWING).json()["drawing"].take();

    browser.double_click("#shapes .delete");
    assert_eq!(names(&browser), json!(["b", "c"]));
    browser.click("#undo");
    assert_eq!(names(&browser), json!(["a", "b", "c"]));

    // A double click on Save does not write over what another tab has saved.
    browser.stroke(&[[0.4, 0.3], [0.5, 0.3], [0.6, 0.3]]);
    let theirs = json!({"theirs": upright(0.9)});
    site.put(DRAWING, &json!({"lines": theirs})).json();
    browser.double_click("#save");
    browser.wait_for_text("#problem", "changed elsewhere");
    browser.wait_for_refreshes();
    assert_eq!(drawing()["lines"], theirs);
    browser.click("#discard");
    browser.press("alert/accept");
    browser.wait_for_text("#figure-labels", "theirs");
    browser.assert_that("$('#save').innerText === 'Save'");

    browser.click("#shapes [name=name]");
    set(&browser, "name", &format!("gate{ENTER}"));
    browser.wait_for_text("#save", "Saved");
    browser.click("#tools .zones");
    browser.stroke(&[[0.1, 0.2]]);
    browser.stroke(&[[0.5, 0.2]]);
    browser.assert_that("$('#save').innerText === 'Save'");
    browser.assert_that("!dispatchEvent(new Event('beforeunload', {cancelable: true}))");
    browser.click("#save");
    browser.wait_for_text("#problem", "zone is not finished");
    browser.stroke(&[[0.3, 0.8]]);
    browser.save_drawing();
    browser.assert_hidden("#problem");
    let triangle = [[0.1, 0.2], [0.5, 0.2], [0.3, 0.8]];
    assert_near(&drawing()["zones"]["zone-1"]["polygon"], &triangle);

    browser.stroke(&[[0.3, 0.4]]);
    browser.stroke(&[[0.3, 0.8]]);
    browser.keys(DELETE);
    assert_eq!(names(&browser), json!(["gate", "zone-1"]));
    browser.stroke(&[[0.3, 0.4]]);
    browser.keys(DELETE);
    assert_eq!(names(&browser), json!(["gate"]));
    browser.keys(UNDO);
    assert_eq!(names(&browser), json!(["gate", "zone-1"]));
    browser.assert_that("$('#save').innerText === 'Save'");

    browser.click("#tools .ignore");
    browser.stroke(&[[0.8, 0.25], [0.85, 0.5], [0.95, 0.75]]);
    browser.wait_for_text("#shapes .lines .warning", "50% of it is under a mask");
    browser.assert_hidden("#shapes .zones .warning");
    browser.assert_in_sight("#shapes .ignore [name=name]");
    browser.click("#discard");
    browser.assert_that("$('#save').innerText === 'Save'");
    browser.click("#undo");
    assert_eq!(names(&browser), json!(["mask-1", "gate", "zone-1"]));

    // Keys that are meant for the viewer leave the drawing behind it alone.
    browser.evaluate("$('#player').showModal()");
    browser.keys(UNDO);
    browser.click("#close-player");
    assert_eq!(names(&browser), json!(["mask-1", "gate", "zone-1"]));

    browser.lose_next_answer();
    browser.save_drawing();
    browser.assert_hidden("#problem");
    assert!(drawing()["ignore"]["mask-1"].is_object());
    browser.assert_no_script_failed();
}

#[test]
fn the_keyboard_draws_and_acts_on_the_shape_that_was_picked() {
    let (_daemon, site, browser) = open(THREE_LINES);
    browser.evaluate("$('#shapes li:last-child .pick').focus()");
    browser.keys(ENTER);
    browser.assert_that("getComputedStyle($('#stage')).outlineStyle === 'solid'");
    browser.keys(&RIGHT.repeat(10));

    // On its way back to the picture, the focus passes through the other rows.
    browser.click("#shapes li:nth-child(2) [name=name]");
    while browser.evaluate("document.activeElement.id") != "stage" {
        browser.keys(BACK_TAB);
    }
    browser.keys(DELETE);
    browser.evaluate("$('#tools .zones').focus()");
    browser.keys(ENTER);
    browser.keys(&format!("{ENTER} {}", RIGHT.repeat(10)));
    browser.keys(&TAB.repeat(4));
    browser.assert_that("document.activeElement.id === 'save'");
    browser.keys(&format!("{BACK_TAB}{SAVE}"));
    browser.wait_for_text("#save", "Saved");

    let drawing = site.get(DRAWING).json()["drawing"].take();
    assert_eq!(
        drawing["lines"],
        json!({"a": upright(0.2), "c": upright(0.45)})
    );
    let corners = [[0.4, 0.4], [0.65, 0.4], [0.65, 0.8], [0.35, 0.8]];
    assert_near(&drawing["zones"]["zone-1"]["polygon"], &corners);
    browser.assert_no_script_failed();
}

#[test]
fn alerts_distances_and_the_ground_are_set_on_two_cameras_and_outlive_a_reload() {
    let folder = Scratch::new();
    let matrix = "[16 0 8; 0 16 4; 0 0 1]";
    let calibration = format!("cam0={matrix}\ncam1={matrix}\nbaseline=200\nwidth=16\nheight=8");
    let calibration = folder.write("calib.txt", calibration);
    let cameras = format!(
        "detections = 'both'\nlines.gate = {{ from = [0.5, 1], to = [0.5, 0] }}\n{}\
         stereo = {{ layout = 'top-bottom', calibration = {calibration:?} }}",
        DARK_CAMERA.replace("yard", "zoo"),
    );
    let (daemon, site, browser) = open(&cameras);

    browser.click("#shapes .counts");
    set(&browser, "direction-names][data-index='0'", "in");
    browser.click("#save");
    browser.wait_for_text("#problem", "Line “gate”. Name both directions");
    set(&browser, "direction-names][data-index='1'", "out");
    browser.choose("#shapes [name=direction]", "left_to_right");
    browser.choose("#shapes [name=anchor]", "centre");
    set(&browser, "labels", "person, car");
    set(&browser, "cooldown", "30s");
    let pick = |period: usize, days_off: &[usize], [from, to]: [&str; 2]| {
        let row = format!("#shapes .period:nth-child({period})");
        for day in days_off {
            browser.click(&format!("{row} label:nth-child({day})"));
        }
        browser.evaluate(&format!(
            "document.querySelectorAll('{row} [type=time]').forEach((time, end) => {{
                time.value = end ? '{to}' : '{from}';
                time.dispatchEvent(new Event('input', {{bubbles: true}}));
            }})"
        ));
    };
    browser.click("#shapes hours-field > button");
    pick(1, &[6, 7], ["18:00", "18:00"]);
    browser.click("#save");
    browser.wait_for_text(
        "#problem",
        "Line “gate”. Active hours: in \"Mon-Fri 18:00-18:00",
    );
    browser.assert_that("document.activeElement.closest('hours-field')");
    pick(1, &[], ["18:00", "07:00"]);
    browser.click("#shapes hours-field > button");
    pick(2, &[1, 2, 3, 4, 5], ["00:00", "00:00"]);

    let road = [[0.1, 0.9], [0.9, 0.9], [0.7, 0.4], [0.3, 0.4]];
    browser.click("#tools .ground");
    road.iter().for_each(|&corner| browser.stroke(&[corner]));
    set(&browser, "width", "4");
    browser.click("#save");
    browser.wait_for_text("#problem", "From B to C: give the distance");
    set(&browser, "length", "20.5");

    browser.click("#cameras [value=zoo]");
    browser.wait_for_text("#no-shapes", "None yet");
    browser.click("#tools .zones");
    browser.stroke(&[[0.2, 0.2], [0.3, 0.3], [0.6, 0.6]]);
    browser.click("#shapes [name=alert]");
    for (key, text) in [("min-stay", "2s"), ("nearest", "3.5"), ("farthest", "2")] {
        set(&browser, key, text);
    }
    browser.click("#save");
    browser.wait_for_text("#problem", "Farthest: 2 is not allowed");
    set(&browser, "farthest", "6");
    browser.click("#tools .zones");
    browser.stroke(&[[0.7, 0.2], [0.8, 0.3], [0.9, 0.6]]);
    set(&browser, "farthest", "2");
    browser.click("#shapes .selected [name=obstacle]");
    browser.save_drawing();
    browser.wait_for_text("#shapes .limits", "Counts only");
    browser.press("back");
    browser.save_drawing();

    daemon.reload(&format!("{WEB}{DARK_CAMERA}{cameras}"));
    let yard = site.get(DRAWING).json()["drawing"].take();
    let gate = json!({
        "from": [0.5, 1.0], "to": [0.5, 0.0], "anchor": "centre", "labels": ["person", "car"],
        "direction": "left_to_right", "direction-names": ["in", "out"],
        "active": ["Mon-Fri 18:00-07:00", "Sat-Sun"], "cooldown": "30s",
    });
    assert_eq!(yard["lines"]["gate"], gate);
    assert_near(&yard["ground"]["picture"], &road);
    let metres = [[0.0, 0.0], [4.0, 0.0], [4.0, 20.5], [0.0, 20.5]];
    assert_near(&yard["ground"]["metres"], &metres);
    let zones = site.get("/api/drawing?camera=zoo").json()["drawing"]["zones"].take();
    let zone = &zones["zone-1"];
    assert_eq!(zones["zone-2"]["obstacle"], true);
    assert_eq!(
        json!([
            zone["min-stay"],
            zone["nearest"],
            zone["farthest"],
            zone["alert"]
        ]),
        json!(["2s", 3.5, 6.0, false])
    );
    browser.assert_no_script_failed();
}
