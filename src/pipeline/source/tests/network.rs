//! Network cameras as they are: late, lossy, self-signed, wrongly addressed, or with a JPEG alone.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::camera::{Camera as Server, Settings};
use super::footage::{self, Scene};
use super::{PATIENCE, camera, next_frame};
use crate::pipeline::{Feed, probe};

pub(super) fn cause(mut keys: Value) -> String {
    keys["timeout"] = "20s".into();
    probe(&camera(keys))
        .map(|probe| probe.width)
        .unwrap_err()
        .to_string()
}

/// Answers each request with the status line and headers, and the body, that `respond` gives for its
/// number. With `identity`, a PEM file with a key and a certificate, it speaks HTTPS.
pub(super) fn serve_http(
    identity: Option<&Path>,
    respond: impl Fn(usize) -> (&'static str, Vec<u8>) + Send + 'static,
) -> (String, Arc<AtomicUsize>) {
    trait Connection: Read + Write {}
    impl<T: Read + Write> Connection for T {}

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let scheme = if identity.is_some() { "https" } else { "http" };
    let uri = format!("{scheme}://{}/snap", listener.local_addr().unwrap());
    let tls = identity.map(|pem| {
        let (chain, key) = (
            CertificateDer::from_pem_file(pem),
            PrivateKeyDer::from_pem_file(pem),
        );
        #[allow(deprecated, reason = "it is the provider that the daemon uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth();
        Arc::new(
            config
                .with_single_cert(vec![chain.unwrap()], key.unwrap())
                .unwrap(),
        )
    });
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut client: Box<dyn Connection> = match tls.clone() {
                Some(tls) => Box::new(rustls::StreamOwned::new(
                    rustls::ServerConnection::new(tls).unwrap(),
                    socket,
                )),
                None => Box::new(socket),
            };
            if BufReader::new(&mut client)
                .lines()
                .map_while(Result::ok)
                .any(|line| line.is_empty())
            {
                let (head, body) = respond(counter.fetch_add(1, Ordering::Relaxed));
                let head = format!(
                    "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                );
                let _ = client
                    .write_all(&[head.as_bytes(), &body].concat())
                    .and(client.flush());
            }
        }
    });
    (uri, requests)
}

pub(super) fn still_picture(number: usize) -> (&'static str, Vec<u8>) {
    let jpeg = footage::jpeg(Scene::new().frame(2.0 + number as f64 / 10.0));
    ("200 OK\r\nContent-Type: image/jpeg", jpeg)
}

#[test]
fn each_way_of_missing_a_camera_has_its_own_cause() {
    let server = Server::start(&Settings {
        login: Some(("viewer", "right")),
        ..Settings::default()
    });
    let at = |login: &str, path: &str| server.uri().replace("://", login).replace("/sub", path);
    let http = |head, body: &'static [u8]| serve_http(None, move |_| (head, body.into())).0;
    for (uri, words) in [
        (
            "rtsp://127.0.0.1:1/sub".to_owned(),
            "no answer; check the address and the port",
        ),
        (
            "http://127.0.0.1:1/video".to_owned(),
            "no answer; check the address and the port",
        ),
        (
            at("://viewer:wrong@", "/sub"),
            "check username and password",
        ),
        (at("://viewer:right@", "/main"), "no stream at that path"),
        (http("404 Not Found", b""), "no stream at that path"),
        (http("401 Unauthorized", b""), "check username and password"),
        (
            http(
                "200 OK",
                b"<!DOCTYPE HTML><html><head><title>Log in</title></head><body></body></html>",
            ),
            "a web page",
        ),
    ] {
        let cause = cause(json!({ "uri": uri }));
        assert!(cause.contains(words), "{uri}: {cause}");
    }
    let strange = cause(
        json!({ "pipeline": "videotestsrc ! capssetter caps=video/x-strange join=false replace=true" }),
    );
    assert!(strange.contains("unknown codec"), "{strange}");

    let found = probe(&camera(
        json!({ "uri": at("://viewer:right@", "/sub"), "rotate": 90, "timeout": "20s" }),
    ))
    .unwrap();
    assert_eq!(
        (found.width, found.height, &*found.codec),
        (90, 160, "H.264")
    );
    assert_eq!(image::load_from_memory(&found.jpeg).unwrap().height(), 160);
}

/// A self-signed certificate with its key, and its fingerprint as openssl prints it.
fn self_signed(folder: &Path, name: &str, host: &str) -> (PathBuf, String) {
    let openssl = |arguments: String| {
        let output = Command::new("openssl")
            .current_dir(folder)
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let pem = openssl(format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN={name} -addext subjectAltName={host}"
    ));
    std::fs::write(folder.join(name), pem).unwrap();
    let fingerprint = openssl(format!("x509 -in {name} -noout -fingerprint -sha256"));
    (folder.join(name), fingerprint.trim().to_owned())
}

