//! `oclstereo`: what it attaches, and the frames that it takes.

mod calibrated;
mod pairing;

use gst::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

use crate::support::texture::{render, texture};
use crate::support::{grey_frame, harness, init, meta, run, values, video_info};

const DISPARITY: &str = "GstOclDisparityMeta";
const WIDTH: usize = 96;
const HEIGHT: usize = 50;
const PATIENCE: gst::ClockTime = gst::ClockTime::from_seconds(120);

/// A wall as the left camera sees it, or as a right one does that finds it at this disparity.
fn wall(disparity_px: usize) -> Vec<u8> {
    render(WIDTH, HEIGHT, |x, y| texture(1, x + disparity_px as f32, y))
}

fn disparities(buffer: &gst::Buffer) -> Option<Vec<f32>> {
    Some(values(&meta(buffer, DISPARITY)?, "data"))
}

fn median(mut values: Vec<f32>) -> f32 {
    values.sort_by(f32::total_cmp);
    values[values.len() / 2]
}

/// The disparity of the wall, if the buffer has one.
fn wall_px(buffer: &gst::Buffer) -> Option<usize> {
    disparities(buffer).map(|values| median(values).round() as usize)
}

/// `oclstereo` between two `appsrc` and an `appsink`.
struct Rig {
    pipeline: gst::Pipeline,
    left: gst_app::AppSrc,
    right: gst_app::AppSrc,
    sink: gst_app::AppSink,
}

impl Rig {
    fn new(properties: &str, infos: [&VideoInfo; 2], is_live: bool) -> Self {
        let line = format!(
            "oclstereo name=stereo {properties} ! appsink name=sink sync=false async=false \
             appsrc name=left format=time is-live={is_live} ! stereo.sink_left \
             appsrc name=right format=time is-live={is_live} ! stereo.sink_right"
        );
        let pipeline: gst::Pipeline = gst::parse::launch(&line).unwrap().downcast().unwrap();
        let [left, right] = [("left", infos[0]), ("right", infos[1])].map(|(name, info)| {
            let source: gst_app::AppSrc = pipeline.by_name(name).and_downcast().unwrap();
            source.set_caps(Some(&info.to_caps().unwrap()));
            source
        });
        let sink = pipeline.by_name("sink").and_downcast().unwrap();
        let _ = pipeline.set_state(gst::State::Playing);
        Self {
            pipeline,
            left,
            right,
            sink,
        }
    }

    fn grey(properties: &str, is_live: bool) -> Self {
        let info = video_info(VideoFormat::Gray8, WIDTH, HEIGHT);
        Self::new(properties, [&info; 2], is_live)
    }

    fn push(&self, [left, right]: [gst::Buffer; 2]) {
        let _ = (self.left.push_buffer(left), self.right.push_buffer(right));
    }

    fn pull(&self) -> gst::Buffer {
        let sample = self.sink.try_pull_sample(PATIENCE).expect("a frame comes");
        sample.buffer_owned().unwrap()
    }

    /// What comes until the stream ends.
    fn rest(&self) -> Vec<gst::Buffer> {
        let samples = std::iter::from_fn(|| self.sink.try_pull_sample(PATIENCE));
        let buffers = samples.filter_map(|sample| sample.buffer_owned()).collect();
        assert!(self.sink.is_eos(), "the stream does not end");
        buffers
    }

    /// Waits for an error or a warning with these words.
    #[track_caller]
    fn expect_message(&self, words: &str) {
        let bus = self.pipeline.bus().unwrap();
        let has_words = |message: gst::Message| match message.view() {
            gst::MessageView::Error(error) => error.error().to_string().contains(words),
            gst::MessageView::Warning(warning) => warning.error().to_string().contains(words),
            _ => false,
        };
        assert!(bus.iter_timed(PATIENCE).any(has_words), "no {words:?}");
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.pipeline.set_state(gst::State::Null).unwrap();
    }
}

fn pair(disparity_px: usize, index: u64) -> [gst::Buffer; 2] {
    [0, disparity_px].map(|px| grey_frame(&wall(px), WIDTH, index))
}

