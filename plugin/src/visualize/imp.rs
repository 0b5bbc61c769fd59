use std::sync::Mutex;

use gst::glib;
use gst::subclass::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_video::prelude::*;
use gst_video::subclass::prelude::*;
use gst_video::{VideoConverter, VideoFormat, VideoFormatInfo, VideoFrameRef, VideoInfo};

use super::Mode;
use super::blend::blend;
use super::painter::{Painter, Style};
use crate::failure::{Failure, Result, lock};
use crate::{element, formats, input};

const MAX_DEPTH_M: f64 = 1e6;

element::debug_category!("oclvisualize", "Drawing of flow, disparity and tracks");

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = super::Visualize)]
pub(crate) struct Visualize {
    #[property(get, set, mutable_playing, default = Mode::default(),
        blurb = "What to draw, such as arrows+tracks")]
    mode: Mutex<Mode>,
    #[property(get, set, mutable_playing, minimum = 0.0, maximum = MAX_DEPTH_M,
        blurb = "The depth in metres that is drawn red, with a calibration (0: follow the video)")]
    near: Mutex<f64>,
    #[property(get, set, mutable_playing, minimum = 0.0, maximum = MAX_DEPTH_M,
        blurb = "The depth in metres that is drawn blue, with a calibration (0: follow the video)")]
    far: Mutex<f64>,
    state: Mutex<Option<State>>,
}

struct State {
    painter: Painter,
    /// From grey to colour.
    converter: Option<VideoConverter>,
}

impl Visualize {
    /// Draws on `frame`, which is first filled from `source` if that is another.
    fn draw(
        &self,
        source: Option<&VideoFrameRef<&gst::BufferRef>>,
        frame: &mut VideoFrameRef<&mut gst::BufferRef>,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let element = self.obj();
        let style = Style {
            mode: element.mode(),
            far_and_near_m: [element.far(), element.near()].map(|it| (it > 0.0).then_some(it)),
        };
        let mut state = lock(&self.state);
        let State { painter, converter } = state.as_mut().ok_or(gst::FlowError::NotNegotiated)?;
        if let Some((source, converter)) = source.zip(converter.as_ref()) {
            converter.frame_ref(source, frame);
        }
        let canvas = painter.paint(source.map_or(frame.buffer(), |from| from.buffer()), style);
        let drawn = canvas.and_then(|canvas| blend(canvas, frame));
        drop(state);
        drawn.map_err(|failure: Failure| failure.post(&*self.obj()))?;
        Ok(gst::FlowSuccess::Ok)
    }
}

fn caps_of(grey: bool) -> gst::Caps {
    let is_grey = |format: &VideoFormat| VideoFormatInfo::from_format(*format).is_gray();
    // Encoders and displays take I420 most widely.
    let formats = [VideoFormat::I420].into_iter().chain(formats::FORMATS);
    let formats = formats.filter(|format| is_grey(format) == grey);
    gst_video::VideoCapsBuilder::new()
        .format_list(formats)
        .build()
}

#[glib::derived_properties]
impl ObjectImpl for Visualize {}

element::subclass!(
    Visualize as "GstOclVisualize" extends gst_video::VideoFilter,
    "Flow, disparity and track overlay",
    "Filter/Effect/Video",
    "Draws the flow, points, disparity, tracks and rules attached to video buffers",
    formats::pad_templates,
);

impl BaseTransformImpl for Visualize {
    const MODE: BaseTransformMode = BaseTransformMode::Both;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    /// Colour keeps its format. Grey becomes colour, unless downstream takes only grey.
    fn transform_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        const IN_ORDER: gst::CapsIntersectMode = gst::CapsIntersectMode::First;
        let from_grey = direction == gst::PadDirection::Sink;
        let mut converted = caps.intersect(&caps_of(from_grey));
        for structure in converted.make_mut().iter_mut() {
            structure.remove_fields(["format", "colorimetry", "chroma-site"]);
        }
        let converted = caps_of(!from_grey).intersect_with_mode(&converted, IN_ORDER);
        let (mut other, second) = match from_grey {
            true => (converted, caps.clone()),
            false => (caps.clone(), converted),
        };
        other.merge(second);
        Some(match filter {
            Some(filter) => filter.intersect_with_mode(&other, IN_ORDER),
            None => other,
        })
    }

    fn fixate_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        mut other: gst::Caps,
    ) -> gst::Caps {
        // A converter downstream lists what it can pass through first, which may be grey.
        let colour = other.intersect_with_mode(&caps_of(false), gst::CapsIntersectMode::First);
        if direction == gst::PadDirection::Sink && !colour.is_empty() {
            other = colour;
        }
        self.parent_fixate_caps(direction, caps, other)
    }

    /// Results stay true in another format.
    fn transform_meta<'a>(
        &self,
        _: &mut gst::BufferRef,
        meta: gst::MetaRef<'a, gst::Meta>,
        _: &'a gst::BufferRef,
    ) -> bool {
        !meta.has_tag::<gst_video::video_meta::tags::Colorspace>()
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        use gst::EventType::{FlushStop, Segment};
        if let (FlushStop | Segment, Some(state)) = (event.type_(), &mut *lock(&self.state)) {
            state.painter.forget();
        }
        self.parent_sink_event(event)
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.state) = None;
        Ok(())
    }
}

impl VideoFilterImpl for Visualize {
    fn set_info(
        &self,
        _: &gst::Caps,
        from: &VideoInfo,
        _: &gst::Caps,
        to: &VideoInfo,
    ) -> Result<(), gst::LoggableError> {
        gst::debug!(CAT, imp = self, "{} to {}", from.format(), to.format());
        let converts = from.format() != to.format();
        self.obj().set_in_place(!converts);
        let converter = converts.then(|| VideoConverter::new(from, to, None));
        *lock(&self.state) = Some(State {
            painter: Painter::new(input::size(to)),
            converter: converter.transpose()?,
        });
        Ok(())
    }

    fn transform_frame(
        &self,
        source: &VideoFrameRef<&gst::BufferRef>,
        frame: &mut VideoFrameRef<&mut gst::BufferRef>,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.draw(Some(source), frame)
    }

    fn transform_frame_ip(
        &self,
        frame: &mut VideoFrameRef<&mut gst::BufferRef>,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.draw(None, frame)
    }
}
