//! What the element tests share.

#[path = "../../../kernels/tests/all/support/onnx.rs"]
pub mod onnx;
#[path = "../../../kernels/tests/all/support/texture.rs"]
pub mod texture;

use std::sync::LazyLock;

use flowsentry_kernels::Device;
use gst::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

pub const FRAME_TIME: gst::ClockTime = gst::ClockTime::from_mseconds(40);

pub fn init() {
    // Kept open, so that each program is built once for all tests.
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::open("auto").unwrap());
    LazyLock::force(&DEVICE);
    gst::init().unwrap();
    gstoclvision::register_static().unwrap();
}

/// 25 frames a second.
pub fn video_info(format: VideoFormat, width: usize, height: usize) -> VideoInfo {
    init();
    VideoInfo::builder(format, width as u32, height as u32)
        .fps((25, 1))
        .build()
        .unwrap()
}

/// A harness around a launch line that is fed GRAY8 frames.
pub fn harness(line: &str, width: usize, height: usize) -> gst_check::Harness {
    let caps = video_info(VideoFormat::Gray8, width, height)
        .to_caps()
        .unwrap();
    let mut harness = gst_check::Harness::new_parse(line);
    harness.set_src_caps(caps);
    harness
}

/// Frame number `index` of a GRAY8 stream, from tightly packed rows.
pub fn grey_frame(pixels: &[u8], width: usize, index: u64) -> gst::Buffer {
    let padding = vec![0; width.next_multiple_of(4) - width];
    let rows = pixels
        .chunks(width)
        .flat_map(|row| [row, &padding].concat());
    let mut buffer = gst::Buffer::from_mut_slice(rows.collect::<Vec<u8>>());
    buffer.make_mut().set_pts(FRAME_TIME * index);
    buffer.make_mut().set_duration(FRAME_TIME);
    buffer
}

/// A meta's fields, read as an application would.
pub fn meta(buffer: &gst::Buffer, name: &str) -> Option<gst::Structure> {
    let meta = gst::meta::CustomMeta::from_buffer(buffer, name).ok()?;
    Some(meta.structure().to_owned())
}

/// The values in the buffer `field` of a meta.
pub fn values<T: bytemuck::Pod>(meta: &gst::Structure, field: &str) -> Vec<T> {
    let data = meta.get::<gst::Buffer>(field).unwrap();
    bytemuck::pod_collect_to_vec(&data.map_readable().unwrap())
}

/// Plays a launch line to its end, or gives the text of its first error.
pub fn run(line: &str) -> Result<(), String> {
    init();
    let pipeline = gst::parse::launch(line).unwrap();
    let _ = pipeline.set_state(gst::State::Playing);
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let end = pipeline
        .bus()
        .unwrap()
        .timed_pop_filtered(gst::ClockTime::from_seconds(300), &ends);
    pipeline.set_state(gst::State::Null).unwrap();
    match end.expect("the pipeline hangs").view() {
        gst::MessageView::Error(error) => Err(error.error().to_string()),
        _ => Ok(()),
    }
}

/// The start of a meta for [`attach`].
pub fn meta_of_frame(name: &str, width: usize, height: usize) -> gst::structure::Builder {
    init();
    gst::Structure::builder(name)
        .field("frame-width", width as i32)
        .field("frame-height", height as i32)
}

/// Attaches a meta as an application would.
pub fn attach(mut buffer: gst::Buffer, meta: gst::structure::Builder) -> gst::Buffer {
    let fields = meta.build();
    let mut meta = gst::meta::CustomMeta::add(buffer.make_mut(), fields.name()).unwrap();
    for (field, value) in fields.iter() {
        meta.mut_structure().set_value(field, value.clone());
    }
    buffer
}

/// What a meta's `data` field holds.
pub fn data<T: bytemuck::Pod>(values: &[T]) -> gst::Buffer {
    gst::Buffer::from_slice(bytemuck::cast_slice::<T, u8>(values).to_vec())
}
