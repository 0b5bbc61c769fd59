use std::sync::Mutex;

use flowsentry_rules::event::Event;
use gst::glib;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;

use super::stream::Stream;
use crate::failure::{Failure, Result, lock};
use crate::meta::events;
use crate::{element, formats};

element::debug_category!("oclrules", "Lines, zones and visits");

#[rustfmt::skip]
#[derive(Default, glib::Properties)]
#[properties(wrapper_type = super::OclRules)]
pub(crate) struct OclRules {
    #[property(get, set, mutable_ready, blurb = "A flowsentry config file")]
    config: Mutex<Option<String>>,
    #[property(get, set, mutable_ready,
        blurb = "The camera in it whose lines and zones apply, if it has several")]
    camera: Mutex<Option<String>>,
    #[property(get, set, mutable_ready,
        blurb = "When a recording began, in RFC 3339; without it, events are dated by the clock")]
    start: Mutex<Option<String>>,
    #[property(get, set, mutable_playing, construct, default = true,
        blurb = "Raise alerts; counts go on without")]
    armed: Mutex<bool>,
    stream: Mutex<Option<Stream>>,
}

impl OclRules {
    fn with_stream<T>(&self, action: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
        action(lock(&self.stream).as_mut().ok_or_else(element::not_ready)?)
    }

    fn post(&self, events: &[Event]) {
        let message = |event: &Event| {
            gst::Structure::builder("oclrules-event")
                .field("type", event.kind.as_str())
                .field("json", events::to_json(event))
                .build()
        };
        element::post(&*self.obj(), *CAT, events.iter().map(message));
    }

    /// Posts the ends of all that is open, and gives what tells a sink of them.
    fn close(&self) -> Result<Option<gst::Event>> {
        let mut buffer = gst::Buffer::new();
        let ends = self.with_stream(|stream| stream.close(buffer.make_mut()))?;
        self.post(&ends);
        Ok((!ends.is_empty()).then(|| events::closing(buffer)))
    }

    fn follow(&self, kind: gst::EventType) -> Result<()> {
        let element = self.obj();
        // Every seek brings a segment.
        if matches!(kind, gst::EventType::Eos | gst::EventType::Segment)
            && let Some(closing) = self.close()?
        {
            element.src_pad().push_event(closing);
        }
        match kind {
            gst::EventType::Eos => self.with_stream(|stream| stream.check_metas_came())?,
            gst::EventType::Segment => {
                let demands = self.with_stream(|stream| Ok(stream.demands()))?;
                // It fails where the tracks are the application's own.
                element.sink_pad().push_event(demands);
            }
            _ => {}
        }
        Ok(())
    }
}

#[glib::derived_properties]
impl ObjectImpl for OclRules {}

element::subclass!(
    OclRules as "GstOclRules" extends gst_base::BaseTransform,
    "Lines, zones and visits",
    "Filter/Analyzer/Video",
    "Turns tracks and depth into the events of a camera in a flowsentry config",
    formats::pad_templates_with_dma_buf,
);

impl BaseTransformImpl for OclRules {
    element::adds_metas_in_place!();

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let element = self.obj();
        let cure = "oclrules has no config: set one, such as config=site.toml";
        let path = element.config().ok_or(Failure::Settings(cure.into()))?;
        let (camera, start) = (element.camera(), element.start());
        let stream = Stream::new(path.as_ref(), camera.as_deref(), start.as_deref())?;
        *lock(&self.stream) = Some(stream);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        // It fails only if the element never started.
        let _ = self.close();
        *lock(&self.stream) = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let taken = self.with_stream(|stream| {
            stream.info = Some(formats::video_info(caps)?);
            Ok(())
        });
        taken.map_err(|failure| failure.refuse_caps(&*self.obj(), *CAT))
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        let followed = self.follow(event.type_());
        followed.map_err(|it| it.post(&*self.obj())).is_ok() && self.parent_sink_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let element = self.obj();
        let is_armed = element.armed();
        let events = self.with_stream(|stream| stream.process(buffer, is_armed));
        self.post(&events.map_err(|failure| failure.post(&*element))?);
        Ok(gst::FlowSuccess::Ok)
    }
}
