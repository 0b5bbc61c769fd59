use std::sync::Mutex;

use flowsentry_kernels::Device;
use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::subclass::prelude::*;
use gst_video::VideoInfo;

use super::engine::Engine;
use super::settings::{self, Algorithm, Anchor};
use crate::element::{self, StreamState};
use crate::failure::Result;
use crate::formats;
use crate::input::{self, LumaInput};
use crate::properties::{self, Quality};

#[rustfmt::skip]
#[derive(Default, glib::Properties)]
#[properties(wrapper_type = super::OclFlow)]
pub(crate) struct OclFlow {
    #[property(get, set, mutable_ready, construct, default = Some(properties::DEFAULT_DEVICE),
        blurb = properties::DEVICE_BLURB)]
    device: Mutex<Option<String>>,
    #[property(get, set, mutable_ready, default, blurb = properties::QUALITY_BLURB)]
    quality: Mutex<Quality>,
    #[property(get, set, mutable_ready, default, blurb = "How motion is found")]
    algorithm: Mutex<Algorithm>,
    #[property(get, set, mutable_ready, construct, default = true,
        blurb = "Begin each pair from the last result")]
    warm_start: Mutex<bool>,
    #[property(get, set, mutable_ready, blurb = "Give a frame with no change a shared zero field")]
    skip_still: Mutex<bool>,
    #[property(get, set, mutable_ready,
        blurb = "tvl1, dis: add a byte for each vector that says how far to trust it")]
    confidence: Mutex<bool>,
    #[property(get, set, mutable_ready, construct, default = 1, minimum = 1, maximum = 8,
        blurb = "Pixels per vector along each axis: 1, 2, 4 or 8")]
    grid: Mutex<i32>,
    #[property(get, set, mutable_ready, default, blurb = "The frame in which the cells lie")]
    anchor: Mutex<Anchor>,
    #[property(get, set, mutable_ready, construct, default = -1.0, minimum = -1.0, maximum = 0.25,
        blurb = "tvl1, dis: the dual step (-1: by quality)")]
    tau: Mutex<f64>,
    #[property(get, set, mutable_ready, construct, default = -1.0, minimum = -1.0, maximum = 10.0,
        blurb = "tvl1, dis: the weight of the data; less is smoother (-1: by quality)")]
    data_weight: Mutex<f64>,
    #[property(get, set, mutable_ready, construct, default = -1.0, minimum = -1.0, maximum = 10.0,
        blurb = "tvl1, dis: the slack between the data and smoothness steps (-1: by quality)")]
    theta: Mutex<f64>,
    #[property(get, set, mutable_ready, construct, default = -1, minimum = -1, maximum = 16,
        blurb = "tvl1, dis, lk: the most pyramid levels (-1: by quality)")]
    levels: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = -1, minimum = -1, maximum = 100,
        blurb = "tvl1, dis: warps on each level (-1: by quality)")]
    warps: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = -1, minimum = -1, maximum = 1000,
        blurb = "tvl1, dis: iterations for each warp; lk: for each level (-1: by quality)")]
    iterations: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = -1.0, minimum = -1.0, maximum = 10.0,
        blurb = "tvl1, dis: a level ends once a warp moves no vector by this many pixels (-1: by quality)")]
    epsilon: Mutex<f64>,
    #[property(get, set, mutable_ready, construct, default = 21, minimum = 1, maximum = 127,
        blurb = "bm: the side of the searched area in pixels, odd, from 3")]
    search_window: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = 7, minimum = 1, maximum = 31,
        blurb = "bm: the side of the compared block in pixels, odd, from 3")]
    block_window: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = 1000, minimum = 1, maximum = 65_536,
        blurb = "lk: the most points that are followed")]
    max_points: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = -1, minimum = -1, maximum = 31,
        blurb = "lk: the side of a point's window in pixels, odd, from 5 (-1: by quality)")]
    window: Mutex<i32>,
    stream: StreamState<Stream>,
}

/// What belongs to one set of caps.
struct Stream {
    info: VideoInfo,
    input: LumaInput,
    engine: Engine,
    last_pts: Option<gst::ClockTime>,
}

impl Stream {
    fn new(element: &super::OclFlow, device: &Device, info: &VideoInfo) -> Result<Self> {
        Ok(Self {
            info: info.clone(),
            engine: Engine::new(device, input::size(info), element)?,
            input: LumaInput::new(device, info)?,
            last_pts: None,
        })
    }

    fn analyse(&mut self, buffer: &mut gst::BufferRef) -> Result<()> {
        let interval = self.interval(buffer.pts());
        self.last_pts = buffer.pts();
        let luma = self.input.share_luma(buffer)?;
        self.engine.analyse(&luma, interval, buffer)
    }

    /// By the timestamps, which show dropped frames; by the frame rate where there are none.
    fn interval(&self, pts: Option<gst::ClockTime>) -> gst::ClockTime {
        if let Some((last, now)) = self.last_pts.zip(pts) {
            return last.absdiff(now);
        }
        let rate = self.info.fps();
        let nanoseconds = gst::ClockTime::SECOND.nseconds() * rate.denom() as u64;
        gst::ClockTime::from_nseconds(nanoseconds.checked_div(rate.numer() as u64).unwrap_or(0))
    }
}

#[glib::derived_properties]
impl ObjectImpl for OclFlow {}

element::subclass!(
    OclFlow as "GstOclFlow" extends gst_base::BaseTransform,
    "OpenCL optical flow",
    "Filter/Analyzer/Video",
    "Attaches dense flow or tracked points to each frame",
    formats::pad_templates_with_dma_buf,
);

impl BaseTransformImpl for OclFlow {
    element::adds_metas_in_place!();

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        settings::mend_gaps(&self.obj());
        self.stream.start(&*self.obj())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.stream.stop();
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let element = self.obj();
        self.stream.set_caps(&*element, caps, drop, |device, info| {
            Stream::new(&element, device, info)
        })
    }

    fn propose_allocation(
        &self,
        decide_query: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        // Downstream need not answer.
        let _ = self.parent_propose_allocation(decide_query, query);
        self.stream.with(|stream| stream.input.offer_pool(query));
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        // A seek without a flush shows only as a new segment.
        if matches!(
            event.type_(),
            gst::EventType::FlushStop | gst::EventType::Segment
        ) {
            self.stream.with(|stream| stream.engine.reset());
        }
        self.parent_sink_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.stream
            .process(&*self.obj(), |stream| stream.analyse(buffer))?;
        Ok(gst::FlowSuccess::Ok)
    }
}
