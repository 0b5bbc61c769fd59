//! Colour, strides and changes of size.

use gst_check::Harness;
use gst_video::prelude::*;
use gst_video::{VideoFormat, VideoInfo, VideoMeta};

use super::*;
use crate::support::{FRAME_TIME, video_info};

/// Where each sample of a component lies in the buffer, with its place in the picture.
fn samples(info: &VideoInfo, component: usize) -> Vec<(usize, [f32; 2])> {
    let format = info.format_info();
    let plane = format.plane()[component] as usize;
    let first = match (info.format(), component) {
        (VideoFormat::P01010le, 2) => 2,
        _ => format.poffset()[component] as usize,
    };
    let step = format.pixel_stride()[component] as usize;
    let [across, down] = [format.w_sub(), format.h_sub()].map(|log2| 1 << log2[component]);
    let row = |y: usize| {
        let start = info.offset()[plane] + y / down * info.stride()[plane] as usize + first;
        let columns = (0..info.width() as usize).step_by(across);
        columns.map(move |x| (start + x / across * step, [x as f32, y as f32]))
    };
    (0..info.height() as usize)
        .step_by(down)
        .flat_map(row)
        .collect()
}

/// Each component has a texture of its own, and all move together.
fn colour_pan(info: &VideoInfo, position: f32) -> Vec<u8> {
    let mut bytes = vec![0; info.size()];
    for component in 0..info.n_components() as usize {
        let bits = info.format_info().depth()[component];
        let shift = info.format_info().shift()[0];
        for (at, [x, y]) in samples(info, component) {
            let value = texture(component as u32, x - 4.0 * position, y - 4.0 * position);
            let word = ((value * 256.0) as u16 >> (16 - bits) << shift).to_le_bytes();
            let sample = &word[..bits.div_ceil(8) as usize];
            bytes[at..][..sample.len()].copy_from_slice(sample);
        }
    }
    bytes
}

fn doubler() -> Harness {
    init();
    let mut harness = Harness::new("oclinterpolate");
    harness.set_sink_caps_str("video/x-raw,framerate=50/1");
    harness
}

fn timed(bytes: Vec<u8>, index: u64) -> gst::Buffer {
    let mut buffer = gst::Buffer::from_mut_slice(bytes);
    buffer.make_mut().set_pts(FRAME_TIME * index);
    buffer
}

#[test]
fn every_component_of_every_format_moves() {
    let template = doubler().element().unwrap().pad_template("sink").unwrap();
    let formats = template
        .caps()
        .structure(0)
        .unwrap()
        .get::<gst::List>("format")
        .unwrap();
    assert!(formats.len() > 20);
    for format in formats.iter() {
        let format = VideoFormat::from_string(format.get().unwrap());
        let (info, mut harness) = (video_info(format, 81, 63), doubler());
        harness.set_src_caps(info.to_caps().unwrap());
        for index in 0..2 {
            harness
                .push(timed(colour_pan(&info, index as f32), index))
                .unwrap();
        }
        let frames = Vec::from_iter(pull_all(&mut harness).iter().map(bytes));
        assert!(frames[0] == colour_pan(&info, 0.0) && frames[2] == colour_pan(&info, 1.0));
        let truth = colour_pan(&info, 0.5);
        for component in 0..info.n_components() as usize {
            let (bits, shift) = (info.format_info().depth()[0], info.format_info().shift()[0]);
            let [made, truth] = [&frames[1], &truth].map(|frame| {
                let level = |&(at, _): &(usize, _)| match bits {
                    8 => frame[at],
                    // Fails for a sample that has grown out of its bits.
                    _ => (u16::from_le_bytes([frame[at], frame[at + 1]]) >> (shift + bits - 8))
                        .try_into()
                        .unwrap(),
                };
                Vec::from_iter(samples(&info, component).iter().map(level))
            });
            let off = mean_difference(&made, &truth);
            assert!(off < 1.5, "{format} component {component} is off by {off}");
        }
    }
}

#[test]
fn deep_samples_keep_their_low_bits() {
    let mut harness = doubler();
    harness.set_src_caps(video_info(VideoFormat::Gray16Le, 16, 16).to_caps().unwrap());
    for (index, grey) in [(0, 30_000u16), (1, 30_010)] {
        harness
            .push(timed(grey.to_le_bytes().repeat(256), index))
            .unwrap();
    }
    assert!(bytes(&pull_all(&mut harness)[1]) == 30_005u16.to_le_bytes().repeat(256));
}

#[test]
fn the_stride_of_a_video_meta_is_honoured() {
    let mut harness = converter("", (25, 1), (50, 1));
    for index in 0..2 {
        let pixels = pan(index as f32);
        let rows = pixels
            .chunks(WIDTH)
            .flat_map(|row| [row, &[255; 20]].concat());
        let mut frame = timed([0; 7].into_iter().chain(rows).collect(), index);
        let (flags, format) = (gst_video::VideoFrameFlags::empty(), VideoFormat::Gray8);
        let [width, height] = [WIDTH as u32, HEIGHT as u32];
        VideoMeta::add_full(
            frame.make_mut(),
            flags,
            format,
            width,
            height,
            &[7],
            &[WIDTH as i32 + 20],
        )
        .unwrap();
        harness.push(frame).unwrap();
    }
    assert_shows(&pull_all(&mut harness)[1], 0.5);
}

#[test]
fn a_change_of_size_loses_no_tick() {
    let mut harness = doubler();
    for (first, side) in [(0, 32), (2, 48)] {
        let info = video_info(VideoFormat::I420, side, side);
        harness.set_src_caps(info.to_caps().unwrap());
        for index in first..first + 2 {
            harness
                .push(timed(colour_pan(&info, index as f32), index))
                .unwrap();
        }
    }
    let frames = finish(&mut harness);
    assert_eq!(frames.len(), 8);
    for (index, frame) in (0..).zip(frames) {
        assert_eq!(frame.pts(), Some(tick(index, (50, 1))));
        assert_eq!(frame.size(), if index < 4 { 1536 } else { 3456 });
    }
}
