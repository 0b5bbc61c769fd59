//! The detector's model, from fetching it to the labels on events and on the page.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Output;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::footage::{self, DRAWING};
use crate::support::onnx::dark_figure_model;
use crate::support::{Scratch, flowsentry};

/// Serves `model` behind a redirect at `/whole`, as its makers do, and spoilt at other paths.
/// Gives the config's table for a path.
pub fn serve(model: Vec<u8>) -> impl Fn(&str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, digest) = (listener.local_addr().unwrap(), Sha256::digest(&model));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let (status, length, body): (_, _, &[u8]) = match head[0].split(' ').nth(1).unwrap() {
                "/whole" => ("302 Found\r\nlocation: /file", 0, &[]),
                "/file" => ("200 OK", model.len(), &model),
                "/cut" => ("200 OK", model.len(), &model[..100]),
                "/portal" => ("200 OK", 6, b"<html>"),
                "/huge" => ("200 OK", 1 << 30, &[0; 1 << 17]),
                _ => ("404 Not Found", 0, &[]),
            };
            let head = format!(
                "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
            );
            let _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    move |path| format!("[model-source]\nurl = 'http://{address}{path}'\nsha256 = '{digest:x}'\n")
}

fn run(folder: &Scratch, config: &str, arguments: &[&str]) -> Output {
    folder.write("config.toml", format!("state-dir = 'state'\n{config}"));
    let mut command = flowsentry();
    command.current_dir(folder.path("")).args(arguments);
    command.args(["--config", "config.toml"]).output().unwrap()
}

#[track_caller]
fn assert_exit(output: &Output, code: i32, words: &str) {
    let printed = String::from_utf8_lossy(&[&*output.stdout, &output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(code), "{printed}");
    assert!(printed.contains(words), "{printed}");
}

#[test]
fn a_fetch_leaves_the_whole_file_or_none() {
    let (folder, source) = (Scratch::new(), serve(dark_figure_model()));
    let get = |path| run(&folder, &source(path), &["model", "get"]);
    let stored = || std::fs::read_dir(folder.path("state")).map_or(0, Iterator::count);
    for (path, words) in [
        ("/cut", "cannot fetch the model from http://127.0.0.1"),
        ("/portal", "digest"),
        ("/huge", "256 MiB"),
        ("/gone", "404"),
    ] {
        assert_exit(&get(path), 1, words);
        assert_eq!(stored(), 0, "{path}");
    }
    let file = folder.path("state/yolox_nano.onnx");
    assert_exit(&get("/whole"), 0, "yolox_nano.onnx");
    assert_exit(&get("/gone"), 0, "yolox_nano.onnx");
    std::fs::write(&file, "damaged").unwrap();
    assert_exit(&run(&folder, "", &["check"]), 78, "flowsentry model get");
    assert_exit(&get("/whole"), 0, "yolox_nano.onnx");
    assert_eq!(
        (std::fs::read(file).unwrap(), stored()),
        (dark_figure_model(), 1)
    );

    let text = serve(b"no model".into())("/whole");
    assert_exit(
        &run(&folder, &text, &["model", "get"]),
        1,
        "not an ONNX file",
    );
}

#[test]
fn check_refuses_labels_that_a_camera_cannot_give() {
    let folder = Scratch::new();
    folder.write("own.onnx", dark_figure_model());
    folder.write(
        "names.txt",
        String::from_iter((0..80).map(|class| format!("c{class}\n"))),
    );
    let check = |top: &str, camera: &str, label: &str| {
        let line = format!("lines.gate = {{ from = [0, 0], to = [1, 1], labels = '{label}' }}");
        let config = format!("{top}\n[cameras.yard]\nuri = 'rtsp://127.0.0.1/'\n{camera}\n{line}");
        run(&folder, &config, &["check"])
    };
    let (model, rule) = ("model = 'own.onnx'", "cameras.yard.lines.gate.labels");
    let named = "model = 'own.onnx'\nmodel-labels = 'names.txt'";
    assert_exit(&check(model, "", "Person"), 0, "is valid");
    assert_exit(
        &check("", &format!("{model}\ndetect = 'bird'"), "bird"),
        0,
        "is valid",
    );
    assert_exit(&check(named, "", "c7"), 0, "is valid");
    assert_exit(&check("", "", "person"), 78, "flowsentry model get");
    assert_exit(&check("", "detections = 'both'", "person"), 78, rule);
    assert_exit(&check(model, "model = false", "person"), 78, rule);
    assert_exit(&check(model, "detections = 'own'", "person"), 78, rule);
    assert_exit(&check(model, "", "bird"), 78, "add it to detect");
    assert_exit(&check(named, "", "person"), 78, rule);
    assert_exit(
        &check(model, "detect = ['person', 'ufo']", "person"),
        78,
        "cameras.yard.detect",
    );
    assert_exit(
        &check("model = 'names.txt'", "", "person"),
        78,
        "not an ONNX file",
    );
}

#[test]
fn a_walker_is_a_person_in_events_and_in_rules() {
    let folder = Scratch::new();
    footage::write_walk(&folder.path("walk.mp4"), 10);
    std::fs::create_dir(folder.path("state")).unwrap();
    folder.write("own.onnx", dark_figure_model());
    let line = |label| {
        format!("lines.{label} = {{ from = [0.6, 1], to = [0.6, 0], labels = '{label}' }}\n")
    };
    let crossings = |keys: &str, flags: &[&str]| {
        let config = format!(
            "[cameras.yard]\nuri = 'walk.mp4'\n{keys}\n{DRAWING}{}{}",
            line("person"),
            line("cat")
        );
        let output = run(&folder, &config, &[&["replay", "walk.mp4"], flags].concat());
        assert_exit(&output, 0, "line_cross");
        let events = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        let crossings = events
            .map(Result::unwrap)
            .filter(|it| it["type"] == "line_cross");
        Vec::from_iter(crossings.map(|it| {
            let is_sure = it["track"]["score"]
                .as_f64()
                .is_some_and(|score| score > 0.5);
            format!("{} {} {is_sure}", it["line"], it["track"]["label"])
        }))
    };
    let labelled = [r#""gate" "person" true"#, r#""person" "person" true"#];
    assert_eq!(crossings("", &["--model", "own.onnx"]), labelled);
    std::fs::rename(
        folder.path("own.onnx"),
        folder.path("state/yolox_nano.onnx"),
    )
    .unwrap();
    assert_eq!(crossings("", &[]), labelled);
    assert_eq!(crossings("model = false", &[]), [r#""gate" null false"#]);
}
