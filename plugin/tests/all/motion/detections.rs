//! The boxes of a detector upstream.

use gst::prelude::*;
use gst_video::VideoRegionOfInterestMeta;

use super::element::START;
use super::footage::{Body, Story};
use super::{FLOW, USUAL, Viewing, movers, watch_with};
use crate::support::run;

/// The detector sees the first `detected` bodies on every third frame, and now and then a dog.
fn with_detector(
    story: &Story,
    detected: usize,
    elements: &str,
    prepare: impl Fn(&gst::Element),
) -> Viewing {
    watch_with(
        story,
        USUAL,
        &format!("{FLOW} ! {elements}"),
        |last, buffer, frame| {
            if frame == 0 {
                prepare(last);
            }
            let bodies = (story.bodies)(frame as f32 / USUAL.rate)
                .into_iter()
                .take(detected);
            for Body {
                bounds: [left, top, width, height],
                ..
            } in bodies.filter(|body| frame.is_multiple_of(3) && body.is_in_view())
            {
                let rect =
                    [320.0 * left, 240.0 * top, 320.0 * width, 240.0 * height].map(|px| px as u32);
                let label = if frame % 12 == 9 { "dog" } else { "person" };
                let mut region = VideoRegionOfInterestMeta::add(buffer, label, rect.into());
                region.add_param(
                    gst::Structure::builder("detection")
                        .field("confidence", 0.9)
                        .build(),
                );
            }
        },
    )
}

fn labels_at(viewing: &Viewing, frame: usize) -> Vec<Option<&str>> {
    let mut labels = Vec::from_iter(viewing.records[frame].iter().map(|track| track.label()));
    labels.sort();
    labels
}

#[test]
fn the_property_chooses_whose_boxes_are_tracked() {
    let story = movers::two_who_cross();
    for (detections, labels) in [
        ("own", &[None, None][..]),
        ("upstream", &[Some("person")]),
        ("both", &[None, Some("person")]),
        ("auto", &[None, Some("person")]),
    ] {
        let viewing = with_detector(
            &story,
            1,
            &format!("oclmotion detections={detections}"),
            |_| (),
        );
        assert_eq!(viewing.messages(START).len(), labels.len(), "{detections}");
        assert_eq!(labels_at(&viewing, 68), labels, "{detections}");
        assert_eq!(viewing.warnings, usize::from(detections == "own"));
    }
}

#[test]
fn by_default_a_track_starts_with_its_label_unless_the_score_is_too_low() {
    // Until the first walker, nothing shows that there is a detector to wait for.
    let story = Story::new(4.0, |seconds| {
        vec![Body::passer_by(0.5, seconds), Body::passer_by(2.0, seconds)]
    });
    let viewing = with_detector(&story, 2, "oclmotion", |_| ());
    let start = viewing.messages(START)[1];
    assert_eq!(start.get("label"), Ok("person"));
    assert!((start.get::<f64>("score").unwrap() - 0.9).abs() < 1e-3);
    let viewing = with_detector(&story, 2, "oclmotion min-score=0.95", |_| ());
    assert_eq!(labels_at(&viewing, 35), [None, None]);
}

#[test]
fn flow_carries_the_boxes_between_the_detectors_frames() {
    let story = movers::six_who_pass_each_other();
    for detections in ["upstream", "both"] {
        let viewing = with_detector(
            &story,
            6,
            &format!("oclmotion detections={detections}"),
            |_| (),
        );
        assert_eq!(story.judge(USUAL, &viewing.frames), Ok(()), "{detections}");
    }
}

/// Debian 12 has GStreamer 1.22, and `make test-debian-13` 1.26.
#[test]
fn analytics_metas_are_written_and_read_from_gstreamer_1_24_on() {
    let story = Story::new(3.0, |seconds| vec![Body::passer_by(1.0, seconds)]);
    let chain = "oclmotion detections=upstream ! oclmotion detections=upstream";
    let viewing = with_detector(&story, 1, chain, |last| {
        // The second element is left with what the first wrote.
        last.static_pad("sink")
            .unwrap()
            .add_probe(gst::PadProbeType::BUFFER, |_, info| {
                let buffer = info.buffer_mut().unwrap().make_mut();
                while let Some(region) = buffer.meta_mut::<VideoRegionOfInterestMeta>() {
                    region.remove().unwrap();
                }
                gst::PadProbeReturn::Ok
            });
    });
    if gst::version() < (1, 24, 0, 0) {
        return assert_eq!(labels_at(&viewing, 29), []);
    }
    assert_eq!(labels_at(&viewing, 29), [Some("person")]);
    let line = "videotestsrc pattern=ball num-buffers=30 ! oclflow ! oclmotion ! objectdetectionoverlay ! fakesink";
    assert!(run(line).is_ok());
}
