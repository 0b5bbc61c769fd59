use std::path::Path;
use std::sync::Mutex;

use flowsentry_kernels::detect::DetectorSettings;
use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::subclass::prelude::*;

use super::classes::Classes;
use super::networks;
use super::schedule::Schedule;
use super::stream::{Setup, Stream};
use crate::element::{self, StreamState};
use crate::failure::{Failure, Result, lock};
use crate::{formats, look, properties};

#[rustfmt::skip]
#[derive(Default, glib::Properties)]
#[properties(wrapper_type = super::OclDetect)]
pub(crate) struct OclDetect {
    #[property(get, set, mutable_ready, construct, default = Some(properties::DEFAULT_DEVICE),
        blurb = properties::DEVICE_BLURB)]
    device: Mutex<Option<String>>,
    #[property(get, set, mutable_ready, blurb = "A YOLOX model, as an ONNX file")]
    model: Mutex<Option<String>>,
    #[property(get, set, mutable_ready,
        blurb = "A file with the name of each of the model's classes on a line; COCO's by default")]
    labels: Mutex<Option<String>>,
    #[property(get, set, mutable_ready,
        blurb = "The classes that are attached, as in \"person,car\"; all by default")]
    classes: Mutex<Option<String>>,
    #[property(get, set, mutable_ready, construct, default = 0.3, minimum = 0.01, maximum = 1.0,
        blurb = "The least score of a box")]
    threshold: Mutex<f64>,
    #[property(get, set, mutable_playing, minimum = 0.0, maximum = 3600.0,
        blurb = "The least seconds of video from one look to the next")]
    interval: Mutex<f64>,
    #[property(get, set, mutable_ready, construct, default = true,
        blurb = "Brighten a dark picture before the model sees it")]
    brighten: Mutex<bool>,

    setup: Mutex<Option<Setup>>,
    schedule: Mutex<Schedule>,
    stream: StreamState<Stream>,
}

impl OclDetect {
    fn set_up(&self) -> Result<Setup> {
        let element = self.obj();
        let model = element.model().ok_or_else(|| {
            Failure::Settings(
                "ocldetect needs a model: set model to a YOLOX file in ONNX form".into(),
            )
        })?;
        let network = networks::open(&self.stream.device()?, Path::new(&model))?;
        let (labels, wanted) = (element.labels(), element.classes().unwrap_or_default());
        let classes = Classes::new(network.classes(), labels.as_deref().map(Path::new))
            .map_err(Failure::Settings)?;
        let wanted = wanted.split(',').filter(|name| !name.trim().is_empty());
        let wanted: Result<Vec<_>, _> = wanted.map(|name| classes.indices(name)).collect();
        Ok(Setup {
            network,
            names: classes.names,
            settings: DetectorSettings {
                threshold: element.threshold() as f32,
                classes: wanted.map_err(Failure::Settings)?.concat(),
                brightens: element.brighten(),
            },
        })
    }
}

#[glib::derived_properties]
impl ObjectImpl for OclDetect {}

element::subclass!(
    OclDetect as "GstOclDetect" extends gst_base::BaseTransform,
    "OpenCL object detector",
    "Filter/Analyzer/Video",
    "Attaches the objects that a YOLOX model finds",
    formats::pad_templates_with_dma_buf,
);

impl BaseTransformImpl for OclDetect {
    element::adds_metas_in_place!();

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        self.stream.start(&*self.obj())?;
        let setup = self.set_up().inspect_err(|_| _ = self.stream.stop())?;
        *lock(&self.setup) = Some(setup);
        *lock(&self.schedule) = Schedule::default();
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.stream.stop();
        *lock(&self.setup) = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        self.stream.set_caps(&*self.obj(), caps, drop, |_, info| {
            *lock(&self.schedule) = Schedule::default();
            Stream::new(
                lock(&self.setup).as_ref().ok_or_else(element::not_ready)?,
                info,
            )
        })
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        if event.type_() == gst::EventType::Segment {
            *lock(&self.schedule) = Schedule::default();
        }
        self.parent_sink_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        if let Some(is_wanted) = look::is_wanted(&event) {
            lock(&self.schedule).is_unwanted = !is_wanted;
        } else if let gst::EventView::Qos(qos) = event.view() {
            let (_, _, lateness_ns, _) = qos.get();
            lock(&self.schedule).is_late = lateness_ns > 0;
        }
        self.parent_src_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let element = self.obj();
        let interval = gst::ClockTime::try_from_seconds_f64(element.interval()).unwrap_or_default();
        if lock(&self.schedule).take_turn(buffer.pts(), interval) {
            self.stream
                .process(&*element, |stream| stream.look(buffer))?;
        }
        Ok(gst::FlowSuccess::Ok)
    }
}
