//! The properties, metas and messages of `oclmotion`.

use gst_video::VideoRegionOfInterestMeta;
use gstoclvision::meta::tracks::TracksMeta;

use super::footage::{Body, Story};
use super::{FLOW, USUAL, by_default, camera, in_colour, nuisances, watch};
use crate::support::texture::{hash, render, texture};
use crate::support::{grey_frame, harness, meta, run, values};

pub const START: &str = "oclmotion-track-start";
const END: &str = "oclmotion-track-end";

/// Ends with the walker in the middle of the picture.
fn half_a_walk() -> Story {
    Story::new(3.0, |seconds| vec![Body::passer_by(1.0, seconds)])
}

#[test]
fn a_track_is_a_record_a_region_and_two_messages() {
    let viewing = by_default(&half_a_walk(), USUAL);
    let meta = TracksMeta::get(&viewing.last_buffer).unwrap().unwrap();
    let [track] = meta.tracks[..] else {
        panic!("{meta:?}")
    };
    assert!((track.vx - 0.27 * 320.0).abs() < 9.0, "{track:?}");
    assert!(track.vy.abs() < 5.0 && track.distance.is_nan(), "{track:?}");
    assert!((1.5..2.0).contains(&track.age), "{track:?}");
    assert!(track.origin_x < 0.1 * 320.0, "{track:?}");
    assert!((track.origin_y - 0.8 * 240.0).abs() < 6.0, "{track:?}");

    let region = viewing.last_buffer.meta::<VideoRegionOfInterestMeta>();
    let region = region.unwrap();
    assert_eq!((region.roi_type(), region.id()), ("motion", 1));
    assert_eq!(region.rect().0, track.x as u32);

    // The end of the stream ends the track where it was last.
    let ([start], [end]) = (&viewing.messages(START)[..], &viewing.messages(END)[..]) else {
        panic!("{:?}", viewing.messages)
    };
    assert_eq!((start.get("id"), end.get("id")), (Ok(1u32), Ok(1u32)));
    assert_eq!(end.get("x"), Ok(f64::from(track.x)));
    let started: gst::ClockTime = start.get("running-time").unwrap();
    assert!((1.0..2.0).contains(&started.seconds_f32()), "{start}");
}

#[test]
fn the_camera_meta_follows_a_shake_past_a_moving_object() {
    // The second size is reduced to half for the background.
    for (width, height, reduction) in [(320, 240, 1.0), (640, 480, 2.0)] {
        let mut harness = harness(&format!("{FLOW} ! oclmotion"), width, height);
        let offset = |frame: i32| match frame {
            // It rests again from the last but one frame.
            1..12 => [1, 2].map(|seed| (hash(seed, frame, 0) - 0.5) * 8.0 * reduction),
            12.. => [3.0 * reduction, 0.0],
            _ => [0.0; 2],
        };
        for frame in 0..14 {
            let ([right, down], before) = (offset(frame), offset(frame - 1));
            let object = 50.0 + 6.0 * frame.min(12) as f32;
            let pixels = render(width, height, |x, y| {
                let (x, y) = ((x - right) / reduction, (y - down) / reduction);
                match (object..object + 60.0).contains(&x) && (80.0..200.0).contains(&y) {
                    true => texture(2, x - object, y),
                    false => texture(1, x, y),
                }
            });
            let buffer = harness.push_and_pull(grey_frame(&pixels, width, frame as u64));
            let camera = meta(&buffer.unwrap(), "GstOclCameraMeta").unwrap();
            for (field, truth, tolerance) in [
                ("dx", right - before[0], 0.25),
                ("dy", down - before[1], 0.25),
                ("shift-x", right, 0.75),
                ("shift-y", down, 0.75),
            ] {
                let error = camera.get::<f64>(field).unwrap() as f32 - truth;
                assert!(
                    error.abs() < tolerance * reduction,
                    "{frame} {field} {truth}: {camera}"
                );
            }
            assert!(!camera.has_field("tamper"));
        }
    }
}

