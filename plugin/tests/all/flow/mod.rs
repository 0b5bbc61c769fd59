//! `oclflow` with the dense algorithms.

mod installed;
mod memory;

use gst_video::{VideoFormat, VideoFrameFlags, VideoMeta};

use crate::support::texture::{hash, render, texture};
use crate::support::{FRAME_TIME, grey_frame, harness, meta, values, video_info};

const FLOW: &str = "GstOclFlowMeta";
const STEP_PX: [f32; 2] = [2.0, -1.0];

/// A texture that moves by [`STEP_PX`] with each `index`.
fn scene(width: usize, height: usize, index: u64) -> Vec<u8> {
    let [dx, dy] = STEP_PX.map(|step| step * index as f32);
    render(width, height, |x, y| texture(3, x - dx, y - dy))
}

fn frame(width: usize, height: usize, index: u64) -> gst::Buffer {
    grey_frame(&scene(width, height, index), width, index)
}

fn vectors(buffer: &gst::Buffer) -> Vec<[f32; 2]> {
    values(&meta(buffer, FLOW).expect("flow is attached"), "data")
}

fn assert_follows_scene(buffer: &gst::Buffer, what: &str) {
    let vectors = vectors(buffer);
    let errors = vectors
        .iter()
        .map(|[dx, dy]| (dx - STEP_PX[0]).hypot(dy - STEP_PX[1]));
    let error = errors.sum::<f32>() / vectors.len() as f32;
    assert!(error < 0.4, "{what}: {error}");
}

fn second_result(line: &str, width: usize, height: usize) -> gst::Buffer {
    let mut harness = harness(line, width, height);
    harness.push_and_pull(frame(width, height, 0)).unwrap();
    harness.push_and_pull(frame(width, height, 1)).unwrap()
}

#[test]
fn the_meta_describes_the_field_from_the_second_frame_on() {
    let mut harness = harness("oclflow grid=4 anchor=current", 101, 70);
    assert!(meta(&harness.push_and_pull(frame(101, 70, 0)).unwrap(), FLOW).is_none());
    let mut late = frame(101, 70, 1);
    late.make_mut().set_pts(3 * FRAME_TIME);
    let result = harness.push_and_pull(late).unwrap();
    let fields = meta(&result, FLOW).unwrap();
    let numbers = ["frame-width", "frame-height", "width", "height", "grid"];
    assert_eq!(
        numbers.map(|name| fields.get::<i32>(name).unwrap()),
        [101, 70, 26, 18, 4]
    );
    assert_eq!(fields.get("anchor"), Ok("current"));
    assert_eq!(fields.get("interval"), Ok(3 * FRAME_TIME.nseconds()));
    assert_eq!(vectors(&result).len(), 26 * 18);
    assert_follows_scene(&result, "grid 4");
}

#[test]
fn confidence_comes_on_request_for_moving_and_for_still_frames() {
    let plain = second_result("oclflow grid=4", 101, 70);
    assert!(!meta(&plain, FLOW).unwrap().has_field("confidence"));

    let mut harness = harness("oclflow grid=4 confidence=true skip-still=true", 101, 70);
    harness.push_and_pull(frame(101, 70, 0)).unwrap();
    let [moving, still] = [1, 1].map(|index| {
        let result = harness.push_and_pull(frame(101, 70, index)).unwrap();
        values::<u8>(&meta(&result, FLOW).unwrap(), "confidence")
    });
    assert_eq!(still, [255; 26 * 18]);
    assert_eq!(moving.len(), 26 * 18);
    // The last column leaves the picture.
    assert!(moving[9 * 26 + 13] > 200 && moving[9 * 26 + 25] == 0);
}

#[test]
fn every_input_format_gives_the_same_flow() {
    let (width, height) = (67, 49);
    let expected = vectors(&second_result("oclflow", width, height));
    let names = "GRAY16_LE NV12 NV21 I420 YV12 Y42B Y444 YUY2 UYVY P010_10LE \
                 RGBx BGRx xRGB xBGR RGBA BGRA ARGB ABGR RGB BGR";
    for name in names.split(' ') {
        let info = video_info(VideoFormat::from_string(name), width, height);
        let layout = info.format_info();
        let mut harness = gst_check::Harness::new("oclflow");
        harness.set_src_caps(info.to_caps().unwrap());
        let results = [0, 1].map(|index| {
            let junk = |at| (255.0 * hash(index as u32, at as i32, 0)) as u8;
            let mut bytes: Vec<u8> = (0..info.size()).map(junk).collect();
            for (at, grey) in scene(width, height, index).into_iter().enumerate() {
                let pixel = at / width * info.stride()[0] as usize
                    + at % width * layout.pixel_stride()[0] as usize;
                for offset in &layout.poffset()[..if layout.is_rgb() { 3 } else { 1 }] {
                    bytes[pixel + *offset as usize + usize::from(layout.depth()[0] > 8)] = grey;
                }
            }
            harness
                .push_and_pull(gst::Buffer::from_slice(bytes))
                .unwrap()
        });
        assert!(vectors(&results[1]) == expected, "{name}");
    }
}

