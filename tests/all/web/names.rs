//! Names are labels, and a save is whole, current and in its folder.

use serde_json::{Value, json};

use super::browser::{Browser, ENTER};
use super::{DARK_CAMERA, DRAWING, Site, WEB, upright};
use crate::support::broker::Gate;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::wait_for;

const YARD: &str = "/api/camera?camera=yard";

fn start(config: &str) -> (Daemon, Site) {
    let daemon = Daemon::start(&format!("{WEB}web.token = 'admin'\n{config}"));
    let site = Site::with_token(&daemon, "admin");
    (daemon, site)
}

fn first_camera(site: &Site) -> Value {
    site.get("/api/state").json()["cameras"][0].take()
}

#[test]
fn an_intruder_follows_the_owner_and_the_counts_follow_every_renaming() {
    let camera = Camera::start(&Settings::default());
    camera.controls().silent = true;
    let (daemon, site) = start(&format!(
        "[cameras.yard]\nuri = '{}'\ntimeout = '1h'\n\
         lines.gate = {{ from = [0.5, 1], to = [0.5, 0], cooldown = '1h' }}",
        camera.uri()
    ));
    let total = |line: &str| first_camera(&site)["lines"][line]["left_to_right"].as_u64();
    site.put("/api/armed?camera=yard", &json!(false));
    camera.controls().silent = false;
    wait_for("the owner", || total("gate").filter(|total| *total > 0));
    site.put("/api/armed?camera=yard", &json!(true));
    let intruder = daemon.wait_for_event("yard", "line_cross", 0);
    camera.controls().silent = true;
    site.put("/api/armed?camera=yard", &json!(false));
    let crossings = total("gate").unwrap();
    assert!(crossings >= 2);

    let browser = Browser::desktop();
    browser.open_at(&site.url("/?view=edit#token=admin"));
    browser.type_over("#shapes [name=name]", &format!("door{ENTER}"));
    assert_eq!(wait_for("the new name", || total("door")), crossings);
    browser.click("#close-edit");
    browser.click("#open-settings");
    browser
        .wait_until("$('#camera-form').ariaBusy === 'false' && $('#camera-name').value === 'yard'");
    browser.type_over("#camera-name", &format!("lawn{ENTER}"));
    browser.wait_for_text("#camera-title", "Settings of lawn");
    assert_eq!(
        (total("door"), &first_camera(&site)["armed"]),
        (Some(crossings), &json!(false))
    );
    let events = site.get("/api/events?camera=lawn&name=door").json();
    assert_eq!(events["events"][0]["id"], intruder["id"]);
    let switches = site.get("/api/events?camera=lawn&type=armed").json();
    assert!(switches["events"][0]["by"].is_string(), "{switches}");

    // In one save, a new line takes the name of one that is deleted.
    browser.click("#close-settings");
    browser.click("#open-edit");
    browser.click("#shapes .delete");
    browser.click("#tools .lines");
    browser.stroke(&[[0.02, 0.995], [0.02, 0.5], [0.02, 0.005]]);
    browser.type_over("#shapes [name=name]", &format!("door{ENTER}"));
    wait_for("a total of 0", || total("door").filter(|total| *total == 0));

    site.delete("/api/camera?camera=lawn");
    site.put("/api/camera?camera=lawn", &json!({"uri": camera.uri()}))
        .json();
    assert_eq!(first_camera(&site)["armed"], true);
    browser.click("#views [href$=counts]");
    browser.wait_for_text("#counts-camera", "lawn (deleted)");
    browser.choose("#counts-camera", "lawn (deleted)");
    browser.wait_for_text("#charts", "door (deleted)");
    browser.wait_for_text("#charts", &format!("{crossings} in"));
    browser.assert_no_script_failed();
}

#[test]
fn a_form_that_was_opened_earlier_undoes_no_save() {
    let (_daemon, site) = start(DARK_CAMERA);
    let (gate, revision) = (Gate::shut(), |path| {
        site.get(path).json()["revision"].take()
    });
    let at =
        |path: &str, revision: &Value| format!("{path}&revision={}", revision.as_str().unwrap());
    for (path, theirs, mine) in [
        (YARD, json!({"sensitivity": 0.9}), json!({"min-size": 0.1})),
        (
            "/api/mqtt?",
            json!({"url": gate.url()}),
            json!({"url": gate.url(), "prefix": "cctv"}),
        ),
    ] {
        let opened = revision(path);
        site.put(DRAWING, &json!({"lines": {"gate": upright(0.5)}}))
            .json();
        let saved = site.put(&at(path, &opened), &theirs).json();
        site.put(&at(path, &opened), &mine)
            .assert_refused(409, "elsewhere");
        site.delete(&at(path, &opened))
            .assert_refused(409, "elsewhere");
        assert_eq!(site.get(path).json(), saved);
        site.put(&at(path, &saved["revision"]), &mine).json();
    }
}

#[test]
fn a_changed_state_dir_or_one_that_refuses_costs_no_camera() {
    let (daemon, site) = start(DARK_CAMERA);
    let gate = Gate::shut();
    let door = json!({"uri": gate.url().replace("mqtt", "rtsp"), "lines": {"gate": upright(0.5)}});
    site.put("/api/camera?camera=door", &door).json();
    let config = std::fs::read_to_string(daemon.folder.path("config.toml")).unwrap();
    daemon
        .folder
        .write("config.toml", config.replace("'state'", "'elsewhere'"));
    daemon.signal("HUP");
    daemon.wait_for_log("a change of state-dir takes a restart");
    daemon.wait_for_log("reloaded");
    assert_eq!(first_camera(&site)["name"], "door");

    // A folder in the way stops root too, which permissions would not.
    let [overlay, aside] = ["state/overlay.json", "aside"].map(|path| daemon.folder.path(path));
    std::fs::rename(&overlay, &aside).unwrap();
    std::fs::create_dir(&overlay).unwrap();
    site.delete("/api/camera?camera=door")
        .assert_refused(500, "overlay.json");
    assert!(first_camera(&site)["lines"]["gate"].is_object());
}
