//! `oclrules`, fed with tracks that are attached as an application would.

use std::fs;

use gst::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{self, FRAME_TIME, attach, data};

const WIDTH: usize = 320;
const HEIGHT: usize = 200;
const YARD: &str = "[cameras.yard]\nlines.gate = { from = [0.5, 1], to = [0.5, 0] }\n\
    zones.porch.polygon = [[0.6, 0.1], [0.9, 0.1], [0.9, 0.95], [0.6, 0.95]]\n";
/// After so many frames the walker has crossed the gate, and stands in the porch.
const WALK: u64 = 40;

fn site(config: &str) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("site.toml");
    fs::write(
        &path,
        format!("\u{feff}state-dir = '.'\r\nnode = 'box'\r\n{config}"),
    )
    .unwrap();
    (
        folder,
        format!("oclrules name=rules config={}", path.display()),
    )
}

struct Rig {
    harness: gst_check::Harness,
    bus: gst::Bus,
}

impl Rig {
    fn new(line: &str) -> Self {
        let (harness, bus) = (support::harness(line, WIDTH, HEIGHT), gst::Bus::new());
        harness.element().unwrap().set_bus(Some(&bus));
        Self { harness, bus }
    }

    fn walk(&mut self) -> Vec<gst::Buffer> {
        self.walk_from(60.0)
    }

    fn walk_from(&mut self, left: f32) -> Vec<gst::Buffer> {
        for index in 0..WALK {
            let (x, age) = (left + 4.0 * index as f32, 1.0 + index as f32 / 25.0);
            let track = [
                f32::from_bits(7),
                x,
                100.0,
                20.0,
                60.0,
                100.0,
                0.0,
                age,
                f32::NAN,
            ];
            let tracks = support::meta_of_frame("GstOclTracksMeta", WIDTH, HEIGHT)
                .field("count", 1)
                .field("record-size", 36)
                .field("data", data(&track));
            let frame = support::grey_frame(&[100; WIDTH * HEIGHT], WIDTH, index);
            self.harness.push(attach(frame, tracks)).unwrap();
        }
        std::iter::from_fn(|| self.harness.try_pull()).collect()
    }

    fn posted(&self) -> Vec<Value> {
        let messages = self.bus.iter_filtered(&[gst::MessageType::Element]);
        Vec::from_iter(messages.map(|message| {
            let fields = message.structure().unwrap();
            assert_eq!(fields.name(), "oclrules-event");
            let event: Value = serde_json::from_str(fields.get("json").unwrap()).unwrap();
            assert_eq!(event["type"], fields.get::<&str>("type").unwrap());
            event
        }))
    }
}

fn field(buffer: &gst::Buffer, name: &str) -> Value {
    let meta = support::meta(buffer, "GstOclEventsMeta").unwrap();
    serde_json::from_str(meta.get(name).unwrap()).unwrap()
}

fn kinds(events: &[Value]) -> String {
    Vec::from_iter(events.iter().map(|it| it["type"].as_str().unwrap())).join(" ")
}

#[test]
fn events_are_in_the_meta_and_on_the_bus_and_a_seek_ends_them() {
    let (_folder, rules) = site(YARD);
    let mut rig = Rig::new(&format!("{rules} start=2026-12-25T17:00:00+01:00"));
    let (frames, posted) = (rig.walk(), rig.posted());
    let attached = frames.iter().map(|it| field(it, "events"));
    assert_eq!(
        Vec::from_iter(attached.flat_map(|it| it.as_array().unwrap().clone())),
        posted
    );
    assert_eq!(
        kinds(&posted),
        "motion_start track_start visit_start line_cross visit_update zone_enter"
    );
    let crossing = &posted[3];
    let millis = (FRAME_TIME * crossing["frame"].as_u64().unwrap()).mseconds();
    assert!((900..1200).contains(&millis), "{crossing}");
    assert_eq!(
        crossing["time"],
        format!("2026-12-25T16:00:0{:.3}Z", millis as f64 / 1e3)
    );
    assert_eq!(
        json!([
            crossing["node"],
            crossing["camera"],
            crossing["seq"],
            crossing["track"]["id"]
        ]),
        json!(["box", "yard", 4, 1])
    );
    let counts = |crossings| json!({"lines": {"gate": {"left_to_right": crossings, "right_to_left": 0}}, "zones": {"porch": 1}});
    assert_eq!(field(frames.last().unwrap(), "counts"), counts(1));

    let segment = gst::FormattedSegment::<gst::ClockTime>::new();
    assert!(rig.harness.push_event(gst::event::Segment::new(&segment)));
    assert_eq!(
        kinds(&rig.posted()),
        "zone_exit track_end motion_end visit_end"
    );

    let bin: gst::Bin = rig.harness.element().and_downcast().unwrap();
    bin.by_name("rules").unwrap().set_property("armed", false);
    assert_eq!(field(rig.walk().last().unwrap(), "counts"), counts(2));
    assert_eq!(kinds(&rig.posted()), "");
}

