//! Saving a drawing: what is refused, and how it lies over the config.

use std::fs;

use serde_json::json;

use super::{DARK_CAMERA, DRAWING, Site, WEB, upright};
use crate::support::daemon::Daemon;
use crate::support::flowsentry;

fn config(gate: f64, path: f64) -> String {
    format!(
        "{WEB}{DARK_CAMERA}lines.gate = {{ from = [{gate}, 1], to = [{gate}, 0] }}\n\
         lines.path = {{ from = [{path}, 1], to = [{path}, 0] }}\n"
    )
}

#[test]
fn after_a_reload_the_page_wins_only_for_the_shapes_that_it_changed() {
    let daemon = Daemon::start(&config(0.1, 0.2));
    let site = Site::of(&daemon);
    let lines = json!({"gate": upright(0.5), "path": upright(0.2), "new": upright(0.6)});
    site.put(DRAWING, &json!({"lines": lines})).json();

    daemon.reload(&config(0.3, 0.4));
    assert_eq!(
        site.get(DRAWING).json()["drawing"]["lines"],
        json!({"gate": upright(0.5), "path": upright(0.4), "new": upright(0.6)})
    );
    daemon.wait_for_log("the page's changes win over the config's lines.gate");
    let mut check = flowsentry();
    check
        .args(["check", "--config"])
        .arg(daemon.folder.path("config.toml"));
    let report = String::from_utf8(check.output().unwrap().stdout).unwrap();
    assert!(report.contains("lines: 3"), "{report}");
}

#[test]
fn a_drawing_that_is_bad_stale_or_cannot_be_stored_changes_nothing() {
    let daemon = Daemon::start(&config(0.1, 0.2));
    let site = Site::of(&daemon);
    let before = site.get(DRAWING).json();
    let line = |name: &str, x| json!({"lines": {name: upright(x)}});
    let zone = |corners: usize| json!({"zones": {"z": {"polygon": vec![[0, 0]; corners]}}});
    for (drawing, words) in [
        (line("a/b", 0.5), "MQTT topic"),
        (line("", 0.5), "1 to 64 characters"),
        (line("a", 320.0), "not pixels"),
        (zone(3), "no inside"),
        (zone(257), "3 to 256"),
        (json!({"line": {}}), "unknown field"),
    ] {
        let reply = site.put(DRAWING, &drawing);
        reply.assert_refused(422, words);
        assert!(!reply.text().contains("column"), "{}", reply.text());
    }
    let good = line("a", 0.5);
    let stale = format!("{DRAWING}&revision=0");
    site.put(&stale, &good).assert_refused(409, "elsewhere");
    let elsewhere = "/api/drawing?camera=shed";
    site.put(elsewhere, &good).assert_refused(404, "no camera");
    // A folder in the way stops root too, which permissions would not.
    fs::create_dir_all(daemon.folder.path("state/overlay.json")).unwrap();
    site.put(DRAWING, &good).assert_refused(500, "overlay.json");

    assert_eq!(site.get(DRAWING).json(), before);
}