#[test]
fn any_dense_flow_will_do_and_none_is_an_error() {
    let story = Story::walk_at(1.0);
    for flow in ["", "algorithm=tvl1 grid=4", "algorithm=bm anchor=current"] {
        let viewing = watch(&story, USUAL, &format!("oclflow {flow} ! oclmotion"));
        assert_eq!(story.judge(USUAL, &viewing.frames), Ok(()), "{flow}");
    }
    for before in ["identity", "oclflow algorithm=lk"] {
        let line = format!("videotestsrc num-buffers=9 ! {before} ! oclmotion ! fakesink");
        let error = run(&line).unwrap_err();
        assert!(error.contains("put oclflow before it"), "{error}");
    }
}

#[test]
fn the_defaults_hold_at_full_hd_and_30_frames_a_second() {
    let (story, camera) = (half_a_walk(), camera(1920, 1080, 30.0, 4));
    let viewing = by_default(&story, camera);
    assert_eq!(story.judge(camera, &viewing.frames), Ok(()));
}

#[test]
fn masks_and_the_least_size_keep_a_walker_out() {
    for (properties, tracks) in [
        (r#"ignore="0,0.4 1,0.4 1,1 0,1""#, 0),
        (r#"ignore="0,0 1,0 1,0.3; 0,0.9 1,0.9 1,1""#, 1),
        ("min-size=0.03", 0),
        ("min-size=0.01", 1),
    ] {
        let elements = format!("{FLOW} ! oclmotion {properties}");
        let viewing = watch(&half_a_walk(), USUAL, &elements);
        assert_eq!(viewing.messages(START).len(), tracks, "{properties}");
    }
    let error = run(r#"videotestsrc ! oclflow ! oclmotion ignore="0,0 1,0" ! fakesink"#);
    assert!(error.unwrap_err().contains("ignore"));
}

#[test]
fn sensitivity_decides_about_a_faint_mover() {
    let story = Story::new(4.0, |_| Vec::new()).with(|picture, seconds| {
        let [left, top, ..] = Body::passer_by(1.0, seconds).bounds;
        picture.map(|_| 128.0);
        picture.paint([left, top, 0.07, 0.28], |x, y, _| {
            103.0 + 0.1 * (texture(5, 320.0 * (x - left), 240.0 * y) - 128.0)
        });
    });
    for (sensitivity, tracks) in [(0.0, 0), (1.0, 1)] {
        let elements = format!("{FLOW} ! oclmotion sensitivity={sensitivity}");
        let viewing = watch(&story, USUAL, &elements);
        assert_eq!(viewing.messages(START).len(), tracks, "{sensitivity}");
    }
}

#[test]
fn fifty_switches_leave_no_track_and_no_candidate_behind() {
    let mut story = nuisances::after_fifty_switches();
    story.seconds = 29.0;
    let elements = format!("{FLOW} ! oclmotion report-candidates=true");
    let last = watch(&story, USUAL, &elements).last_buffer;
    assert_eq!(
        meta(&last, "GstOclCandidatesMeta").unwrap().get("count"),
        Ok(0)
    );
    assert_eq!(TracksMeta::get(&last).unwrap().unwrap().tracks, []);
    let flow: Vec<f32> = values(&meta(&last, "GstOclFlowMeta").unwrap(), "data");
    assert!(flow.iter().all(|&step| step == 0.0));
}

#[test]
fn colour_finds_a_body_that_has_the_brightness_of_what_is_behind_it() {
    let story = Story::new(4.0, |_| Vec::new()).with(|picture, seconds| {
        picture.map(|_| 120.0);
        let bounds = Body::passer_by(1.0, seconds).bounds;
        // Too faint for the background model, and enough for the flow.
        picture.paint(bounds, |x, y, _| {
            120.0 + 0.15 * (texture(5, 640.0 * (x - bounds[0]), 480.0 * y) - 128.0)
        });
        picture.dye(bounds, |_, _, _| [-20.0, 40.0]);
    });
    for (camera, tracks) in [(USUAL, 0), (in_colour(USUAL), 1)] {
        assert_eq!(
            by_default(&story, camera).messages(START).len(),
            tracks,
            "{camera:?}"
        );
    }
}
