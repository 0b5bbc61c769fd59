//! `oclmetasink`, fed with metas that are attached as an application would.

use std::fs;
use std::path::Path;

use gst::prelude::*;
use serde_json::json;

use crate::support::{self, attach, data};

const WIDTH: usize = 16;
const HEIGHT: usize = 1100;

fn frame(index: u64) -> gst::Buffer {
    support::init();
    support::grey_frame(&[0; WIDTH * HEIGHT], WIDTH, index)
}

fn write(location: &Path, buffers: impl IntoIterator<Item = gst::Buffer>) {
    assert!(write_as("auto", location, buffers));
}

/// Whether the stream ended well.
fn write_as(format: &str, location: &Path, buffers: impl IntoIterator<Item = gst::Buffer>) -> bool {
    let line = format!(
        "oclmetasink format={format} location=\"{}\"",
        location.display()
    );
    let mut harness = support::harness(&line, WIDTH, HEIGHT);
    for buffer in buffers {
        harness.push(buffer).unwrap();
    }
    harness.push_event(gst::event::Eos::new())
}

fn meta(name: &str) -> gst::structure::Builder {
    support::meta_of_frame(name, WIDTH, HEIGHT)
}

fn disparity(values: &[f32]) -> gst::structure::Builder {
    meta("GstOclDisparityMeta")
        .field("width", WIDTH as i32)
        .field("height", HEIGHT as i32)
        .field("data", data(values))
        .field("confidence", data(&[0_u8; WIDTH * HEIGHT]))
}

fn with_disparity(values: &[f32]) -> gst::Buffer {
    attach(frame(0), disparity(values))
}

/// Pixels at 2 m, 100 m and beyond infinity in the first row, and the rest unknown.
fn with_depth() -> gst::Buffer {
    let mut values = vec![f32::INFINITY; WIDTH * HEIGHT];
    values[1..4].copy_from_slice(&[23.0, -1.5, -3.0]);
    let fields = disparity(&values)
        .field("focal-length", 500.0)
        .field("focal-length-y", 400.0)
        .field("principal-x", 6.0)
        .field("principal-y", 100.0)
        .field("baseline", 0.1)
        .field("offset", 2.0);
    support::init();
    attach(
        support::grey_frame(&[200; WIDTH * HEIGHT], WIDTH, 0),
        fields,
    )
}

#[test]
fn depth_is_in_millimetres_and_needs_a_calibration() {
    let folder = tempfile::tempdir().unwrap();
    let location = folder.path().join("depth.png");
    assert!(write_as("depth", &location, [with_depth()]));
    let png = image::open(&location).unwrap().into_luma16();
    assert_eq!(png.as_raw()[..4], [0, 2000, 0, 0]);
    let says = |text: &str| String::from_utf8_lossy(&fs::read(&location).unwrap()).contains(text);
    assert!(says("tEXtDescription\0depth in millimetres"));
    write(&location, [with_depth()]);
    assert!(says("tEXtDescription\x00256 x disparity"));

    let uncalibrated = with_disparity(&[1.0; WIDTH * HEIGHT]);
    assert!(!write_as("depth", &location, [uncalibrated]));
}

#[test]
fn a_point_cloud_has_each_known_pixel_in_metres_with_its_colour() {
    let folder = tempfile::tempdir().unwrap();
    write(&folder.path().join("%d.ply"), [with_depth()]);

    let file = fs::read(folder.path().join("0.ply")).unwrap();
    let (header, vertices) = file.split_at(file.len() - 2 * 15);
    let header = std::str::from_utf8(header).unwrap();
    assert!(header.starts_with("ply\nformat binary_little_endian 1.0\n"));
    assert!(header.contains("element vertex 2\n") && header.ends_with("end_header\n"));
    for (vertex, expected) in vertices
        .chunks(15)
        .zip([[-0.02, -0.5, 2.0], [-0.8, -25.0, 100.0]])
    {
        let point: [f32; 3] = bytemuck::pod_read_unaligned(&vertex[..12]);
        assert!(
            (0..3).all(|axis| (point[axis] - expected[axis]).abs() < 1e-4),
            "{point:?}"
        );
        assert!(vertex[12..].iter().all(|part| (195..220).contains(part)));
    }
}

#[test]
fn flow_goes_to_a_file_named_by_the_buffers_index() {
    let vectors: Vec<[f32; 2]> = (0..4 * 275).map(|cell| [cell as f32, -0.5]).collect();
    let fields = meta("GstOclFlowMeta")
        .field("width", 4)
        .field("height", 275)
        .field("grid", 4)
        .field("anchor", "previous")
        .field("interval", 40_000_000_u64)
        .field("data", data(&vectors));
    let folder = tempfile::tempdir().unwrap();
    let location = folder.path().join("a%20dog %s 5%% %03d.FLO");
    write(&location, [frame(0), attach(frame(1), fields)]);

    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    let file = fs::read(folder.path().join("a%20dog %s 5% 001.FLO")).unwrap();
    assert_eq!(file[..12], *b"PIEH\x04\0\0\0\x13\x01\0\0");
    assert_eq!(file[12..], *bytemuck::cast_slice::<_, u8>(&vectors));
}

