//! From an origin to whole encoded pictures: `origin ! [depayloader] ! parsebin`.

use std::sync::Arc;
use std::time::Duration;

use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType};
use parking_lot::Mutex;

use super::damage::DamageFilter;
use super::limits::{self, Unfinished};
use super::origin::{self, Origin};
use crate::pipeline::{Failure, Running, make, pad};

/// RTP encoding name, depayloader, and the media type that it gives.
const DEPAYLOADERS: [(&str, &str, &str); 2] = [
    ("H264", "rtph264depay", "video/x-h264"),
    ("H265", "rtph265depay", "video/x-h265"),
];
const PAGE_TYPES: [&str; 2] = ["text/html", "application/xml"];

/// Adds `origin` and a parser to `pipeline`, and links the first video stream to `output`.
/// `on_data` is called for each piece that the origin gives.
pub(super) fn connect(
    pipeline: &Running,
    origin: &Origin,
    output: &gst::Element,
    damage: Arc<Mutex<DamageFilter>>,
    on_data: impl Fn() + Send + Sync + 'static,
) -> Result<(), Failure> {
    let parser = make("parsebin")?;
    if let Some(bin) = parser.downcast_ref::<gst::Bin>() {
        // A clip, or a decoder that has skipped, may begin at any keyframe.
        bin.connect_element_added(|_, element| {
            if origin::contains(element, &["h264parse", "h265parse"]) {
                element.set_property("config-interval", -1);
            }
        });
    }
    pipeline.add_many([&origin.element, &parser])?;
    let (parsed, unfinished) = (pad(output, "sink")?, Unfinished::default());
    limits::check_pictures(&parsed, unfinished.clone());
    link_video(&parser, parsed, link);

    let (on_data, contact) = (Arc::new(on_data), origin.contact.clone());
    // A demuxer reads a file's index, and its sound, in pieces of any size.
    let is_counted = !origin::reads_files(&origin.element);
    link_video(
        &origin.element,
        pad(&parser, "sink")?,
        move |stream, input| {
            let (on_data, contact) = (on_data.clone(), contact.clone());
            stream.add_probe(
                PadProbeType::BUFFER | PadProbeType::BUFFER_LIST,
                move |_, _| {
                    contact.note_data();
                    on_data();
                    PadProbeReturn::Ok
                },
            );
            if is_counted {
                unfinished.count_at(stream);
            }
            link(&depayloaded(stream, input, &damage, &unfinished)?, input)
        },
    );
    Ok(())
}

/// Has `link` join the first video pad that `from` has or gets to `input`. Other streams go nowhere.
pub(super) fn link_video(
    from: &gst::Element,
    input: gst::Pad,
    link: impl Fn(&gst::Pad, &gst::Pad) -> Result<(), Failure> + Send + Sync + 'static,
) {
    let link = move |from: &gst::Element, stream: &gst::Pad| {
        if !input.is_linked()
            && let Err(cause) = link(stream, &input)
        {
            gst::element_error!(from, gst::StreamError::Format, ("{cause}"));
        }
    };
    if let Some(stream) = from.src_pads().first() {
        return link(from, stream);
    }
    from.connect_pad_added(move |from, stream| {
        let kinds = ["video/", "image/", "application/x-rtp"];
        let is_video =
            |fields: &gst::StructureRef| kinds.iter().any(|kind| fields.name().starts_with(kind));
        let caps = caps_of(stream);
        if caps.iter().any(is_video) {
            link(from, stream);
        } else if caps
            .iter()
            .any(|fields| PAGE_TYPES.contains(&fields.name().as_str()))
        {
            // Nothing else would report it: a short page has ended before its pad is found unlinked.
            let cause = "it gives a web page, not video; check the path in its address";
            gst::element_error!(from, gst::StreamError::WrongType, ("{cause}"));
        }
    });
}

pub(super) fn link(stream: &gst::Pad, input: &gst::Pad) -> Result<(), Failure> {
    let refusal = |_| Failure::camera(format!("its video cannot be used: {}", caps_of(stream)));
    stream.link(input).map(drop).map_err(refusal)
}

fn caps_of(stream: &gst::Pad) -> gst::Caps {
    stream
        .current_caps()
        .unwrap_or_else(|| stream.query_caps(None))
}

/// Turns H.264 and H.265 over RTP into whole pictures, each out at its last packet. Left to itself,
/// parsebin passes single NAL units on, and then sees a picture's end only when the next begins.
fn depayloaded(
    stream: &gst::Pad,
    input: &gst::Pad,
    damage: &Arc<Mutex<DamageFilter>>,
    unfinished: &Unfinished,
) -> Result<gst::Pad, Failure> {
    let caps = caps_of(stream);
    let encoding = caps
        .structure(0)
        .and_then(|fields| fields.get::<&str>("encoding-name").ok());
    let known = DEPAYLOADERS
        .iter()
        .find(|(name, ..)| Some(*name) == encoding);
    let pipeline = input
        .parent()
        .and_then(|parser| parser.parent())
        .and_downcast::<gst::Bin>();
    let (Some(&(_, factory, media_type)), Some(pipeline)) = (known, pipeline) else {
        return Ok(stream.clone());
    };
    let (depayloader, filter) = (make(factory)?, make("capsfilter")?);
    let whole = gst::Caps::builder(media_type)
        .field("stream-format", "byte-stream")
        .field("alignment", "au");
    filter.set_property("caps", whole.build());
    pipeline.add_many([&depayloader, &filter])?;
    depayloader.link(&filter)?;
    filter.sync_state_with_parent()?;
    depayloader.sync_state_with_parent()?;

    let damage = damage.clone();
    stream.add_probe(PadProbeType::BUFFER, move |_, info| {
        let mut sequence_number = [0; 2];
        if let Some(packet) = info.buffer()
            && packet.copy_to_slice(2, &mut sequence_number).is_ok()
        {
            let timestamp = packet.pts().map(Duration::from);
            damage
                .lock()
                .note_packet(u16::from_be_bytes(sequence_number), timestamp);
        }
        PadProbeReturn::Ok
    });
    link(stream, &pad(&depayloader, "sink")?)?;
    // The parser drops whole pictures until it has had a keyframe.
    let (pictures, unfinished) = (pad(&filter, "src")?, unfinished.clone());
    pictures.add_probe(PadProbeType::BUFFER, move |_, _| {
        unfinished.note_picture();
        PadProbeReturn::Ok
    });
    Ok(pictures)
}
