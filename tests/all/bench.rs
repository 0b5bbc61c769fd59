//! `flowsentry bench`: its counts, its two outputs and its refusals. No time is judged.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::camera::{Camera, Settings};
use crate::support::{Scratch, flowsentry};

/// The exit status, standard output and standard error.
fn bench(mut command: Command, arguments: &str) -> (i32, String, String) {
    let command = command.arg("bench").args(arguments.split(' '));
    let output = command.output().unwrap();
    let [printed, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), printed, errors)
}

/// The binary on a host whose only GStreamer plugins are `coreelements` and `app`.
fn on_bare_host(folder: &Scratch) -> Command {
    gst::init().unwrap();
    for name in ["coreelements", "app"] {
        let plugin = gst::Registry::get().find_plugin(name).unwrap();
        let file = plugin.filename().unwrap();
        std::fs::copy(&file, folder.path(Path::new(file.file_name().unwrap()))).unwrap();
    }
    let mut command = flowsentry();
    command
        .env("GST_PLUGIN_SYSTEM_PATH_1_0", folder.path(""))
        .env("GST_PLUGIN_PATH_1_0", "")
        .env("GST_REGISTRY_1_0", folder.path("registry"));
    command
}

#[test]
fn every_case_is_tested_and_measured_on_a_bare_host_and_the_camera_keeps_its_budget() {
    let folder = Scratch::new();
    let file = folder.path("report.json");
    let arguments = format!("--size 65x47 --seconds 0 --report {}", file.display());
    let (status, printed, errors) = bench(on_bare_host(&folder), &arguments);
    let whole: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(status, 0, "{printed}{errors}{}", whole["self_test"]);
    assert!(printed.contains("Self-test: all 14 pass"), "{printed}");
    assert!(whole["errors"][0].as_str().unwrap().contains("x264enc"));
    let report = &whole["bench"];
    let number = |value: &Value, key: &str| value[key].as_f64().unwrap();
    assert!(number(&report["device"], "copy_bytes_per_second") > 0.0);
    assert!(report["cameras"]["busy"].is_u64() && report["cameras"]["still"].is_u64());

    let rows = report["results"].as_array().unwrap();
    for row in rows {
        for key in [
            "frame_ms",
            "kernel_ms",
            "launches",
            "moved_bytes",
            "bandwidth_share",
            "uploaded_bytes",
            "memory_bytes",
            "first_result_ms",
        ] {
            assert!(number(row, key) > 0.0, "{key} of {row}");
        }
        let kernels = row["kernels"].as_array().unwrap().iter();
        let launches: f64 = kernels.map(|kernel| number(kernel, "launches")).sum();
        assert!((launches - number(row, "launches")).abs() < 1e-6, "{row}");
    }
    let row = |name: &str| rows.iter().find(|row| row["name"] == name).unwrap();
    assert_eq!(row("flow-fast")["downloaded_bytes"], 65 * 47 * 8);
    assert_eq!(row("stereo-balanced")["downloaded_bytes"], 65 * 47 * 4);

    let (busy, still) = (row("camera-busy"), row("camera-still"));
    for (key, budget) in [("launches", 60.0), ("moved_bytes", 40e6)] {
        assert!(number(busy, key) <= budget, "{busy}");
        assert!(number(still, key) <= budget / 5.0, "{still}");
        assert!(number(still, key) < number(busy, key));
    }
}

#[test]
fn the_table_has_the_cases_that_were_named() {
    let arguments = "Flow-Fast camera --size 16X16 --seconds 0 --kernels";
    let (status, table, errors) = bench(flowsentry(), arguments);
    assert_eq!(status, 0, "{errors}");
    let rows = table.lines().skip_while(|line| !line.starts_with("name"));
    let rows = Vec::from_iter(rows.skip(1).take_while(|line| !line.is_empty()));
    let names = rows.iter().filter_map(|row| row.split(' ').next());
    let names = Vec::from_iter(names.filter(|name| !name.is_empty()));
    assert_eq!(names, ["flow-fast", "camera-busy", "camera-still"]);
    assert!(rows[0].contains(" 16x16 ") && rows[1].starts_with("  "));
    assert!(table.contains(" still cameras of 640x360"), "{table}");
}

#[test]
fn the_report_times_the_cameras_and_gives_nothing_away() {
    let camera = Camera::start(&Settings {
        login: Some(("viewer7", "hunter2")),
        ..Settings::default()
    });
    let folder = Scratch::new();
    let login = "username = 'viewer7', password = 'hunter2'";
    let config = format!(
        "node = 'mybox'\nstate-dir = 'state'\ncameras.bedroom = {{ uri = '{}', {login} }}\n\
         cameras.cellar = {{ uri = 'private.mp4', {login} }}",
        camera.uri()
    );
    folder.write("site.toml", &config);
    let in_folder = |arguments| {
        let mut command = flowsentry();
        command.current_dir(folder.path(""));
        bench(command, arguments)
    };
    assert_eq!(in_folder("--report site.toml").0, 1);
    let (status, printed, errors) =
        in_folder("camera-still --seconds 0 --config site.toml --report");
    assert_eq!(status, 0, "{printed}{errors}");
    let text = std::fs::read_to_string(folder.path("flowsentry-report.json")).unwrap();
    for private in [
        "viewer7",
        "hunter2",
        "mybox",
        "bedroom",
        "cellar",
        "private",
        "127.0.0.1",
    ] {
        assert!(!text.contains(private), "{text}");
    }
    let report: Value = serde_json::from_str(&text).unwrap();
    let runs = report["decoding"].as_array().unwrap();
    let timing = |source: &str| &runs.iter().find(|run| run["source"] == source).unwrap()["timing"];
    for (source, width) in [("made clip", 1920), ("camera 1", 160)] {
        assert_eq!(timing(source)["width"], width, "{text}");
        assert!(timing(source)["cpu_ms"].as_f64() > Some(0.0), "{text}");
    }
    assert!(timing("camera 2").is_null());
}

#[test]
fn the_json_has_the_case_that_was_named() {
    let (status, printed, errors) =
        bench(flowsentry(), "flow-fast --size 16x16 --seconds 0 --json");
    assert_eq!(status, 0, "{errors}");
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(
        (&report["schema"], &report["results"][0]["name"]),
        (&1.into(), &"flow-fast".into())
    );
}

#[test]
fn wrong_requests_are_refused_with_what_is_allowed() {
    for (arguments, expected_status, words) in [
        ("--size 640", 2, "16x16 to 8192x8192"),
        ("--size 9000x480", 2, "16x16 to 8192x8192"),
        ("--seconds nan", 2, "0 to 600"),
        ("sift", 2, "flow-fast"),
        ("--device no-such-device", 1, "no-such-device"),
    ] {
        let (status, printed, errors) = bench(flowsentry(), arguments);
        assert_eq!((status, &*printed), (expected_status, ""), "{errors}");
        assert!(errors.contains(words), "{errors}");
    }
}
