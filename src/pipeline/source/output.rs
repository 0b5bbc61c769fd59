//! The end of a source's pipeline, where decoded pictures become frames in the queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType};
use gst_video::VideoInfo;
use parking_lot::Mutex;

use super::gates;
use super::tap::StreamOrientation;
use crate::config::Camera;
use crate::pipeline::frame_queue::{FrameQueue, Pace};
use crate::pipeline::regions::Region;
use crate::pipeline::{Frame, stereo};

pub(super) struct Output {
    pub(super) frames: Arc<FrameQueue>,
    pub(super) orientation: StreamOrientation,
    /// The stream's own size, where the decoder gives another.
    pub(super) stored_size: Mutex<Option<(u32, u32)>>,
    /// The frame that a hardware scaler is working on.
    being_scaled: Mutex<Option<Frame>>,
    has_scaler: AtomicBool,
    has_given_picture: AtomicBool,
    /// The views across and down, if a detector's boxes are wanted.
    detected_views: Option<(u32, u32)>,
}

impl Output {
    pub(super) fn new(
        camera: &Camera,
        frames: Arc<FrameQueue>,
        orientation: StreamOrientation,
    ) -> Self {
        Self {
            frames,
            orientation,
            stored_size: Mutex::default(),
            being_scaled: Mutex::default(),
            has_scaler: false.into(),
            has_given_picture: false.into(),
            detected_views: camera.may_bring_boxes().then(|| stereo::views(camera)),
        }
    }

    pub(super) fn has_given_picture(&self) -> bool {
        self.has_given_picture.load(Ordering::Relaxed)
    }

    pub(super) fn sink(self: &Arc<Self>) -> gst::Element {
        let output = self.clone();
        let on_sample = move |sink: &gst_app::AppSink| {
            let sample = sink.pull_sample().map_err(|_| gst::FlowError::Flushing)?;
            output.has_given_picture.store(true, Ordering::Relaxed);
            let frame = match output.has_scaler.load(Ordering::Relaxed) {
                true => output.being_scaled.lock().take().map(|frame| Frame {
                    scaled: Some(sample),
                    decoded: Instant::now(),
                    ..frame
                }),
                false => (sink.sink_pads().first())
                    .and_then(|pad| output.admit(pad, &sample.buffer_owned()?)),
            };
            if let Some(frame) = frame {
                output.frames.put(frame);
            }
            Ok(gst::FlowSuccess::Ok)
        };
        let callbacks = gst_app::AppSinkCallbacks::builder().new_sample(on_sample);
        let sink = gst_app::AppSink::builder()
            .caps(&gst::Caps::new_empty_simple("video/x-raw"))
            .sync(self.frames.pace == Pace::Realtime)
            .enable_last_sample(false)
            .callbacks(callbacks.build())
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

    /// Lets only the frames that are due go on from `decoded`. The scaler behind it works on the
    /// same thread, so its next result belongs to the frame that is put aside here.
    pub(super) fn thin_before_scaler(self: &Arc<Self>, decoded: &gst::Pad) {
        self.has_scaler.store(true, Ordering::Relaxed);
        let output = self.clone();
        gates::filter(decoded, move |pad, picture| {
            match output.admit(pad, picture) {
                Some(frame) if frame.is_due => {
                    *output.being_scaled.lock() = Some(frame);
                    true
                }
                Some(frame) => {
                    output.frames.put(frame);
                    false
                }
                None => false,
            }
        });
    }

    fn admit(&self, pad: &gst::Pad, picture: &gst::Buffer) -> Option<Frame> {
        if picture.flags().contains(gst::BufferFlags::CORRUPTED) {
            self.frames.count(|traffic| traffic.damaged += 1);
            return None;
        }
        let mut caps = pad.current_caps()?;
        // A VA surface can be mapped like any memory, for the few frames that somebody looks at.
        if self.has_scaler.load(Ordering::Relaxed) {
            caps.make_mut().set_features_simple(None);
        }
        let info = VideoInfo::from_caps(&caps).ok()?;
        let size = (info.width(), info.height());
        let regions = self.detected_views.map_or_else(Vec::new, |(across, down)| {
            Region::read(picture, (size.0 / across, size.1 / down))
        });
        let segment = pad.sticky_event::<gst::event::Segment>(0)?;
        let sample = gst::Sample::builder()
            .buffer(picture)
            .caps(&caps)
            .segment(segment.segment())
            .info(self.orientation.get().to_info())
            .build();
        let clock_time = || {
            let running = (segment.segment().downcast_ref::<gst::ClockTime>()?)
                .to_running_time(picture.pts()?)?;
            Some(Duration::from(
                running.checked_add(pad.parent_element()?.base_time()?)?,
            ))
        };
        let taken = clock_time().filter(|_| self.frames.pace == Pace::Live);
        let stored_size = self.stored_size.lock().unwrap_or(size);
        self.frames.admit(sample, stored_size, regions, taken)
    }
}
