//! Turns a source's timestamps, which may jump, stall or be missing, into a time that only rises,
//! and picks the frames to analyse.

use std::time::Duration;

use crate::event::Position;

/// A live stream whose timestamps gain this much on the wall in one step has jumped.
const MAX_LIVE_LEAD: Duration = Duration::from_secs(2);
/// A longer step in a recording is a jump, not a pause.
const MAX_RECORDED_STEP: Duration = Duration::from_secs(10);
/// Stands in for a faulty step until a sound one has been seen.
const ASSUMED_STEP: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub struct Timeline {
    /// Where the stream begins.
    start: Position,
    latest: Option<(Position, Option<Duration>)>,
    usual_step: Duration,
    min_interval: Duration,
    last_due: Option<Duration>,
}

impl Timeline {
    /// `after` is the last frame of the camera's previous connection.
    pub fn new(after: Option<Position>, min_interval: Duration) -> Self {
        Self {
            start: after.map_or_else(Position::default, |last| following(last, ASSUMED_STEP)),
            latest: None,
            usual_step: ASSUMED_STEP,
            min_interval,
            last_due: None,
        }
    }

    /// Places the next frame. `waited` is the wall time since the one before, in a live stream.
    pub fn place(&mut self, timestamp: Option<Duration>, waited: Option<Duration>) -> Position {
        let position = match self.latest {
            None => self.start,
            Some((last, last_timestamp)) => {
                let longest = waited.map_or(MAX_RECORDED_STEP, |waited| waited + MAX_LIVE_LEAD);
                let step = timestamp
                    .zip(last_timestamp)
                    .and_then(|(now, before)| now.checked_sub(before))
                    .filter(|step| !step.is_zero() && *step <= longest);
                self.usual_step = step.unwrap_or(self.usual_step);
                following(last, step.or(waited).unwrap_or(self.usual_step))
            }
        };
        self.latest = Some((position, timestamp));
        position
    }

    /// Whether the frame at `position` is to be analysed.
    pub fn take_if_due(&mut self, position: Position) -> bool {
        let is_due = self
            .last_due
            .is_none_or(|last| position.time >= last + self.min_interval);
        if is_due {
            self.last_due = Some(position.time);
        }
        is_due
    }

    pub fn usual_step(&self) -> Duration {
        self.usual_step
    }
}

fn following(last: Position, step: Duration) -> Position {
    Position {
        frame: last.frame + 1,
        time: last.time + step,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(timestamps: &[Option<u64>], waited: Option<u64>) -> Vec<u128> {
        let mut timeline = Timeline::new(None, Duration::ZERO);
        let millis = |value: Option<u64>| value.map(Duration::from_millis);
        let place = |&timestamp| {
            timeline
                .place(millis(timestamp), millis(waited))
                .time
                .as_millis()
        };
        timestamps.iter().map(place).collect()
    }

    #[test]
    fn jumps_stalls_and_missing_timestamps_become_ordinary_steps() {
        let stamps = [
            Some(500),
            Some(600),
            Some(3_600_000),
            Some(0),
            Some(0),
            None,
            Some(9),
            Some(209),
        ];
        assert_eq!(times(&stamps, None), [0, 100, 200, 300, 400, 500, 600, 800]);
        assert_eq!(
            times(&stamps, Some(50)),
            [0, 100, 150, 200, 250, 300, 350, 550]
        );
    }
}
