use std::sync::{LazyLock, Mutex, OnceLock};

use flowsentry_kernels::Size;
use flowsentry_kernels::stereo::{self, CsbpSettings};
use gst::glib;
use gst::glib::subclass::Signal;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::AggregatorPad;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;

use super::engine::Engine;
use super::layout::Layout;
use super::pairing::{Pairing, TimedView};
use super::settings::{Algorithm, Cost, MessageType, Settings};
use super::state::{Outcome, State};
use crate::calibration::{self, Calibration, Hints, Unit};
use crate::element::{self, not_ready};
use crate::failure::{Result, lock};
use crate::formats;
use crate::input::LumaInput;
use crate::properties::{self, Quality};

const LEFT: &str = "sink_left";
const RIGHT: &str = "sink_right";
/// So many left frames in a row without a partner are worth a warning.
const LONG_RUN: usize = 25;
const FARTHEST_PX: i32 = Size::MAX_SIDE as i32 - 1;
const MAX_AMOUNT: f64 = CsbpSettings::MAX_AMOUNT as f64;

element::debug_category!("oclstereo", "OpenCL stereo depth");

#[rustfmt::skip]
#[derive(Default, glib::Properties)]
#[properties(wrapper_type = super::OclStereo)]
pub(crate) struct OclStereo {
    #[property(get, set, mutable_ready, construct, default = Some(properties::DEFAULT_DEVICE),
        blurb = properties::DEVICE_BLURB)]
    device: Mutex<Option<String>>,
    #[property(get, set, mutable_ready, default, blurb = properties::QUALITY_BLURB)]
    quality: Mutex<Quality>,
    #[property(get, set, mutable_ready, default, blurb = "How the views are matched")]
    algorithm: Mutex<Algorithm>,
    #[property(get, set, mutable_ready, minimum = -FARTHEST_PX, maximum = FARTHEST_PX,
        blurb = "The lowest disparity that is searched, in pixels")]
    min_disparity: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = -1, minimum = -1,
        maximum = stereo::Settings::MAX_DISPARITIES as i32,
        blurb = "How many disparities are searched (-1: as many as the scene needs)")]
    disparities: Mutex<i32>,
    #[property(get, set, mutable_ready,
        blurb = "Give unknown pixels the disparity of a similar surface near them")]
    fill_holes: Mutex<bool>,
    #[property(get, set, mutable_ready,
        blurb = "Steady the disparity over frames where the picture does not change")]
    temporal: Mutex<bool>,
    #[property(get, set, mutable_ready, construct, default = -1, minimum = -1,
        blurb = "The most nanoseconds between the frames of a pair (-1: half a frame)")]
    max_skew: Mutex<i64>,
    #[property(get, set, mutable_ready, default, blurb = "How the two views arrive")]
    layout: Mutex<Layout>,
    #[property(get, set, mutable_ready,
        blurb = "An OpenCV, Kalibr, ZED, KITTI or Middlebury file, ost.txt, or the left camera's")]
    calibration: Mutex<Option<String>>,
    #[property(get, set, mutable_ready,
        blurb = "The right camera's ROS or EuRoC file, or OpenCV's extrinsics")]
    calibration_right: Mutex<Option<String>>,
    /// None until it is set.
    #[property(type = Unit, mutable_ready, default,
        get = |this: &Self| lock(&this.calibration_unit).unwrap_or_default(),
        set = |this: &Self, unit: Unit| *lock(&this.calibration_unit) = Some(unit),
        blurb = "The unit of the baseline in an OpenCV file, and of any that would be over 3 m")]
    calibration_unit: Mutex<Option<Unit>>,
    #[property(get, set, mutable_ready,
        blurb = "The size of one view when it was calibrated, as WxH, if the file does not tell")]
    calibration_size: Mutex<Option<String>>,
    #[property(get, set, mutable_ready,
        blurb = "The size of one view as the camera gave it, as WxH, if it was scaled since")]
    camera_size: Mutex<Option<String>>,
    #[property(get, set, mutable_ready, default, blurb = "csbp: how the views are compared")]
    cost: Mutex<Cost>,
    #[property(get, set, mutable_ready, default, blurb = "csbp: how energies are stored")]
    message_type: Mutex<MessageType>,
    #[property(get, set, mutable_ready, construct, default = -1, minimum = -1,
        maximum = CsbpSettings::MAX_ITERATIONS as i32,
        blurb = "csbp: iterations on each level (-1: by quality)")]
    iterations: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = -1, minimum = -1,
        maximum = CsbpSettings::MAX_LEVELS as i32,
        blurb = "csbp: pyramid levels (-1: by quality)")]
    levels: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = -1, minimum = -1,
        maximum = CsbpSettings::MAX_PLANES as i32,
        blurb = "csbp: disparities kept on the finest level (-1: by quality)")]
    planes: Mutex<i32>,
    #[property(get, set, mutable_ready, construct, default = -1.0, minimum = -1.0,
        maximum = MAX_AMOUNT,
        blurb = "csbp: the cap on the matching cost (-1: by quality)")]
    max_data_term: Mutex<f64>,
    #[property(get, set, mutable_ready, construct, default = -1.0, minimum = -1.0,
        maximum = MAX_AMOUNT,
        blurb = "csbp: the weight of the matching cost (-1: by quality)")]
    data_weight: Mutex<f64>,
    #[property(get, set, mutable_ready, construct, default = -1.0, minimum = -1.0,
        maximum = MAX_AMOUNT,
        blurb = "csbp: the cap on the penalty between neighbours (-1: by quality)")]
    max_disc_term: Mutex<f64>,
    #[property(get, set, mutable_ready, construct, default = -1.0, minimum = -1.0,
        maximum = MAX_AMOUNT,
        blurb = "csbp: the penalty for each pixel of disparity between neighbours (-1: by quality)")]
    disc_single_jump: Mutex<f64>,
    #[property(get, set, mutable_ready,
        blurb = "csbp: take the first candidates from the cost's local minima")]
    local_minima: Mutex<bool>,
    left: OnceLock<AggregatorPad>,
    state: Mutex<Option<State>>,
}