#[test]
fn a_track_with_no_origin_or_no_place_has_crossed_nothing() {
    let (_folder, rules) = site(YARD);
    for (left, has_track) in [(180.0, true), (f32::NAN, false)] {
        let mut rig = Rig::new(&rules);
        rig.walk_from(left);
        let kinds = kinds(&rig.posted());
        assert_eq!(kinds.contains("track_start"), has_track, "{kinds}");
        assert!(!kinds.contains("line_cross"), "{kinds}");
    }
}

#[test]
fn files_get_every_event_and_the_last_ends_too() {
    let (folder, rules) = site(YARD);
    let path = folder.path().join("out");
    for format in ["jsonl", "events"] {
        let sink = format!("oclmetasink format={format} location={}", path.display());
        let mut rig = Rig::new(&format!("{rules} ! {sink}"));
        rig.walk();
        assert!(rig.harness.push_event(gst::event::Eos::new()));
        let text = fs::read_to_string(&path).unwrap();
        let lines = text
            .lines()
            .map(|it| serde_json::from_str::<Value>(it).unwrap());
        let written = lines.flat_map(|line| match format {
            "jsonl" => line["events"].as_array().unwrap().clone(),
            _ => vec![line],
        });
        let posted = rig.posted();
        assert_eq!(Vec::from_iter(written), posted);
        assert!(kinds(&posted).ends_with("track_end motion_end visit_end"));
    }
}

#[test]
fn what_was_drawn_on_the_page_applies_and_no_secret_is_read() {
    let (folder, rules) =
        site("[cameras.yard]\nuri = 'rtsp://127.0.0.1:1'\npassword-file = 'none'");
    let camera = json!({"name": "drive", "lines": {"drawn": {"from": [0.5, 0], "to": [0.5, 1]}}});
    let overlay = json!({"version": 1, "patch": {"cameras": {"yard": camera}}});
    fs::write(folder.path().join("overlay.json"), overlay.to_string()).unwrap();
    let frames = Rig::new(&format!("{rules} camera=drive")).walk();
    let counts = field(frames.last().unwrap(), "counts");
    assert_eq!(counts["lines"]["drawn"]["right_to_left"], 1);
}

#[test]
fn the_drawing_is_shown_on_a_picture_that_was_scaled_since() {
    let (_folder, rules) = site(YARD);
    let line = "videoscale ! video/x-raw,width=640,height=400 ! oclvisualize \
        ! capsfilter caps=video/x-raw,format=RGBx";
    let frames = Rig::new(&format!("{rules} ! {line}")).walk();
    let colour = |frame: u64, x: usize, y: usize| {
        frames[frame as usize].map_readable().unwrap()[(y * 640 + x) * 4..][..3].to_vec()
    };
    assert_eq!(colour(0, 320, 380), [255, 214, 0], "the line");
    assert_eq!(colour(0, 576, 100), [64, 196, 255], "the empty zone");
    assert_eq!(colour(WALK - 1, 576, 100), [255, 82, 82], "the busy zone");
    assert_eq!(colour(0, 120, 250), [0, 230, 117], "the track");
}

#[test]
fn wrong_set_ups_are_errors_that_name_the_cure() {
    let fails = |elements: &str, frames: u32, words: &str| {
        let source = format!("videotestsrc num-buffers={frames} ! video/x-raw,width=16,height=16");
        let error = support::run(&format!("{source} ! {elements} ! fakesink")).unwrap_err();
        assert!(error.contains(words), "{elements}: {error}");
    };
    fails("oclrules", 1, "has no config");
    fails(
        "oclrules config=/no/such.toml",
        1,
        "/no/such.toml: cannot read it",
    );
    let obstacle =
        "zones.ahead = { polygon = [[0, 0], [1, 0], [1, 1]], obstacle = true, farthest = 2 }";
    for (config, properties, frames, words) in [
        ("[cameras.a]\n[cameras.b]", "", 1, r#"["a", "b"]"#),
        ("", "", 1, "has no camera"),
        (YARD, "camera=shop", 1, r#"["yard"]"#),
        (YARD, "start=noon", 1, "start must be a time"),
        ("[cameras.a]\ncooldwn = '1s'", "", 1, "cooldwn"),
        ("[cameras.a]\nmax-size = 7", "", 1, "cameras.a.max-size"),
        (YARD, "", 3, "put oclmotion before it"),
        (YARD, "", 1 << 30, "put oclmotion before it"),
        (
            &format!("[cameras.a]\n{obstacle}"),
            "",
            3,
            "put oclstereo with a calibration",
        ),
    ] {
        let (_folder, rules) = site(config);
        fails(&format!("{rules} {properties}"), frames, words);
    }
}
