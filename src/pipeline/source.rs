//! One video stream, from its origin to decoded frames in an inbox.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType};

use super::inbox::{Inbox, Pace};
use super::{Failure, Running, make};
use crate::config::{Camera, Decoder};

/// A live decoder with this many frames waiting is behind, and skips to a later keyframe.
const MAX_BACKLOG_FRAMES: u32 = 30;
/// Up to this many pixels one decoder thread keeps up, for less CPU time and delay than several.
const ONE_THREAD_PIXELS: i64 = 1920 * 1088;

pub(super) struct Source {
    pub(super) inbox: Arc<Inbox>,
    pipeline: Running,
}

impl Source {
    pub(super) fn open(
        origin: &gst::Element,
        camera: &Camera,
        pace: Pace,
        inbox: Inbox,
    ) -> Result<Self, Failure> {
        let inbox = Arc::new(inbox);
        let pipeline = Running::new({
            let inbox = inbox.clone();
            move |message| match message.view() {
                gst::MessageView::Error(error) => inbox.end(Err(explain(error))),
                gst::MessageView::Eos(_) => inbox.end(Ok(())),
                _ => {}
            }
        });
        pipeline.use_clock(Some(&gst::SystemClock::obtain()));

        let (parser, queue, decoder) = (make("parsebin")?, make("queue")?, make("decodebin")?);
        let is_paced = pace == Pace::Live && camera.realtime;
        let sink = frame_sink(&inbox, pace, is_paced);
        pipeline.add_many([origin, &parser, &sink])?;
        pipeline.chain(&[&queue, &decoder])?;
        link_video(origin, &parser, &inbox)?;
        link_video(&parser, &queue, &inbox)?;
        link_video(&decoder, &sink, &inbox)?;
        note_first_data(&parser, &inbox);
        tune_decoder(&decoder, camera.decoder);

        queue.set_property("max-size-time", 0u64);
        if pace == Pace::Live && !is_paced {
            skip_backlog(&queue, &inbox);
        } else {
            queue.set_property("max-size-buffers", 8u32);
        }
        if pipeline.set_state(gst::State::Playing).is_err() {
            inbox.end(Err(Failure::camera("the source does not start")));
        }
        Ok(Self { inbox, pipeline })
    }

    pub(super) fn duration(&self) -> Option<Duration> {
        self.pipeline
            .query_duration::<gst::ClockTime>()
            .map(Duration::from)
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        // Releases a decoder that waits for room, so that the pipeline can stop.
        self.inbox.end(Ok(()));
    }
}

/// Several hardware decoders are installed with a rank at which decodebin never picks them.
pub(super) fn prefer_hardware_decoders() {
    static RANKED: Once = Once::new();
    RANKED.call_once(|| {
        let kind = gst::ElementFactoryType::DECODER | gst::ElementFactoryType::MEDIA_VIDEO;
        for factory in gst::ElementFactory::factories_with_type(kind, gst::Rank::NONE) {
            if factory.klass().contains("Hardware") {
                factory.set_rank(factory.rank().max(gst::Rank::PRIMARY + 1));
            }
        }
    });
}

/// `is_paced` holds each frame back until its timestamp.
fn frame_sink(inbox: &Arc<Inbox>, pace: Pace, is_paced: bool) -> gst::Element {
    let inbox = inbox.clone();
    let on_sample = move |sink: &gst_app::AppSink| {
        let sample = sink.pull_sample().map_err(|_| gst::FlowError::Flushing)?;
        let is_camera = pace == Pace::Live && !is_paced;
        let taken = is_camera.then(|| clock_time(sink, &sample)).flatten();
        inbox.put(sample, taken.map(Duration::from));
        Ok(gst::FlowSuccess::Ok)
    };
    let sink = gst_app::AppSink::builder()
        .caps(&gst::Caps::new_empty_simple("video/x-raw"))
        .sync(is_paced)
        .enable_last_sample(false)
        .callbacks(
            gst_app::AppSinkCallbacks::builder()
                .new_sample(on_sample)
                .build(),
        )
        .build();
    // Without this offer, decoders copy every frame to get rid of their padding.
    for pad in sink.sink_pads() {
        pad.add_probe(PadProbeType::QUERY_DOWNSTREAM, |_, info| {
            match info.query_mut().map(|query| query.view_mut()) {
                Some(gst::QueryViewMut::Allocation(query)) => {
                    query.add_allocation_meta::<gst_video::VideoMeta>(None);
                    PadProbeReturn::Handled
                }
                _ => PadProbeReturn::Ok,
            }
        });
    }
    sink.upcast()
}

fn clock_time(sink: &gst_app::AppSink, sample: &gst::Sample) -> Option<gst::ClockTime> {
    let segment = sample.segment()?.downcast_ref::<gst::ClockTime>()?;
    segment
        .to_running_time(sample.buffer()?.pts()?)?
        .checked_add(sink.base_time()?)
}

