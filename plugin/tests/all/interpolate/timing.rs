//! Timestamps, segments, queries, seeks and the end of the stream.

use super::*;
use crate::support::run;

fn ms(milliseconds: u64) -> ClockTime {
    ClockTime::from_mseconds(milliseconds)
}

fn push_at(harness: &mut Harness, position: f32, start_ms: u64) {
    harness
        .push(stamped(&pan(position), Some(ms(start_ms)), None))
        .unwrap();
}

fn starts_ms(frames: &[gst::Buffer]) -> Vec<u64> {
    frames
        .iter()
        .map(|frame| frame.pts().unwrap().mseconds())
        .collect()
}

#[test]
fn a_frame_goes_out_as_soon_as_the_one_after_it_is_in() {
    let mut harness = converter("", (25, 1), (50, 1));
    push_pan(&mut harness, 0..1, (25, 1));
    assert_show(&pull_all(&mut harness), &[0.0]);
    push_pan(&mut harness, 1..2, (25, 1));
    assert_show(&pull_all(&mut harness), &[0.5, 1.0]);
    assert_show(&finish(&mut harness), &[1.0]);
}

#[test]
fn streams_of_no_frame_and_of_one_end() {
    assert!(finish(&mut converter("", (25, 1), (50, 1))).is_empty());
    let mut harness = converter("factor=2", (25, 1), (50, 1));
    push_pan(&mut harness, 0..1, (25, 1));
    assert_show(&finish(&mut harness), &[0.0; 4]);
    let last = std::iter::from_fn(|| harness.try_pull_event()).last();
    assert_eq!(last.unwrap().type_(), gst::EventType::Eos);
}

#[test]
fn latency_grows_by_one_input_frame() {
    for (factor, added) in [(1, 40), (3, 120)] {
        let mut harness = converter(&format!("factor={factor}"), (25, 1), (60, 1));
        harness.set_upstream_latency(ms(7));
        assert_eq!(harness.query_latency(), Some(ms(7 + added)));
    }
}

#[test]
fn timestamps_rounded_to_milliseconds_still_pass_the_originals() {
    let mut harness = converter("", (30, 1), (60, 1));
    for (position, start_ms) in [(0.0, 33), (1.0, 67), (2.0, 100), (3.0, 133)] {
        push_at(&mut harness, position, start_ms);
    }
    assert_show(
        &finish(&mut harness),
        &[0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.0],
    );
}

#[test]
fn a_variable_rate_is_evened_out() {
    let mut harness = converter("", (0, 1), (50, 1));
    for start_ms in [0, 30, 100, 110, 120] {
        push_at(&mut harness, start_ms as f32 / 40.0, start_ms);
    }
    let frames = pull_all(&mut harness);
    assert_eq!(starts_ms(&frames), [0, 20, 40, 60, 80, 100, 120]);
    for (index, frame) in frames.iter().enumerate() {
        assert!(mean_difference(&bytes(frame), &pan(index as f32 / 2.0)) < 1.5);
    }
}

#[test]
fn frames_without_timestamps_follow_the_frame_rate() {
    let mut harness = converter("", (25, 1), (50, 1));
    for position in [0.0, 1.0] {
        harness.push(stamped(&pan(position), None, None)).unwrap();
    }
    let frames = finish(&mut harness);
    assert_eq!(starts_ms(&frames), [0, 20, 40, 60]);
    assert_show(&frames, &[0.0, 0.5, 1.0, 1.0]);
}

#[test]
fn an_interruption_is_held_and_a_jump_back_starts_over() {
    let mut harness = converter("", (25, 1), (5, 1));
    for (position, start_ms) in [(0.0, 5000), (1.0, 5800), (2.0, 100)] {
        push_at(&mut harness, position, start_ms);
    }
    let frames = finish(&mut harness);
    assert_eq!(starts_ms(&frames), [5000, 5200, 5400, 5600, 5800, 100]);
    assert_show(&frames, &[0.0, 0.0, 0.0, 0.0, 1.0, 2.0]);
    assert!(frames[5].flags().contains(gst::BufferFlags::DISCONT));
}

