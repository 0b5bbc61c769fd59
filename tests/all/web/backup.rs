//! Backup, wipe and restore: from the shell and the page, with the daemon running and not.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use serde_json::{Value, json};

use super::browser::Browser;
use super::{DARK_CAMERA, DRAWING, JSON, Site, WEB, restart, upright};
use crate::support::broker::free_port;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::{Scratch, flowsentry, wait_for};

/// Returns all that it prints.
#[track_caller]
fn run(folder: &Scratch, words: &[&str]) -> String {
    let mut command = flowsentry();
    command
        .args(words)
        .arg("--config")
        .arg(folder.path("config.toml"));
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{words:?}: {text}");
    text
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Of a daemon that has started so many times.
fn site_of_start(daemon: &Daemon, number: usize) -> Site {
    daemon.wait_for_notification("READY=1", number);
    Site::of(daemon)
}

#[test]
fn backup_wipe_and_restore_give_the_same_site() {
    let (camera, config) = (
        Camera::start(&Settings::default()),
        format!("{WEB}[clips]\nafter = '0s'"),
    );
    let mut daemon = Daemon::start(&config);
    let site = Site::of(&daemon);
    let keys = json!({"uri": camera.uri(), "timeout": "1h", "visit-gap": "1s", "lines": {"gate": upright(0.5)}});
    site.put("/api/camera?camera=yard", &keys).json();
    let tablet = site
        .post("/api/tokens", &json!({"name": "tablet", "role": "viewer"}))
        .json();
    let crossing = daemon.wait_for_event("yard", "line_cross", 0);
    daemon.wait_for_event("yard", "clip_ready", 0);
    let id = crossing["id"].as_str().unwrap();
    let describe = |site: &Site| {
        let mut camera = site.get("/api/camera?camera=yard").json();
        camera["revision"].take();
        let files = ["snapshot", "clip"].map(|it| site.get(&format!("/api/{it}?event={id}")));
        assert!(files.iter().all(|file| file.status() == 200));
        let lists = [DRAWING, "/api/tokens"].map(|path| site.get(path).json());
        (camera, lists, files.map(|file| file.0.into_body()))
    };
    wait_for("the clip's row", || {
        (site.get(&format!("/api/clip?event={id}")).status() == 200).then_some(())
    });
    let before = describe(&site);

    let (live, still) = (
        daemon.folder.path("live.tar.gz"),
        daemon.folder.path("still.tar.gz"),
    );
    run(&daemon.folder, &["backup", "--clips", text(&live)]);
    assert_eq!(live.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    daemon.stop();
    let history = || ["events", "counts"].map(|it| run(&daemon.folder, &[it]));
    let names = || {
        let entries = fs::read_dir(daemon.folder.path("state")).unwrap();
        std::collections::BTreeSet::from_iter(entries.map(|it| it.unwrap().file_name()))
    };
    let (stored, stored_names) = (history(), names());
    assert!(stored[0].contains(id) && stored[1].contains(",yard,gate,left_to_right,"));
    run(&daemon.folder, &["backup", "--clips", text(&still)]);
    fs::remove_dir_all(daemon.folder.path("state")).unwrap();
    run(&daemon.folder, &["restore", text(&still)]);
    assert_eq!(
        names(),
        stored_names,
        "every file of the state is in a backup"
    );
    assert_eq!(history()[0], stored[0]);
    // The share of the present hour that was watched falls with time, and a new hour may begin.
    let counts = |text: &str| {
        let rows = text
            .lines()
            .map(|row| Vec::from_iter(row.split(',').take(5)).join(","));
        Vec::from_iter(rows.filter(|row| !row.ends_with(',')))
    };
    assert_eq!(counts(&history()[1]), counts(&stored[1]));

    // A new box, whose daemon runs.
    let other = Daemon::start(&config);
    let own_token = Site::of(&other).token;
    let told = run(&other.folder, &["restore", text(&live)]);
    assert!(told.contains("starts afresh"), "{told}");
    let restored = site_of_start(&other, 2);
    assert_eq!(restored.token, site.token);
    assert!(describe(&restored) == before);
    let viewer = Site {
        token: tablet["token"].as_str().map(str::to_owned),
        ..restored
    };
    assert_eq!(viewer.get("/api/state").json()["user"]["name"], "tablet");
    viewer.get("/api/backup").assert_refused(403, "admin");
    assert_eq!(other.notified("STOPPING=1"), 0);

    let go_back = |start| {
        let log = other.log();
        let (_, aside) = log.rsplit_once("run flowsentry restore ").unwrap();
        run(&other.folder, &["restore", aside.lines().next().unwrap()]);
        site_of_start(&other, start)
    };
    let visit = format!("/api/visit?visit={}", crossing["visit"].as_str().unwrap());
    let kept = site_of_start(&other, 2).send("PATCH", &visit, &[JSON], r#"{"kept": true}"#);
    assert_eq!(kept.status(), 204);
    let undone = go_back(3);
    assert_eq!(undone.token, own_token);
    assert_eq!(undone.get("/api/state").json()["cameras"], json!([]));
    // As if they had expired.
    fs::remove_dir_all(other.folder.path("state/clips")).unwrap();
    assert!(describe(&go_back(4)).2 == before.2);
}

#[test]
fn a_restore_mends_a_damaged_overlay_and_leaves_the_files_to_the_folders_owner() {
    const NOBODY: u32 = 65534;
    let folder = Scratch::new();
    folder.write("config.toml", "state-dir = 'state'");
    fs::set_permissions(folder.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir(folder.path("state")).unwrap();
    folder.write("state/overlay.json", "{");
    // Only root can give it away.
    let _ = chown(folder.path("state"), Some(NOBODY), Some(NOBODY));
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/backup-v1.tar.gz"
    );
    run(&folder, &["restore", fixture]);
    let owner = |name| folder.path(name).metadata().unwrap().uid();
    for name in [
        "state/overlay.json",
        "state/outbox.sqlite",
        "state/tokens",
        "state/clips/yard",
    ] {
        assert_eq!(owner(name), owner("state"), "{name}");
    }
    assert!(run(&folder, &["events"]).contains("line_cross"));
}

#[test]
fn a_backup_takes_the_place_of_no_link() {
    let folder = Scratch::new();
    let (config, link) = (
        folder.write("config.toml", "state-dir = '.'"),
        folder.path("link"),
    );
    std::os::unix::fs::symlink(folder.write("web-token", "t"), &link).unwrap();
    let output = flowsentry()
        .args(["backup", "--config"])
        .args([&config, &link])
        .output();
    assert!(String::from_utf8_lossy(&output.unwrap().stderr).contains("no plain file"));
    assert!(link.is_symlink());
}

#[test]
fn limits_and_backups_on_a_phone() {
    let port = free_port();
    let config = format!("web.listen = '127.0.0.1:{port}'\nhistory.keep = '10d'\n{DARK_CAMERA}");
    let mut daemon = Daemon::start(&config);
    let (site, browser) = (Site::of(&daemon), Browser::phone());
    browser.open_view(&site, "setup");
    browser.wait_for_text("#history-use", "MB");
    browser.evaluate("window.confirm = () => true");
    browser.assert_that("$('[name=history-keep]').value === '10'");
    browser.click("#record-clips");
    browser.type_over("[name=clips-before]", "90");
    browser.click("#storage .primary");
    browser.wait_for_text("#storage .notice", "Seconds before a visit: give at most");
    browser.type_over("[name=clips-before]", "2.5");
    browser.type_over("[name=history-max-size]", "100");
    browser.click("#storage .primary");
    browser.wait_for_text("#storage .outcome", "Saved");
    let limits = |site: &Site| -> [Value; 3] {
        let storage = site.get("/api/storage").json();
        [
            ("history", "keep"),
            ("history", "max-size"),
            ("clips", "before"),
        ]
        .map(|(table, key)| storage[table][key].clone())
    };
    let saved = [json!(864_000.0), json!(100_000_000), json!(2.5)];
    assert_eq!(limits(&site), saved);

    browser.click("#save-backup");
    let backup = browser.downloaded(".tar.gz");
    browser.click("#record-clips");
    browser.click("#storage .primary");
    wait_for("no clips", || {
        (site.get("/api/state").json()["clips"] == false).then_some(())
    });
    let cut = daemon
        .folder
        .write("cut.tar.gz", &fs::read(&backup).unwrap()[..1000]);
    browser.pick_file("#backup-file", &cut);
    browser.wait_for_text("#backup .notice", "Nothing was restored");
    browser.pick_file("#backup-file", &backup);
    browser.wait_for_text("#restored", "Restored the backup of box");
    assert_eq!(limits(&site_of_start(&daemon, 2)), saved);
    browser.wait_until("$('#record-clips')?.checked");

    daemon.stop();
    assert_eq!(limits(&Site::of(&restart(&daemon, &config))), saved);
}