#[test]
fn the_left_view_goes_on_uncopied_with_absolute_disparities() {
    for algorithm in ["auto", "csbp"] {
        let properties = format!("algorithm={algorithm} min-disparity=5 disparities=20");
        let (rig, views) = (Rig::grey(&properties, false), pair(9, 3));
        rig.push(views.clone());
        let result = rig.pull();
        let memory = |buffer: &gst::Buffer| (buffer.pts(), buffer.peek_memory(0).as_ptr());
        assert_eq!(memory(&result), memory(&views[0]));
        assert_eq!(wall_px(&result), Some(9));

        let fields = meta(&result, DISPARITY).unwrap();
        let names = ["frame-width", "frame-height", "width", "height"];
        let sizes = names.map(|name| fields.get::<i32>(name).unwrap() as usize);
        assert_eq!(sizes, [WIDTH, HEIGHT, WIDTH, HEIGHT]);
        assert_eq!(values::<u8>(&fields, "confidence").len(), WIDTH * HEIGHT);
        assert!(!fields.has_field("focal-length"));
    }
}

#[test]
fn packed_frames_give_what_separate_views_give() {
    let rig = Rig::grey("", false);
    rig.push(pair(6, 0));
    let expected = disparities(&rig.pull());
    let (left, right) = (wall(0), wall(6));
    let rows = left.chunks(WIDTH).zip(right.chunks(WIDTH));
    let beside = Vec::from_iter(rows.flat_map(|(left, right)| [left, right].concat()));
    let stacked = [&left[..], &right[..]].concat();
    for (layout, pixels, width) in [
        ("side-by-side", beside, 2 * WIDTH),
        ("top-bottom", stacked, WIDTH),
    ] {
        let line = format!(
            "identity ! oclstereo layout={layout} ! capsfilter caps=video/x-raw,width={WIDTH},height={HEIGHT}"
        );
        let frame = grey_frame(&pixels, width, 0);
        let mut grey = harness(&line, width, pixels.len() / width);
        let result = grey.push_and_pull(frame.clone()).unwrap();
        assert!(*result.map_readable().unwrap() == left && disparities(&result) == expected);

        for format in ["NV12", "I420", "YUY2", "P010_10LE", "BGR"] {
            let line = format!(
                "videoconvert dither=none ! video/x-raw,format={format} ! {line} \
                 ! videoconvert dither=none ! capsfilter caps=video/x-raw,format=GRAY8"
            );
            let mut coloured = harness(&line, width, pixels.len() / width);
            let result = coloured.push_and_pull(frame.clone()).unwrap();
            assert_eq!(wall_px(&result), Some(6), "{layout} {format}");
            let passed = result.map_readable().unwrap();
            assert!(passed.iter().zip(&left).all(|(a, b)| a.abs_diff(*b) <= 2));
        }
    }
}

#[test]
fn the_absolute_cost_sees_a_pattern_that_is_only_in_the_colour() {
    let info = video_info(VideoFormat::Rgbx, WIDTH, HEIGHT);
    let view = |disparity_px| {
        let pixel = |grey: u8| [grey, 200 - (f32::from(grey) * 0.299 / 0.587) as u8, 50, 0];
        gst::Buffer::from_mut_slice(Vec::from_iter(
            wall(disparity_px).into_iter().flat_map(pixel),
        ))
    };
    let properties = "algorithm=csbp cost=absolute message-type=f32";
    let rig = Rig::new(properties, [&info; 2], false);
    rig.push([0, 7].map(view));
    assert_eq!(wall_px(&rig.pull()), Some(7));
}

#[test]
fn one_still_pair_gives_one_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display();
    for (name, disparity_px) in [("left", 0), ("right", 8)] {
        let picture = image::GrayImage::from_raw(WIDTH as u32, HEIGHT as u32, wall(disparity_px));
        picture.unwrap().save(format!("{path}/{name}.png")).unwrap();
    }
    run(&format!(
        "oclstereo name=s ! oclmetasink location={path}/%d.png \
         filesrc location={path}/left.png ! decodebin ! videoconvert ! s.sink_left \
         filesrc location={path}/right.png ! decodebin ! videoconvert ! s.sink_right"
    ))
    .unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    let written = image::open(format!("{path}/0.png")).unwrap().into_luma16();
    let found = median(Vec::from_iter(
        written.iter().map(|&v| f32::from(v) / 256.0),
    ));
    assert!((found - 8.0).abs() < 0.1, "{found}");
}

