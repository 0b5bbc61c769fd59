//! `flowsentry discover` against simulated ONVIF cameras, in a network namespace of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};
use sha2::Sha256;

use crate::support::daemon::Daemon;
use crate::support::{Scratch, flowsentry};
use crate::web::Site;

const INSIDE: &str = "TEST_HAS_NAMESPACE";
const PASSWORD: &str = "p<&>ss";
/// The simulated cameras' clocks are years behind, and they refuse a login dated otherwise.
const CAMERA_YEAR: &str = "2011";

/// Runs the calling test again where loopback is the only interface. `true` in that second run.
pub fn is_in_namespace() -> bool {
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let output = Command::new("unshare")
        .args(["--map-root-user", "--net", "sh", "-c"])
        .arg(r#"PATH=$PATH:/usr/sbin ip link set lo up multicast on && exec "$0" --exact "$1""#)
        .arg(std::env::current_exe().unwrap())
        .arg(thread::current().name().unwrap())
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.success() && text.contains("1 passed"),
        "{text}"
    );
    false
}

fn element(xml: &str, name: &str) -> Option<String> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let found = document
        .descendants()
        .find(|node| node.tag_name().name() == name)?;
    Some(found.text().unwrap_or_default().to_owned())
}

fn soap(header: &str, body: &str) -> String {
    format!(
        r#"<E:Envelope xmlns:E="http://www.w3.org/2003/05/soap-envelope" xmlns:t="http://www.onvif.org/ver10/schema"><E:Header>{header}</E:Header><E:Body>{body}</E:Body></E:Envelope>"#
    )
}

/// Answers probes for each name and port, after some noise.
fn answer_probes(cameras: Vec<(&'static str, u16)>) {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 3702)).unwrap();
    (socket.join_multicast_v4(&Ipv4Addr::new(239, 255, 255, 250), &Ipv4Addr::LOCALHOST)).unwrap();
    thread::spawn(move || {
        let mut datagram = [0; 4096];
        while let Ok((length, from)) = socket.recv_from(&mut datagram) {
            let probe = str::from_utf8(&datagram[..length]).unwrap();
            assert_eq!(
                element(probe, "Types").unwrap(),
                "dn:NetworkVideoTransmitter"
            );
            let header = format!(
                "<t:RelatesTo>{}</t:RelatesTo>",
                element(probe, "MessageID").unwrap()
            );
            socket.send_to(b"<not xml", from).unwrap();
            for (name, port) in &cameras {
                let found = format!(
                    "<t:ProbeMatch><t:Scopes>onvif://www.onvif.org/name/{name}</t:Scopes>\
                     <t:XAddrs>http://127.0.0.9:{port}/device</t:XAddrs></t:ProbeMatch>"
                );
                socket
                    .send_to(soap(&header, &found).as_bytes(), from)
                    .unwrap();
            }
        }
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Model {
    Open,
    /// Takes WS-Security logins, and has only the first media service.
    Old,
    /// Takes only HTTP digest logins, and tells of H.265 only through the second media service.
    New,
}

static FAILED_DIGESTS: AtomicUsize = AtomicUsize::new(0);

/// RFC 7616, with SHA-256.
fn is_digest_right(header: &str, path: &str) -> bool {
    let field = |name: &str| {
        let mut fields = header.split([',', ' ']).filter_map(|it| it.split_once('='));
        fields.find(|it| it.0 == name).unwrap().1.trim_matches('"')
    };
    let hash = |text: String| format!("{:x}", Sha256::digest(text));
    let (secret, request) = (
        hash(format!("a&b:cam:{PASSWORD}")),
        hash(format!("POST:{path}")),
    );
    let (count, nonce) = (field("nc"), field("cnonce"));
    let is_right =
        field("response") == hash(format!("{secret}:n0nce:{count}:{nonce}:auth:{request}"));
    FAILED_DIGESTS.fetch_add(usize::from(!is_right), Ordering::Relaxed);
    is_right
}

fn serve_onvif(model: Model) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut reader = BufReader::new(&client);
            let head =
                (reader.by_ref().lines().map(Result::unwrap)).take_while(|line| !line.is_empty());
            let head: Vec<_> = head.map(|line| line.to_lowercase()).collect();
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: "));
            let mut request = vec![0; length.unwrap().parse().unwrap()];
            reader.read_exact(&mut request).unwrap();
            let path = head[0].split(' ').nth(1).unwrap();
            let proof = (head.iter()).find_map(|line| line.strip_prefix("authorization: digest "));
            if model == Model::New && !proof.is_some_and(|proof| is_digest_right(proof, path)) {
                let challenge =
                    r#"Digest realm="cam", qop="auth", algorithm=SHA-256, nonce="n0nce""#;
                let head = format!("HTTP/1.1 401 X\r\nWWW-Authenticate: {challenge}");
                write!(
                    client,
                    "{head}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
                )
                .unwrap();
                continue;
            }
            let (status, body) = respond(str::from_utf8(&request).unwrap(), port, model);
            let body = soap("", &body);
            let head = format!(
                "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}",
                body.len()
            );
            write!(client, "{head}\r\n\r\n{body}").unwrap();
        }
    });
    port
}

