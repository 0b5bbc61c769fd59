//! Slow motion: every time downstream is `factor` times the time upstream.

use gst::prelude::*;
use gst::{ClockTime, FormattedSegment, GenericFormattedValue};

/// The factor is held as a ratio, since a float would round the large timestamps of live sources.
const UNIT: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    downstream: u64,
    upstream: u64,
}

impl Stretch {
    pub fn new(factor: f64) -> Self {
        Self {
            downstream: (factor * UNIT as f64).round() as u64,
            upstream: UNIT,
        }
    }

    /// For what travels upstream.
    pub fn inverse(self) -> Self {
        Self {
            downstream: self.upstream,
            upstream: self.downstream,
        }
    }

    pub fn time(self, time: ClockTime) -> ClockTime {
        time.mul_div_round(self.downstream, self.upstream)
            .unwrap_or(ClockTime::MAX)
    }

    /// Values in other formats than time stay as they are.
    pub fn value(self, value: GenericFormattedValue) -> GenericFormattedValue {
        match value {
            GenericFormattedValue::Time(time) => time.map(|time| self.time(time)).into(),
            other => other,
        }
    }

    pub fn segment(self, from: &FormattedSegment<ClockTime>) -> FormattedSegment<ClockTime> {
        let scaled = |time: Option<ClockTime>| time.map(|time| self.time(time));
        let mut segment = from.clone();
        segment.set_base(scaled(from.base()));
        segment.set_offset(scaled(from.offset()));
        segment.set_start(scaled(from.start()));
        segment.set_stop(scaled(from.stop()));
        segment.set_time(scaled(from.time()));
        segment.set_position(scaled(from.position()));
        segment.set_duration(scaled(from.duration()));
        segment
    }

    /// The same event with its times scaled. Segments have [`segment`](Self::segment).
    pub fn event(self, event: gst::Event) -> gst::Event {
        use gst::event::{Gap, Qos, Seek, SegmentDone};
        macro_rules! rebuild {
            ($builder:expr) => {
                $builder
                    .seqnum(event.seqnum())
                    .running_time_offset(event.running_time_offset())
                    .build()
            };
        }
        match event.view() {
            _ if self.downstream == self.upstream => event,
            gst::EventView::Seek(seek) => {
                let (rate, flags, start_type, start, stop_type, stop) = seek.get();
                rebuild!(Seek::builder(
                    rate,
                    flags,
                    start_type,
                    self.value(start),
                    stop_type,
                    self.value(stop)
                ))
            }
            gst::EventView::Qos(qos) => {
                let (kind, proportion, lateness, timestamp) = qos.get();
                let timestamp = timestamp.map(|time| self.time(time));
                let lateness = lateness.mul_div_ceil(self.downstream as i64, self.upstream as i64);
                rebuild!(Qos::builder(kind, proportion, lateness.unwrap_or(0)).timestamp(timestamp))
            }
            gst::EventView::Gap(gap) => {
                let (start, duration) = gap.get();
                rebuild!(
                    Gap::builder(self.time(start)).duration(duration.map(|time| self.time(time)))
                )
            }
            gst::EventView::SegmentDone(done) => {
                rebuild!(SegmentDone::builder(self.value(done.get())))
            }
            _ => event,
        }
    }

    /// Scales the times in upstream's answer.
    pub fn answer(self, query: &mut gst::QueryRef) {
        match query.view_mut() {
            gst::QueryViewMut::Duration(query) => query.set(self.value(query.result())),
            gst::QueryViewMut::Position(query) => query.set(self.value(query.result())),
            gst::QueryViewMut::Seeking(query) => {
                let (seekable, start, end) = query.result();
                query.set(seekable, self.value(start), self.value(end));
            }
            gst::QueryViewMut::Segment(query) => {
                let (rate, start, stop) = query.result();
                query.set(rate, self.value(start), self.value(stop));
            }
            _ => {}
        }
    }
}
