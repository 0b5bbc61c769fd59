//! A camera's frames: one stream, or the two of a stereo pair matched by time.

use std::time::Duration;

use super::inbox::{Frame, Inbox, Next, Pace, Traffic};
use super::source::Source;
use super::timeline::Timeline;
use super::{Failure, analysis, origin, stereo};
use crate::config::Camera;
use crate::event::Position;

/// Frames that may wait for analysis: one to ride out a burst, and no more, so that none grows old.
const WAITING_FRAMES: usize = 2;
/// The right view is not thinned, and must reach back as far as the left one's waiting frames.
const WAITING_RIGHT_FRAMES: usize = 8;
/// Two views that give no pair for this long leave the camera blind.
const MAX_UNPAIRED: Duration = Duration::from_secs(5);

pub(crate) struct Feed {
    left: Source,
    right: Option<Partner>,
    is_recording: bool,
}

struct Partner {
    source: Source,
    max_skew: Option<Duration>,
    unpaired_left: Option<Frame>,
    unpaired_right: Option<Frame>,
    /// The first left frame that has had no partner since the latest pair.
    unpaired_since: Option<Duration>,
}

impl Feed {
    /// Connects in the background. `after` is the last frame of the previous connection.
    pub(crate) fn open(camera: &Camera, after: Option<Position>) -> Result<Self, Failure> {
        let origin = match (&camera.uri, &camera.pipeline) {
            (Some(location), _) => origin::at(location, camera.transport)?,
            (None, Some(description)) => origin::custom(description)?,
            (None, None) => return Err(Failure::camera("it has neither uri nor pipeline")),
        };
        let is_recording = origin::reads_files(&origin);
        let pace = if is_recording && !camera.realtime {
            Pace::Lossless
        } else {
            Pace::Live
        };
        let timeline = Timeline::new(after, analysis::min_interval(camera));
        let left = Source::open(
            &origin,
            camera,
            pace,
            Inbox::new(pace, WAITING_FRAMES, timeline),
        )?;

        let mut right = None;
        if let Some(stereo) = &camera.stereo
            && let Some(location) = &stereo.right_uri
        {
            let origin = origin::at(location, camera.transport)?;
            let inbox = Inbox::new(
                pace,
                WAITING_RIGHT_FRAMES,
                Timeline::new(after, Duration::ZERO),
            );
            right = Some(Partner {
                source: Source::open(&origin, camera, pace, inbox)?,
                max_skew: stereo::max_skew(stereo),
                unpaired_left: None,
                unpaired_right: None,
                unpaired_since: None,
            });
        }
        Ok(Self {
            left,
            right,
            is_recording,
        })
    }

    /// Whether its end is final. A camera's is not.
    pub(crate) fn is_recording(&self) -> bool {
        self.is_recording
    }

    pub(crate) fn duration(&self) -> Option<Duration> {
        self.left.duration()
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.left.inbox.traffic()
    }

    pub(crate) fn next(&mut self) -> Result<Next, Failure> {
        let Some(partner) = &mut self.right else {
            return self.left.inbox.next();
        };
        let mut left = match partner.unpaired_left.take() {
            Some(frame) => frame,
            None => match self.left.inbox.next()? {
                Next::Frame(frame) if frame.is_due => frame,
                other => return Ok(other),
            },
        };
        loop {
            let right = match partner.unpaired_right.take() {
                Some(frame) => frame,
                None => match partner.source.inbox.next().map_err(in_right_view)? {
                    Next::Frame(frame) => frame,
                    other => {
                        partner.unpaired_left = Some(left);
                        return Ok(other);
                    }
                },
            };
            let max_skew = partner.max_skew.unwrap_or(left.step.max(right.step) / 2);
            if right.taken + max_skew < left.taken {
                continue;
            }
            if right.taken <= left.taken + max_skew {
                left.right = Some(right.sample);
                partner.unpaired_since = None;
            } else {
                let time = left.position.time;
                if time - *partner.unpaired_since.get_or_insert(time) >= MAX_UNPAIRED {
                    return Err(Failure::camera(
                        "its two views are too far apart in time; raise stereo.max-skew",
                    ));
                }
                left.is_due = false;
                self.left.inbox.count(|traffic| traffic.dropped += 1);
                partner.unpaired_right = Some(right);
            }
            return Ok(Next::Frame(left));
        }
    }
}

fn in_right_view(failure: Failure) -> Failure {
    Failure::Camera(format!("the right view: {failure}"))
}
