use std::sync::{LazyLock, Mutex};

use flowsentry_kernels::Device;
use gst::glib;
use gst::subclass::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;
use gst_video::VideoInfo;

use super::engine::Engine;
use super::settings::{self, Settings};
use crate::failure::{Failure, Result, lock};
use crate::input::{self, LumaInput};
use crate::properties;

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new(
        "oclflow",
        gst::DebugColorFlags::empty(),
        Some("OpenCL optical flow"),
    )
});

#[derive(Default)]
pub(crate) struct OclFlow {
    settings: Mutex<Settings>,
    state: Mutex<Option<State>>,
}

struct State {
    device: Device,
    stream: Option<Stream>,
}

/// What belongs to one set of caps.
struct Stream {
    info: VideoInfo,
    input: LumaInput,
    engine: Engine,
    last_pts: Option<gst::ClockTime>,
}

impl Stream {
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

impl OclFlow {
    fn configure(&self, caps: &gst::Caps) -> Result<()> {
        let info = VideoInfo::from_caps(caps)?;
        let mut state = lock(&self.state);
        let state = state.as_mut().ok_or_else(not_ready)?;
        // A request to reconfigure brings the same caps again, which are no reason to forget.
        if state
            .stream
            .as_ref()
            .is_some_and(|stream| stream.info == info)
        {
            return Ok(());
        }
        gst::debug!(CAT, imp = self, "{caps} on {:?}", state.device);
        // Freed first: the device may not hold both.
        state.stream = None;
        let settings = lock(&self.settings).clone();
        let engine = Engine::new(&state.device, input::size(&info), &settings)?;
        let input = LumaInput::new(&state.device, &info)?;
        state.stream = Some(Stream {
            info,
            input,
            engine,
            last_pts: None,
        });
        Ok(())
    }

    fn with_stream<T>(&self, action: impl FnOnce(&mut Stream) -> T) -> Option<T> {
        lock(&self.state).as_mut()?.stream.as_mut().map(action)
    }
}

fn not_ready() -> Failure {
    Failure::Stream("oclflow got a frame without usable caps".into())
}

#[glib::object_subclass]
impl ObjectSubclass for OclFlow {
    const NAME: &'static str = "GstOclFlow";
    type Type = super::OclFlow;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for OclFlow {
    fn properties() -> &'static [glib::ParamSpec] {
        static SPECS: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(settings::specs);
        &SPECS
    }

    fn set_property(&self, _: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        lock(&self.settings).set(spec.name(), value);
    }

    fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
        lock(&self.settings).get(spec.name())
    }
}

impl GstObjectImpl for OclFlow {}

impl ElementImpl for OclFlow {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "OpenCL optical flow",
                "Filter/Analyzer/Video",
                "Attaches dense flow or tracked points to each frame",
                "The flowsentry authors",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> = LazyLock::new(input::pad_templates);
        &TEMPLATES
    }
}

impl BaseTransformImpl for OclFlow {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let selector = lock(&self.settings).device.clone();
        let device = properties::open_device(&*self.obj(), selector.as_deref())?;
        *lock(&self.state) = Some(State {
            device,
            stream: None,
        });
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.state) = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        self.configure(caps)
            .map_err(|failure| failure.refuse_caps(&*self.obj(), *CAT))
    }

    fn propose_allocation(
        &self,
        decide_query: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        // Downstream need not answer.
        let _ = self.parent_propose_allocation(decide_query, query);
        self.with_stream(|stream| stream.input.offer_pool(query));
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        // A seek without a flush shows only as a new segment.
        if matches!(
            event.type_(),
            gst::EventType::FlushStop | gst::EventType::Segment
        ) {
            self.with_stream(|stream| stream.engine.reset());
        }
        self.parent_sink_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let result = self
            .with_stream(|stream| stream.analyse(buffer))
            .unwrap_or_else(|| Err(not_ready()));
        result
            .map(|()| gst::FlowSuccess::Ok)
            .map_err(|failure| failure.post(&*self.obj()))
    }
}
