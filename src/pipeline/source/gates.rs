//! The two reasons for which an encoded picture does not reach the decoder.

use std::sync::Arc;
use std::time::Duration;

use gst::prelude::*;
use gst::{BufferFlags, PadProbeReturn, PadProbeType};
use parking_lot::Mutex;

use super::damage::DamageFilter;
use crate::pipeline::frame_queue::FrameQueue;
use crate::pipeline::{Failure, pad};

/// A live decoder with this many frames waiting is behind, and skips to a later keyframe.
const MAX_BACKLOG_FRAMES: u32 = 30;
const MAX_BACKLOG_BYTES: u32 = 32 << 20;

/// Lets only the buffers through that `passes` wants.
pub(super) fn filter(
    pad: &gst::Pad,
    passes: impl FnMut(&gst::Pad, &gst::Buffer) -> bool + Send + 'static,
) {
    let passes = Mutex::new(passes);
    pad.add_probe(PadProbeType::BUFFER, move |pad, info| {
        if info
            .buffer()
            .is_none_or(|buffer| passes.lock()(pad, buffer))
        {
            return PadProbeReturn::Ok;
        }
        // `Drop` makes GStreamer 1.22 print a critical warning.
        info.take_buffer();
        PadProbeReturn::Handled
    });
}

pub(super) fn is_keyframe(picture: &gst::BufferRef) -> bool {
    !picture.flags().contains(BufferFlags::DELTA_UNIT)
}

pub(super) fn hold_back_damage(
    parsed: &gst::Pad,
    damage: Arc<Mutex<DamageFilter>>,
    frames: Arc<FrameQueue>,
) {
    let mut has_begun = false;
    filter(parsed, move |pad, picture| {
        let mut damage = damage.lock();
        let is_first = !std::mem::replace(&mut has_begun, true);
        let is_h265 = |caps: gst::Caps| caps.iter().any(|fields| fields.has_name("video/x-h265"));
        // H.264 decoders wait for a clean start by themselves; H.265's show grey until then.
        if is_first && pad.current_caps().is_some_and(is_h265) {
            damage.await_keyframe();
        } else if !is_first && picture.flags().contains(BufferFlags::DISCONT) {
            damage.note_discontinuity();
        }
        let passes = damage.passes(is_keyframe(picture), picture.pts().map(Duration::from));
        if !passes {
            frames.count(|traffic| traffic.damaged += u64::from(traffic.decoded > 0));
        }
        passes
    });
}

/// Keeps a live stream from lagging when the decoder itself is too slow. `min_interval` is the least
/// time between two analysed frames.
pub(super) fn skip_backlog(
    queue: &gst::Element,
    frames: Arc<FrameQueue>,
    min_interval: Duration,
) -> Result<(), Failure> {
    queue.set_property("max-size-buffers", 4 * MAX_BACKLOG_FRAMES);
    queue.set_property("max-size-bytes", MAX_BACKLOG_BYTES);
    let (mut is_skipping, mut last_counted) = (false, None);
    filter(&pad(queue, "src")?, move |pad, picture| {
        let backlog =
            (pad.parent()).map_or(0, |queue| queue.property::<u32>("current-level-buffers"));
        is_skipping = backlog > MAX_BACKLOG_FRAMES || (is_skipping && !is_keyframe(picture));
        let time = picture.dts_or_pts().map(Duration::from);
        let is_due =
            (time.zip(last_counted)).is_none_or(|(now, last)| now.abs_diff(last) >= min_interval);
        if is_skipping && is_due {
            last_counted = time;
            frames.count(|traffic| traffic.dropped += 1);
        }
        !is_skipping
    });
    Ok(())
}
