//! The last seconds of one stream, in memory, always from a keyframe on.

use std::collections::VecDeque;
use std::time::Instant;

use super::timeline::StreamClock;

/// Holds 30 s of a 4K camera at 16 Mbit/s.
pub(super) const MAX_BYTES: usize = 64 << 20;
/// Frames that must be encoded are thinned to about 15 a second, which a small CPU can follow.
const MIN_ENCODED_STEP_S: f64 = 0.055;
/// An analysed frame that lies further than this outside the ring has another clock's timestamp.
const TIMESTAMP_TOLERANCE_S: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Codec {
    H264,
    H265,
    /// Raw or JPEG: any frame can be left out.
    Pictures,
    /// Another codec, which browsers do not play.
    Other,
}

impl Codec {
    /// Whether frames go into a clip as they are.
    pub(super) fn is_copied(self) -> bool {
        matches!(self, Self::H264 | Self::H265)
    }
}

/// What all frames of a clip share.
#[derive(Clone, Debug)]
pub(crate) struct Format {
    pub(crate) caps: gst::Caps,
    /// Degrees clockwise by which a player must turn the picture.
    pub(crate) rotation: u32,
}

impl Format {
    pub(super) fn codec(&self) -> Codec {
        match self.caps.structure(0).map(|fields| fields.name().as_str()) {
            Some("video/x-h264") => Codec::H264,
            Some("video/x-h265") => Codec::H265,
            Some("video/x-raw" | "image/jpeg" | "image/png") => Codec::Pictures,
            _ => Codec::Other,
        }
    }

    /// Parsers revise other fields, such as the frame rate, in mid-stream.
    pub(super) fn continues(&self, earlier: &Self) -> bool {
        let key = |format: &Self| {
            let fields = format.caps.structure(0)?;
            let size = ["width", "height"].map(|name| fields.get::<i32>(name).ok());
            let layout = ["format", "stream-format"].map(|name| fields.get::<String>(name).ok());
            Some((fields.name().to_owned(), size, layout, format.rotation))
        };
        (self.caps.as_ptr() == earlier.caps.as_ptr() && self.rotation == earlier.rotation)
            || key(self) == key(earlier)
    }
}

/// One frame as the camera sent it.
#[derive(Clone)]
pub(super) struct Packet {
    pub(super) buffer: gst::Buffer,
    pub(super) format: Format,
    /// On the ring's clock.
    pub(super) time: f64,
    is_keyframe: bool,
}

pub(super) struct Ring {
    pub(super) format: Format,
    pub(super) clock: StreamClock,
    packets: VecDeque<Packet>,
    /// The number of the first of `packets`, counted from the stream's start.
    first: u64,
    bytes: usize,
}

impl Ring {
    pub(super) fn new(format: Format) -> Self {
        Self {
            format,
            clock: StreamClock::new(),
            packets: VecDeque::new(),
            first: 0,
            bytes: 0,
        }
    }

    /// Large pictures are thinned so that `span` seconds of them fit.
    pub(super) fn push(
        &mut self,
        buffer: &gst::BufferRef,
        format: Format,
        span: f64,
        now: Instant,
    ) {
        let seconds = |time: Option<gst::ClockTime>| time.map(gst::ClockTime::seconds_f64);
        let time = (self.clock).place(seconds(buffer.pts()), seconds(buffer.duration()), now);
        self.format = format;
        let stands_alone = self.format.codec() == Codec::Pictures;
        let is_keyframe = stands_alone || !buffer.flags().contains(gst::BufferFlags::DELTA_UNIT);
        let least_step = MIN_ENCODED_STEP_S.max(span * buffer.size() as f64 / MAX_BYTES as f64);
        let is_wanted = match self.packets.back() {
            Some(last) => !stands_alone || time - last.time >= least_step,
            None => is_keyframe,
        };
        // A copy, since a camera's driver has few buffers and needs them back.
        if is_wanted && let Ok(buffer) = buffer.copy_deep() {
            self.bytes += buffer.size();
            self.packets.push_back(Packet {
                buffer,
                format: self.format.clone(),
                time,
                is_keyframe,
            });
        }
    }

    /// Forgets what a clip from `time` on would not need, and what exceeds the size.
    pub(super) fn forget_before(&mut self, time: f64) {
        let needed = self.keyframe_before(time).unwrap_or(self.first);
        while let Some(oldest) = self.packets.front()
            && (self.first < needed || self.bytes > MAX_BYTES || !oldest.is_keyframe)
        {
            self.bytes -= oldest.buffer.size();
            self.packets.pop_front();
            self.first += 1;
        }
    }

    /// The number of the last keyframe up to `time`, or else of the first.
    pub(super) fn keyframe_before(&self, time: f64) -> Option<u64> {
        let keyframes = (self.first..)
            .zip(&self.packets)
            .filter(|(_, it)| it.is_keyframe);
        let early = keyframes.take_while(|(number, it)| it.time <= time || *number == self.first);
        early.last().map(|(number, _)| number)
    }

    pub(super) fn has_forgotten(&self, number: u64) -> bool {
        number < self.first
    }

    pub(super) fn get(&self, number: u64) -> Option<&Packet> {
        self.packets.get(number.checked_sub(self.first)? as usize)
    }

    /// The time of an analysed frame: by its timestamp if it is of this stream, else by its arrival.
    pub(super) fn locate(
        &self,
        timestamp: Option<gst::ClockTime>,
        arrived: Instant,
    ) -> Option<f64> {
        let (oldest, latest) = (self.packets.front()?.time, self.clock.latest()?);
        let held = oldest - TIMESTAMP_TOLERANCE_S..=latest + TIMESTAMP_TOLERANCE_S;
        (timestamp.map(|timestamp| self.clock.time_of(timestamp.seconds_f64())))
            .filter(|time| held.contains(time))
            .or_else(|| self.clock.time_at(arrived))
    }
}
