//! Tokens and their roles, and what somebody on the network gets to see.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use serde_json::json;

use super::browser::Browser;
use super::{DARK_CAMERA, JSON, PACKAGED, Site, UNFIT_BODY, WEB, restart};
use crate::discover::is_in_namespace;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::flowsentry;
use crate::support::relay::Relay;

const ROLES: [&str; 3] = ["counts", "viewer", "admin"];
/// From the range for documentation. It exists only in a test's own network namespace.
const OUTSIDE: &str = "192.0.2.1";

fn token_command(daemon: &Daemon, arguments: &[&str]) -> Output {
    daemon.wait_for_notification("READY=1", 1);
    let mut command = flowsentry();
    command
        .args(["token", "--config"])
        .arg(daemon.folder.path("config.toml"));
    command.env("FLOWSENTRY__STATE_DIR", daemon.folder.path("state"));
    command.args(arguments).output().unwrap()
}

/// What `flowsentry token` prints on standard output and on standard error.
pub(super) fn printed(daemon: &Daemon, arguments: &[&str]) -> [String; 2] {
    let output = token_command(daemon, arguments);
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap().trim().to_owned())
}

fn add(daemon: &Daemon, name: &str, role: &str) -> String {
    printed(daemon, &["--add", name, "--role", role])[0].clone()
}

#[test]
fn every_route_is_tried_with_every_role_and_with_none() {
    let daemon = Daemon::start(&format!("{WEB}{DARK_CAMERA}"));
    let sites =
        ROLES.map(|role| Site::with_token(&daemon, &add(&daemon, &format!("a {role}"), role)));
    let (nobody, stranger) = (
        Site::without_token(&daemon),
        Site::with_token(&daemon, "guess"),
    );
    for route in nobody.routes() {
        let ([method, path, least], body) = (route.each_ref().map(String::as_str), UNFIT_BODY);
        let is_reading = method == "GET" || path == "/api/clip/link";
        let has_any = |words: &[&str]| words.iter().any(|word| path.contains(word));
        let is_admins = !is_reading || has_any(&["camera", "mqtt", "notifier", "token", "backup"]);
        let shows_people = has_any(&["frame", "snapshot", "clip", "event", "visit", "review"]);
        assert!(
            (least == "admin" || !is_admins) && (least != "counts" || !shows_people),
            "{method} {path} is open to {least}"
        );
        let status = |site: &Site| site.send(method, path, &[JSON], body).status();
        let is_open = ["/healthz", "/metrics"].contains(&path);
        assert_eq!(
            [status(&nobody) == 401, status(&stranger) == 401],
            [!is_open; 2],
            "{method} {path}"
        );
        let proxied = [JSON, ("x-forwarded-for", OUTSIDE)];
        nobody
            .send(method, path, &proxied, body)
            .assert_refused(401, "Bearer");
        let least = ROLES.iter().position(|role| *role == least).unwrap();
        for (rank, site) in sites.iter().enumerate() {
            let status = status(site);
            assert!(
                status != 401 && (status == 403) == (rank < least),
                "{} {method} {path}: {status}",
                ROLES[rank]
            );
        }
    }
    assert_eq!(nobody.get("/").status(), 200);
}

