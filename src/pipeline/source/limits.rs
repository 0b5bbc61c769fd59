//! What a camera may send, so that no one of them can use up the memory of all.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType};
use parking_lot::Mutex;

use super::{gates, jpeg};

/// Several times an 8K JPEG at its best quality.
pub(super) const MAX_PICTURE_BYTES: usize = 32 << 20;
/// Takes in 8K, and all that the highest levels of H.264 and H.265 allow.
const MAX_PIXELS: u64 = 36_000_000;

pub(super) fn oversized_picture() -> String {
    format!(
        "one of its pictures is over the limit of {} MiB, or never ends; check its address",
        MAX_PICTURE_BYTES >> 20
    )
}

/// The bytes that have come since the last whole picture, and that some element holds on to.
#[derive(Clone, Default)]
pub(super) struct Unfinished(Arc<AtomicUsize>);

impl Unfinished {
    /// Fails the stream once they are over the limit.
    pub(super) fn count_at(&self, origin: &gst::Pad) {
        let bytes = self.0.clone();
        gates::filter(origin, move |pad, piece| {
            let held = bytes.fetch_add(piece.size(), Ordering::Relaxed);
            // A raw frame comes in one piece, and may be larger.
            let fits = held == 0 || held + piece.size() <= MAX_PICTURE_BYTES;
            if !fits {
                refuse(pad, &oversized_picture());
            }
            fits
        });
    }

    pub(super) fn note_picture(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

/// Lets only whole pictures on, refuses one with too many pixels before a decoder sees it, and gives
/// JPEG caps the size that they lack, by which the decoder is set up.
pub(super) fn check_pictures(parsed: &gst::Pad, unfinished: Unfinished) {
    let check = Mutex::new(Check::default());
    parsed.add_probe(PadProbeType::BUFFER, move |pad, info| {
        let picture = info
            .take_buffer()
            .and_then(|piece| check.lock().pass(pad, piece));
        let Some(picture) = picture else {
            return PadProbeReturn::Handled;
        };
        unfinished.note_picture();
        info.data = Some(gst::PadProbeData::Buffer(picture));
        PadProbeReturn::Ok
    });
}

#[derive(Default)]
struct Check {
    assembler: jpeg::Assembler,
    is_sized_by_us: bool,
    has_refused: bool,
}

impl Check {
    fn pass(&mut self, pad: &gst::Pad, piece: gst::Buffer) -> Option<gst::Buffer> {
        let mut caps = pad.current_caps().filter(|_| !self.has_refused)?;
        let is = |name| caps.iter().any(|fields| fields.has_name(name));
        let stated = size_in(&caps).filter(|_| !is("video/x-raw"));
        let (size, picture) = match is("image/jpeg") {
            true => self.assembler.push(piece),
            false => (stated, Some(piece)),
        };
        let Some((width, height)) = size else {
            return picture;
        };
        if u64::from(width) * u64::from(height) > MAX_PIXELS {
            let cause = format!(
                "its picture of {width}x{height} is over the limit of {} megapixels; use a \
                 smaller stream",
                MAX_PIXELS / 1_000_000
            );
            refuse(pad, &cause);
            self.has_refused = true;
            return None;
        }
        // A container's own size stands: that of interlaced JPEG is twice a field's.
        self.is_sized_by_us |= stated.is_none();
        if self.is_sized_by_us && stated != size {
            caps.make_mut().set("width", width as i32);
            caps.make_mut().set("height", height as i32);
            pad.send_event(gst::event::Caps::new(&caps));
        }
        picture
    }
}

pub(super) fn size_in(caps: &gst::CapsRef) -> Option<(u32, u32)> {
    let side = |name| caps.structure(0)?.get::<i32>(name).ok()?.try_into().ok();
    side("width").zip(side("height"))
}

fn refuse(pad: &gst::Pad, cause: &str) {
    if let Some(element) = pad.parent_element() {
        gst::element_error!(element, gst::StreamError::Format, ("{cause}"));
    }
}
