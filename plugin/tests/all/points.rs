//! `oclflow algorithm=lk` and `algorithm=bm`, read through their metas.

use std::collections::HashSet;

use flowsentry_kernels::points::Point;
use gst_check::Harness;

use crate::support::texture::{render, texture};
use crate::support::{FRAME_TIME, grey_frame, harness, meta, run, values};

const WIDTH: usize = 163;
const HEIGHT: usize = 121;

/// Sends frame `index` of a pan by `step` pixels a frame, which must pass untouched.
fn pan(harness: &mut Harness, step: [f32; 2], index: u64) -> gst::Buffer {
    let [dx, dy] = step.map(|step| step * index as f32);
    let pixels = render(WIDTH, HEIGHT, |x, y| texture(1, x - dx, y - dy));
    let frame = grey_frame(&pixels, WIDTH, index);
    let passed = harness.push_and_pull(frame.clone()).unwrap();
    assert!(*passed.map_readable().unwrap() == *frame.map_readable().unwrap());
    passed
}

fn points(buffer: &gst::Buffer) -> Option<Vec<Point>> {
    let meta = meta(buffer, "GstOclPointsMeta")?;
    let points = values(&meta, "data");
    assert_eq!(meta.get("count"), Ok(points.len() as i32));
    assert_eq!(meta.get("record-size"), Ok(24));
    assert_eq!(meta.get("frame-width"), Ok(WIDTH as i32));
    Some(points)
}

fn ids(buffer: &gst::Buffer) -> HashSet<u32> {
    points(buffer).unwrap().iter().map(|at| at.id).collect()
}

#[test]
fn points_follow_a_pan_and_keep_their_ids() {
    let step = [2.4, -1.3];
    for warm_start in [true, false] {
        let line = format!("oclflow algorithm=lk max-points=80 warm-start={warm_start}");
        let mut harness = harness(&line, WIDTH, HEIGHT);
        let frames: Vec<_> = (0..5).map(|n| pan(&mut harness, step, n)).collect();
        assert!(points(&frames[0]).is_none());
        for frame in &frames[1..] {
            assert!(meta(frame, "GstOclFlowMeta").is_none());
            let points = points(frame).unwrap();
            assert!((70..=80).contains(&points.len()), "{}", points.len());
            for point in points {
                let miss = (point.dx - step[0]).hypot(point.dy - step[1]);
                assert!(miss < 0.3, "{point:?}");
            }
        }
        assert!(ids(&frames[1]).intersection(&ids(&frames[4])).count() > 60);
    }
}

#[test]
fn a_flush_starts_afresh_and_no_id_comes_back() {
    let mut harness = harness("oclflow algorithm=lk skip-still=true", WIDTH, HEIGHT);
    let [_, before] = [0, 1].map(|n| pan(&mut harness, [0.0; 2], n));
    let segment = gst::FormattedSegment::<gst::ClockTime>::new();
    assert!(harness.push_event(gst::event::FlushStart::new()));
    assert!(harness.push_event(gst::event::FlushStop::new(true)));
    assert!(harness.push_event(gst::event::Segment::new(&segment)));
    let [first, after] = [0, 1].map(|n| pan(&mut harness, [0.0; 2], n));
    assert!(points(&first).is_none());
    assert!(ids(&before).len() > 100 && ids(&after).len() == ids(&before).len());
    assert!(ids(&before).is_disjoint(&ids(&after)));
}

#[test]
fn a_blank_picture_has_an_empty_list_of_points() {
    let mut harness = harness("oclflow algorithm=lk", WIDTH, HEIGHT);
    let blank = |index| grey_frame(&[90; WIDTH * HEIGHT], WIDTH, index);
    let [_, second] = [0, 1].map(|n| harness.push_and_pull(blank(n)).unwrap());
    assert_eq!(points(&second), Some(Vec::new()));
}

/// The share of the cells that have exactly this vector.
fn share_with(buffer: &gst::Buffer, vector: [f32; 2]) -> f32 {
    let vectors: Vec<[f32; 2]> = values(&meta(buffer, "GstOclFlowMeta").unwrap(), "data");
    vectors.iter().filter(|&&found| found == vector).count() as f32 / vectors.len() as f32
}

#[test]
fn blocks_find_a_shift_on_every_grid_and_anchor() {
    for (grid, anchor) in [(1, "previous"), (4, "current")] {
        let line = format!("oclflow algorithm=bm grid={grid} anchor={anchor}");
        let mut harness = harness(&line, WIDTH, HEIGHT);
        let [first, second] = [0, 1].map(|n| pan(&mut harness, [5.0, -3.0], n));
        assert!(meta(&first, "GstOclFlowMeta").is_none());
        assert!(share_with(&second, [5.0, -3.0]) > 0.88);
        let fields = meta(&second, "GstOclFlowMeta").unwrap();
        assert_eq!(fields.get("width"), Ok(WIDTH.div_ceil(grid) as i32));
        assert_eq!(fields.get("anchor"), Ok(anchor));
        assert_eq!(fields.get("interval"), Ok(FRAME_TIME));
    }
}

#[test]
fn the_search_window_bounds_the_motion_that_blocks_find() {
    let share = |window| {
        let line = format!("oclflow algorithm=bm search-window={window}");
        let mut harness = harness(&line, WIDTH, HEIGHT);
        let [_, second] = [0, 1].map(|n| pan(&mut harness, [12.0, 0.0], n));
        share_with(&second, [12.0, 0.0])
    };
    assert!(share(23) == 0.0 && share(25) > 0.88);
}

#[test]
fn blocks_see_motion_again_after_still_frames() {
    let mut harness = harness("oclflow algorithm=bm skip-still=true", WIDTH, HEIGHT);
    let [_, _, still] = [0, 1, 2].map(|n| pan(&mut harness, [0.0; 2], n));
    assert_eq!(share_with(&still, [0.0; 2]), 1.0);
    assert!(share_with(&pan(&mut harness, [1.0, 0.0], 3), [3.0, 0.0]) > 0.88);
}

#[test]
fn the_smallest_frame_works() {
    let play = |settings: &str| {
        run(&format!(
            "videotestsrc pattern=snow num-buffers=3 ! video/x-raw,format=NV12,width=16,height=16 \
             ! oclflow {settings} ! oclmetasink location=/dev/null"
        ))
    };
    assert_eq!(play("algorithm=lk"), Ok(()));
    assert_eq!(play("algorithm=bm"), Ok(()));
}
