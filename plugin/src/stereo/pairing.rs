//! Finds the right frame that was taken with a left one.

use std::task::Poll;

use gst::ClockTime;
use gst_base::AggregatorPad;
use gst_base::prelude::*;
use gst_video::VideoInfo;

/// How long a live left frame waits for a right side that was flowing, beyond the latency. It
/// counts from the frame's turn, so that a pipeline which has fallen behind still pairs.
const PATIENCE: ClockTime = ClockTime::from_mseconds(250);
/// For streams that tell nothing about their rate.
const USUAL_PERIOD: ClockTime = ClockTime::from_mseconds(40);
/// Timestamps are rounded, in some containers to this.
const ROUNDING: ClockTime = ClockTime::MSECOND;

#[derive(Clone)]
pub(super) struct TimedView {
    pub buffer: gst::Buffer,
    pub info: VideoInfo,
    /// The running time.
    pub time: Option<ClockTime>,
}

impl TimedView {
    /// The frame that is next on `pad`, which keeps it.
    pub fn next_on(pad: &AggregatorPad, info: Option<&VideoInfo>) -> Option<Self> {
        let buffer = pad.peek_buffer()?;
        let segment = pad.segment().downcast::<ClockTime>().ok();
        Some(Self {
            time: segment.and_then(|segment| segment.to_running_time(buffer.pts())),
            info: info?.clone(),
            buffer,
        })
    }

    /// The base class queues a gap event as an empty buffer.
    pub fn is_gap(&self) -> bool {
        self.buffer.size() == 0 && self.buffer.flags().contains(gst::BufferFlags::GAP)
    }

    fn period(&self, time_before: Option<ClockTime>) -> Option<ClockTime> {
        let measured = self
            .time
            .zip(time_before)
            .map(|(now, before)| now.absdiff(before));
        let told = [nominal_period(&self.info), self.buffer.duration(), measured];
        told.into_iter().flatten().find(|period| !period.is_zero())
    }
}

fn nominal_period(info: &VideoInfo) -> Option<ClockTime> {
    let rate = info.fps();
    let nanoseconds = ClockTime::SECOND.nseconds() * rate.denom() as u64;
    nanoseconds
        .checked_div(rate.numer() as u64)
        .map(ClockTime::from_nseconds)
}

/// The longest that a left frame of such a stream waits for a right one that is on time.
pub(super) fn latency(info: &VideoInfo, max_skew: Option<ClockTime>) -> ClockTime {
    let period = nominal_period(info).unwrap_or(USUAL_PERIOD);
    max_skew.map_or(period, |skew| {
        skew.clamp(period.min(ClockTime::SECOND), ClockTime::SECOND)
    })
}

#[derive(Default)]
pub(super) struct Pairing {
    /// The last right frame that was taken off its pad.
    latest: Option<TimedView>,
    last_left_time: Option<ClockTime>,
    /// The running time at which the next left frame began to wait.
    waiting_since: Option<ClockTime>,
    /// The right side has missed a deadline, and sent nothing since.
    is_stalled: bool,
}

impl Pairing {
    /// The running time to which the latency is added to give a live left frame's deadline.
    pub fn due(&mut self, left: &TimedView, now: ClockTime) -> ClockTime {
        let since = *self.waiting_since.get_or_insert(now);
        match left.time {
            Some(time) if self.is_stalled => time,
            time => time.unwrap_or(since).max(since + PATIENCE),
        }
    }

    /// The nearest right frame within `max_skew`, if there is one. Pending while a nearer one may
    /// still come. Frames without timestamps are paired in order.
    pub fn partner(
        &mut self,
        left: &TimedView,
        (pad, info): (&AggregatorPad, Option<&VideoInfo>),
        max_skew: Option<ClockTime>,
        is_overdue: bool,
    ) -> Poll<Option<TimedView>> {
        let next = TimedView::next_on(pad, info);
        if next.is_none() && !is_overdue && !pad.is_eos() {
            return Poll::Pending;
        }
        self.is_stalled = next.is_none();

        let before = self.latest.clone();
        let time_before = before.as_ref().and_then(|frame| frame.time);
        let periods = [
            left.period(self.last_left_time),
            next.as_ref().and_then(|next| next.period(time_before)),
        ];
        let half_frame = periods.into_iter().flatten().min().unwrap_or(USUAL_PERIOD) / 2 + ROUNDING;
        let max_skew = max_skew.unwrap_or(half_frame);
        if let Some(next) = &next {
            let times = left.time.zip(next.time);
            if times.is_none_or(|(left, right)| right.saturating_sub(left) <= half_frame) {
                pad.drop_buffer();
                self.latest = Some(next.clone());
            }
            if times
                .is_some_and(|(left, right)| left.saturating_sub(right) > half_frame.min(max_skew))
            {
                return Poll::Pending;
            }
        }

        (self.last_left_time, self.waiting_since) = (left.time, None);
        let skew = |right: &TimedView| Some(left.time?.absdiff(right.time?));
        let before = before.filter(|before| skew(before).is_some());
        let candidates = [next, before].into_iter().flatten();
        let near = candidates.filter(|right| !right.is_gap() && skew(right) <= Some(max_skew));
        Poll::Ready(near.min_by_key(skew))
    }
}