impl OclStereo {
    fn left(&self) -> &AggregatorPad {
        self.left.get_or_init(|| {
            let template = self.obj().pad_template(LEFT);
            gst::PadBuilder::from_template(&template.expect("the class declares it")).build()
        })
    }

    fn load_calibration(&self) -> Result<Option<Calibration>> {
        let element = self.obj();
        let paths = [element.calibration(), element.calibration_right()];
        let hints = Hints {
            unit: *lock(&self.calibration_unit),
            size: calibration::parse_size("calibration-size", element.calibration_size())?,
            camera_size: calibration::parse_size("camera-size", element.camera_size())?,
        };
        Calibration::load(paths, hints)
    }

    fn with_state<T>(&self, action: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        action(lock(&self.state).as_mut().ok_or_else(not_ready)?)
    }

    fn configure_left(&self, caps: &gst::CapsRef) -> Result<()> {
        let (view_caps, latency) = self.with_state(|state| state.configure_left(caps))?;
        gst::debug!(CAT, imp = self, "{view_caps}");
        self.obj().set_latency(latency, latency);
        self.obj().set_src_caps(&view_caps);
        Ok(())
    }

    fn configure_right(&self, caps: &gst::CapsRef) -> Result<()> {
        self.with_state(|state| {
            state.right_info = Some(formats::video_info(caps)?);
            Ok(())
        })
    }

    fn warn_of_swapped_views(&self) {
        gst::element_imp_warning!(
            self,
            gst::StreamError::Failed,
            ("The left and the right view seem to be swapped: most of the scene lies below \
                 min-disparity, and is unknown. Swap the views, or else lower min-disparity.")
        );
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
            let is_whole = state.settings.layout == Layout::Separate;
            Ok((
                state.device.clone(),
                is_whole,
                is_left && state.passes_frames_on(),
            ))
        });
        let Ok((device, is_whole, goes_on)) = use_of_frames else {
            return;
        };
        if goes_on {
            // Downstream need not answer.
            self.obj().src_pad().peer_query(query);
        } else {
            query.add_allocation_meta::<gst_video::VideoMeta>(None);
        }
        let info = query
            .get()
            .0
            .and_then(|caps| formats::video_info(caps).ok());
        if is_whole && let Some(Ok(input)) = info.map(|info| LumaInput::new(&device, &info)) {
            input.offer_pool(query);
        }
    }
}