/// There are more rows than one system call takes.
#[test]
fn pfm_rows_run_from_the_bottom_up() {
    let values: Vec<f32> = (0..WIDTH * HEIGHT).map(|index| index as f32).collect();
    let folder = tempfile::tempdir().unwrap();
    write(&folder.path().join("%d.pfm"), [with_disparity(&values)]);

    let file = fs::read(folder.path().join("0.pfm")).unwrap();
    let rows = file.strip_prefix(b"Pf\n16 1100\n-1.0\n").unwrap();
    let flipped: Vec<f32> = values.chunks(WIDTH).rev().flatten().copied().collect();
    assert_eq!(rows, bytemuck::cast_slice::<_, u8>(&flipped));
}

#[test]
fn png_keeps_zero_for_unknown() {
    let mut values = vec![1.5; WIDTH * HEIGHT];
    values[..4].copy_from_slice(&[f32::INFINITY, 0.0, 300.0, 0.1]);
    let folder = tempfile::tempdir().unwrap();
    let location = folder.path().join("depth.png");
    write(&location, [with_disparity(&values)]);

    let png = image::open(location).unwrap().into_luma16();
    assert_eq!(png.dimensions(), (WIDTH as u32, HEIGHT as u32));
    assert_eq!(png.as_raw()[..5], [0, 1, 65535, 26, 384]);
}

#[test]
fn jsonl_has_a_line_for_every_buffer_and_skips_what_a_record_has_grown_by() {
    let id = f32::from_bits;
    let points = meta("GstOclPointsMeta")
        .field("count", 1)
        .field("record-size", 28)
        .field("data", data(&[id(7), 1.5, 2.5, -1.0, 0.25, 3.0, 99.0]));
    let track = [id(3), 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 0.5, f32::NAN];
    let tracks = meta("GstOclTracksMeta")
        .field("count", 1)
        .field("record-size", 36)
        .field("data", data(&track));
    let folder = tempfile::tempdir().unwrap();
    let location = folder.path().join("out.jsonl");
    let second = attach(attach(frame(1), points), tracks);
    write(&location, [frame(0), second]);

    let text = fs::read_to_string(location).unwrap();
    let parse = |line| serde_json::from_str(line).unwrap();
    let lines: Vec<serde_json::Value> = text.lines().map(parse).collect();
    let point = json!({"id": 7, "x": 1.5, "y": 2.5, "dx": -1.0, "dy": 0.25, "error": 3.0});
    let object = json!({"id": 3, "x": 1.0, "y": 2.0, "width": 3.0, "height": 4.0,
        "vx": 5.0, "vy": 6.0, "age": 0.5, "distance": null, "state": "moving"});
    let expected = [
        json!({"frame": 0, "pts": 0, "points": [], "objects": []}),
        json!({"frame": 1, "pts": 40_000_000, "points": [point], "objects": [object]}),
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_record_that_lacks_fields_of_its_first_version_is_refused() {
    for (name, bytes) in [("GstOclPointsMeta", 20), ("GstOclTracksMeta", 32)] {
        let fields = meta(name)
            .field("count", 1)
            .field("record-size", bytes)
            .field("data", data(&[0_u8; 128]));
        let buffer = attach(frame(0), fields);
        assert!(
            !write_as("jsonl", Path::new("/dev/null"), [buffer]),
            "{name}"
        );
    }
}

#[test]
fn every_failure_names_its_cause() {
    let run = |settings: &str| {
        support::run(&format!(
            "videotestsrc num-buffers=3 ! oclmetasink {settings}"
        ))
    };
    assert_eq!(run("location=/dev/null"), Ok(()));
    for (settings, cause) in [
        ("", "no location"),
        ("location=/no/such/flow.bin", "or set format"),
        ("location=/no/such/%d.jsonl", "/no/such/0.jsonl"),
        ("location=/dev/full format=jsonl", "cannot write /dev/full"),
        ("location=/dev/null format=flo", "put oclflow"),
        ("location=/dev/null format=png", "put oclstereo"),
        ("location=/dev/null format=jsonl", "no crop or flip"),
    ] {
        let error = run(settings).unwrap_err();
        assert!(error.contains(cause), "{settings}: {error}");
    }
}

#[test]
fn does_not_wait_for_the_clock() {
    support::init();
    let sink = gst::ElementFactory::make("oclmetasink").build().unwrap();
    assert!(!sink.property::<bool>("sync"));
}
