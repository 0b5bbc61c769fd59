use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use gst::glib;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;

use super::demands::Demands;
use super::ignore::Polygons;
use super::settings::{Detections, Settings};
use super::stream::Stream;
use crate::element::{self, StreamState};
use crate::failure::{Failure, Result, lock};
use crate::{formats, properties};

element::debug_category!("oclmotion", "OpenCL motion tracking");

#[rustfmt::skip]
#[derive(Default, glib::Properties)]
#[properties(wrapper_type = super::OclMotion)]
pub(crate) struct OclMotion {
    #[property(get, set, mutable_ready, construct, default = Some(properties::DEFAULT_DEVICE),
        blurb = properties::DEVICE_BLURB)]
    device: Mutex<Option<String>>,
    #[property(get, set, mutable_playing, default, blurb = "Which boxes are tracked")]
    detections: Mutex<Detections>,
    #[property(get, set, mutable_playing, construct, default = 0.5, minimum = 0.0, maximum = 1.0,
        blurb = "Higher tracks fainter objects, after a shorter distance")]
    sensitivity: Mutex<f64>,
    #[property(get, set, mutable_playing, construct, default = 0.001, minimum = 0.0, maximum = 1.0,
        blurb = "The least box that starts a track, as a share of the picture's area")]
    min_size: Mutex<f64>,
    #[property(get, set, mutable_playing, construct, default = 0.4, minimum = 0.0, maximum = 1.0,
        blurb = "The least score with which a detector's box starts or labels a track")]
    min_score: Mutex<f64>,
    #[property(get, set, mutable_playing, construct, default = 75.0, minimum = 0.0,
        blurb = "Seconds for which an object that stands still keeps its track")]
    max_stationary: Mutex<f64>,
    #[property(get, set = Self::set_ignore, mutable_playing,
        blurb = "Polygons in which nothing counts, in fractions of the picture: \"0,0 0.3,0 0.3,0.1; ...\"")]
    ignore: Mutex<Option<String>>,
    #[property(get, set, mutable_playing,
        blurb = "Attach GstOclCandidatesMeta: the changes that got no track, and why")]
    report_candidates: Mutex<bool>,
    /// What was set, until a frame takes it.
    #[property(get = Self::view, set, mutable_playing,
        blurb = "The view that tampering is judged against, to hand from one element to the next")]
    view: Mutex<Option<glib::Bytes>>,

    /// `ignore` as it was parsed; `None` until it is set.
    polygons: Mutex<Option<Result<Polygons, String>>>,
    demands: Mutex<Demands>,
    stream: StreamState<Stream>,
    /// These outlive the streams: no id is given twice, and the view can be read after the end.
    last_id: AtomicU32,
    last_view: Mutex<Option<glib::Bytes>>,
}

impl OclMotion {
    fn set_ignore(&self, text: Option<String>) {
        *lock(&self.polygons) = text.as_deref().map(str::parse);
        *lock(&self.ignore) = text;
    }

    /// A setter cannot fail, so a bad `ignore` is reported when it would be used.
    fn polygons(&self) -> Result<Polygons> {
        let parsed = lock(&self.polygons).clone().transpose();
        Ok(parsed.map_err(Failure::Settings)?.unwrap_or_default())
    }

    fn view(&self) -> Option<glib::Bytes> {
        let set = lock(&self.view).clone();
        set.or_else(|| self.stream.with(|stream| stream.view())?)
            .or_else(|| lock(&self.last_view).clone())
    }

    fn settings(&self) -> Result<Settings> {
        let element = self.obj();
        let mut settings = Settings {
            detections: element.detections(),
            sensitivity: element.sensitivity(),
            min_size: element.min_size(),
            min_score: element.min_score(),
            max_stationary_s: element.max_stationary(),
            ignore: self.polygons()?,
            report_candidates: element.report_candidates(),
            new_view: lock(&self.view).take(),
        };
        lock(&self.demands).apply(&mut settings);
        Ok(settings)
    }

    /// Gives the messages that end the stream's tracks.
    fn end_tracks(&self, stream: &mut Stream) -> Vec<gst::Structure> {
        self.last_id.store(stream.last_id(), Ordering::Relaxed);
        if let Some(view) = stream.view() {
            *lock(&self.last_view) = Some(view);
        }
        stream.reset()
    }

    fn post(&self, messages: Vec<gst::Structure>) {
        element::post(&*self.obj(), *CAT, messages);
    }
}

#[glib::derived_properties]
impl ObjectImpl for OclMotion {}

element::subclass!(
    OclMotion as "GstOclMotion" extends gst_base::BaseTransform,
    "OpenCL motion tracker",
    "Filter/Analyzer/Video",
    "Attaches tracks of the objects that travel through a fixed camera's view",
    formats::pad_templates_with_dma_buf,
);

impl BaseTransformImpl for OclMotion {
    element::adds_metas_in_place!();

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        self.polygons()?;
        self.stream.start(&*self.obj())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.demands) = Demands::default();
        if let Some(mut stream) = self.stream.stop() {
            self.post(self.end_tracks(&mut stream));
        }
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        self.stream.set_caps(
            &*self.obj(),
            caps,
            |mut old| self.post(self.end_tracks(&mut old)),
            |device, info| Stream::new(device, info, self.last_id.load(Ordering::Relaxed)),
        )
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        use gst::EventType::{Eos, FlushStop, Segment};
        // A seek without a flush shows only as a new segment.
        if matches!(event.type_(), Eos | FlushStop | Segment) {
            let ends = self.stream.with(|stream| self.end_tracks(stream));
            self.post(ends.unwrap_or_default());
        }
        self.parent_sink_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        let Some(demands) = Demands::of(&event) else {
            return self.parent_src_event(event);
        };
        *lock(&self.demands) = demands;
        true
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let element = self.obj();
        let settings = self.settings().map_err(|failure| failure.post(&*element))?;
        let segment = element.segment().downcast::<gst::ClockTime>().ok();
        let running_time = segment.and_then(|segment| segment.to_running_time(buffer.pts()));
        let outcome = self.stream.process(&*element, |stream| {
            stream.analyse(buffer, running_time, &settings)
        })?;
        self.post(outcome.messages);
        if let Some(request) = outcome.request {
            // It fails where there is no detector to hear it.
            element.sink_pad().push_event(request);
        }
        if outcome.begins_to_ignore_boxes {
            gst::element_imp_warning!(
                self,
                gst::LibraryError::Settings,
                ("oclmotion ignores the detector's boxes: set detections=auto to track them")
            );
        }
        Ok(gst::FlowSuccess::Ok)
    }
}