fn respond(request: &str, port: u16, model: Model) -> (u16, String) {
    let (needs_login, is_media_2) = (model == Model::Old, request.contains("ver20/media"));
    let part = |name| element(request, name);
    let is_logged_in = || {
        let created = part("Created").filter(|time| time.starts_with(CAMERA_YEAR))?;
        let proof = [
            BASE64.decode(part("Nonce")?).unwrap(),
            created.into(),
            PASSWORD.into(),
        ];
        Some(
            part("Username")? == "a&b"
                && part("Password")? == BASE64.encode(Sha1::digest(proof.concat())),
        )
    };
    assert!(
        needs_login || part("Security").is_none(),
        "a login that was not asked for"
    );
    let profile = |token, codec, width, height| {
        let encoder = if is_media_2 {
            "VideoEncoder"
        } else {
            "VideoEncoderConfiguration"
        };
        format!(
            "<t:Profiles token='{token}'><t:{encoder}><t:Encoding>{codec}</t:Encoding>\
             <t:Resolution><t:Width>{width}</t:Width><t:Height>{height}</t:Height></t:Resolution>\
             </t:{encoder}></t:Profiles>"
        )
    };
    let body = if part("GetSystemDateAndTime").is_some() {
        format!(
            "<t:UTCDateTime><t:Time><t:Hour>3</t:Hour><t:Minute>4</t:Minute><t:Second>5</t:Second></t:Time>\
             <t:Date><t:Year>{CAMERA_YEAR}</t:Year><t:Month>6</t:Month><t:Day>7</t:Day></t:Date></t:UTCDateTime>"
        )
    } else if needs_login && is_logged_in() != Some(true) {
        return (
            400,
            "<E:Fault><E:Value>ter:NotAuthorized</E:Value></E:Fault>".to_owned(),
        );
    } else if part("GetServices").is_some() {
        if model != Model::New {
            return (
                400,
                "<E:Fault><E:Value>ter:ActionNotSupported</E:Value></E:Fault>".to_owned(),
            );
        }
        let service = |version| {
            format!(
                "<t:Service><t:Namespace>http://www.onvif.org/{version}/media/wsdl</t:Namespace>\
                 <t:XAddr>http://127.0.0.9:{port}/{version}</t:XAddr></t:Service>"
            )
        };
        service("ver10") + &service("ver20")
    } else if part("GetCapabilities").is_some() {
        format!("<t:Media><t:XAddr>http://127.0.0.9:{port}/media</t:XAddr></t:Media>")
    } else if part("GetProfiles").is_some() {
        assert!(
            !is_media_2 || part("Type").is_some(),
            "no configuration was asked for"
        );
        profile("main", if is_media_2 { "H265" } else { "H264" }, 2560, 1440)
            + "<t:Profiles token='audio'/>"
            + &profile("sub", "H264", 640, 360)
    } else {
        format!(
            "<t:Uri>rtsp://u:secret@127.0.0.9:554/{}?a=1&amp;b=2</t:Uri>",
            part("ProfileToken").unwrap()
        )
    };
    (200, body)
}

