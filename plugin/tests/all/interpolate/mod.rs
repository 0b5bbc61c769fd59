//! `oclinterpolate`, on a pan whose true picture is known at every instant.

mod formats;
mod timing;

use gst::ClockTime;
use gst::prelude::*;
use gst_check::Harness;

use crate::support::texture::{render, texture};
use crate::support::{grey_frame, init};

const WIDTH: usize = 96;
const HEIGHT: usize = 64;

type Rate = (i32, i32);

fn caps(rate: Rate) -> gst::Caps {
    init();
    gst_video::VideoCapsBuilder::new()
        .format(gst_video::VideoFormat::Gray8)
        .width(WIDTH as i32)
        .height(HEIGHT as i32)
        .framerate(rate.into())
        .build()
}

fn converter(properties: &str, from: Rate, to: Rate) -> Harness {
    init();
    let mut harness = Harness::new_parse(&format!("oclinterpolate {properties}"));
    harness.set_caps(caps(from), caps(to));
    harness
}

/// The picture `position` input frames into the pan.
fn pan(position: f32) -> Vec<u8> {
    render(WIDTH, HEIGHT, |x, y| {
        texture(1, x - 4.0 * position, y + 2.0 * position)
    })
}

fn tick(index: u64, (count, seconds): Rate) -> ClockTime {
    ClockTime::SECOND * seconds as u64 * index / count as u64
}

fn stamped(pixels: &[u8], start: Option<ClockTime>, duration: Option<ClockTime>) -> gst::Buffer {
    let mut frame = grey_frame(pixels, WIDTH, 0);
    frame.make_mut().set_pts(start);
    frame.make_mut().set_duration(duration);
    frame
}

fn push_pan(harness: &mut Harness, frames: std::ops::Range<u64>, rate: Rate) {
    for index in frames {
        let (start, end) = (tick(index, rate), tick(index + 1, rate));
        let frame = stamped(&pan(index as f32), Some(start), Some(end - start));
        harness.push(frame).unwrap();
    }
}

fn pull_all(harness: &mut Harness) -> Vec<gst::Buffer> {
    std::iter::from_fn(|| harness.try_pull()).collect()
}

fn finish(harness: &mut Harness) -> Vec<gst::Buffer> {
    assert!(harness.push_event(gst::event::Eos::new()));
    pull_all(harness)
}

fn bytes(buffer: &gst::Buffer) -> Vec<u8> {
    buffer.map_readable().unwrap().to_vec()
}

/// Where a frame is off by half a pixel, this is about 4.
fn mean_difference(a: &[u8], b: &[u8]) -> f32 {
    assert_eq!(a.len(), b.len());
    let differences = a.iter().zip(b).map(|(a, b)| f32::from(a.abs_diff(*b)));
    differences.sum::<f32>() / a.len() as f32
}

/// An original frame must be exact, and a new one close.
#[track_caller]
fn assert_shows(frame: &gst::Buffer, position: f32) {
    let off = mean_difference(&bytes(frame), &pan(position));
    let allowed = if position.fract() == 0.0 { 0.0 } else { 1.5 };
    assert!(off <= allowed, "off by {off} at {position}");
}

#[track_caller]
fn assert_show(frames: &[gst::Buffer], positions: &[f32]) {
    assert_eq!(frames.len(), positions.len());
    for (frame, &position) in frames.iter().zip(positions) {
        assert_shows(frame, position);
    }
}

#[test]
fn any_ratio_and_factor_give_the_true_picture_at_every_tick() {
    const FRAMES: u64 = 7;
    for (from, to, factor, count) in [
        ((25, 1), (60, 1), 1.0, 17),
        ((30_000, 1001), (60_000, 1001), 1.0, 14),
        ((30_000, 1001), (60, 1), 1.0, 14),
        ((60, 1), (25, 1), 1.0, 3),
        ((25, 1), (25, 1), 1.0, 7),
        ((25, 1), (25, 1), 4.0, 28),
        ((24, 1), (30, 1), 1.5, 14),
        ((25, 1), (25, 1), 0.5, 4),
    ] {
        let mut harness = converter(&format!("factor={factor}"), from, to);
        push_pan(&mut harness, 0..FRAMES, from);
        let frames = finish(&mut harness);
        assert_eq!(frames.len(), count, "{from:?} to {to:?} by {factor}");
        for (index, frame) in (0..).zip(&frames) {
            let (start, end) = (tick(index, to), tick(index + 1, to));
            assert_eq!(
                (frame.pts(), frame.duration()),
                (Some(start), Some(end - start))
            );
            assert_eq!(
                frame.flags().contains(gst::BufferFlags::DISCONT),
                index == 0
            );
            let position = start.seconds_f64() / factor / tick(1, from).seconds_f64();
            let position = (position.min((FRAMES - 1) as f64) * 50.0).round() / 50.0;
            assert_shows(frame, position as f32);
        }
    }
}

#[test]
fn every_run_gives_the_same_bytes() {
    let run = || {
        let mut harness = converter("quality=fast", (25, 1), (60, 1));
        for index in 0..5 {
            let shift = 5.0 * index as f32;
            let pixels = render(WIDTH, HEIGHT, |x, y| {
                match (x - shift - 30.0).hypot(y - 30.0) < 18.0 {
                    true => texture(2, x - shift, y),
                    false => texture(1, x + shift / 3.0, y),
                }
            });
            harness.push(grey_frame(&pixels, WIDTH, index)).unwrap();
        }
        Vec::from_iter(finish(&mut harness).iter().map(bytes))
    };
    let first = run();
    assert!(first.len() == 12 && first[0] != first[1]);
    assert!(run() == first && run() == first);
}

#[test]
fn a_scene_cut_is_repeated_and_not_blended() {
    let mut harness = converter("", (25, 1), (75, 1));
    let other = render(WIDTH, HEIGHT, |x, y| texture(5, x, y));
    for (index, pixels) in (0..).zip([&other, &pan(0.0), &pan(1.0)]) {
        harness.push(grey_frame(pixels, WIDTH, index)).unwrap();
    }
    let frames = pull_all(&mut harness);
    assert!(frames[..3].iter().all(|frame| bytes(frame) == other));
    assert_show(&frames[3..], &[0.0, 1.0 / 3.0, 2.0 / 3.0, 1.0]);
}

#[test]
fn the_rate_stays_unless_downstream_asks_and_follows_when_it_does() {
    init();
    let mut harness = Harness::new("oclinterpolate");
    harness.set_src_caps(caps((25, 1)));
    push_pan(&mut harness, 0..2, (25, 1));
    assert_eq!(
        harness.sinkpad().unwrap().current_caps(),
        Some(caps((25, 1)))
    );
    harness.set_sink_caps(caps((50, 1)));
    push_pan(&mut harness, 2..4, (25, 1));
    assert_eq!(
        harness.sinkpad().unwrap().current_caps(),
        Some(caps((50, 1)))
    );
    assert_show(&finish(&mut harness), &[0.0, 1.0, 2.0, 2.5, 3.0, 3.0]);
}
