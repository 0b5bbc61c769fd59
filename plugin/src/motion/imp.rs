use std::sync::{LazyLock, Mutex};

use flowsentry_kernels::Device;
use gst::glib;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;
use gst_video::VideoInfo;

use super::settings::{self, Settings};
use super::stream::Stream;
use crate::failure::{Failure, Result, lock};
use crate::{input, properties};

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new(
        "oclmotion",
        gst::DebugColorFlags::empty(),
        Some("OpenCL motion tracking"),
    )
});

#[derive(Default)]
pub(crate) struct OclMotion {
    settings: Mutex<Settings>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    device: Option<Device>,
    stream: Option<Stream>,
    /// Outlives the streams, so that no id is given twice.
    last_id: u32,
}

impl OclMotion {
    fn configure(&self, caps: &gst::Caps) -> Result<()> {
        let info = VideoInfo::from_caps(caps)?;
        // A request to reconfigure brings the same caps again, which are no reason to forget.
        if lock(&self.state)
            .stream
            .as_ref()
            .is_some_and(|stream| stream.info == info)
        {
            return Ok(());
        }
        self.close_stream();
        let mut state = lock(&self.state);
        let device = state.device.as_ref().ok_or_else(not_ready)?;
        gst::debug!(CAT, imp = self, "{caps} on {device:?}");
        state.stream = Some(Stream::new(device, info, state.last_id)?);
        Ok(())
    }

    fn end_tracks(&self) {
        let ends = lock(&self.state).stream.as_mut().map(Stream::reset);
        self.post(ends.unwrap_or_default());
    }

    fn close_stream(&self) {
        self.end_tracks();
        let mut state = lock(&self.state);
        if let Some(stream) = state.stream.take() {
            state.last_id = stream.last_id();
        }
    }

    fn analyse(&self, buffer: &mut gst::BufferRef) -> Result<Vec<gst::Structure>> {
        let (tuning, report_candidates) = {
            let settings = lock(&self.settings);
            settings.check()?;
            (settings.tuning.clone(), settings.report_candidates)
        };
        let segment = self.obj().segment().downcast::<gst::ClockTime>().ok();
        let running_time = segment.and_then(|segment| segment.to_running_time(buffer.pts()));
        let mut state = lock(&self.state);
        let stream = state.stream.as_mut().ok_or_else(not_ready)?;
        stream.analyse(buffer, running_time, &tuning, report_candidates)
    }

    /// Called with no lock held, since a handler may set properties.
    fn post(&self, messages: Vec<gst::Structure>) {
        for message in messages {
            gst::debug!(CAT, imp = self, "{message}");
            let message = gst::message::Element::builder(message).src(&*self.obj());
            // It fails only where there is no bus to tell.
            let _ = self.obj().post_message(message.build());
        }
    }
}

fn not_ready() -> Failure {
    Failure::Stream("oclmotion got a frame without usable caps".into())
}

#[glib::object_subclass]
impl ObjectSubclass for OclMotion {
    const NAME: &'static str = "GstOclMotion";
    type Type = super::OclMotion;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for OclMotion {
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

impl GstObjectImpl for OclMotion {}

impl ElementImpl for OclMotion {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "OpenCL motion tracker",
                "Filter/Analyzer/Video",
                "Attaches the movers that travel through a fixed camera's view",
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

impl BaseTransformImpl for OclMotion {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        lock(&self.settings).check()?;
        let selector = lock(&self.settings).device.clone();
        let device = properties::open_device(&*self.obj(), selector.as_deref())?;
        lock(&self.state).device = Some(device);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.close_stream();
        lock(&self.state).device = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        self.configure(caps)
            .map_err(|failure| failure.refuse_caps(&*self.obj(), *CAT))
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        use gst::EventType::{Eos, FlushStop, Segment};
        // A seek without a flush shows only as a new segment.
        if matches!(event.type_(), Eos | FlushStop | Segment) {
            self.end_tracks();
        }
        self.parent_sink_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let messages = self
            .analyse(buffer)
            .map_err(|failure| failure.post(&*self.obj()))?;
        self.post(messages);
        Ok(gst::FlowSuccess::Ok)
    }
}
