//! `GstOclCandidatesMeta`: changes in the picture that `oclmotion` gave no track, and why.

use bytemuck::{Pod, Zeroable};
use flowsentry_kernels::Size;
use flowsentry_tracker::{Reason, Rect};

use super::{CANDIDATES, Fields};
use crate::failure::Result;

pub(crate) const NEW: &str = "new";
/// Each with its word. A record has its place in this list, from 1.
const REASONS: [(Reason, &str); 7] = [
    (Reason::New, NEW),
    (Reason::Small, "small"),
    (Reason::Ignored, "ignored"),
    (Reason::Still, "still"),
    (Reason::Swaying, "swaying"),
    (Reason::Light, "light"),
    (Reason::Weather, "weather"),
];

/// One rejected box. This is also the layout of a record.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Candidate {
    reason: u32,
    /// Left, top, width and height in the analysed frame.
    pub bounds_px: [f32; 4],
}

impl Candidate {
    pub fn new(rect: Rect, reason: Reason) -> Self {
        let numbered = (1..).zip(REASONS).find(|(_, known)| known.0 == reason);
        Self {
            reason: numbered.map_or(0, |(number, _)| number),
            bounds_px: [rect.min.x, rect.min.y, rect.size().x, rect.size().y],
        }
    }

    pub fn reason(&self) -> &'static str {
        let numbered = (1..).zip(REASONS).find(|it| it.0 == self.reason);
        numbered.map_or("other", |(_, (_, word))| word)
    }
}

pub(crate) struct CandidatesMeta {
    pub frame: Size,
    pub candidates: Vec<Candidate>,
}

impl CandidatesMeta {
    /// `None` unless `oclmotion` has `report-candidates` set.
    pub fn get(buffer: &gst::BufferRef) -> Result<Option<Self>> {
        let Some(fields) = Fields::of(buffer, CANDIDATES) else {
            return Ok(None);
        };
        Ok(Some(Self {
            frame: fields.frame_size()?,
            candidates: fields.records()?,
        }))
    }

    pub fn attach(
        buffer: &mut gst::BufferRef,
        frame: Size,
        candidates: &[Candidate],
    ) -> Result<()> {
        super::attach_records(buffer, CANDIDATES, frame, candidates)
    }
}
