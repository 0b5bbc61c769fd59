//! "All well" must mean that an intruder would be reported and filmed.

use std::fs;
use std::io::Write;
use std::process::Command;

use super::browser::Browser;
use super::{Site, WEB, restart};
use crate::support::broker::Broker;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::{Scratch, footage, wait_for};

fn wait_for_health(site: &Site, status: u16, words: &str) {
    wait_for(words, || {
        let reply = site.get("/healthz");
        (reply.status() == status && reply.text().contains(words)).then_some(())
    });
}

#[test]
fn clips_that_would_fail_show_everywhere_before_any_event() {
    let (broker, camera) = (Broker::start(), Camera::start(&Settings::default()));
    let subscriber = broker.subscribe("#");
    let config = |path| {
        format!(
            "{WEB}mqtt.url = '{}'\n[clips]\n[cameras.yard]\nmin-size = 1\ntimeout = '1m'\n\
             uri = '{}'\nrecord-uri = '{}'",
            broker.url(),
            camera.uri(),
            camera.uri().replace("sub", path)
        )
    };
    let daemon = Daemon::start(&config("wrong"));
    let (site, browser) = (Site::of(&daemon), Browser::desktop());
    wait_for_health(&site, 503, "clips of camera yard: record-uri");
    browser.open(&site);
    browser.click("#summary");
    browser.wait_for_text("#health", "no stream at that path");
    browser.wait_for_text("#summary", "problem");
    subscriber.wait_until("the cause", |messages| {
        let health = messages
            .iter()
            .rfind(|it| it.topic == "flowsentry/box/health")?;
        (health.json()["ok"] == false && health.text().contains("record-uri")).then_some(())
    });
    drop(browser);

    let in_the_way = daemon.folder.write("state/clips", "");
    daemon.reload(&config("sub"));
    wait_for_health(&site, 503, "cannot be written");
    daemon.wait_for_log("not well: clips of camera yard");
    fs::remove_file(in_the_way).unwrap();
    wait_for_health(&site, 200, "ok");
    subscriber.wait_for_state("flowsentry/box/health", r#"{"ok":true,"problems":[]}"#);
    daemon.wait_for_log("all is well");
}

#[test]
fn a_pipeline_that_reads_a_file_is_not_well_while_it_stalls() {
    let folder = Scratch::new();
    let pipe = folder.path("pipe");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let daemon = Daemon::start(&format!(
        "{WEB}[cameras.yard]\ntimeout = '2s'\n\
         pipeline = 'filesrc location={} ! rawvideoparse use-sink-caps=false format=gray8 width=64 height=64 framerate=10/1'",
        pipe.display()
    ));
    let site = Site::of(&daemon);
    // `filesrc` opens it twice, first to see whether it can seek. Without a reader of our own, a
    // write in between would fail.
    let mut pipe = (fs::File::options().read(true).write(true).open(pipe)).unwrap();
    let mut feed_until_well = || {
        wait_for("health", || {
            pipe.write_all(&[0; 64 * 64]).unwrap();
            (site.get("/healthz").status() == 200).then_some(())
        });
    };
    feed_until_well();
    wait_for_health(&site, 503, "camera yard: no picture has come for 2s");
    feed_until_well();
}

#[test]
fn the_history_says_who_disarmed_and_when_the_daemon_was_away() {
    let config = format!(
        "{WEB}[cameras.yard]\ntimeout = '1m'\npipeline = 'videotestsrc is-live=true pattern=black ! {}'",
        footage::caps(2)
    );
    let mut daemon = Daemon::start(&config);
    let [token, _] = super::access::printed(&daemon, &["--add", "Anna", "--role", "admin"]);
    daemon.wait_for_event("yard", "camera_online", 0);
    Site::with_token(&daemon, &token).put("/api/armed?camera=yard", &false.into());
    daemon.stop();
    let mut daemon = restart(&daemon, &config);
    daemon.wait_for_event("yard", "camera_online", 0);
    let story = |daemon: &Daemon, length| {
        let events = Site::of(daemon).get("/api/events").json()["events"].take();
        let told = events.as_array().unwrap().iter().rev().map(|event| {
            let detail = event["by"].as_str().or(event["reason"].as_str());
            format!(
                "{} {}",
                event["type"].as_str().unwrap(),
                detail.unwrap_or_default()
            )
        });
        Some(Vec::from_iter(told)).filter(|told| told.len() >= length)
    };
    wait_for("the events to be stored", || story(&daemon, 4));
    daemon.signal("KILL");
    daemon.wait_for_exit();
    let daemon = restart(&daemon, &config);
    assert_eq!(
        wait_for("the second outage", || story(&daemon, 6)),
        [
            "camera_online ",
            "disarmed Anna",
            "camera_offline flowsentry was stopped",
            "camera_online ",
            "camera_offline flowsentry was killed, or the power failed",
            "camera_online "
        ]
    );
}
