use std::sync::{LazyLock, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use flowsentry_kernels::Device;
use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::AggregatorPad;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use gst_video::VideoInfo;

use super::engine::Engine;
use super::layout::Layout;
use super::pairing::{self, Frame, Pairing};
use super::settings::{self, Settings};
use crate::calibration::{self, Calibration};
use crate::failure::{Failure, Result, lock};
use crate::input::{self, LumaInput};
use crate::properties;

const LEFT: &str = "sink_left";
const RIGHT: &str = "sink_right";
/// A launch line asks for the right pad only once a decoder before it has made its own.
const RIGHT_PAD_GRACE: Duration = Duration::from_secs(2);
const RIGHT_PAD_POLL: Duration = Duration::from_millis(10);
/// So many left frames in a row without a partner are worth a warning.
const LONG_RUN: usize = 25;

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new(
        "oclstereo",
        gst::DebugColorFlags::empty(),
        Some("OpenCL stereo depth"),
    )
});

pub(crate) struct OclStereo {
    left: AggregatorPad,
    settings: Mutex<Settings>,
    calibration: Mutex<calibration::Settings>,
    state: Mutex<Option<State>>,
}

struct State {
    device: Device,
    settings: Settings,
    calibration: Option<Calibration>,
    /// Of the frames on each pad.
    left_info: Option<VideoInfo>,
    right_info: Option<VideoInfo>,
    engine: Option<Engine>,
    pairing: Pairing,
    right_pad_missed_at: Option<Instant>,
    /// Left frames since the last pair.
    unpaired: usize,
    has_paired: bool,
}

/// What became of the next left frame.
enum Outcome {
    Waiting,
    Gap(gst::Buffer),
    Done(gst::Buffer),
}

impl OclStereo {
    fn with_state<T>(&self, action: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        action(lock(&self.state).as_mut().ok_or_else(not_ready)?)
    }

    fn configure_left(&self, caps: &gst::CapsRef) -> Result<()> {
        let (view_caps, latency) = self.with_state(|state| {
            let Settings { layout, .. } = state.settings;
            let view_caps = layout.view_caps(caps)?;
            let view = VideoInfo::from_caps(&view_caps)?;
            state.left_info = Some(VideoInfo::from_caps(caps)?);
            if state.engine.as_ref().map(Engine::view) != Some(&view) {
                gst::debug!(CAT, imp = self, "{view_caps} on {:?}", state.device);
                // Freed first: the device may not hold both.
                state.engine = None;
                let (matching, calibration) =
                    (state.settings.matching(), state.calibration.as_ref());
                state.engine = Some(Engine::new(&state.device, &view, &matching, calibration)?);
            }
            let latency = (layout == Layout::Separate)
                .then(|| pairing::latency(&view, state.settings.max_skew()));
            Ok((view_caps, latency.unwrap_or_default()))
        })?;
        self.obj().set_latency(latency, latency);
        self.obj().set_src_caps(&view_caps);
        Ok(())
    }

    fn configure_right(&self, caps: &gst::CapsRef) -> Result<()> {
        self.with_state(|state| {
            state.right_info = Some(VideoInfo::from_caps(caps)?);
            Ok(())
        })
    }

    fn take_frame(&self, state: &mut State, is_overdue: bool) -> Result<Outcome> {
        let right_pad = self.obj().static_pad(RIGHT).and_downcast::<AggregatorPad>();
        for (pad, info) in [
            (Some(&self.left), &state.left_info),
            (right_pad.as_ref(), &state.right_info),
        ] {
            // Only a gap can come before the caps.
            if info.is_none() && pad.is_some_and(|pad| pad.drop_buffer()) {
                return Ok(Outcome::Waiting);
            }
        }
        let Some(left) = Frame::next_on(&self.left, state.left_info.as_ref()) else {
            return Ok(Outcome::Waiting);
        };
        if left.is_gap() {
            self.left.drop_buffer();
            return Ok(Outcome::Gap(left.buffer));
        }
        let engine = state.engine.as_mut().ok_or_else(not_ready)?;
        let (left, right) = match (state.settings.layout, right_pad) {
            (Layout::Separate, Some(pad)) => {
                let (right, max_skew) =
                    ((&pad, state.right_info.as_ref()), state.settings.max_skew());
                match state.pairing.partner(&left, right, max_skew, is_overdue) {
                    Poll::Ready(right) => (left, right),
                    Poll::Pending => return Ok(Outcome::Waiting),
                }
            }
            (Layout::Separate, None) => return await_right_pad(state),
            (_, Some(_)) => {
                let cure = "a packed layout has both views on sink_left: remove sink_right, or set layout=separate";
                return Err(Failure::Settings(cure.into()));
            }
            (layout, None) => {
                let view = |side| layout.view(&left, side, engine.view());
                (view(0)?, Some(view(1)?))
            }
        };
        self.left.drop_buffer();
        state.has_paired |= right.is_some();
        state.unpaired = if right.is_some() {
            0
        } else {
            state.unpaired + 1
        };
        engine.analyse(left, right).map(Outcome::Done)
    }

