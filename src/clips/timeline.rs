//! The times of a stream's frames, in seconds. Frames come in decoding order, so their times may go
//! back a little, and a camera's timestamps may also jump, stall or be missing.

use std::collections::VecDeque;
use std::time::Instant;

/// A frame is shown at most this long before one that was decoded earlier. More is a jump.
const MAX_REORDER_S: f64 = 1.0;
/// Timestamps that gain more than this on the wall clock in one step have jumped.
const MAX_LEAD_S: f64 = 5.0;
/// The most frames by which B-frames put decoding ahead of showing, in any usual encoder.
const MAX_REORDER_FRAMES: usize = 4;
/// Stands in for a faulty step until a sound one has been seen.
const ASSUMED_STEP_S: f64 = 0.04;
/// Keeps decoding times apart in MP4's time scale.
const MIN_STEP_S: f64 = 0.001;

/// Gives each frame the time at which it is shown, from 0, with jumps taken out.
pub(super) struct StreamClock {
    /// What is added to the source's timestamps.
    offset: f64,
    /// The times of the last few frames, in the order in which they came.
    recent: VecDeque<f64>,
    /// The greatest time so far, and when the last frame came.
    latest: Option<(f64, Instant)>,
    step: f64,
    reorder_frames: usize,
}

impl StreamClock {
    pub(super) fn new() -> Self {
        Self {
            offset: 0.0,
            recent: VecDeque::new(),
            latest: None,
            step: ASSUMED_STEP_S,
            reorder_frames: 0,
        }
    }

    /// `duration` is the frame's own word on how long it is shown.
    pub(super) fn place(
        &mut self,
        timestamp: Option<f64>,
        duration: Option<f64>,
        arrived: Instant,
    ) -> f64 {
        let time = self.latest.map_or(0.0, |(latest, last_arrived)| {
            let waited = (arrived - last_arrived).as_secs_f64();
            let sound = latest - MAX_REORDER_S..=latest + waited + MAX_LEAD_S;
            let is_new = |time: f64| (self.recent.iter()).all(|old| (old - time).abs() > 1e-6);
            (timestamp.map(|timestamp| timestamp + self.offset))
                .filter(|time| sound.contains(time) && is_new(*time))
                .unwrap_or(latest + duration.unwrap_or(waited).max(MIN_STEP_S))
        });
        if let Some(timestamp) = timestamp {
            self.offset = time - timestamp;
        }
        let overtaken = self.recent.iter().filter(|&&earlier| earlier > time);
        self.reorder_frames = self.reorder_frames.max(overtaken.count());
        let gaps = self.recent.iter().map(|earlier| (earlier - time).abs());
        self.step = gaps.reduce(f64::min).unwrap_or(self.step);
        if self.recent.len() == MAX_REORDER_FRAMES {
            self.recent.pop_front();
        }
        self.recent.push_back(time);
        self.latest = Some((
            self.latest().map_or(time, |latest| latest.max(time)),
            arrived,
        ));
        time
    }

    pub(super) fn latest(&self) -> Option<f64> {
        self.latest.map(|(time, _)| time)
    }

    pub(super) fn time_of(&self, timestamp: f64) -> f64 {
        timestamp + self.offset
    }

    /// How far a live stream had come at `instant`.
    pub(super) fn time_at(&self, instant: Instant) -> Option<f64> {
        let (latest, arrived) = self.latest?;
        Some(latest + (instant - arrived).as_secs_f64() - (arrived - instant).as_secs_f64())
    }

    /// For a clip that begins with a keyframe at `start`.
    pub(super) fn clock(&self, start: f64) -> ClipClock {
        let lead = self.reorder_frames as f64 * self.step;
        ClipClock {
            start,
            lead,
            step: self.step,
            pending: Vec::from_iter((0..self.reorder_frames).map(|index| index as f64 * self.step)),
            last_decoding: None,
            last_shown: 0.0,
        }
    }
}

