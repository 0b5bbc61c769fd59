//! What `oclstereo` keeps while it runs, and the way from its pads' queues to a matched pair.

use std::task::Poll;
use std::time::{Duration, Instant};

use flowsentry_kernels::Device;
use gst_base::AggregatorPad;
use gst_base::prelude::*;
use gst_video::VideoInfo;

use super::engine::Engine;
use super::layout::Layout;
use super::pairing::{self, Pairing, TimedView};
use super::settings::Settings;
use crate::calibration::Calibration;
use crate::element::not_ready;
use crate::failure::{Failure, Result};
use crate::formats;

/// A launch line asks for the right pad only once a decoder before it has made its own.
const RIGHT_PAD_GRACE: Duration = Duration::from_secs(2);
const RIGHT_PAD_POLL: Duration = Duration::from_millis(10);
/// A look waits for the device, and a camera's first frames may be black.
const PAIRS_BETWEEN_ORDER_CHECKS: usize = 30;

pub(super) struct State {
    pub device: Device,
    pub settings: Settings,
    calibration: Option<Calibration>,
    /// Of the frames on each pad.
    pub left_info: Option<VideoInfo>,
    pub right_info: Option<VideoInfo>,
    pub engine: Option<Engine>,
    pub pairing: Pairing,
    right_pad_missed_at: Option<Instant>,
    /// Left frames since the last pair.
    pub unpaired: usize,
    pub has_paired: bool,
    /// Pairs until the views' order is looked at, unless they have turned out swapped.
    pairs_to_order_check: Option<usize>,
}

/// What became of the next left frame.
pub(super) enum Outcome {
    Waiting,
    Gap(gst::Buffer),
    Done(gst::Buffer),
}

impl State {
    pub fn new(device: Device, settings: Settings, calibration: Option<Calibration>) -> Self {
        Self {
            device,
            settings,
            calibration,
            left_info: None,
            right_info: None,
            engine: None,
            pairing: Pairing::default(),
            right_pad_missed_at: None,
            unpaired: 0,
            has_paired: false,
            pairs_to_order_check: Some(1),
        }
    }

    /// Gives the caps of one view, and the latency.
    pub fn configure_left(&mut self, caps: &gst::CapsRef) -> Result<(gst::Caps, gst::ClockTime)> {
        let Settings {
            layout,
            matching,
            max_skew,
        } = self.settings;
        let mut view_caps = layout.view_caps(caps)?;
        let view = formats::video_info(&view_caps)?;
        self.left_info = Some(formats::video_info(caps)?);
        if self.engine.as_ref().map(Engine::view) != Some(&view) {
            // Freed first: the device may not hold both.
            self.engine = None;
            let calibration = self.calibration.as_ref();
            self.engine = Some(Engine::new(&self.device, &view, &matching, calibration)?);
        }
        if !self.passes_frames_on() {
            view_caps = formats::in_system_memory(&view_caps);
        }
        let latency = (layout == Layout::Separate).then(|| pairing::latency(&view, max_skew));
        Ok((view_caps, latency.unwrap_or_default()))
    }

    /// Whether the left pad's own buffers go downstream, and not copies of a view.
    pub fn passes_frames_on(&self) -> bool {
        let rectifies = self.engine.as_ref().is_none_or(Engine::rectifies);
        self.settings.layout == Layout::Separate && !rectifies
    }

    pub fn take_frame(
        &mut self,
        left_pad: &AggregatorPad,
        right_pad: Option<AggregatorPad>,
        is_overdue: bool,
    ) -> Result<Outcome> {
        for (pad, info) in [
            (Some(left_pad), &self.left_info),
            (right_pad.as_ref(), &self.right_info),
        ] {
            // Only a gap can come before the caps.
            if info.is_none() && pad.is_some_and(|pad| pad.drop_buffer()) {
                return Ok(Outcome::Waiting);
            }
        }
        let Some(left) = TimedView::next_on(left_pad, self.left_info.as_ref()) else {
            return Ok(Outcome::Waiting);
        };
        if left.is_gap() {
            left_pad.drop_buffer();
            return Ok(Outcome::Gap(left.buffer));
        }
        let engine = self.engine.as_mut().ok_or_else(not_ready)?;
        let (left, right) = match (self.settings.layout, right_pad) {
            (Layout::Separate, Some(pad)) => {
                let (right, max_skew) = ((&pad, self.right_info.as_ref()), self.settings.max_skew);
                match self.pairing.partner(&left, right, max_skew, is_overdue) {
                    Poll::Ready(right) => (left, right),
                    Poll::Pending => return Ok(Outcome::Waiting),
                }
            }
            (Layout::Separate, None) => return self.await_right_pad(),
            (_, Some(_)) => {
                let cure = "a packed layout has both views on sink_left: remove sink_right, or set layout=separate";
                return Err(Failure::Settings(cure.into()));
            }
            (layout, None) => {
                let view = |side| layout.view(&left, side, engine.view());
                (view(0)?, Some(view(1)?))
            }
        };
        left_pad.drop_buffer();
        self.has_paired |= right.is_some();
        if let Some(pairs) = &mut self.pairs_to_order_check {
            *pairs = pairs.saturating_sub(right.is_some().into());
        }
        self.unpaired = if right.is_some() {
            0
        } else {
            self.unpaired + 1
        };
        engine.analyse(left, right).map(Outcome::Done)
    }

    /// True once at most.
    pub fn turns_out_swapped(&mut self) -> Result<bool> {
        let (Some(0), Some(engine)) = (self.pairs_to_order_check, &self.engine) else {
            return Ok(false);
        };
        let is_swapped = engine.seems_swapped()?;
        self.pairs_to_order_check = (!is_swapped).then_some(PAIRS_BETWEEN_ORDER_CHECKS);
        Ok(is_swapped)
    }

    fn await_right_pad(&mut self) -> Result<Outcome> {
        if self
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
}