#[test]
fn the_views_may_differ_in_format_and_change_their_size_together() {
    let rig = Rig::grey("", false);
    rig.push(pair(4, 0));
    assert_eq!(wall_px(&rig.pull()), Some(4));
    for (source, format) in [(&rig.left, "GRAY8"), (&rig.right, "NV12")] {
        let info = video_info(VideoFormat::from_string(format), WIDTH, 32);
        source.set_caps(Some(&info.to_caps().unwrap()));
    }
    rig.push(pair(5, 1));
    let result = rig.pull();
    assert_eq!(wall_px(&result), Some(5));
    assert_eq!(disparities(&result).unwrap().len(), WIDTH * 32);
}

#[test]
fn both_views_can_be_written_straight_to_the_device() {
    init();
    let line = "videotestsrc num-buffers=3 pattern=snow ! video/x-raw,width=96,height=48";
    let downloaded = |between: &str| {
        let line = format!(
            "oclstereo name=s ! appsink name=sink sync=false \
             {line} ! {between} ! s.sink_left {line} ! {between} name=right ! s.sink_right"
        );
        let pipeline: gst::Pipeline = gst::parse::launch(&line).unwrap().downcast().unwrap();
        let is_on_device = |buffer: &gst::BufferRef| buffer.peek_memory(0).is_type("OpenCLMemory");
        let (sender, rights) = std::sync::mpsc::channel();
        let right = pipeline.by_name("right").unwrap().static_pad("src");
        right
            .unwrap()
            .add_probe(gst::PadProbeType::BUFFER, move |_, probed| {
                let _ = sender.send(is_on_device(probed.buffer().unwrap()));
                gst::PadProbeReturn::Ok
            });
        let sink: gst_app::AppSink = pipeline.by_name("sink").and_downcast().unwrap();
        pipeline.set_state(gst::State::Playing).unwrap();
        let result = sink
            .try_pull_sample(PATIENCE)
            .unwrap()
            .buffer_owned()
            .unwrap();
        let found = (
            is_on_device(&result),
            rights.recv().unwrap(),
            disparities(&result),
        );
        pipeline.set_state(gst::State::Null).unwrap();
        found
    };
    let (direct, copied) = (
        downloaded("identity"),
        downloaded("identity drop-allocation=true"),
    );
    assert_eq!(
        (direct.0, direct.1, copied.0, copied.1),
        (true, true, false, false)
    );
    assert!(direct.2.is_some() && direct.2 == copied.2);
}

#[test]
fn wrong_set_ups_are_errors_that_name_the_cure() {
    let source = |size: &str| format!("videotestsrc num-buffers=2 ! video/x-raw,{size}");
    let (small, large) = (source("width=64,height=48"), source("width=80,height=48"));
    let both = |right: &str| format!("{small} ! s.sink_left {right} ! s.sink_right");
    let odd = format!("{} ! s.sink_left", source("width=65,height=48"));
    for (properties, sources, words) in [
        ("", both(&large), "64x48 and the right view 80x48"),
        ("", format!("{small} ! s.sink_left"), "link sink_right"),
        ("layout=top-bottom", both(&small), "remove sink_right"),
        ("layout=side-by-side", odd, "a width of 65"),
        ("calibration=/no/such.yml", both(&small), "/no/such.yml"),
    ] {
        let line = format!("oclstereo name=s {properties} ! fakesink {sources}");
        let error = run(&line).unwrap_err();
        assert!(error.contains(words), "{properties}: {error}");
    }
}

#[test]
fn swapped_views_get_a_warning() {
    init();
    let rig = Rig::grey("", false);
    let [left, right] = pair(9, 0);
    rig.push([right, left]);
    rig.expect_message("seem to be swapped");
}
