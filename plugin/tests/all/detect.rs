//! `ocldetect`, with models whose answers are known.

use gst::prelude::*;
use gst_video::{VideoConverter, VideoFormat, VideoFrameRef, VideoInfo, VideoRegionOfInterestMeta};
use tempfile::{NamedTempFile, TempDir};

use crate::support::onnx::{Graph, dark_figure_model};
use crate::support::texture::{render, texture};
use crate::support::{self, grey_frame, harness, meta, values};

const DETECTIONS: &str = "GstOclDetectionsMeta";
const WIDTH: usize = 320;
const HEIGHT: usize = 96;

pub fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

pub fn element(model: &NamedTempFile, properties: &str) -> String {
    format!("ocldetect model={} {properties}", model.path().display())
}

/// A dark figure of 24x60 pixels, if `left` is within the frame.
fn frame(left: f32, index: u64) -> gst::Buffer {
    let pixels = render(WIDTH, HEIGHT, |x, y| {
        match (left..left + 24.0).contains(&x) && (20.0..80.0).contains(&y) {
            true => 30.0 + texture(1, x - left, y) / 5.0,
            false => 130.0 + texture(2, x, y) / 3.0,
        }
    });
    grey_frame(&pixels, WIDTH, index)
}

fn looks(line: &str, frames: impl Iterator<Item = gst::Buffer>) -> Vec<bool> {
    let mut harness = harness(line, WIDTH, HEIGHT);
    let results = frames.map(|frame| harness.push_and_pull(frame).unwrap());
    results.map(|it| meta(&it, DETECTIONS).is_some()).collect()
}

#[test]
fn an_object_is_a_record_and_a_region_and_an_empty_look_is_said() {
    let model = file(dark_figure_model());
    let mut harness = harness(&element(&model, "classes=\"Cat, PERSON\""), WIDTH, HEIGHT);
    let result = harness.push_and_pull(frame(100.0, 0)).unwrap();
    let fields = meta(&result, DETECTIONS).unwrap();
    assert_eq!(
        ["count", "record-size"].map(|it| fields.get(it)),
        [Ok(1), Ok(52)]
    );
    let record = values::<f32>(&fields, "data");
    assert!(values::<u8>(&fields, "data")[20..].starts_with(b"person\0"));
    assert!(
        (record[0] - 100.0).abs() <= 4.0 && (record[1] - 20.0).abs() <= 6.0,
        "{record:?}"
    );

    let regions = Vec::from_iter(result.iter_meta::<VideoRegionOfInterestMeta>());
    let [region] = &regions[..] else {
        panic!("{regions:?}")
    };
    let place = (record[0].round() as u32, record[1].round() as u32, 24, 60);
    assert_eq!((region.roi_type(), region.rect()), ("person", place));
    let confidence = region.param("detection").unwrap().get("confidence");
    assert_eq!(confidence, Ok(f64::from(record[4])));

    let empty = harness.push_and_pull(frame(-50.0, 1)).unwrap();
    assert_eq!(meta(&empty, DETECTIONS).unwrap().get("count"), Ok(0));
}

#[test]
fn looks_keep_their_interval_and_yield_to_a_late_sink() {
    let model = file(dark_figure_model());
    let frames = || (0..7).map(|index| frame(100.0, index));
    let every_third = [true, false, false, true, false, false, true];
    assert_eq!(
        looks(&element(&model, "interval=0.12"), frames()),
        every_third
    );

    let mut harness = harness(&element(&model, ""), WIDTH, HEIGHT);
    let looks = [(0, 0), (1, 1), (24, 1), (25, 1), (26, -1)].map(|(index, lateness)| {
        let qos = gst::event::Qos::new(gst::QOSType::Underflow, 1.0, lateness, None);
        harness.push_upstream_event(qos);
        let result = harness.push_and_pull(frame(100.0, index)).unwrap();
        meta(&result, DETECTIONS).is_some()
    });
    assert_eq!(looks, [true, false, false, true, true]);
}

#[test]
fn before_oclmotion_only_a_scene_that_moves_is_looked_at() {
    const STILL: u64 = 30;
    let model = file(dark_figure_model());
    let flow = "oclflow quality=fast skip-still=true anchor=current grid=4";
    let line = format!("{flow} ! {} ! oclmotion", element(&model, ""));
    let left = |index: u64| 4.0 * index.saturating_sub(STILL) as f32 - 24.0;
    let looked = looks(
        &line,
        (0..STILL + 60).map(|index| frame(left(index), index)),
    );
    let count = |looked: &[bool]| looked.iter().filter(|&&looked| looked).count();
    let (still, moving) = looked.split_at(STILL as usize);
    assert!(still[0] && count(still) == 1, "{still:?}");
    assert!((3..30).contains(&count(moving)), "{moving:?}");
}

/// Its one box has the first pixel's blue and green in its centre, and the red in its width.
pub fn colour_probe() -> Vec<u8> {
    let (mut graph, input) = Graph::new([32; 2], [0; 2], |_, _, _| 0.0);
    let mut levels = graph.focus(&input);
    let pick = |factor: f32| move |output, of, _| factor * f32::from(u8::from(output == of));
    for _ in 0..4 {
        let sums = graph.conv(&levels, [1, 2, 1], &[0.0; 3], pick(1.0));
        levels = graph.relu(&sums);
    }
    let boxes = graph.conv(
        &levels,
        [1; 3],
        &[0.25, 0.25, -2.0, -2.0],
        pick(1.0 / 512.0),
    );
    let [objectness, classes] =
        [1, 80].map(|count| graph.conv(&levels, [1; 3], &vec![4.0; count], pick(0.0)));
    let head = graph.head(&boxes, &objectness, &classes);
    graph.finish(&[&head])
}

