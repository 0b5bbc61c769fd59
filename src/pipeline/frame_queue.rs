//! Where decoded frames wait for analysis: the one place that drops them or holds the decoder back.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::regions::Region;
use super::{Failure, Frame, TICK};
use crate::rules::Timeline;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pace {
    /// A recording that waits for the analysis. Every frame is handed on.
    Lossless,
    /// A recording that plays at its own speed, and is then treated as live.
    Realtime,
    /// The source never waits. Only frames that are due are handed on, and only the newest few.
    Live,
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
    /// Packets or other pieces of data, picture or not.
    pub(crate) received: u64,
    pub(crate) decoded: u64,
    /// Frames that were due and were lost because the analysis or the decoder was behind.
    pub(crate) dropped: u64,
    /// Frames that were held back because data was lost on the way.
    pub(crate) damaged: u64,
}

pub(super) struct FrameQueue {
    pub(super) pace: Pace,
    capacity: usize,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    timeline: Timeline,
    frames: VecDeque<Frame>,
    /// Of the latest frame that had any and was thinned out.
    unused_regions: Vec<Region>,
    last_decoded: Option<Instant>,
    traffic: Traffic,
    /// Frames that a recording has given already, before it was started again.
    repeated: u64,
    end: Option<Result<(), Failure>>,
}

impl FrameQueue {
    pub(super) fn new(pace: Pace, capacity: usize, timeline: Timeline) -> Self {
        let state = State {
            timeline,
            frames: VecDeque::new(),
            unused_regions: Vec::new(),
            last_decoded: None,
            traffic: Traffic::default(),
            repeated: 0,
            end: None,
        };
        Self {
            pace,
            capacity,
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    /// A queue that goes on where this one ended, for the same source opened again.
    pub(super) fn successor(&self, starts_over: bool) -> Self {
        let old = self.state.lock();
        let queue = Self::new(self.pace, self.capacity, old.timeline.clone());
        let mut new = queue.state.lock();
        (new.traffic, new.last_decoded) = (old.traffic, old.last_decoded);
        if starts_over {
            new.repeated = old.traffic.decoded;
        }
        drop(new);
        queue
    }

    /// Numbers and times a decoded picture, and decides whether it is due, without reading a pixel.
    /// `clock_time` is when a live frame was taken, on the system's clock. `None` if nobody wants it.
    pub(super) fn admit(
        &self,
        sample: gst::Sample,
        stored_size: (u32, u32),
        regions: Vec<Region>,
        clock_time: Option<Duration>,
    ) -> Option<Frame> {
        let decoded = Instant::now();
        let mut state = self.state.lock();
        if state.repeated > 0 {
            state.repeated -= 1;
            return None;
        }
        let waited = (state.last_decoded.replace(decoded))
            .map(|last| decoded - last)
            .filter(|_| self.pace != Pace::Lossless);
        let timestamp = sample.buffer().and_then(|buffer| buffer.pts());
        let position = state.timeline.place(timestamp.map(Duration::from), waited);
        let is_due = state.timeline.take_if_due(position);
        state.traffic.decoded += 1;
        if !regions.is_empty() {
            state.unused_regions = regions;
        }
        (is_due || self.pace == Pace::Lossless).then(|| Frame {
            sample,
            scaled: None,
            stored_size,
            right: None,
            regions: match is_due {
                true => std::mem::take(&mut state.unused_regions),
                false => Vec::new(),
            },
            position,
            is_due,
            decoded,
            taken: clock_time.unwrap_or(position.time),
            step: state.timeline.usual_step(),
        })
    }

    pub(super) fn put(&self, frame: Frame) {
        let mut state = self.state.lock();
        if self.pace == Pace::Lossless {
            let is_full =
                |state: &mut State| state.frames.len() >= self.capacity && state.end.is_none();
            self.changed.wait_while(&mut state, is_full);
        }
        if state.end.is_some() {
            return;
        }
        state.frames.push_back(frame);
        if state.frames.len() > self.capacity
            && let Some(oldest) = state.frames.pop_front()
        {
            state.traffic.dropped += 1;
            if let Some(next) = state
                .frames
                .front_mut()
                .filter(|next| next.regions.is_empty())
            {
                next.regions = oldest.regions;
            }
        }
        self.changed.notify_all();
    }

    /// The first end stands: later errors only follow from it.
    pub(super) fn end(&self, end: Result<(), Failure>) {
        self.state.lock().end.get_or_insert(end);
        self.changed.notify_all();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().end.is_some()
    }

    pub(super) fn next(&self) -> Result<Next, Failure> {
        let is_idle = |state: &mut State| state.frames.is_empty() && state.end.is_none();
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, is_idle, TICK);
        self.changed.notify_all();
        match (state.frames.pop_front(), &state.end) {
            (Some(frame), _) => Ok(Next::Frame(frame)),
            (None, Some(end)) => end.clone().map(|()| Next::Ended),
            (None, None) => Ok(Next::Waiting),
        }
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.state.lock().traffic
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Traffic)) {
        change(&mut self.state.lock().traffic);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers frames at 30 a second to a queue that takes 10, with a box on the `detected` ones.
    /// Gives the number of each frame that comes out, and how many boxes it has.
    fn survivors(frames: u64, detected: &[u64]) -> Vec<(u64, usize)> {
        gst::init().unwrap();
        let timeline = Timeline::new(None, Duration::from_millis(85));
        let queue = FrameQueue::new(Pace::Live, 2, timeline);
        for index in 0..frames {
            let mut buffer = gst::Buffer::new();
            buffer
                .make_mut()
                .set_pts(gst::ClockTime::SECOND * index / 30);
            if detected.contains(&index) {
                gst_video::VideoRegionOfInterestMeta::add(buffer.make_mut(), "car", (0, 0, 9, 9));
            }
            let regions = Region::read(&buffer, (64, 64));
            let sample = gst::Sample::builder().buffer(&buffer).build();
            if let Some(frame) = queue.admit(sample, (64, 64), regions, None) {
                queue.put(frame);
            }
        }
        queue.end(Ok(()));
        let next = || match queue.next() {
            Ok(Next::Frame(frame)) => Some((frame.position.frame, frame.regions.len())),
            _ => None,
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn a_detection_on_a_frame_that_is_left_out_moves_to_the_next() {
        assert_eq!(survivors(4, &[1, 2]), [(0, 0), (3, 1)], "thinned");
        assert_eq!(survivors(10, &[0]), [(6, 1), (9, 0)], "dropped");
    }
}
