//! A camera's frames: one stream, or the two of a stereo pair matched by time.

use std::time::{Duration, Instant};

use super::frame_queue::{FrameQueue, Next, Traffic};
use super::source::{Hardware, Inventory, Plan, Source, Tap};
use super::{Failure, Frame, TICK, analysis, stereo};
use crate::config::{Camera, Decoder, Location};
use crate::event::Position;
use crate::rules::Timeline;

/// Frames that may wait for analysis: one to ride out a burst, and no more, so that none grows old.
const WAITING_FRAMES: usize = 2;
/// The right view is not thinned, and must reach back as far as the left one's waiting frames.
const WAITING_RIGHT_FRAMES: usize = 8;
/// Two views that give no pair for this long leave the camera blind.
const MAX_UNPAIRED: Duration = Duration::from_secs(5);
/// A file's sound or edit list may outlast its pictures by this much.
const MAX_MISSING_END: Duration = Duration::from_secs(1);

pub(crate) struct Feed {
    left: Source,
    right: Option<RightView>,
    is_recording: bool,
    /// Where the latest frame ends, in the recording's own time.
    played: Option<Duration>,
}

struct RightView {
    source: Source,
    max_skew: Option<Duration>,
    unpaired_left: Option<Frame>,
    unpaired_right: Option<Frame>,
    /// The first left frame that has had no partner since the latest pair.
    unpaired_since: Option<Duration>,
    /// How long a left frame may wait for its partner, if this is a camera.
    timeout: Option<Duration>,
    /// How long the present one has.
    waited: Duration,
}

impl Feed {
    /// Connects in the background. `after` is the last frame of the previous connection.
    pub(crate) fn open(
        camera: &Camera,
        after: Option<Position>,
        tap: Option<Tap>,
    ) -> Result<Self, Failure> {
        Self::open_on(Inventory::of_this_box(), camera, after, tap)
    }

    pub(super) fn open_on(
        inventory: &'static Inventory,
        camera: &Camera,
        after: Option<Position>,
        tap: Option<Tap>,
    ) -> Result<Self, Failure> {
        let open = |location: Option<&Location>, tap, capacity, min_interval| {
            let plan = Plan {
                camera: camera.clone(),
                location: location.cloned(),
                tap,
                inventory,
                hardware: match camera.decoder {
                    Decoder::Auto => Hardware::DecodesAndScales,
                    Decoder::Software => Hardware::Unused,
                },
            };
            Source::open(plan, |pace| {
                FrameQueue::new(pace, capacity, Timeline::new(after, min_interval))
            })
        };
        let left = open(
            camera.uri.as_ref(),
            tap,
            WAITING_FRAMES,
            analysis::min_interval(camera),
        )?;
        let mut right = None;
        if let Some(stereo) = &camera.stereo
            && let Some(location) = &stereo.right_uri
        {
            right = Some(RightView {
                source: open(Some(location), None, WAITING_RIGHT_FRAMES, Duration::ZERO)
                    .map_err(in_right_view)?,
                max_skew: stereo::max_skew(stereo),
                unpaired_left: None,
                unpaired_right: None,
                unpaired_since: None,
                timeout: (!left.is_recording()).then(|| camera.timeout()),
                waited: Duration::ZERO,
            });
        }
        Ok(Self {
            is_recording: left.is_recording(),
            left,
            right,
            played: None,
        })
    }

    /// Whether its end is final. A camera's is not.
    pub(crate) fn is_recording(&self) -> bool {
        self.is_recording
    }

    pub(crate) fn duration(&self) -> Option<Duration> {
        self.left.duration()
    }

    /// The left view's. What is `received` is that of the view that is being waited for.
    pub(crate) fn traffic(&self) -> Traffic {
        let awaited = (self.right.as_ref()).filter(|right| right.unpaired_left.is_some());
        let awaited = awaited.map_or(&self.left, |right| &right.source);
        Traffic {
            received: awaited.frames.traffic().received,
            ..self.left.frames.traffic()
        }
    }

