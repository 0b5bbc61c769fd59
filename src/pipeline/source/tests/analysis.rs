//! What must reach `oclmotion` besides pixels: a detector's boxes, and the view before a reconnect.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use gst::meta::CustomMeta;
use gst::prelude::*;
use serde_json::json;

use super::stand_in::stand_in;
use super::{camera, footage, next_frame};
use crate::config::Camera;
use crate::event::{Kind, Label};
use crate::pipeline::{CameraAnalysis, Feed, Frame, Outcome};

// It sees a car move right at 4 pixels a frame, and only in frames that thinning drops.
stand_in!(cardetector, "identity", |_, [_, output]| {
    let count = AtomicU32::new(0);
    output.add_probe(gst::PadProbeType::BUFFER, move |_, info| {
        let number = count.fetch_add(1, Ordering::Relaxed);
        if number % 3 == 2 {
            let frame = info.buffer_mut().unwrap().make_mut();
            gst_video::VideoRegionOfInterestMeta::add(
                frame,
                "car",
                (100 + 4 * number, 100, 160, 80),
            );
        }
        gst::PadProbeReturn::Ok
    });
});

fn analyse_all(analysis: &mut CameraAnalysis, camera: &Camera) -> Vec<Outcome> {
    let mut feed = Feed::open(camera, None, None).unwrap();
    let due = std::iter::from_fn(|| next_frame(&mut feed)).filter(|frame: &Frame| frame.is_due);
    due.map(|frame| {
        analysis
            .analyse(&frame, &Default::default, &|| false)
            .unwrap()
            .unwrap()
    })
    .collect()
}

#[test]
fn a_detectors_boxes_become_a_labelled_track_through_thinning_scaling_and_turning() {
    crate::pipeline::init().unwrap();
    gst::Element::register(
        None,
        "cardetector",
        gst::Rank::NONE,
        cardetector::Element::static_type(),
    )
    .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("still.mp4");
    footage::write_pattern(&path, 61, (800, 400));
    let pipeline = format!(
        "filesrc location={} ! decodebin ! cardetector",
        path.display()
    );
    let camera = camera(json!({ "pipeline": pipeline, "detections": "upstream", "rotate": 90 }));
    let mut analysis = CameraAnalysis::new(&camera, "auto", false);
    analyse_all(&mut analysis, &camera);

    let tracks = Vec::from_iter(analysis.rules().tracks());
    let [track] = tracks[..] else {
        panic!("{tracks:?}")
    };
    assert_eq!(track.label, Some(Label::new("car")));
    for (found, truth) in track.bounds.into_iter().zip([0.55, 0.42, 0.2, 0.2]) {
        assert!((found - truth).abs() < 0.04, "{track:?}");
    }
}

#[test]
fn a_camera_that_was_turned_while_it_was_away_gives_one_tamper() {
    crate::pipeline::init().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [yard, turned] = ["identity", "videoflip video-direction=180"].map(|filter| {
        let (path, scene) = (folder.path().join(filter), footage::Scene::new().frame(0.0));
        footage::write_filtered(&path, 2, 20.0, filter, |_| scene.clone());
        camera(json!({ "uri": path }))
    });
    let mut analysis = CameraAnalysis::new(&yard, "auto", false);
    let tampers = [&yard, &yard, &turned].map(|camera| {
        let outcomes = analyse_all(&mut analysis, camera);
        analysis.close();
        analysis.reset();
        let decisions = outcomes.iter().flat_map(|outcome| &outcome.decisions);
        decisions
            .filter(|decision| decision.kind == Kind::Tamper)
            .count()
    });
    assert_eq!(tampers, [0, 0, 1]);
}

#[test]
fn a_camera_that_is_behind_looks_once_a_second_and_loses_no_frame_for_it() {
    crate::pipeline::init().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (model, video) = (folder.path().join("model"), folder.path().join("video"));
    std::fs::write(&model, crate::onnx::dark_figure_model()).unwrap();
    footage::write_walk(&video, 10);
    let camera = camera(json!({ "uri": video, "model": model }));
    let [in_time, behind] = [Duration::ZERO, Duration::from_secs(1)].map(|wait| {
        let mut analysis = CameraAnalysis::new(&camera, "auto", false);
        let mut feed = Feed::open(&camera, None, None).unwrap();
        let looks = std::iter::from_fn(|| next_frame(&mut feed)).filter_map(|frame| {
            analysis.note_wait(wait);
            let outcome = analysis.analyse(&frame, &Default::default, &|| false);
            let analysed = outcome.unwrap().unwrap().analysed;
            CustomMeta::from_buffer(analysed.buffer()?, "GstOclDetectionsMeta").ok()?;
            Some(frame.position.frame)
        });
        let looks = Vec::from_iter(looks);
        looks.windows(2).map(|pair| pair[1] - pair[0]).min()
    });
    assert!(in_time.is_some_and(|frames| frames < 5), "{in_time:?}");
    assert_eq!(behind, Some(10));
}
