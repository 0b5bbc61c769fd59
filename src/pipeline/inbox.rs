//! Where decoded frames wait for analysis: the one place that drops them or holds the decoder back.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::timeline::Timeline;
use super::{Failure, TICK};
use crate::event::Position;
use crate::lock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pace {
    /// The source waits for the analysis, and every frame is handed on.
    Lossless,
    /// The source never waits. Only frames that are due are handed on, and only the newest few.
    Live,
}

pub(crate) struct Frame {
    pub(crate) sample: gst::Sample,
    /// The other view of a stereo pair that comes as two streams.
    pub(crate) right: Option<gst::Sample>,
    pub(crate) position: Position,
    /// Whether it is to be analysed, or is thinned out.
    pub(crate) is_due: bool,
    /// When it left the decoder.
    pub(crate) decoded: Instant,
    /// When it was taken, on a scale that the two sources of a stereo pair share.
    pub(super) taken: Duration,
    /// The time between the source's frames.
    pub(crate) step: Duration,
}

pub(crate) enum Next {
    Frame(Frame),
    /// Nothing came within a tick.
    Waiting,
    Ended,
}

/// Counts since the source was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    /// Whether anything at all has come, picture or not.
    pub(crate) has_data: bool,
    pub(crate) decoded: u64,
    /// Frames that were due and were lost because the analysis or the decoder was behind.
    pub(crate) dropped: u64,
}

pub(super) struct Inbox {
    pace: Pace,
    capacity: usize,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    timeline: Timeline,
    frames: VecDeque<Frame>,
    last_decoded: Option<Instant>,
    traffic: Traffic,
    end: Option<Result<(), Failure>>,
}

impl Inbox {
    pub(super) fn new(pace: Pace, capacity: usize, timeline: Timeline) -> Self {
        let state = State {
            timeline,
            frames: VecDeque::new(),
            last_decoded: None,
            traffic: Traffic::default(),
            end: None,
        };
        Self {
            pace,
            capacity,
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    /// `clock_time` is when a live frame was taken, on the system's clock.
    pub(super) fn put(&self, sample: gst::Sample, clock_time: Option<Duration>) {
        let decoded = Instant::now();
        let mut state = lock(&self.state);
        let waited = state
            .last_decoded
            .replace(decoded)
            .map(|last| decoded - last);
        let timestamp = sample
            .buffer()
            .and_then(|buffer| buffer.pts())
            .map(Duration::from);
        let position = state
            .timeline
            .place(timestamp, waited.filter(|_| self.pace == Pace::Live));
        let is_due = state.timeline.take_if_due(position);
        state.traffic.decoded += 1;
        let is_full =
            |state: &mut State| state.frames.len() >= self.capacity && state.end.is_none();
        match self.pace {
            Pace::Lossless => {
                state = self
                    .changed
                    .wait_while(state, is_full)
                    .unwrap_or_else(PoisonError::into_inner);
            }
            Pace::Live if !is_due => return,
            Pace::Live if is_full(&mut state) => {
                state.frames.pop_front();
                state.traffic.dropped += 1;
            }
            Pace::Live => {}
        }
        if state.end.is_none() {
            let (taken, step) = (
                clock_time.unwrap_or(position.time),
                state.timeline.usual_step(),
            );
            state.frames.push_back(Frame {
                sample,
                right: None,
                position,
                is_due,
                decoded,
                taken,
                step,
            });
            self.changed.notify_all();
        }
    }

    /// The first end stands: later errors only follow from it.
    pub(super) fn end(&self, end: Result<(), Failure>) {
        lock(&self.state).end.get_or_insert(end);
        self.changed.notify_all();
    }

    pub(super) fn next(&self) -> Result<Next, Failure> {
        let is_idle = |state: &mut State| state.frames.is_empty() && state.end.is_none();
        let (mut state, _) = self
            .changed
            .wait_timeout_while(lock(&self.state), TICK, is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        self.changed.notify_all();
        match (state.frames.pop_front(), &state.end) {
            (Some(frame), _) => Ok(Next::Frame(frame)),
            (None, Some(end)) => end.clone().map(|()| Next::Ended),
            (None, None) => Ok(Next::Waiting),
        }
    }

    pub(super) fn traffic(&self) -> Traffic {
        lock(&self.state).traffic
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Traffic)) {
        change(&mut lock(&self.state).traffic);
    }
}
