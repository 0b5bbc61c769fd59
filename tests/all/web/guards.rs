//! Who is answered, what is told, and how much a client can take.

use std::io::Read;
use std::net::{TcpListener, TcpStream};

use super::{DARK_CAMERA, JSON, Site, UNFIT_BODY, WEB};
use crate::support::broker::Gate;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::wait_for;

const FRAME_REQUEST: &str = "GET /api/frame?camera=yard HTTP/1.1\r\nHost: localhost\r\n\
    Authorization: Bearer {token}\r\n\r\n";

fn status_of(mut stream: TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).parse().unwrap()
}

#[test]
fn the_daemon_does_not_start_on_a_taken_port() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut second = Daemon::start(&format!("web.listen = '{}'", taken.local_addr().unwrap()));
    assert_eq!(second.wait_for_exit().code(), Some(1));
    second.wait_for_log("web.listen must be");
}

#[test]
fn other_sites_and_unknown_host_names_get_nothing_and_change_nothing() {
    let daemon = Daemon::start(&format!("{WEB}web.hosts = ['gate.example']\n{DARK_CAMERA}"));
    let site = Site::of(&daemon);
    let routes = site.routes();
    for (header, words) in [
        (("host", "other.example"), "does not answer to"),
        (("origin", "http://other.example"), "another site"),
        (("origin", "http://127.0.0.1"), "another site"),
        (("origin", "null"), "another site"),
        (("sec-fetch-site", "cross-site"), "another site"),
        (("sec-fetch-site", "same-site"), "another site"),
    ] {
        for [method, path, _] in &routes {
            let path = format!("{path}?camera=yard");
            (site.send(method, &path, &[header, JSON], "false")).assert_refused(403, words);
        }
    }
    assert_eq!(site.metric("camera_armed{camera=\"yard\"}"), 1.0);

    let proxied = [("host", "gate.example"), ("origin", "https://gate.example")];
    let page = site.send("GET", "/", &proxied, "");
    assert_eq!(page.status(), 200);
    let policy = page.header("content-security-policy");
    assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
}

#[test]
fn data_needs_the_token_and_holds_no_password() {
    let login = Some(("viewer", "another"));
    let (gate, camera) = (
        Gate::shut(),
        Camera::start(&Settings {
            login,
            ..Settings::default()
        }),
    );
    let with_login = |url: String| url.replace("://", "://viewer:hunter2@");
    let config = format!(
        "{WEB}web.token-file = 'token'\nmqtt.url = '{}'\ncameras.yard.uri = '{}?pw=hunter2'\n\
         cameras.shed.pipeline = 'rtspsrc location={}'",
        with_login(gate.url()),
        with_login(camera.uri()),
        with_login(camera.uri()),
    );
    let daemon = Daemon::start_with(&config, |_, folder| {
        folder.write("token", "\u{feff}hunter2-token\r\n");
    });
    let site = Site::of(&daemon);
    daemon.wait_for_log("camera yard is offline");
    daemon.wait_for_log("camera shed is offline");
    let mut routes = site.routes();
    // Nothing is removed before it has been read.
    routes.sort_by_key(|[method, ..]| method == "DELETE");
    let mut requests = vec![
        ("GET", "/api/camera?camera=yard", ""),
        ("GET", "/api/camera?camera=shed", ""),
        ("GET", "/api/drawing?camera=yard", ""),
        ("PUT", "/api/camera?camera=yard", "{}"),
        ("POST", "/api/camera/test?camera=shed", "{}"),
        ("PUT", "/api/mqtt", "{}"),
        ("POST", "/api/mqtt/test", "{}"),
    ];
    requests.extend(
        routes
            .iter()
            .map(|[method, path, _]| (&**method, &**path, UNFIT_BODY)),
    );
    for (method, path, body) in requests {
        let send = |value| site.send(method, path, &[("authorization", value), JSON], body);
        if path.starts_with("/api/") {
            send("Bearer hunter2").assert_refused(401, "Bearer");
        }
        let admitted = send("Bearer hunter2-token");
        assert_ne!(admitted.status(), 401, "{path}");
        assert!(!admitted.text().contains("hunter2"), "{}", admitted.text());
    }
    assert!(!site.get("/").text().contains("hunter2") && !daemon.log().contains("hunter2"));
}