    /// Such as `H.264`, once the stream has begun.
    pub(crate) fn codec(&self) -> String {
        codec_name(self.left.media_type().as_deref().unwrap_or("unknown"))
    }

    /// The elements that decode and scale, in words.
    pub(crate) fn decoder(&self) -> String {
        self.left
            .chain()
            .map_or("with no decoder".to_owned(), |chain| chain.to_string())
    }

    /// Why hardware decoding was given up for software. It is told once.
    pub(crate) fn take_hardware_fault(&mut self) -> Option<String> {
        let right = (self.right.as_mut()).and_then(|right| right.source.hardware_fault.take());
        self.left.hardware_fault.take().or(right)
    }

    /// After its end: a warning if a recording has fewer pictures than its header says.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let (played, stated) = (self.played?, self.left.stated_duration()?);
        (played + MAX_MISSING_END < stated).then(|| {
            format!(
                "the recording ends early: {:.1} s of {:.1} s were read; the file may be cut short",
                played.as_secs_f64(),
                stated.as_secs_f64()
            )
        })
    }

    pub(crate) fn next(&mut self) -> Result<Next, Failure> {
        let next = self.next_paired()?;
        if let Next::Frame(frame) = &next {
            self.played = end_time(&frame.sample).or(self.played);
        }
        Ok(next)
    }

    fn next_paired(&mut self) -> Result<Next, Failure> {
        let Some(partner) = &mut self.right else {
            return self.left.next();
        };
        let mut left = match partner.unpaired_left.take() {
            Some(frame) => frame,
            None => match self.left.next()? {
                Next::Frame(frame) if frame.is_due => frame,
                other => return Ok(other),
            },
        };
        loop {
            let right = match partner.unpaired_right.take() {
                Some(frame) => frame,
                None => match partner.next().map_err(in_right_view)? {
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
            partner.waited = Duration::ZERO;
            if right.taken <= left.taken + max_skew {
                left.right = Some(right.for_analysis().clone());
                partner.unpaired_since = None;
            } else {
                let time = left.position.time;
                if time - *partner.unpaired_since.get_or_insert(time) >= MAX_UNPAIRED {
                    return Err(Failure::camera(
                        "its two views are too far apart in time; raise stereo.max-skew",
                    ));
                }
                left.is_due = false;
                self.left.frames.count(|traffic| traffic.dropped += 1);
                partner.unpaired_right = Some(right);
            }
            return Ok(Next::Frame(left));
        }
    }
}

impl RightView {
    /// A view that has frozen, or whose frames are all too old, fails like a camera that is silent.
    fn next(&mut self) -> Result<Next, Failure> {
        let began = Instant::now();
        let next = self.source.next()?;
        // The first picture may have to wait for a keyframe.
        if self.source.frames.traffic().decoded > 0 {
            self.waited += began.elapsed().min(TICK);
        }
        match self.timeout.filter(|timeout| self.waited >= *timeout) {
            Some(timeout) => Err(Failure::camera(format!(
                "no picture has come for {}",
                humantime::format_duration(timeout)
            ))),
            None => Ok(next),
        }
    }
}

/// The usual name for a media type.
pub(crate) fn codec_name(media_type: &str) -> String {
    let name = match media_type {
        "video/x-h264" => "H.264",
        "video/x-h265" => "H.265",
        "image/jpeg" => "JPEG",
        other => other.trim_start_matches("video/x-"),
    };
    name.to_owned()
}

fn in_right_view(failure: Failure) -> Failure {
    Failure::Camera(format!("the right view: {failure}"))
}

fn end_time(sample: &gst::Sample) -> Option<Duration> {
    let (picture, segment) = (
        sample.buffer()?,
        sample.segment()?.downcast_ref::<gst::ClockTime>()?,
    );
    let start = segment.to_stream_time(picture.pts()?)?;
    Some(
        start
            .saturating_add(picture.duration().unwrap_or_default())
            .into(),
    )
}