/// Links the first video pad that `from` has or gets. Other streams go nowhere.
fn link_video(from: &gst::Element, to: &gst::Element, inbox: &Arc<Inbox>) -> Result<(), Failure> {
    if !from.src_pads().is_empty() {
        return Ok(from.link(to)?);
    }
    let input = to
        .static_pad("sink")
        .ok_or_else(|| Failure::camera("an element has no input"))?;
    from.connect_pad_added({
        let inbox = inbox.clone();
        move |_, pad| {
            let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
            let is_video = caps.iter().any(|fields| {
                let kinds = ["video/", "image/", "application/x-rtp"];
                kinds.iter().any(|kind| fields.name().starts_with(kind))
            });
            if is_video && !input.is_linked() && pad.link(&input).is_err() {
                inbox.end(Err(Failure::camera(format!(
                    "its video cannot be used: {caps}"
                ))));
            }
        }
    });
    Ok(())
}

fn note_first_data(parser: &gst::Element, inbox: &Arc<Inbox>) {
    for pad in parser.sink_pads() {
        let inbox = inbox.clone();
        pad.add_probe(
            PadProbeType::BUFFER | PadProbeType::BUFFER_LIST,
            move |_, _| {
                inbox.count(|traffic| traffic.has_data = true);
                PadProbeReturn::Remove
            },
        );
    }
}

fn tune_decoder(decodebin: &gst::Element, choice: Decoder) {
    decodebin.set_property("force-sw-decoders", choice == Decoder::Software);
    let Some(bin) = decodebin.downcast_ref::<gst::Bin>() else {
        return;
    };
    bin.connect_element_added(|bin, element| {
        let is_libav = element
            .factory()
            .is_some_and(|factory| factory.name().starts_with("avdec_"));
        if !is_libav {
            return;
        }
        // A picture smeared by a lost packet would look like motion.
        if element.has_property("output-corrupt") {
            element.set_property("output-corrupt", false);
        }
        let pixels = || {
            let caps = bin.static_pad("sink")?.current_caps()?;
            let side = |name| caps.structure(0)?.get::<i32>(name).ok().map(i64::from);
            Some(side("width")? * side("height")?)
        };
        if element.has_property("max-threads") && pixels().unwrap_or(0) <= ONE_THREAD_PIXELS {
            element.set_property("max-threads", 1);
        }
    });
}

/// Keeps a live stream from lagging when the decoder itself is too slow.
fn skip_backlog(queue: &gst::Element, inbox: &Arc<Inbox>) {
    queue.set_property("max-size-buffers", 4 * MAX_BACKLOG_FRAMES);
    queue.set_property("max-size-bytes", 32u32 << 20);
    for pad in queue.src_pads() {
        let (inbox, is_skipping) = (inbox.clone(), AtomicBool::new(false));
        pad.add_probe(PadProbeType::BUFFER, move |pad, info| {
            let backlog = pad
                .parent()
                .map_or(0, |queue| queue.property::<u32>("current-level-buffers"));
            let needs_earlier = info
                .buffer()
                .is_some_and(|frame| frame.flags().contains(gst::BufferFlags::DELTA_UNIT));
            let skip = backlog > MAX_BACKLOG_FRAMES
                || (needs_earlier && is_skipping.load(Ordering::Relaxed));
            is_skipping.store(skip, Ordering::Relaxed);
            if skip {
                inbox.count(|traffic| traffic.dropped += 1);
                // `Drop` makes GStreamer 1.22 print a critical warning.
                info.take_buffer();
                return PadProbeReturn::Handled;
            }
            PadProbeReturn::Ok
        });
    }
}

fn explain(message: &gst::message::Error) -> Failure {
    let flow = message
        .details()
        .and_then(|details| details.get::<i32>("flow-return").ok());
    if flow == Some(gst::ffi::GST_FLOW_NOT_LINKED) {
        return Failure::camera("it has no video");
    }
    let error = message.error();
    let element = message
        .src()
        .and_then(|source| source.downcast_ref::<gst::Element>());
    let factory = element.and_then(|element| element.factory());
    let cure = if error.matches(gst::ResourceError::NotAuthorized) {
        "; check username and password"
    } else if error.matches(gst::CoreError::MissingPlugin)
        || error.matches(gst::StreamError::CodecNotFound)
    {
        "; if it is a video, install gstreamer1.0-libav and gstreamer1.0-plugins-bad"
    } else if factory.is_some_and(|factory| factory.klass().contains("Hardware")) {
        "; try decoder = \"software\""
    } else {
        ""
    };
    // The first line of the details is a place in GStreamer's source; the second has the cause.
    let details = message.debug();
    let detail = details.as_ref().and_then(|details| details.lines().nth(1));
    let detail = detail
        .map(|line| format!(": {}", line.trim_end_matches('.')))
        .unwrap_or_default();
    Failure::camera(format!(
        "{}{detail}{cure}",
        error.message().trim_end_matches('.')
    ))
}