    fn warn_of_unpaired_frames(&self, count: usize) {
        gst::element_imp_warning!(
            self,
            gst::StreamError::Failed,
            ("{count} left frames in a row had no right frame near their time, and went on \
                 without disparity. Check the right source, or raise max-skew.")
        );
    }

    /// The base class sends the segment with the first buffer, and events must come after it.
    fn push_if_started(&self, event: gst::Event) {
        let element = self.obj();
        if element
            .src_pad()
            .sticky_event::<gst::event::Segment>(0)
            .is_some()
        {
            element.src_pad().push_event(event);
        }
    }

    fn end_left(&self, eos: &gst::Event) {
        let never_paired =
            self.with_state(|state| Ok(if state.has_paired { 0 } else { state.unpaired }));
        if let Ok(count @ 1..LONG_RUN) = never_paired {
            self.warn_of_unpaired_frames(count);
        }
        // The base class would wait for a right side that may never send again.
        if self.obj().static_pad(RIGHT).is_some() {
            self.push_if_started(eos.clone());
        }
    }

    fn propose_memory(&self, query: &mut gst::query::Allocation, is_left: bool) {
        let use_of_frames = self.with_state(|state| {
            let rectifies = state.engine.as_ref().is_none_or(Engine::rectifies);
            let is_whole = state.settings.layout == Layout::Separate;
            Ok((state.device.clone(), is_whole, is_left && !rectifies))
        });
        let Ok((device, is_whole, goes_on)) = use_of_frames else {
            return;
        };
        if is_whole && goes_on {
            // Downstream need not answer.
            self.obj().src_pad().peer_query(query);
        } else {
            query.add_allocation_meta::<gst_video::VideoMeta>(None);
        }
        let info = query
            .get()
            .0
            .and_then(|caps| VideoInfo::from_caps(caps).ok());
        if is_whole && let Some(Ok(input)) = info.map(|info| LumaInput::new(&device, &info)) {
            input.offer_pool(query);
        }
    }
}

fn await_right_pad(state: &mut State) -> Result<Outcome> {
    if state
        .right_pad_missed_at
        .get_or_insert_with(Instant::now)
        .elapsed()
        > RIGHT_PAD_GRACE
    {
        let cure = "there is no right view: link sink_right (through a queue, if its source is slow \
            to start), or set layout to side-by-side or top-bottom";
        return Err(Failure::Settings(cure.into()));
    }
    std::thread::sleep(RIGHT_PAD_POLL);
    Ok(Outcome::Waiting)
}

fn not_ready() -> Failure {
    Failure::Stream("oclstereo got a frame without usable caps".into())
}

#[glib::object_subclass]
impl ObjectSubclass for OclStereo {
    const NAME: &'static str = "GstOclStereo";
    type Type = super::OclStereo;
    type ParentType = gst_base::Aggregator;

    fn with_class(class: &Self::Class) -> Self {
        let template = class.pad_template(LEFT).expect("the class declares it");
        Self {
            left: gst::PadBuilder::from_template(&template).build(),
            settings: Mutex::default(),
            calibration: Mutex::default(),
            state: Mutex::default(),
        }
    }
}

impl ObjectImpl for OclStereo {
    fn properties() -> &'static [glib::ParamSpec] {
        static SPECS: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(|| {
            [
                settings::specs(),
                calibration::Settings::properties().into(),
            ]
            .concat()
        });
        &SPECS
    }

    fn set_property(&self, _: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        match spec.name() {
            name if name.starts_with("calibration") => lock(&self.calibration).set(name, value),
            name => lock(&self.settings).set(name, value),
        }
    }

    fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
        match spec.name() {
            name if name.starts_with("calibration") => lock(&self.calibration).get(name),
            name => lock(&self.settings).get(name),
        }
    }

    fn constructed(&self) {
        self.parent_constructed();
        self.obj()
            .add_pad(&self.left)
            .expect("it is the first sink pad");
    }
}

impl GstObjectImpl for OclStereo {}

