//! Which frames make a pair. Each right frame shows the wall at a disparity of its own, so a
//! result tells which one was taken.

use gst::ClockTime;
use gst::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

use super::{HEIGHT, PATIENCE, Rig, WIDTH, wall, wall_px};
use crate::support::grey_frame;

fn frame(disparity_px: usize, time: ClockTime) -> gst::Buffer {
    let mut buffer = grey_frame(&wall(disparity_px), WIDTH, 0);
    buffer.make_mut().set_pts(time);
    buffer
}

/// For each left frame of two files with these times, the number of its right frame.
fn partners(properties: &str, left_ms: &[u64], right_ms: &[u64]) -> Vec<Option<usize>> {
    partners_in(Rig::grey(properties, false), left_ms, right_ms)
}

fn partners_in(rig: Rig, left_ms: &[u64], right_ms: &[u64]) -> Vec<Option<usize>> {
    for &ms in left_ms {
        rig.left.push_buffer(frame(0, ms.mseconds())).unwrap();
    }
    rig.left.end_of_stream().unwrap();
    for (number, &ms) in right_ms.iter().enumerate() {
        // The stream ends with the left side.
        let _ = rig.right.push_buffer(frame(2 + number, ms.mseconds()));
    }
    let _ = rig.right.end_of_stream();
    let results = rig.rest();
    let times = results
        .iter()
        .map(|result| result.pts().unwrap().mseconds());
    assert_eq!(Vec::from_iter(times), left_ms);
    Vec::from_iter(results.iter().map(|result| Some(wall_px(result)? - 2)))
}

#[test]
fn files_pair_by_time_and_no_left_frame_is_lost() {
    let left = [80, 120, 160, 200];
    for (what, right, expected) in [
        ("jitter", &[75, 130, 143, 215][..], [0, 1, 2, 3].map(Some)),
        ("early", &[0, 40, 80, 120, 160, 200], [2, 3, 4, 5].map(Some)),
        ("longer", &[80, 120, 160, 200, 240], [0, 1, 2, 3].map(Some)),
        ("late", &[160, 200], [None, None, Some(0), Some(1)]),
        ("drops", &[80, 200], [Some(0), None, None, Some(1)]),
        ("ends", &[80, 120], [Some(0), Some(1), None, None]),
        ("empty", &[], [None; 4]),
    ] {
        assert_eq!(partners("", &left, right), expected, "{what}");
    }
    assert_eq!(partners("", &[0, 120], &[0, 40, 80, 120]), [0, 3].map(Some));
    assert_eq!(partners("", &[], &[0, 40]), []);
}

#[test]
fn max_skew_narrows_or_widens_the_pairing_and_the_nearest_frame_wins() {
    let left = [40, 80, 120];
    let strict = partners("max-skew=5000000", &left, &[44, 70, 120]);
    assert_eq!(strict, [Some(0), None, Some(2)]);
    let loose = partners("max-skew=100000000", &left, &[30, 140]);
    assert_eq!(loose, [0, 0, 1].map(Some));
    let info = |rate| {
        VideoInfo::builder(VideoFormat::Gray8, WIDTH as u32, HEIGHT as u32)
            .fps((rate, 1))
            .build()
            .unwrap()
    };
    let faster_right = Rig::new("", [&info(25), &info(90)], false);
    let dense = partners_in(faster_right, &[40, 80], &[22, 31, 41, 55, 66, 79, 90]);
    assert_eq!(dense, [2, 5].map(Some));
}

#[test]
fn views_that_never_meet_are_worth_a_warning() {
    let rig = Rig::grey("", false);
    rig.push([frame(0, ClockTime::ZERO), frame(3, 5.seconds())]);
    rig.left.end_of_stream().unwrap();
    rig.expect_message("raise max-skew");
}

#[test]
fn a_live_right_side_may_stall_come_back_and_end() {
    let rig = Rig::grey("", true);
    rig.pipeline.state(PATIENCE).0.unwrap();
    let mut last = ClockTime::ZERO;
    let mut step = |right_px: Option<usize>| {
        last = (last + 40.mseconds()).max(rig.pipeline.current_running_time().unwrap());
        // The right frame is sent first, so that a slow machine cannot make it late.
        if let Some(disparity_px) = right_px {
            rig.right.push_buffer(frame(disparity_px, last)).unwrap();
            while rig.right.current_level_bytes() > 0 {
                std::thread::yield_now();
            }
        }
        rig.left.push_buffer(frame(0, last)).unwrap();
        assert_eq!(wall_px(&rig.pull()), right_px);
    };
    for right_px in [None, Some(3), Some(4), None, None, Some(5)] {
        step(right_px);
    }
    rig.right.end_of_stream().unwrap();
    step(None);
    rig.left.end_of_stream().unwrap();
    assert!(rig.rest().is_empty());
}

#[test]
fn a_live_stream_ends_with_its_left_side_though_the_right_is_silent() {
    let rig = Rig::grey("", true);
    rig.left.push_buffer(frame(0, ClockTime::ZERO)).unwrap();
    rig.left.end_of_stream().unwrap();
    assert_eq!(rig.rest().len(), 1);
}

#[test]
fn a_live_left_side_that_starts_late_finds_its_partner() {
    let rig = Rig::grey("", true);
    rig.pipeline.state(PATIENCE).0.unwrap();
    let start = rig.pipeline.current_running_time().unwrap();
    for number in 0..10 {
        let time = start + (40 * number as u64).mseconds();
        rig.right.push_buffer(frame(2 + number, time)).unwrap();
    }
    rig.left
        .push_buffer(frame(0, start + 360.mseconds()))
        .unwrap();
    assert_eq!(wall_px(&rig.pull()), Some(11));
}

#[test]
fn a_seek_pairs_afresh() {
    crate::support::init();
    let source = "videotestsrc num-buffers=50 ! video/x-raw,width=64,height=48,framerate=25/1";
    let line = format!(
        "oclstereo name=s ! appsink name=sink sync=false max-buffers=1 \
         {source} ! s.sink_left {source} ! s.sink_right"
    );
    let pipeline: gst::Pipeline = gst::parse::launch(&line).unwrap().downcast().unwrap();
    let sink: gst_app::AppSink = pipeline.by_name("sink").and_downcast().unwrap();
    pipeline.set_state(gst::State::Paused).unwrap();
    for time in [800, 200].map(ClockTime::from_mseconds) {
        pipeline.state(PATIENCE).0.unwrap();
        pipeline.seek_simple(gst::SeekFlags::FLUSH, time).unwrap();
        let sample = sink.try_pull_preroll(PATIENCE).unwrap();
        let result = sample.buffer_owned().unwrap();
        assert_eq!((result.pts(), wall_px(&result)), (Some(time), Some(0)));
    }
    pipeline.set_state(gst::State::Null).unwrap();
}