#[test]
fn a_named_token_is_kept_as_a_digest_and_ends_the_moment_that_it_is_revoked() {
    let mut daemon = Daemon::start(&format!("{WEB}{DARK_CAMERA}"));
    let [anna, ben] = ["Anna", "Ben"].map(|name| add(&daemon, name, "viewer"));
    for name in ["anna", "admin"] {
        let refused = token_command(&daemon, &["--add", name, "--role", "admin"]);
        assert!(
            String::from_utf8_lossy(&refused.stderr).contains("is taken"),
            "{refused:?}"
        );
    }
    let site = Site::with_token(&daemon, &anna);
    assert_eq!(
        site.get("/api/state").json()["user"],
        json!({"name": "Anna", "role": "viewer"})
    );
    let [list, _] = printed(&daemon, &["--list"]);
    let is_unused = Vec::from_iter(list.lines().skip(1).map(|row| row.contains("never")));
    assert_eq!(is_unused, [false, true], "{list}");

    let mut paths = vec![daemon.folder.path("state")];
    while let Some(path) = paths.pop() {
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
        let content = fs::read(&path).unwrap_or_default();
        assert!(!format!("{path:?}{}", String::from_utf8_lossy(&content)).contains(&anna));
        paths.extend(
            fs::read_dir(path)
                .into_iter()
                .flatten()
                .map(|it| it.unwrap().path()),
        );
    }

    printed(&daemon, &["--revoke", "Anna"]);
    site.get("/api/state").assert_refused(401, "Bearer");
    assert!(
        !token_command(&daemon, &["--revoke", "Anna"])
            .status
            .success()
    );

    let links = printed(&daemon, &[]);
    assert!(links[1].contains("free port") && !links[1].contains(":0/"));
    daemon.stop();
    let daemon = restart(&daemon, &format!("{WEB}{DARK_CAMERA}"));
    assert_eq!(
        printed(&daemon, &[]),
        links,
        "the token and the certificate last"
    );
    Site::with_token(&daemon, &ben).get("/api/events").json();
    Site::of(&daemon)
        .delete("/api/tokens?name=Ben")
        .assert_refused(204, "");
    Site::with_token(&daemon, &ben)
        .get("/api/events")
        .assert_refused(401, "Bearer");
}

#[test]
fn a_token_of_the_first_format_is_admitted() {
    let daemon = Daemon::start_with(WEB, |_, folder| {
        fs::create_dir_all(folder.path("state/tokens")).unwrap();
        // The digest of "abc".
        let name = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad.json";
        folder.write(
            &format!("state/tokens/{name}"),
            include_str!("../../fixtures/token-v1.json"),
        );
    });
    let state = Site::with_token(&daemon, "abc").get("/api/state").json();
    assert_eq!(state["user"], json!({"name": "Till", "role": "counts"}));
}

fn is_on_own_network() -> bool {
    is_in_namespace() && {
        let line = format!("PATH=$PATH:/usr/sbin ip address add {OUTSIDE}/32 dev lo");
        assert!(
            Command::new("sh")
                .args(["-c", &line])
                .status()
                .unwrap()
                .success()
        );
        true
    }
}

