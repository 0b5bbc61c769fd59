//! Generated video: a textured walker who crosses a textured yard from left to right, again and again.
#![allow(dead_code, reason = "the tests and the soak benchmark each use a part")]

use std::path::Path;

use gst::prelude::*;

pub const WIDTH: usize = 320;
pub const HEIGHT: usize = 180;
const WALKER_WIDTH: usize = 24;
const WALKER_HEIGHT: usize = 60;
const WALKER_TOP: usize = 90;
/// The yard is empty for this long before each walk.
const PAUSE_S: f64 = 1.5;
const WALK_S: f64 = 4.0;
pub const PERIOD_S: f64 = PAUSE_S + WALK_S;
/// When the walker is in the middle of the picture.
pub const MIDDLE_S: f64 = PAUSE_S + WALK_S / 2.0;

/// A line across the walker's way, and a zone from a quarter to three quarters of it.
pub const DRAWING: &str = "lines.gate = { from = [0.5, 1], to = [0.5, 0] }\n\
    zones.porch.polygon = [[0.25, 0.5], [0.75, 0.5], [0.75, 1], [0.25, 1]]\n";

/// The walker's left, top, width and height in fractions of the picture.
pub fn walker_at(seconds: f64) -> [f64; 4] {
    let (across, down) = (WIDTH as f64, HEIGHT as f64);
    let width = WALKER_WIDTH as f64 / across;
    let left = (seconds % PERIOD_S - PAUSE_S) / WALK_S * (1.0 + width) - width;
    [
        left,
        WALKER_TOP as f64 / down,
        width,
        WALKER_HEIGHT as f64 / down,
    ]
}

/// Grey blocks of 4 pixels, from `darkest` to 70 above it.
fn texture(width: usize, height: usize, darkest: u8) -> Vec<u8> {
    let shade = |index: usize| {
        let block = (index % width / 4 + index / width / 4 * 977 + usize::from(darkest)) as u32;
        let mixed = block.wrapping_mul(0x9e37_79b1);
        darkest + (((mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b) >> 16) % 70) as u8
    };
    (0..width * height).map(shade).collect()
}

pub struct Scene {
    yard: Vec<u8>,
    walker: Vec<u8>,
    /// Pixels by which the yard and the walker lie further left: the right view of a stereo pair.
    disparities: (usize, usize),
}

impl Scene {
    pub fn new() -> Self {
        Self::from_the_right(0, 0)
    }

    pub fn from_the_right(yard_disparity: usize, walker_disparity: usize) -> Self {
        let (mut yard, walker) = (
            texture(WIDTH, HEIGHT, 130),
            texture(WALKER_WIDTH, WALKER_HEIGHT, 20),
        );
        yard.rotate_left(yard_disparity);
        Self {
            yard,
            walker,
            disparities: (yard_disparity, walker_disparity),
        }
    }

    /// GRAY8.
    pub fn frame(&self, seconds: f64) -> Vec<u8> {
        let mut pixels = self.yard.clone();
        let left =
            (walker_at(seconds)[0] * WIDTH as f64).round() as isize - self.disparities.1 as isize;
        let on_screen = |x: isize| x.clamp(0, WIDTH as isize) as usize;
        let (from, to) = (on_screen(left), on_screen(left + WALKER_WIDTH as isize));
        if from < to {
            let hidden = (from as isize - left) as usize;
            for (row, texture) in self.walker.chunks(WALKER_WIDTH).enumerate() {
                pixels[(WALKER_TOP + row) * WIDTH..][from..to]
                    .copy_from_slice(&texture[hidden..][..to - from]);
            }
        }
        pixels
    }
}

pub fn caps(rate: u32) -> String {
    format!(
        "video/x-raw,format=GRAY8,width={WIDTH},height={HEIGHT},framerate={rate}/1,pixel-aspect-ratio=1/1"
    )
}

pub const H264: &str = "videoconvert ! video/x-raw,format=I420 \
    ! x264enc speed-preset=ultrafast tune=zerolatency threads=1 key-int-max=10 pass=quant quantizer=20";

/// Writes one walk as H.264 in MP4.
pub fn write_walk(path: &Path, rate: u32) {
    let scene = Scene::new();
    write_video(path, rate, PERIOD_S + 0.5, |seconds| scene.frame(seconds));
}

pub fn write_video(path: &Path, rate: u32, seconds: f64, frame_at: impl Fn(f64) -> Vec<u8>) {
    write_filtered(path, rate, seconds, "identity", frame_at);
}

/// `filter` is a part of a launch line, between the frames and the encoder.
pub fn write_filtered(
    path: &Path,
    rate: u32,
    seconds: f64,
    filter: &str,
    frame_at: impl Fn(f64) -> Vec<u8>,
) {
    let source = format!("appsrc name=in format=time caps={} ! {filter}", caps(rate));
    write(path, &source, |pipeline| {
        let input: gst_app::AppSrc = pipeline.by_name("in").unwrap().downcast().unwrap();
        let step = gst::ClockTime::SECOND / u64::from(rate);
        for index in 0..(seconds * f64::from(rate)) as u64 {
            let mut buffer = gst::Buffer::from_mut_slice(frame_at(index as f64 / f64::from(rate)));
            buffer.make_mut().set_pts(step * index);
            buffer.make_mut().set_duration(step);
            input.push_buffer(buffer).unwrap();
        }
        input.end_of_stream().unwrap();
    });
}

/// Writes a still test pattern at 30 frames a second as H.264 in MP4.
pub fn write_pattern(path: &Path, frames: u64, (width, height): (i32, i32)) {
    write(
        path,
        &format!(
            "videotestsrc num-buffers={frames} pattern=smpte100 \
             ! video/x-raw,format=I420,width={width},height={height},framerate=30/1"
        ),
        |_| {},
    );
}

/// `feed` gets the pipeline once it plays.
fn write(path: &Path, source: &str, feed: impl FnOnce(&gst::Pipeline)) {
    gst::init().unwrap();
    let line = format!("{source} ! {H264} ! mp4mux faststart=true ! filesink name=out");
    let pipeline: gst::Pipeline = gst::parse::launch(&line).unwrap().downcast().unwrap();
    let file = pipeline.by_name("out").unwrap();
    file.set_property("location", path.to_str());
    pipeline.set_state(gst::State::Playing).unwrap();
    feed(&pipeline);
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let end = pipeline
        .bus()
        .unwrap()
        .timed_pop_filtered(None, &ends)
        .unwrap();
    pipeline.set_state(gst::State::Null).unwrap();
    assert_eq!(end.type_(), gst::MessageType::Eos, "{end:?}");
}

pub fn jpeg(frame: Vec<u8>) -> Vec<u8> {
    gst::init().unwrap();
    let sample = gst::Sample::builder()
        .buffer(&gst::Buffer::from_mut_slice(frame))
        .caps(&caps(1).parse().unwrap())
        .build();
    let jpeg = gst_video::convert_sample(&sample, &gst::Caps::new_empty_simple("image/jpeg"), None)
        .unwrap();
    jpeg.buffer().unwrap().map_readable().unwrap().to_vec()
}