#[test]
fn a_faulty_query_or_body_is_refused_in_our_own_words() {
    let daemon = Daemon::start(&format!("{WEB}{DARK_CAMERA}"));
    let site = Site::of(&daemon);
    for (target, words) in [
        ("week", "camera: this key is required"),
        ("heat?camera=", "camera: this key is required"),
        ("events?label=cat&label=dog", "label: give it only once"),
        ("events?limit=all", "limit: expected an integer"),
        ("event?event=7", "event: "),
        (
            "frame?camera=yard&layer=heat",
            "layer: \"heat\" is not allowed; give video",
        ),
    ] {
        site.get(&format!("/api/{target}"))
            .assert_refused(400, words);
    }
    for (route, wanted) in [("armed", "true or false"), ("drawing", "a JSON object")] {
        let path = format!("/api/{route}?camera=yard");
        let put = |headers, body| site.send("PUT", &path, headers, body);
        put(&[JSON], "on").assert_refused(400, &format!("is not JSON; send {wanted}\n"));
        put(&[JSON], "7").assert_refused(422, &format!("send {wanted}\n"));
        put(&[], "{}").assert_refused(415, "send the header Content-Type");
    }
}

#[test]
fn requests_viewers_and_connections_are_bounded() {
    let daemon = Daemon::start(&format!("{WEB}{DARK_CAMERA}"));
    let site = Site::of(&daemon);
    let put = |bytes: usize| {
        let head = "PUT /api/drawing?camera=yard HTTP/1.1\r\nHost: localhost\r\n\
            Authorization: Bearer {token}\r\nContent-Type: application/json\r\nContent-Length";
        let body = " ".repeat(bytes - 2) + "{}";
        status_of(site.connect(&format!("{head}: {bytes}\r\n\r\n{body}")))
    };
    assert_eq!((put(1 << 20), put((1 << 20) + 1)), (200, 413));
    let head = |bytes: usize| {
        let (start, end) = ("GET / HTTP/1.1\r\nHost: localhost\r\nCookie: ", "\r\n\r\n");
        let cookie = "x".repeat(bytes - start.len() - end.len());
        status_of(site.connect(&format!("{start}{cookie}{end}")))
    };
    assert_eq!(
        [32 << 10, (32 << 10) + 1, 34_000].map(head),
        [200, 431, 431]
    );

    wait_for("eight viewers to be seated and the ninth refused", || {
        let viewers = [(); 9].map(|()| site.connect(FRAME_REQUEST));
        let mut statuses = viewers.map(status_of);
        statuses.sort_unstable();
        (statuses[7..] == [204, 503]).then_some(())
    });

    let mut idle: Vec<_> = (0..70).map(|_| site.connect("GET / HT")).collect();
    assert_eq!(site.get("/").status(), 200);
    assert_eq!(idle[0].read(&mut [0]).unwrap_or(0), 0);
}

#[test]
fn frames_are_encoded_only_for_a_viewer_who_reads_them() {
    const ASKED: usize = 200;
    let daemon = Daemon::start(&format!(
        "{WEB}[cameras.yard]\nanalysis-width = 160\nanalysis-rate = 30\ntimeout = '1h'\n\
         pipeline = 'videotestsrc is-live=true pattern=snow \
         ! video/x-raw,format=GRAY8,width=960,height=540,framerate=20/1'"
    ));
    let site = Site::of(&daemon);
    let analysed = || site.metric("camera_frames_analysed_total{camera=\"yard\"}");
    let encoded = || site.metric("web_frames_encoded_total");
    let encoded_during_ten_frames = || {
        let before = (analysed(), encoded());
        wait_for("ten frames", || {
            (analysed() > before.0 + 10.0).then_some(())
        });
        encoded() - before.1
    };
    assert_eq!(encoded_during_ten_frames(), 0.0);

    // Pictures of noise are large, so the socket is soon full.
    let _stalled = site.connect(&FRAME_REQUEST.repeat(ASKED));
    wait_for("the analysis to go on without the viewer", || {
        (encoded() > 0.0 && encoded_during_ten_frames() == 0.0).then_some(())
    });
    assert!(encoded() < ASKED as f64);

    let frame = wait_for("a frame for another viewer", || {
        Some(site.get("/api/frame?camera=yard")).filter(|reply| reply.status() == 200)
    });
    let picture = image::load_from_memory(frame.0.body()).unwrap();
    assert_eq!((picture.width(), picture.height()), (960, 540));
    assert!(frame.header("flowsentry-tracks").starts_with('['));
}