#[test]
fn a_self_signed_camera_is_refused_with_its_fingerprint_and_accepted_by_it() {
    let folder = tempfile::tempdir().unwrap();
    let (own, own_print) = self_signed(folder.path(), "own", "IP:127.0.0.1");
    let (misnamed, misnamed_print) = self_signed(folder.path(), "misnamed", "DNS:camera.invalid");
    let digits = own_print
        .split_once('=')
        .unwrap()
        .1
        .replace(':', "")
        .to_lowercase();
    let rtsps = |identity| {
        Server::start(&Settings {
            identity: Some(identity),
            ..Settings::default()
        })
    };
    let servers = [rtsps(&own), rtsps(&misnamed)];
    let (https, requests) = serve_http(Some(&own), still_picture);
    let pairs = [
        (https, serve_http(Some(&misnamed), still_picture).0),
        (servers[0].uri(), servers[1].uri()),
    ];
    for (uri, misnamed_uri) in pairs {
        let served_before = requests.load(Ordering::Relaxed);
        for keys in [
            json!({ "uri": uri }),
            json!({ "uri": uri, "fingerprint": misnamed_print }),
            json!({ "uri": uri, "ca-file": misnamed }),
        ] {
            let cause = cause(keys);
            assert!(
                cause.contains(&format!("fingerprint = \"sha256:{digits}\"")),
                "{uri}: {cause}"
            );
        }
        assert_eq!(
            requests.load(Ordering::Relaxed),
            served_before,
            "nothing is sent to a stranger"
        );
        let cause = cause(json!({ "uri": misnamed_uri, "ca-file": misnamed }));
        assert!(cause.contains("another host name"), "{cause}");

        for mut keys in [
            json!({ "uri": uri, "fingerprint": format!("sha256:{digits}") }),
            json!({ "uri": uri, "ca-file": own }),
            json!({ "uri": misnamed_uri, "fingerprint": misnamed_print }),
        ] {
            keys["timeout"] = "20s".into();
            probe(&camera(keys.clone())).unwrap_or_else(|cause| panic!("{keys}: {cause}"));
        }
    }
}

#[test]
fn a_jpeg_address_is_polled_through_the_odd_failure() {
    let (uri, requests) = serve_http(None, |number| match number % 4 {
        2 => ("503 Busy", Vec::new()),
        _ => still_picture(number),
    });
    let mut feed = Feed::open(&camera(json!({ "uri": uri })), None, None).unwrap();
    let frames = [(); 8].map(|()| next_frame(&mut feed).unwrap().position);
    assert!(frames.is_sorted_by(|one, next| one.frame < next.frame && one.time < next.time));
    assert!(requests.load(Ordering::Relaxed) >= 10);
}

#[test]
fn the_first_jpeg_of_an_address_is_decoded_whole() {
    let jpeg = still_picture(0).1;
    let wanted = image::load_from_memory(&jpeg).unwrap().into_luma8();
    assert!(jpeg.len() > 8192, "it must come in several pieces");
    let found = probe(&camera(json!({ "uri": serve_http(None, still_picture).0 }))).unwrap();
    let found = image::load_from_memory(&found.jpeg).unwrap().into_luma8();
    let errors = (found.iter().zip(wanted.iter())).map(|(found, wanted)| found.abs_diff(*wanted));
    assert!(errors.map(usize::from).sum::<usize>() < 6 * wanted.len());
}

#[test]
fn a_picture_is_decoded_before_the_next_one_is_sent() {
    for h265 in [false, true] {
        let server = Server::start(&Settings {
            h265,
            ..Settings::default()
        });
        let mut feed = Feed::open(&camera(json!({ "uri": server.uri() })), None, None).unwrap();
        while next_frame(&mut feed).unwrap().position.frame < 3 {}
        server.controls().silent = true;
        let (sent, start) = (server.controls().sent.len() as u64, Instant::now());
        while feed.traffic().decoded < sent {
            feed.next().unwrap();
            assert!(start.elapsed() < PATIENCE, "{:?} of {sent}", feed.traffic());
        }
    }
}

#[test]
fn after_a_lost_packet_nothing_is_decoded_until_a_keyframe() {
    for h265 in [false, true] {
        let server = Server::start(&Settings {
            h265,
            ..Settings::default()
        });
        let mut feed = Feed::open(&camera(json!({ "uri": server.uri() })), None, None).unwrap();
        server.controls().lost_frame = Some(10);
        let mut last = next_frame(&mut feed).unwrap();
        while feed.traffic().damaged == 0 || last.position.frame < 10 {
            last = next_frame(&mut feed).unwrap();
        }
        assert_eq!(
            feed.traffic().damaged,
            9,
            "the keyframe was lost, and the next is number 20"
        );
        let picture = last.sample.buffer().unwrap().map_readable().unwrap();
        assert!(
            picture[..160].iter().all(|level| *level != 128),
            "the yard is brighter than grey"
        );
    }
}

#[test]
fn a_file_that_is_missing_is_said_in_plain_words() {
    let folder = tempfile::tempdir().unwrap();
    let cause = cause(json!({ "uri": folder.path().join("walk.mp4") }));
    assert!(
        cause.ends_with("walk.mp4: it is not there; check the path, or plug it in"),
        "{cause}"
    );
}
