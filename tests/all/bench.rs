//! `flowsentry bench`: its counts, its two outputs and its refusals. No time is judged.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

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
fn every_case_is_measured_on_a_bare_host_and_the_camera_keeps_its_budget() {
    let folder = Scratch::new();
    let arguments = "--size 65x47 --seconds 0 --json";
    let (status, printed, errors) = bench(on_bare_host(&folder), arguments);
    assert_eq!(status, 0, "{errors}");
    let report: Value = serde_json::from_str(&printed).unwrap();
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
