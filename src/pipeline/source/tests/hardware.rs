//! The hardware chains, with stand-ins under the real elements' names. A stand-in's full-size frame
//! has no memory at all, so any read of a pixel by the CPU would fail.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use gst::prelude::*;
use serde_json::json;

use super::super::choice::tests::{N100, RK3588_VENDOR, Row, inventory};
use super::stand_in::stand_in;
use super::{camera, footage, next_frame};
use crate::pipeline::{CameraAnalysis, Feed, video_info};

const FRAMES: u64 = 60;
/// The stand-in for `vah264dec` fails in these ways on a stream of this height.
const FAILS_LATE: i32 = 92;
const STAYS_SILENT: i32 = 94;

static SCALED: AtomicU32 = AtomicU32::new(0);

stand_in!(vah264dec, "avdec_h264", |_, [_, output]| {
    let count = AtomicU32::new(0);
    output.add_probe(gst::PadProbeType::BUFFER, move |pad, info| {
        let height: i32 = pad
            .current_caps()
            .unwrap()
            .structure(0)
            .unwrap()
            .get("height")
            .unwrap();
        let pixels = info.take_buffer().unwrap();
        if height == FAILS_LATE && count.fetch_add(1, Ordering::Relaxed) >= 20 {
            gst::element_error!(
                pad.parent_element().unwrap(),
                gst::StreamError::Decode,
                ("GPU hang")
            );
            return gst::PadProbeReturn::Handled;
        } else if height == STAYS_SILENT {
            return gst::PadProbeReturn::Handled;
        }
        let mut surface = gst::Buffer::new();
        surface.make_mut().set_pts(pixels.pts());
        gst::ParentBufferMeta::add(surface.make_mut(), &pixels);
        info.data = Some(gst::PadProbeData::Buffer(surface));
        gst::PadProbeReturn::Ok
    });
});

stand_in!(vapostproc, "videoscale ! videoconvert", |_, [input, _]| {
    input.add_probe(gst::PadProbeType::BUFFER, |pad, info| {
        let pixels = info
            .buffer()
            .unwrap()
            .meta::<gst::ParentBufferMeta>()
            .unwrap()
            .parent_owned();
        let is_full_hd = pad
            .current_caps()
            .unwrap()
            .structure(0)
            .unwrap()
            .get("height")
            == Ok(1080);
        SCALED.fetch_add(is_full_hd.into(), Ordering::Relaxed);
        info.data = Some(gst::PadProbeData::Buffer(pixels));
        gst::PadProbeReturn::Ok
    });
});

stand_in!(
    mppvideodec,
    "avdec_h264 ! videoscale ! capsfilter name=rga",
    |bin, _| {
        bin.connect_notify(Some("height"), |bin, _| {
            let [width, height] = ["width", "height"].map(|side| bin.property::<u32>(side) as i32);
            let caps = gst_video::VideoCapsBuilder::new()
                .width(width)
                .height(height)
                .build();
            bin.by_name("rga").unwrap().set_property("caps", caps);
        });
    }
);

/// Plays a recording of this size at 30 frames a second on a box with these decoders.
fn play(
    rows: &[Row],
    (width, height): (i32, i32),
    mut each: impl FnMut(&crate::pipeline::Frame),
) -> Feed {
    static REGISTERED: Once = Once::new();
    crate::pipeline::init().unwrap();
    REGISTERED.call_once(|| {
        for (name, kind) in [
            ("vah264dec", vah264dec::Element::static_type()),
            ("vapostproc", vapostproc::Element::static_type()),
            ("mppvideodec", mppvideodec::Element::static_type()),
        ] {
            gst::Element::register(None, name, gst::Rank::NONE, kind).unwrap();
        }
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("still.mp4");
    footage::write_pattern(&path, FRAMES, (width, height));
    let inventory = Box::leak(Box::new(inventory(rows)));
    let mut feed = Feed::open_on(inventory, &camera(json!({ "uri": path })), None, None).unwrap();
    for number in 0..FRAMES {
        let frame = next_frame(&mut feed).unwrap();
        assert_eq!(
            (frame.position.frame, frame.size()),
            (number, (width as u32, height as u32))
        );
        assert_eq!(frame.position.time.as_millis() as u64, number * 1000 / 30);
        each(&frame);
    }
    assert!(next_frame(&mut feed).is_none());
    feed
}

#[test]
fn on_intel_no_full_size_pixel_is_touched_and_thinned_frames_are_not_scaled() {
    let mut analysis = CameraAnalysis::new(&camera(json!({ "uri": "a" })), "auto", false);
    let mut feed = play(N100, (1920, 1080), |frame| {
        assert_eq!(frame.sample.buffer().unwrap().size(), 0);
        if frame.is_due {
            let outcome = analysis.analyse(frame, None, &|| false).unwrap().unwrap();
            assert_eq!(video_info(&outcome.analysed).unwrap().width(), 384);
            assert_eq!(outcome.source_size, (1920, 1080));
        }
    });
    assert_eq!(SCALED.load(Ordering::Relaxed), FRAMES as u32 / 3);
    assert_eq!(feed.decoder(), "in hardware, by vah264dec and vapostproc");
    assert_eq!(feed.take_hardware_fault(), None);
}

#[test]
fn on_rockchip_the_decoder_gives_the_analysis_size() {
    let mut feed = play(RK3588_VENDOR, (768, 432), |frame| {
        let video = video_info(frame.for_analysis()).unwrap();
        assert_eq!((video.width(), video.height()), (384, 216));
    });
    assert_eq!(feed.take_hardware_fault(), None);
}

#[test]
fn a_chain_that_fails_gives_way_to_software_with_no_frame_lost_or_repeated() {
    let not_installed: &[Row] = &[(
        "v4l2slh264dec",
        "Codec/Decoder/Video/Hardware",
        257,
        "video/x-h264",
    )];
    for (rows, height, cause) in [
        (N100, FAILS_LATE, "vah264dec failed: GPU hang"),
        (N100, STAYS_SILENT, "vah264dec failed: it gives no pictures"),
        (not_installed, 90, "v4l2slh264dec failed: "),
    ] {
        let mut feed = play(rows, (160, height), |_| {});
        let fault = feed.take_hardware_fault().unwrap();
        assert!(fault.starts_with(cause), "{fault}");
        assert_eq!(feed.take_hardware_fault(), None);
        assert_eq!(feed.decoder(), "in software, by avdec_h264");
    }
}
