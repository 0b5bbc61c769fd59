//! Visits through the API: from a walk to its card, picture and clip, and what an owner does with it.

use serde_json::{Value, json};

use super::{DARK_CAMERA, JSON, Site, WEB, restart};
use crate::support::daemon::{Daemon, assert_every_start_ended, kinds, seq};
use crate::support::footage::{self, DRAWING, PERIOD_S, Scene};
use crate::support::{Scratch, wait_for};

fn visits(site: &Site, query: &str) -> Vec<Value> {
    let page = site.get(&format!("/api/visits?{query}")).json();
    page["visits"].as_array().unwrap().clone()
}

fn sum(values: &Value) -> f64 {
    match values {
        Value::Array(values) => values.iter().map(sum).sum(),
        other => other.as_f64().unwrap_or(0.0),
    }
}

#[test]
fn a_visit_in_a_cooldown_has_its_picture_and_clip_and_a_kept_one_outlasts_every_limit() {
    let (folder, scene) = (Scratch::new(), Scene::new());
    let video = folder.path("walks.mp4");
    footage::write_video(&video, 10, 3.0 * PERIOD_S + 1.4, |time| scene.frame(time));
    let mut daemon = Daemon::start(&format!(
        "{WEB}clips = {{ before = '0s', after = '0s' }}\n{DARK_CAMERA}\
         [cameras.door]\nuri = {video:?}\ncooldown = '10m'\nvisit-gap = '500ms'\n{DRAWING}"
    ));
    daemon.wait_for_log("camera door has played to its end");
    let site = Site::of(&daemon);
    let all = wait_for("three clips", || {
        let ready = site.get("/api/events?type=clip_ready").json();
        (ready["events"].as_array()?.len() == 3).then(|| visits(&site, "camera=door"))
    });
    assert!(
        all.iter()
            .map(|it| &it["alerted"])
            .eq(&[false, false, true])
    );
    // Standard output may be behind the history.
    let stored = site.get("/api/events?camera=door").json()["events"].take();
    let last = stored
        .as_array()
        .unwrap()
        .iter()
        .max_by_key(|it| seq(it))
        .unwrap();
    daemon.wait_for_event("door", last["type"].as_str().unwrap(), seq(last) - 1);
    let events = daemon.events();
    assert_every_start_ended(&events);
    let sent = kinds(&events, "door").into_iter();
    let sent =
        Vec::from_iter(sent.filter(|kind| kind.starts_with(['v', 'l']) || *kind == "clip_ready"));
    assert_eq!(
        sent,
        [
            "visit_start",
            "visit_update",
            "line_cross",
            "visit_end",
            "clip_ready"
        ]
    );

    let ids = Vec::from_iter(all.iter().map(|it| it["id"].as_str().unwrap()));
    let at = |route: &str, index: usize| format!("/api/{route}?visit={}", ids[index]);
    for (index, card) in all.iter().enumerate() {
        assert_eq!(
            json!(["lines", "zones", "is_open", "clip", "snapshot"].map(|key| &card[key])),
            json!([["gate"], ["porch"], false, true, true])
        );
        // The walker is dark, and is where the box says.
        let picture = image::load_from_memory(site.get(&at("snapshot", index)).0.body()).unwrap();
        let [left, top, width, height] = [0, 1, 2, 3].map(|it| card["box"][it].as_f64().unwrap());
        let x = (left + width / 2.0) * f64::from(picture.width());
        let y = (top + height / 2.0) * f64::from(picture.height());
        assert!(
            picture.into_luma8()[(x as u32, y as u32)][0] < 110 && left > 0.0,
            "{card}"
        );

        let alerts = site.get(&at("visit", index)).json()["events"].take();
        assert_eq!(
            kinds(alerts.as_array().unwrap(), "door"),
            ["zone_enter", "line_cross"]
        );
        let notes = site.get(&at("clip/tracks", index)).json();
        assert_eq!(notes["events"][1]["id"], alerts[1]["id"]);
        let last = notes["frames"].as_array().unwrap().last().unwrap();
        assert_eq!(
            last["tracks"],
            json!([]),
            "the clip lasts until the walker has left"
        );
    }

    let week = site.get("/api/week?camera=door").json();
    assert_eq!(sum(&week["lines"][0]["hours"]), 3.0);
    assert_eq!(week["zones"][0]["median_stay"], 2);
    let heat = site.get("/api/heat?camera=door").json();
    assert!((8.0..13.0).contains(&sum(&heat["walked"])) && sum(&heat["direction"]) > 0.0);
    let remedies = site.get(&at("visit/remedies", 0)).json();
    let mut remedies = remedies.as_array().unwrap().iter();
    let mask = remedies.find(|it| it["ignore"].is_array()).unwrap();
    assert_eq!([&mask["hides"], &mask["of"]], [3, 3]);

    assert_eq!(
        site.post("/api/visits/seen", &json!({"until": all[0]["start"]}))
            .status(),
        204
    );
    assert_eq!(site.get("/api/review?since=1h").json()["unseen"], 1);
    assert_eq!(visits(&site, "unseen=true"), all[..1]);
    site.post("/api/visits/seen", &json!({}))
        .assert_refused(422, "until");
    site.get("/api/visits?kept=maybe")
        .assert_refused(400, "kept: expected a boolean");
    site.get("/api/week?camera=shed")
        .assert_refused(404, "no camera");

    let clip_files = |daemon: &Daemon| {
        daemon
            .folder
            .path("state/clips/door")
            .read_dir()
            .unwrap()
            .count()
    };
    assert_eq!(site.delete(&at("visit", 0)).status(), 204);
    for route in ["visit", "snapshot", "clip"] {
        site.get(&at(route, 0)).assert_refused(404, "is kept");
    }
    assert!(!site.get("/api/state").text().contains(ids[0]));
    assert_eq!(clip_files(&daemon), 2 * 3);

    assert_eq!(
        site.send("PATCH", &at("visit", 1), &[JSON], r#"{"kept":true}"#)
            .status(),
        204
    );
    daemon.stop();
    let limits = "history.keep = '0s'\nclips = { keep = '1s', max-size = '1kB' }";
    let daemon = restart(&daemon, &format!("{WEB}{limits}\n{DARK_CAMERA}"));
    let site = Site::of(&daemon);
    wait_for("the other visit to expire", || {
        (visits(&site, "").len() == 1 && clip_files(&daemon) == 3).then_some(())
    });
    for route in ["visit", "snapshot", "clip"] {
        assert_eq!(site.get(&at(route, 1)).status(), 200, "{route}");
    }
}