#[test]
fn junk_in_padded_rows_changes_nothing() {
    let (width, height, stride, offset) = (67, 49, 131, 77);
    let mut harness = harness("oclflow", width, height);
    let results = [0, 1].map(|index| {
        let junk = |at| (255.0 * hash(index as u32, at as i32, 0)) as u8;
        let mut bytes: Vec<u8> = (0..offset + stride * (height + 8)).map(junk).collect();
        for (from, to) in scene(width, height, index)
            .chunks(width)
            .zip(bytes[offset..].chunks_mut(stride))
        {
            to[..width].copy_from_slice(from);
        }
        let mut buffer = gst::Buffer::from_slice(bytes);
        VideoMeta::add_full(
            buffer.make_mut(),
            VideoFrameFlags::empty(),
            VideoFormat::Gray8,
            width as u32,
            height as u32,
            &[offset],
            &[stride as i32],
        )
        .unwrap();
        harness.push_and_pull(buffer).unwrap()
    });
    assert!(vectors(&results[1]) == vectors(&second_result("oclflow", width, height)));
}

#[test]
fn each_new_size_starts_afresh_and_older_results_stay_valid() {
    let mut harness = harness("oclflow", 16, 16);
    let results = [(1278, 718), (641, 481), (17, 17), (64, 48)].map(|(width, height)| {
        harness.set_src_caps(
            video_info(VideoFormat::Gray8, width, height)
                .to_caps()
                .unwrap(),
        );
        assert!(
            meta(
                &harness.push_and_pull(frame(width, height, 0)).unwrap(),
                FLOW
            )
            .is_none()
        );
        (
            width,
            height,
            harness.push_and_pull(frame(width, height, 1)).unwrap(),
        )
    });
    drop(harness);
    for (width, height, result) in results {
        assert_eq!(vectors(&result).len(), width * height);
        assert_follows_scene(&result, &format!("{width}x{height}"));
    }
}

#[test]
fn a_flush_forgets_the_past_and_a_discont_flag_does_not() {
    let mut harness = harness("oclflow", 64, 48);
    harness.push_and_pull(frame(64, 48, 0)).unwrap();
    let mut flagged = frame(64, 48, 1);
    flagged.make_mut().set_flags(gst::BufferFlags::DISCONT);
    assert_follows_scene(&harness.push_and_pull(flagged).unwrap(), "after a gap");

    harness.push_event(gst::event::FlushStart::new());
    harness.push_event(gst::event::FlushStop::new(true));
    harness.push_event(gst::event::Segment::new(&gst::FormattedSegment::<
        gst::ClockTime,
    >::new()));
    assert!(meta(&harness.push_and_pull(frame(64, 48, 7)).unwrap(), FLOW).is_none());
    assert_follows_scene(
        &harness.push_and_pull(frame(64, 48, 8)).unwrap(),
        "after a flush",
    );
}

#[test]
fn the_meta_survives_what_keeps_it_true_and_nothing_else() {
    for (after, survives) in [
        ("queue ! tee ! queue", true),
        ("videoconvert ! video/x-raw,format=RGB ! identity", true),
        (
            "videoscale ! video/x-raw,width=32,height=24 ! identity",
            true,
        ),
        ("videocrop left=8", false),
        ("videoflip video-direction=horiz", false),
    ] {
        let result = second_result(&format!("oclflow ! {after}"), 64, 48);
        let frame_width =
            meta(&result, FLOW).map(|fields| fields.get::<i32>("frame-width").unwrap());
        assert_eq!(frame_width, survives.then_some(64), "{after}");
        if survives {
            assert_follows_scene(&result, after);
        }
    }
}

#[test]
fn still_frames_get_zeros_and_motion_is_found_again() {
    let mut harness = harness("oclflow skip-still=true", 64, 48);
    let results = [0, 1, 1, 1, 2].map(|index| harness.push_and_pull(frame(64, 48, index)).unwrap());
    assert_follows_scene(&results[1], "before the pause");
    assert!(
        results[2..4]
            .iter()
            .flat_map(vectors)
            .all(|vector| vector == [0.0; 2])
    );
    assert_follows_scene(&results[4], "after the pause");
}

#[test]
fn tuning_holds_whatever_the_order_of_the_properties() {
    let flow = |properties| vectors(&second_result(&format!("oclflow {properties}"), 128, 96));
    let tuned = flow("iterations=2 quality=fast");
    assert!(tuned == flow("quality=fast iterations=2"));
    assert!(tuned != flow("quality=fast"));
}

#[test]
fn an_unknown_device_is_named_on_the_bus() {
    let line = "videotestsrc num-buffers=2 ! oclflow device=abacus ! fakesink";
    let message = crate::support::run(line).unwrap_err();
    assert!(message.contains("abacus"), "{message}");
}
