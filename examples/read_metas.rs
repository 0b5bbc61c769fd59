//! Prints the flow at the centre of each frame of a video, and its tracks.
//!
//! `cargo run --release --example read_metas VIDEO`

use std::io::Write;

use anyhow::{Context, Result};
use bytemuck::pod_read_unaligned;
use gst::meta::CustomMeta;
use gst::prelude::*;

const LINE: &str = "filesrc name=in ! decodebin ! videoconvert ! oclflow ! oclmotion \
                    ! appsink name=out sync=false max-buffers=2";

fn show(frame: usize, buffer: &gst::BufferRef, out: &mut impl Write) -> Result<()> {
    // The first frame has no flow. Mapping is what fetches it from the device.
    if let Ok(meta) = CustomMeta::from_buffer(buffer, "GstOclFlowMeta") {
        let fields = meta.structure();
        let (width, height) = (fields.get::<i32>("width")?, fields.get::<i32>("height")?);
        let data = fields.get::<&gst::BufferRef>("data")?.map_readable()?;
        let centre = (height / 2 * width + width / 2) as usize;
        let [dx, dy]: [f32; 2] = pod_read_unaligned(&data[8 * centre..][..8]);
        writeln!(out, "{frame} flow {dx:.2} {dy:.2}")?;
    }

    if let Ok(meta) = CustomMeta::from_buffer(buffer, "GstOclTracksMeta") {
        let fields = meta.structure();
        let data = fields.get::<&gst::BufferRef>("data")?.map_readable()?;
        // Records may grow, so their size comes from the meta.
        for record in data.chunks(fields.get::<i32>("record-size")? as usize) {
            let id: u32 = pod_read_unaligned(&record[..4]);
            let [x, y, width, height]: [f32; 4] = pod_read_unaligned(&record[4..20]);
            writeln!(
                out,
                "{frame} track {id} {x:.1} {y:.1} {width:.1} {height:.1}"
            )?;
        }
    }
    Ok(())
}

fn follow(pipeline: &gst::Bin, out: &mut impl Write) -> Result<()> {
    let sink = pipeline.by_name("out").and_downcast::<gst_app::AppSink>();
    let (sink, bus) = sink.zip(pipeline.bus()).context("no appsink")?;
    let mut frame = 0;
    // An error does not wake appsink, so the wait is short and the bus gets a look.
    loop {
        if let Some(end) = bus.pop_filtered(&[gst::MessageType::Error, gst::MessageType::Eos]) {
            return match end.view() {
                gst::MessageView::Error(message) => Err(message.error().into()),
                _ => Ok(()),
            };
        }
        if let Some(sample) = sink.try_pull_sample(gst::ClockTime::from_mseconds(100)) {
            show(frame, sample.buffer().context("an empty sample")?, out)?;
            frame += 1;
        }
    }
}

pub fn play(video: &str, out: &mut impl Write) -> Result<()> {
    gst::init()?;
    // Links the elements in. With the plugin installed, neither this line nor its crate is needed.
    gstoclvision::register_static()?;
    let pipeline = gst::parse::launch(LINE)?;
    let bin = pipeline.downcast_ref::<gst::Bin>().context("no pipeline")?;
    let source = bin.by_name("in").context("no source")?;
    source.set_property("location", video);
    // A failure to start is explained on the bus.
    let _ = pipeline.set_state(gst::State::Playing);
    let outcome = follow(bin, out);
    pipeline.set_state(gst::State::Null)?;
    outcome
}

fn main() -> Result<()> {
    let video = std::env::args().nth(1).context("usage: read_metas VIDEO")?;
    play(&video, &mut std::io::stdout())
}
