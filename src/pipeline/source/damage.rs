//! Holds back the pictures that lost data has damaged, ahead of any decoder: a smeared or grey
//! picture would look like motion or tampering.

use std::time::Duration;

/// A stream that refreshes gradually has no keyframes, and has healed by then.
const MAX_HOLD: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct DamageFilter {
    last_sequence_number: Option<u16>,
    /// The timestamp of the first packet after a gap. Its picture may lack its beginning.
    torn: Option<Duration>,
    state: State,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Sound,
    /// With the timestamp of the first picture that was held back.
    AwaitsKeyframe(Option<Duration>),
}

impl DamageFilter {
    pub(super) fn note_packet(&mut self, sequence_number: u16, timestamp: Option<Duration>) {
        let last = self.last_sequence_number.replace(sequence_number);
        if last.is_some_and(|last| last.wrapping_add(1) != sequence_number) {
            self.torn = timestamp;
            self.await_keyframe();
        }
    }

    /// A demuxer has met a gap. Over RTP that flag also marks a harmless jump in time.
    pub(super) fn note_discontinuity(&mut self) {
        if self.last_sequence_number.is_none() {
            self.await_keyframe();
        }
    }

    pub(super) fn await_keyframe(&mut self) {
        if let State::Sound = self.state {
            self.state = State::AwaitsKeyframe(None);
        }
    }

    /// Whether the next encoded picture can be decoded whole.
    pub(super) fn passes(&mut self, is_keyframe: bool, timestamp: Option<Duration>) -> bool {
        let State::AwaitsKeyframe(since) = &mut self.state else {
            return true;
        };
        *since = since.or(timestamp);
        let held = since.zip(timestamp).map(|(since, now)| now.abs_diff(since));
        // The gap may also have cut off the end of the picture before the torn one.
        let is_whole = self.torn.is_none() || timestamp > self.torn;
        if timestamp >= self.torn {
            self.torn = None;
        }
        let passes = (is_keyframe && is_whole) || held.is_some_and(|held| held >= MAX_HOLD);
        if passes {
            *self = Self {
                last_sequence_number: self.last_sequence_number,
                ..Self::default()
            };
        }
        passes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends a picture a second as two packets, with a keyframe every `interval`, less one packet.
    fn held_back(interval: u16, lost_packet: u16) -> Vec<u16> {
        let mut filter = DamageFilter::default();
        let time = |picture: u16| Some(Duration::from_secs(picture.into()));
        let (mut held, mut open) = (Vec::new(), None);
        for packet in (0..100).filter(|packet| *packet != lost_packet) {
            let picture = packet / 2;
            filter.note_packet(packet.wrapping_sub(7), time(picture));
            // A depayloader ends a picture at its last packet, or else at the next picture's first.
            let unfinished = open.replace(picture).filter(|open| *open != picture);
            let finished = open.take_if(|_| packet % 2 == 1);
            for picture in unfinished.into_iter().chain(finished) {
                if !filter.passes(picture % interval == 0, time(picture)) {
                    held.push(picture);
                }
            }
        }
        held
    }

    #[test]
    fn pictures_wait_from_a_loss_to_the_next_whole_keyframe() {
        assert_eq!(held_back(5, 1000), [0; 0], "numbers that wrap are no gap");
        assert_eq!(held_back(5, 14), [7, 8, 9]);
        for packet_of_keyframe in [10, 11] {
            assert_eq!(held_back(5, packet_of_keyframe), [5, 6, 7, 8, 9]);
        }
    }

    #[test]
    fn a_stream_without_keyframes_goes_on_in_the_end() {
        assert_eq!(held_back(1000, 4), Vec::from_iter(2..32));
    }
}
