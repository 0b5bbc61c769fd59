//! What an RTSP camera gets to see of us: logins and signs of life.

use serde_json::json;

use super::camera::{Camera as Server, Settings};
use super::network::cause;
use super::relay::Relay;
use super::{camera, next_frame};
use crate::pipeline::{Feed, probe};

const PASSWORD: &str = "r%41@ :/#?ight";

fn behind_relay() -> (Server, Relay, String) {
    let server = Server::start(&Settings {
        login: Some(("viewer", PASSWORD)),
        ..Settings::default()
    });
    let relay = Relay::start("127.0.0.1", server.port());
    let uri = format!("rtsp://{}/sub", relay.address);
    (server, relay, uri)
}

#[test]
fn a_wrong_password_is_sent_once_for_all_streams_and_tries() {
    let (_server, relay, uri) = behind_relay();
    let keys = |password| json!({ "uri": uri, "username": "viewer", "password": password });
    let mut pair = keys("wrong");
    pair["stereo"] = json!({ "right-uri": uri });
    std::thread::scope(|scope| {
        for keys in [keys("wrong"), keys("wrong"), pair] {
            scope.spawn(move || {
                for cause in [cause(keys.clone()), cause(keys)] {
                    assert!(
                        cause.contains("locked") && cause.contains("SHA-256"),
                        "{cause}"
                    );
                }
            });
        }
    });
    assert_eq!(relay.count("Authorization:"), 1);

    probe(&camera(keys(PASSWORD))).unwrap();
    let refusals = relay.count("401 Unauthorized");
    assert!(cause(keys("second")).contains("refuses the login"));
    assert!(cause(keys("third")).contains("wait a minute"));
    assert_eq!(
        relay.count("401 Unauthorized"),
        refusals + 2,
        "a challenge and a refusal"
    );
    probe(&camera(keys(PASSWORD))).unwrap();
}

#[test]
fn a_wrong_password_in_a_pipeline_is_sent_once() {
    let (_server, relay, uri) = behind_relay();
    let line = format!("rtspsrc location={uri} protocols=tcp user-id=viewer user-pw=wrong");
    for _ in 0..2 {
        assert!(cause(json!({ "pipeline": line })).contains("refuses the login"));
    }
    assert_eq!(relay.count("Authorization:"), 1);
}

#[test]
fn a_session_over_tcp_is_kept_alive_by_requests_and_loses_no_frame_to_them() {
    let (server, relay, uri) = behind_relay();
    let keys = json!({ "uri": uri, "username": "viewer", "password": PASSWORD });
    let mut feed = Feed::open(&camera(keys), None, None).unwrap();
    let (receiver_report, mut reports) = ([0x81, 0xc9, 0, 7], None);
    while relay.count("GET_PARAMETER rtsp") < 2 {
        let time = next_frame(&mut feed).unwrap().position.time;
        assert!(time.as_secs() < 15, "a Tapo would have hung up");
        if time.as_secs() >= 6 {
            reports.get_or_insert_with(|| relay.count(receiver_report));
        }
    }
    assert_eq!(reports, Some(relay.count(receiver_report)), "RTCP went on");
    let sent = server.controls().sent.len() as u64;
    while next_frame(&mut feed).unwrap().position.frame < sent + 3 {}
    assert_eq!(
        (feed.traffic().damaged, relay.count("401 Unauthorized")),
        (0, 1)
    );
}

#[test]
fn a_frozen_right_view_fails_the_camera() {
    let [left, right] = [(); 2].map(|()| Server::start(&Settings::default()));
    let stereo = json!({ "right-uri": right.uri(), "max-skew": 200_000_000 });
    let keys = json!({ "uri": left.uri(), "timeout": "2s", "stereo": stereo });
    crate::pipeline::init().unwrap();
    let mut feed = Feed::open(&camera(keys), None, None).unwrap();
    while next_frame(&mut feed).unwrap().right.is_none() {}
    right.controls().silent = true;
    let failure = (0..100).find_map(|_| feed.next().err()).unwrap();
    assert_eq!(
        failure.to_string(),
        "the right view: no picture has come for 2s"
    );
}

#[test]
fn a_test_tries_the_stream_for_clips_too() {
    let server = Server::start(&Settings::default());
    let keys =
        |path| json!({ "uri": server.uri(), "record-uri": server.uri().replace("sub", path) });
    probe(&camera(keys("sub"))).unwrap();
    assert!(cause(keys("main")).starts_with("record-uri: it has no stream at that path"));
}