#[test]
fn the_model_sees_the_same_colours_in_every_format() {
    let model = file(colour_probe());
    let bgr = support::video_info(VideoFormat::Bgrx, 64, 62);
    let picture = gst::Buffer::from_slice([20_u8, 120, 235, 0].repeat(64 * 62));
    let formats = gst::ElementFactory::make("ocldetect")
        .build()
        .unwrap()
        .static_pad("sink")
        .unwrap();
    let formats: gst::List = formats
        .pad_template_caps()
        .structure(0)
        .unwrap()
        .get("format")
        .unwrap();
    for format in formats
        .iter()
        .map(|it| VideoFormat::from_string(it.get().unwrap()))
    {
        let default = support::video_info(format, 64, 62);
        // BT.709, and BT.601 at full range as in a JPEG.
        let others = ["bt709", "1:4:0:0"]
            .into_iter()
            .filter(|_| default.is_yuv())
            .map(|name| {
                let builder = VideoInfo::builder(format, 64, 62).fps((25, 1));
                builder.colorimetry(&name.parse().unwrap()).build().unwrap()
            });
        for info in others.chain([default.clone()]) {
            let mut buffer = gst::Buffer::with_size(info.size()).unwrap();
            VideoConverter::new(&bgr, &info, None).unwrap().frame_ref(
                &VideoFrameRef::from_buffer_ref_readable(picture.as_ref(), &bgr).unwrap(),
                &mut VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &info).unwrap(),
            );
            let mut harness = gst_check::Harness::new_parse(&element(&model, ""));
            harness.set_src_caps(info.to_caps().unwrap());
            let fields = meta(&harness.push_and_pull(buffer).unwrap(), DETECTIONS).unwrap();
            let &[x, y, width, height, ..] = &values::<f32>(&fields, "data")[..] else {
                panic!("{fields}")
            };
            let [blue, green] = [x + width / 2.0, y + height / 2.0].map(|at| at / 64.0 - 0.25);
            let seen = [blue, green, (width / 64.0).ln() + 2.0].map(|share| share * 512.0);
            let truth = if info.is_gray() {
                [143.0; 3]
            } else {
                [20.0, 120.0, 235.0]
            };
            // The converter rounds down, by up to 3.5 levels. The wrong matrix would cost 12.
            let is_right = seen
                .iter()
                .zip(truth)
                .all(|(seen, truth)| (seen - truth).abs() < 4.0);
            assert!(is_right, "{format} {}: {seen:?}", info.colorimetry());
        }
    }
}

#[test]
fn labels_are_read_as_people_save_them_and_reach_jsonl() {
    let (model, folder) = (file(dark_figure_model()), TempDir::new().unwrap());
    let others = String::from_iter((1..80).map(|class| format!("class {class}\r\n")));
    let labels = file(format!("\u{feff}Fußgänger \r\n{others}\r\n"));
    let properties = format!(
        "labels={} classes=fußgänger interval=1",
        labels.path().display()
    );
    let location = folder.path().join("out.jsonl");
    let line = format!(
        "{} ! oclmetasink location={}",
        element(&model, &properties),
        location.display()
    );
    let mut harness = harness(&line, WIDTH, HEIGHT);
    (0..2).for_each(|index| _ = harness.push(frame(100.0, index)).unwrap());
    harness.push_event(gst::event::Eos::new());
    let text = std::fs::read_to_string(location).unwrap();
    let lines = Vec::from_iter(
        text.lines()
            .map(|it| it.parse::<serde_json::Value>().unwrap()),
    );
    assert_eq!(lines[0]["detections"][0]["label"], "Fußgänger", "{text}");
    assert!(lines[1].get("detections").is_none(), "{text}");
}

#[test]
fn a_setting_that_cannot_work_is_refused_with_its_cause() {
    let (model, text, few) = (file(dark_figure_model()), file("<html>"), file("a\nb\n"));
    let with_labels = element(&model, &format!("labels={}", few.path().display()));
    for (element, words) in [
        ("ocldetect".to_owned(), "needs a model"),
        (
            "ocldetect model=/no/such.onnx".to_owned(),
            "/no/such.onnx: cannot read it",
        ),
        (element(&text, ""), "damaged, or not an ONNX file"),
        (
            element(&model, "classes=person,persons"),
            "no class \"persons\"; it has person, bicycle",
        ),
        (with_labels, "it has 2 names, and the model 80 classes"),
    ] {
        let refusal = support::run(&format!(
            "videotestsrc num-buffers=1 ! {element} ! fakesink"
        ));
        assert!(
            refusal.as_ref().is_err_and(|it| it.contains(words)),
            "{refusal:?}"
        );
    }
}

#[test]
fn a_second_element_takes_no_second_copy_of_the_model() {
    let model = file(dark_figure_model());
    let device = flowsentry_kernels::Device::open("auto").unwrap();
    let mut harnesses = Vec::new();
    let [first, second] = [0; 2].map(|index| {
        let before = device.take_usage().unwrap().memory_bytes;
        let mut harness = harness(&element(&model, ""), WIDTH, HEIGHT);
        harness.push_and_pull(frame(100.0, index)).unwrap();
        harnesses.push(harness);
        device.take_usage().unwrap().memory_bytes - before
    });
    assert!(second * 4 < first, "{first} and {second} bytes");
}