impl ElementImpl for OclStereo {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "OpenCL stereo depth",
                "Filter/Analyzer/Video",
                "Passes the left view of a stereo pair on with its disparity",
                "The flowsentry authors",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        use gst::PadDirection::{Sink, Src};
        use gst::PadPresence::{Always, Request};
        static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> = LazyLock::new(|| {
            let template = |(name, direction, presence)| {
                let kind = AggregatorPad::static_type();
                gst::PadTemplate::with_gtype(name, direction, presence, &input::caps(), kind).ok()
            };
            let pads = [
                (LEFT, Sink, Always),
                (RIGHT, Sink, Request),
                ("src", Src, Always),
            ];
            pads.into_iter().filter_map(template).collect()
        });
        &TEMPLATES
    }
}

impl AggregatorImpl for OclStereo {
    fn create_new_pad(
        &self,
        template: &gst::PadTemplate,
        _: Option<&str>,
        _: Option<&gst::Caps>,
    ) -> Option<AggregatorPad> {
        let is_free = self.obj().static_pad(RIGHT).is_none();
        is_free.then(|| gst::PadBuilder::from_template(template).build())
    }

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let (settings, files) = (
            lock(&self.settings).clone(),
            lock(&self.calibration).clone(),
        );
        let state = State {
            calibration: files.load(&*self.obj())?,
            device: properties::open_device(&*self.obj(), settings.device.as_deref())?,
            settings,
            left_info: None,
            right_info: None,
            engine: None,
            pairing: Pairing::default(),
            right_pad_missed_at: None,
            unpaired: 0,
            has_paired: false,
        };
        *lock(&self.state) = Some(state);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.state) = None;
        Ok(())
    }

    fn flush(&self) -> Result<gst::FlowSuccess, gst::FlowError> {
        if let Some(state) = &mut *lock(&self.state) {
            state.pairing = Pairing::default();
        }
        Ok(gst::FlowSuccess::Ok)
    }

    /// The left pad's caps decide, and are sent on when they come.
    fn negotiate(&self) -> bool {
        true
    }

    fn sink_event(&self, pad: &AggregatorPad, event: gst::Event) -> bool {
        let is_left = *pad == self.left;
        let mut result = Ok(());
        match event.view() {
            gst::EventView::Caps(caps) if is_left => result = self.configure_left(caps.caps()),
            gst::EventView::Caps(caps) => result = self.configure_right(caps.caps()),
            gst::EventView::Segment(segment) if is_left => {
                if let Some(segment) = segment.segment().downcast_ref::<gst::ClockTime>() {
                    self.obj().update_segment(segment);
                }
            }
            gst::EventView::Eos(_) if is_left => self.end_left(&event),
            _ => {}
        }
        let result = result.map_err(|failure| failure.post(&*self.obj()));
        result.is_ok() && self.parent_sink_event(pad, event)
    }

    fn sink_query(&self, pad: &AggregatorPad, query: &mut gst::QueryRef) -> bool {
        let (element, is_left) = (self.obj(), *pad == self.left);
        match query.view_mut() {
            gst::QueryViewMut::Caps(query) if is_left => {
                let layout = lock(&self.settings).layout;
                let mut caps =
                    layout.frame_caps(element.src_pad().peer_query_caps(Some(&input::caps())));
                if let Some(filter) = query.filter() {
                    caps = filter.intersect_with_mode(&caps, gst::CapsIntersectMode::First);
                }
                query.set_result(&caps);
                true
            }
            gst::QueryViewMut::Allocation(query) => {
                self.propose_memory(query, is_left);
                true
            }
            _ => self.parent_sink_query(pad, query),
        }
    }

    fn next_time(&self) -> Option<gst::ClockTime> {
        let now = self.obj().current_running_time()?;
        let mut state = lock(&self.state);
        let state = state.as_mut()?;
        match Frame::next_on(&self.left, state.left_info.as_ref()) {
            Some(left) => Some(state.pairing.due(&left, now)),
            None => self.left.is_eos().then_some(gst::ClockTime::ZERO),
        }
    }

    fn aggregate(&self, is_overdue: bool) -> Result<gst::FlowSuccess, gst::FlowError> {
        if self.left.is_eos() {
            return Err(gst::FlowError::Eos);
        }
        let taken =
            self.with_state(|state| Ok((self.take_frame(state, is_overdue)?, state.unpaired)));
        match taken.map_err(|failure| failure.post(&*self.obj()))? {
            (Outcome::Waiting, _) => {}
            (Outcome::Gap(gap), _) => {
                if let Some(pts) = gap.pts() {
                    self.push_if_started(
                        gst::event::Gap::builder(pts)
                            .duration(gap.duration())
                            .build(),
                    );
                }
            }
            (Outcome::Done(buffer), unpaired) => {
                if unpaired == LONG_RUN {
                    self.warn_of_unpaired_frames(unpaired);
                }
                self.obj().set_position(buffer.pts());
                return self.obj().finish_buffer(buffer);
            }
        }
        Ok(gst::FlowSuccess::Ok)
    }
}