/// Gives a clip's frames the times of decoding that MP4 needs and RTP does not carry: they are the
/// times of showing, in rising order, and some frames behind.
pub(super) struct ClipClock {
    start: f64,
    /// How long before the first frame is shown it is decoded.
    lead: f64,
    step: f64,
    /// Times of showing that have not served as a time of decoding yet.
    pending: Vec<f64>,
    last_decoding: Option<f64>,
    last_shown: f64,
}

/// Seconds from when a clip's first frame is decoded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamps {
    pub(crate) decoding: f64,
    pub(crate) showing: f64,
    pub(crate) duration: f64,
}

impl ClipClock {
    /// `None` for a frame that is shown before the keyframe, and so needs the ones before that.
    pub(super) fn stamp(&mut self, time: f64) -> Option<Stamps> {
        let elapsed = Some(self.elapsed(time)).filter(|elapsed| *elapsed >= 0.0)?;
        self.last_shown = self.last_shown.max(elapsed);
        self.pending.push(elapsed + self.lead);
        self.pending.sort_by(f64::total_cmp);
        let earliest = self.last_decoding.map_or(0.0, |last| last + MIN_STEP_S);
        let decoding = self.pending.remove(0).max(earliest);
        self.last_decoding = Some(decoding);
        Some(Stamps {
            decoding,
            showing: decoding.max(elapsed + self.lead),
            duration: self.step,
        })
    }

    /// What a player's clock reads at `time`.
    pub(super) fn elapsed(&self, time: f64) -> f64 {
        time - self.start
    }

    /// Of the frames so far.
    pub(super) fn duration(&self) -> f64 {
        self.last_decoding
            .map_or(0.0, |_| self.last_shown + self.step)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn place_all(timeline: &mut StreamClock, tenths: &[Option<i32>]) -> Vec<f64> {
        let now = Instant::now();
        let place = |tenths: &Option<i32>| {
            timeline.place(tenths.map(|it| f64::from(it) / 10.0), Some(0.1), now)
        };
        tenths.iter().map(place).collect()
    }

    fn in_tenths(times: impl IntoIterator<Item = f64>) -> Vec<i32> {
        (times.into_iter().map(|time| (time * 10.0).round() as i32)).collect()
    }

    #[test]
    fn jumps_stalls_and_missing_timestamps_become_ordinary_steps() {
        let stamps = [
            Some(50),
            Some(52),
            Some(9000),
            Some(0),
            Some(0),
            None,
            Some(3),
        ];
        let times = place_all(&mut StreamClock::new(), &stamps);
        assert_eq!(in_tenths(times), [0, 2, 3, 4, 5, 6, 8]);
    }

    #[test]
    fn b_frames_keep_their_order_and_are_decoded_at_an_even_pace() {
        let mut timeline = StreamClock::new();
        // The keyframe at 4 is followed by three frames that refer to the one before.
        let times = place_all(&mut timeline, &[0, 4, 2, 1, 3, 8, 6, 5, 7].map(Some));
        let mut clock = timeline.clock(times[1]);
        let stamps = Vec::from_iter(times[1..].iter().filter_map(|&time| clock.stamp(time)));
        assert_eq!(
            in_tenths(stamps.iter().map(|it| it.decoding)),
            [0, 1, 2, 3, 4]
        );
        assert_eq!(
            in_tenths(stamps.iter().map(|it| it.showing)),
            [2, 6, 4, 3, 5]
        );
        assert_eq!(in_tenths([clock.duration()]), [5]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn any_timestamps_give_times_that_mp4_takes(
            stamps in prop::collection::vec(prop::option::weighted(0.9, 0..90), 2..40),
        ) {
            let mut timeline = StreamClock::new();
            let (early, late) = stamps.split_at(stamps.len() / 2);
            let mut times = place_all(&mut timeline, early);
            let mut clock = timeline.clock(times[0]);
            times.extend(place_all(&mut timeline, late));
            let stamps = Vec::from_iter(times.iter().filter_map(|&time| clock.stamp(time)));
            prop_assert!(stamps.iter().all(|it| 0.0 <= it.decoding && it.decoding <= it.showing));
            prop_assert!(stamps.is_sorted_by(|one, next| one.decoding < next.decoding));
        }
    }
}