#[test]
fn with_the_packaged_config_a_relay_sees_no_token_password_or_picture() {
    const PASSWORD: &str = "camera-secret";
    if !is_on_own_network() {
        return;
    }
    let login = Some(("viewer", PASSWORD));
    let camera = Camera::start(&Settings {
        login,
        ..Settings::default()
    });
    let daemon = Daemon::start_with("", |command, folder| {
        folder.write("config.toml", PACKAGED);
        command.env("FLOWSENTRY__STATE_DIR", folder.path("state"));
    });
    let [token, notes] = printed(&daemon, &[]);
    assert!(
        notes.contains(&format!("https://{OUTSIDE}:8420/#token={token}")),
        "{notes}"
    );
    let shown = format!(
        "openssl s_client -connect {OUTSIDE}:8420 </dev/null | openssl x509 -noout -fingerprint -sha256"
    );
    let shown = Command::new("sh")
        .args(["-c", &shown])
        .output()
        .unwrap()
        .stdout;
    let shown = String::from_utf8(shown)
        .unwrap()
        .replace(':', "")
        .to_lowercase();
    assert!(
        notes.contains(shown.trim().split_once('=').unwrap().1),
        "{notes}"
    );

    // The owner types no scheme, and so begins in plain HTTP.
    let (relay, browser) = (Relay::start(OUTSIDE, 8420), Browser::desktop());
    browser.open_at(&format!("http://{}/#token={token}", relay.address));
    browser.type_over("#camera-name", "door");
    for (key, text) in [
        ("uri", &*camera.uri()),
        ("username", "viewer"),
        ("password", PASSWORD),
    ] {
        browser.type_over(&format!("#camera-form [name={key}]"), text);
    }
    browser.click("#camera-form .primary");
    browser.wait_until("location.protocol === 'https:' && $('#picture').width === 160");

    browser.click("#views [href*=setup]");
    browser.type_over("#token-form [name=name]", "Anna");
    browser.click("#token-form .primary");
    browser.wait_until("$('#token-code').naturalWidth > 100");
    browser.wait_for_text("#tokens", "Never used");
    let link = browser.evaluate("$('#token-link').innerText");
    let link = link.as_str().unwrap();
    let (page, annas) = link.split_once("#token=").unwrap();
    assert_eq!(page, format!("https://{}/", relay.address));
    browser.open_at(link);
    browser.wait_until("document.body.dataset.role === 'viewer'");
    browser.assert_hidden("#mark-seen");
    browser.assert_hidden("#only [value=unseen]");
    browser.click("#views [href$=live]");
    browser.wait_until("$('#picture').width === 160");
    browser.assert_hidden("#open-edit");
    browser.assert_no_script_failed();
    let counter = add(&daemon, "Till", "counts");
    browser.open_at(&format!("{page}#token={counter}"));
    browser.wait_for_text("#no-counts", "Nothing was counted");
    printed(&daemon, &["--revoke", "Till"]);
    browser.wait_for_text("#login", "Enter the token");

    assert!(relay.total_bytes() > 50_000 && relay.count("308 Permanent Redirect") > 0);
    for secret in [&*token, annas, &counter, PASSWORD, "JFIF", "Bearer"] {
        assert_eq!(relay.count(secret), 0, "{secret}");
    }
    let inside = Site {
        host: "127.0.0.1",
        port: 8420,
        token: None,
    };
    assert_eq!(inside.get("/metrics").status(), 200);
    let outside = Site {
        host: OUTSIDE,
        port: 8420,
        token: Some(token),
    };
    for [method, path, _] in inside.routes() {
        let path = format!("{path}?camera=door");
        let reply = outside.send(&method, &path, &[JSON], UNFIT_BODY);
        assert_eq!(reply.status(), 308, "{method} {path}");
        assert_eq!(
            reply.header("location"),
            format!("https://{OUTSIDE}:8420{path}")
        );
    }
}

#[test]
fn a_proxy_can_have_plain_http_and_an_open_loopback() {
    if !is_on_own_network() {
        return;
    }
    let daemon = Daemon::start("web = { listen = '0.0.0.0:8420', tls = false, open = true }");
    let [token, notes] = printed(&daemon, &[]);
    assert!(
        notes.contains("http://") && !notes.contains("https://"),
        "{notes}"
    );
    let status = |host, token, path| {
        Site {
            host,
            port: 8420,
            token,
        }
        .get(path)
        .status()
    };
    assert_eq!(status("127.0.0.1", None, "/api/events"), 200);
    assert_eq!(status(OUTSIDE, Some(token), "/api/events"), 200);
    assert_eq!(
        ["/api/events", "/metrics"].map(|path| status(OUTSIDE, None, path)),
        [401; 2]
    );
}

#[test]
fn the_owners_certificate_is_shown_in_place_of_the_boxs() {
    let config = format!("{WEB}web.cert-file = 'page.pem'\nweb.key-file = 'page.key'");
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let daemon = Daemon::start_with(&config, |_, folder| {
        folder.write("page.pem", own.cert.pem().replace('\n', "\r\n"));
        folder.write("page.key", own.signing_key.serialize_pem());
    });
    let mut openssl = Command::new("openssl");
    openssl.args(["s_client", "-verify_return_error", "-connect"]);
    openssl.arg(format!("127.0.0.1:{}", daemon.wait_for_port()));
    let output = openssl
        .arg("-CAfile")
        .arg(daemon.folder.path("page.pem"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(!daemon.folder.path("state/web-certificate.pem").exists());
}