#[glib::derived_properties]
impl ObjectImpl for OclStereo {
    fn signals() -> &'static [Signal] {
        static SIGNALS: LazyLock<[Signal; 1]> = LazyLock::new(|| {
            let check = |values: &[glib::Value]| {
                let element = values.first()?.get::<super::OclStereo>().ok()?;
                let fault = element.imp().load_calibration().err();
                Some(fault.map(|fault| fault.to_string()).to_value())
            };
            let signal = Signal::builder("check-calibration").return_type::<Option<String>>();
            [signal.action().class_handler(check).build()]
        });
        &*SIGNALS
    }

    fn constructed(&self) {
        self.parent_constructed();
        let added = self.obj().add_pad(self.left());
        added.expect("it is the first sink pad");
    }
}

element::subclass!(
    OclStereo as "GstOclStereo" extends gst_base::Aggregator,
    "OpenCL stereo depth",
    "Filter/Analyzer/Video",
    "Passes the left view of a stereo pair on with its disparity",
    || {
        use gst::PadDirection::{Sink, Src};
        use gst::PadPresence::{Always, Request};
        let caps = formats::with_dma_buf(&formats::caps());
        let template = |(name, direction, presence)| {
            let kind = AggregatorPad::static_type();
            gst::PadTemplate::with_gtype(name, direction, presence, &caps, kind).ok()
        };
        let pads = [
            (LEFT, Sink, Always),
            (RIGHT, Sink, Request),
            ("src", Src, Always),
        ];
        pads.into_iter().filter_map(template).collect()
    },
);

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
        let (element, calibration) = (self.obj(), self.load_calibration()?);
        let counts = ["disparities", "iterations", "levels", "planes"];
        properties::mend(&*element, &counts, properties::at_least_one);
        let device = properties::open_device(&*element, element.device().as_deref())?;
        *lock(&self.state) = Some(State::new(device, Settings::of(&element), calibration));
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.state) = None;
        Ok(())
    }

    fn flush(&self) -> Result<gst::FlowSuccess, gst::FlowError> {
        if let Some(state) = &mut *lock(&self.state) {
            state.pairing = Pairing::default();
            let reset = state.engine.as_mut().map_or(Ok(()), Engine::reset);
            reset.map_err(|failure| failure.post(&*self.obj()))?;
        }
        Ok(gst::FlowSuccess::Ok)
    }

    /// The left pad's caps decide, and are sent on when they come.
    fn negotiate(&self) -> bool {
        true
    }

    fn sink_event(&self, pad: &AggregatorPad, event: gst::Event) -> bool {
        let is_left = pad == self.left();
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
        let (element, is_left) = (self.obj(), pad == self.left());
        match query.view_mut() {
            gst::QueryViewMut::Caps(query) => {
                let mut caps = pad.pad_template_caps();
                if is_left {
                    let views = element.src_pad().peer_query_caps(Some(&caps));
                    caps = element.layout().frame_caps(views);
                }
                query.set_result(&formats::pass_caps(&caps, query.filter_owned().as_ref()));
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
        match TimedView::next_on(self.left(), state.left_info.as_ref()) {
            Some(left) => Some(state.pairing.due(&left, now)),
            None => self.left().is_eos().then_some(gst::ClockTime::ZERO),
        }
    }

    fn aggregate(&self, is_overdue: bool) -> Result<gst::FlowSuccess, gst::FlowError> {
        if self.left().is_eos() {
            return Err(gst::FlowError::Eos);
        }
        let right = self.obj().static_pad(RIGHT).and_downcast::<AggregatorPad>();
        let taken = self.with_state(|state| {
            Ok((
                state.take_frame(self.left(), right, is_overdue)?,
                state.unpaired,
                state.turns_out_swapped()?,
            ))
        });
        match taken.map_err(|failure| failure.post(&*self.obj()))? {
            (Outcome::Waiting, ..) => {}
            (Outcome::Gap(gap), ..) => {
                if let Some(pts) = gap.pts() {
                    self.push_if_started(
                        gst::event::Gap::builder(pts)
                            .duration(gap.duration())
                            .build(),
                    );
                }
            }
            (Outcome::Done(buffer), unpaired, is_swapped) => {
                if is_swapped {
                    self.warn_of_swapped_views();
                }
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