#[test]
fn onvif_cameras_are_listed_with_their_small_stream_first() {
    if !is_in_namespace() {
        return;
    }
    answer_probes(vec![
        ("Open", serve_onvif(Model::Open)),
        ("Back%20door", serve_onvif(Model::Old)),
        ("Gate", serve_onvif(Model::New)),
        ("Dead", 1),
    ]);
    let folder = Scratch::new();
    folder.write("right", format!("{PASSWORD}\n"));
    folder.write("wrong", "guess");
    let runs = [
        "--interface lo --json",
        "--interface lo --json --username a&b --password-file right",
        "--interface lo --username a&b --password-file wrong",
        "--interface eth7",
    ];
    let [anonymous, right, wrong, mistyped] = thread::scope(|scope| {
        let run = |arguments: &str| {
            let mut command = flowsentry();
            command
                .current_dir(folder.path(""))
                .arg("discover")
                .args(arguments.split(' '));
            let output = command.output().unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        runs.map(|arguments| scope.spawn(move || run(arguments)))
            .map(|run| run.join().unwrap())
    });
    let camera = |listing: &str, name: &str| {
        let all: Vec<Value> = serde_json::from_str(listing).expect(listing);
        let mut named = all.into_iter().filter(|camera| camera["name"] == name);
        let camera = named.next().expect(listing);
        assert_eq!(
            named.next(),
            None,
            "each answered twice, and is listed once"
        );
        camera
    };
    let streams = json!([
        { "uri": "rtsp://127.0.0.1:554/sub?a=1&b=2", "width": 640, "height": 360, "codec": "H.264" },
        { "uri": "rtsp://127.0.0.1:554/main?a=1&b=2", "width": 2560, "height": 1440, "codec": "H.264" },
    ]);
    assert_eq!(camera(&anonymous, "Open")["streams"], streams);
    assert_eq!(
        camera(&anonymous, "Back door")["problem"],
        "it needs a user name and a password"
    );
    assert!(
        camera(&anonymous, "Dead")["problem"]
            .as_str()
            .unwrap()
            .contains("does not answer")
    );
    assert_eq!(camera(&right, "Back door")["streams"], streams);
    let mut with_h265 = streams.clone();
    with_h265[1]["codec"] = "H.265".into();
    assert_eq!(camera(&right, "Gate")["streams"], with_h265);
    assert!(
        wrong.contains("Gate (onvif, 127.0.0.1)\n  it refuses the login"),
        "{wrong}"
    );
    assert_eq!(FAILED_DIGESTS.load(Ordering::Relaxed), 1);
    assert!(
        wrong.contains("Back door (onvif, 127.0.0.1)\n  it refuses the login"),
        "{wrong}"
    );
    assert!(
        wrong.contains("  640x360    H.264  rtsp://127.0.0.1:554/sub"),
        "{wrong}"
    );
    assert!(
        mistyped.contains("no interface eth7") && mistyped.contains("are: lo"),
        "{mistyped}"
    );

    let daemon = Daemon::start("web = { listen = '127.0.0.1:0', token = '0123456789abcdef' }");
    let search = json!({"interface": "lo", "username": "a&b", "password": PASSWORD});
    let found = Site::with_token(&daemon, "0123456789abcdef").post("/api/discover", &search);
    assert_eq!(camera(&found.text(), "Back door")["streams"], streams);
}
