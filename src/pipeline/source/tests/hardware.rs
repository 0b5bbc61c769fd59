//! The hardware chains, with stand-ins under the real elements' names. A stand-in's full-size frame
//! has no memory at all, so any read of a pixel by the CPU would fail.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Once, OnceLock};

use gst::prelude::*;
use serde_json::json;

use super::super::choice::tests::{N100, RK3588_VENDOR, Row, inventory};
use super::super::gates;
use super::super::limits::size_in;
use super::camera::{Camera as Server, Settings};
use super::limits::multipart;
use super::network::{serve_http, still_picture};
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

/// The stand-ins for Rockchip's decoders lose every frame that they scale from this height.
const RGA_FAILS: i32 = 436;

stand_in!(
    mppvideodec,
    "avdec_h264 ! videoscale ! capsfilter name=rga",
    like_rockchip
);
stand_in!(
    mppjpegdec,
    "jpegdec ! videoscale ! capsfilter name=rga",
    like_rockchip
);

/// As `gstmppdec.c` on an RK3588, with `GST_MPP_VIDEODEC_DEFAULT_ARM_AFBC` set: the size is taken
/// with the first caps and never again, and a frame that cannot be made is dropped in silence.
fn like_rockchip(bin: &gst::Bin, [input, output]: [gst::Pad; 2]) {
    bin.set_property("arm-afbc", true);
    let (bin, asked) = (bin.downgrade(), Arc::new(OnceLock::new()));
    let size = |pad: &gst::Pad| size_in(&pad.current_caps().unwrap()).unwrap();
    input.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, {
        let asked = asked.clone();
        move |_, info| {
            if info.event().unwrap().type_() == gst::EventType::Caps && asked.get().is_none() {
                let bin = bin.upgrade().unwrap();
                let [width, height] = ["width", "height"].map(|side| bin.property::<u32>(side));
                asked.set(bin.property::<bool>("arm-afbc")).unwrap();
                if width > 0 {
                    let caps = gst_video::VideoCapsBuilder::new().width(width as i32);
                    let rga = bin.by_name("rga").unwrap();
                    rga.set_property("caps", caps.height(height as i32).build());
                }
            }
            gst::PadProbeReturn::Ok
        }
    });
    let input = input.downgrade();
    gates::filter(&output, move |output, _| {
        let (from, to) = (size(&input.upgrade().unwrap()), size(output));
        let can_scale = to.0 % 16 == 0 && to.0 * 8 >= from.0 && to.1 * 8 >= from.1;
        asked.get() == Some(&false) && (from == to || can_scale && from.1 != RGA_FAILS as u32)
    });
}

fn open(rows: &[Row], keys: serde_json::Value) -> Feed {
    static REGISTERED: Once = Once::new();
    crate::pipeline::init().unwrap();
    REGISTERED.call_once(|| {
        for (name, kind) in [
            ("vah264dec", vah264dec::Element::static_type()),
            ("vapostproc", vapostproc::Element::static_type()),
            ("mppvideodec", mppvideodec::Element::static_type()),
            ("mppjpegdec", mppjpegdec::Element::static_type()),
        ] {
            gst::Element::register(None, name, gst::Rank::NONE, kind).unwrap();
        }
    });
    Feed::open_on(
        Box::leak(Box::new(inventory(rows))),
        &camera(keys),
        None,
        None,
    )
    .unwrap()
}

fn decoded_size(frame: &crate::pipeline::Frame) -> (u32, u32) {
    let video = video_info(frame.for_analysis()).unwrap();
    (video.width(), video.height())
}

/// Plays a recording of this size at 30 frames a second on a box with these decoders.
fn play(
    rows: &[Row],
    (width, height): (i32, i32),
    mut each: impl FnMut(&crate::pipeline::Frame),
) -> Feed {
    crate::pipeline::init().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("still.mp4");
    footage::write_pattern(&path, FRAMES, (width, height));
    let mut feed = open(rows, json!({ "uri": path }));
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
            let outcome = analysis
                .analyse(frame, &Default::default, &|| false)
                .unwrap()
                .unwrap();
            assert_eq!(video_info(&outcome.analysed).unwrap().width(), 384);
            assert_eq!(outcome.source_size, (1920, 1080));
        }
    });
    assert_eq!(SCALED.load(Ordering::Relaxed), FRAMES as u32 / 3);
    assert_eq!(feed.decoder(), "in hardware, by vah264dec and vapostproc");
    assert_eq!(feed.take_hardware_fault(), None);
}

#[test]
fn on_rockchip_the_decoder_scales_rtsp_and_follows_a_change_of_size() {
    let server = Server::start(&Settings {
        size: (768, 432),
        ..Settings::default()
    });
    let mut feed = open(
        RK3588_VENDOR,
        json!({ "uri": server.uri(), "analysis-width": 90 }),
    );
    // RGA shrinks by 8 at most, and to widths that are multiples of 16.
    for (stored, decoded) in [((768, 432), (96, 54)), ((1024, 768), (128, 96))] {
        server.controls().size = (stored.0 as i32, stored.1 as i32);
        let mut frames = std::iter::from_fn(|| next_frame(&mut feed)).take(50);
        let frame = frames.find(|frame| frame.size() == stored).unwrap();
        assert_eq!(decoded_size(&frame), decoded);
    }
    assert_eq!(
        feed.decoder(),
        "in hardware, by mppvideodec, which also scales"
    );
    assert_eq!(server.controls().connections, 1);
}

#[test]
fn on_rockchip_the_decoder_scales_jpeg_over_http() {
    let stream = serve_http(None, |_| multipart(&still_picture(0).1, 3)).0;
    for uri in [stream, serve_http(None, still_picture).0] {
        let mut feed = open(RK3588_VENDOR, json!({ "uri": uri, "analysis-width": 160 }));
        assert_eq!(decoded_size(&next_frame(&mut feed).unwrap()), (160, 90));
        assert_eq!(
            feed.decoder(),
            "in hardware, by mppjpegdec, which also scales"
        );
    }
}

#[test]
fn a_scaler_that_fails_or_is_not_needed_leaves_the_decoder_in_hardware() {
    for (width, height) in [(768, RGA_FAILS), (160, 90)] {
        let mut feed = play(RK3588_VENDOR, (width, height), |frame| {
            assert_eq!(decoded_size(frame), (width as u32, height as u32));
        });
        assert_eq!(feed.take_hardware_fault(), None);
        assert_eq!(
            feed.decoder(),
            "in hardware, by mppvideodec, and scaled on the CPU"
        );
    }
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