#[test]
fn a_gap_event_is_left_empty() {
    let mut harness = converter("", (25, 1), (50, 1));
    push_at(&mut harness, 0.0, 0);
    assert!(harness.push_event(gst::event::Gap::builder(ms(40)).duration(ms(160)).build()));
    push_at(&mut harness, 5.0, 200);
    assert_eq!(starts_ms(&finish(&mut harness)), [0, 20, 200, 220]);
}

#[test]
fn a_flush_forgets_the_frames_and_the_segment_clips() {
    let mut harness = converter("", (25, 1), (50, 1));
    push_pan(&mut harness, 0..2, (25, 1));
    assert!(harness.push_event(gst::event::FlushStart::new()));
    assert!(harness.push_event(gst::event::FlushStop::new(true)));
    assert_eq!(pull_all(&mut harness).len(), 3);

    let mut segment = gst::FormattedSegment::<ClockTime>::new();
    segment.set_start(ms(105));
    segment.set_stop(ms(150));
    assert!(harness.push_event(gst::event::Segment::new(&segment)));
    push_pan(&mut harness, 2..5, (25, 1));
    let frames = finish(&mut harness);
    assert_eq!(starts_ms(&frames), [105, 120, 140]);
    assert_eq!(frames[2].duration(), Some(ms(10)));
    assert_show(&frames, &[2.5, 3.0, 3.5]);
}

#[test]
fn duration_position_and_seeks_are_in_slowed_time() {
    init();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, Vec::from_iter((0..10).flat_map(|n| pan(n as f32)))).unwrap();
    let line = format!(
        "filesrc location={} ! rawvideoparse format=gray8 width={WIDTH} height={HEIGHT} framerate=25/1 \
         ! oclinterpolate factor=2 ! appsink name=sink sync=false",
        file.path().display()
    );
    let pipeline: gst::Bin = gst::parse::launch(&line).unwrap().downcast().unwrap();
    let sink: gst_app::AppSink = pipeline.by_name("sink").unwrap().downcast().unwrap();
    let settle = || pipeline.state(ClockTime::from_seconds(300)).0.unwrap();
    pipeline.set_state(gst::State::Paused).unwrap();
    settle();

    let flags = gst::SeekFlags::FLUSH | gst::SeekFlags::ACCURATE;
    let set = gst::SeekType::Set;
    assert!(
        pipeline
            .seek(-1.0, flags, set, ms(0), set, ms(400))
            .is_err()
    );
    pipeline.seek_simple(flags, ms(560)).unwrap();
    settle();
    assert_eq!(pipeline.query_position(), Some(ms(560)));
    pipeline.set_state(gst::State::Playing).unwrap();
    let samples = std::iter::from_fn(|| sink.try_pull_sample(ClockTime::from_seconds(300)));
    let frames = Vec::from_iter(samples.filter_map(|sample| sample.buffer_owned()));
    assert!(sink.is_eos());
    // The parser knows it only after some frames.
    assert_eq!(pipeline.query_duration(), Some(ms(800)));
    pipeline.set_state(gst::State::Null).unwrap();
    assert_eq!(starts_ms(&frames), [560, 600, 640, 680, 720, 760]);
    assert_show(&frames, &[7.0, 7.5, 8.0, 8.5, 9.0, 9.0]);
}

#[test]
fn a_stream_that_is_not_timed_is_refused_with_its_cure() {
    let error = run("fakesrc sizetype=fixed sizemax=256 num-buffers=2 \
         ! video/x-raw,format=GRAY8,width=16,height=16,framerate=25/1 ! oclinterpolate ! fakesink");
    assert!(error.unwrap_err().contains("parser"));
}
