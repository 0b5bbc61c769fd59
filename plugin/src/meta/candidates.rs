//! `GstOclCandidatesMeta`: changes in the picture that `oclmotion` gave no track, and why.

use bytemuck::{Pod, Zeroable};
use flowsentry_kernels::Size;
use gst::glib;

use super::{CANDIDATES, Fields};
use crate::failure::Result;

/// Why a change has no track. The numbers are those in the meta.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// A reason that a newer plugin gave.
    Other = 0,
    /// It has not been seen for long enough yet.
    New = 1,
    /// It is below `min-size`.
    Small = 2,
    /// It lies in an `ignore` polygon.
    Ignored = 3,
    /// It stays where it is: a clock, a lamp, a parked car.
    Still = 4,
    /// It goes to and fro, or lies where things do: a branch, a web.
    Swaying = 5,
    /// The background shows through it: a light or a shadow.
    Light = 6,
    /// It is one of many small things that fall all over the picture: snow or rain.
    Weather = 7,
}

impl Reason {
    const KNOWN: [Self; 7] = [
        Self::New,
        Self::Small,
        Self::Ignored,
        Self::Still,
        Self::Swaying,
        Self::Light,
        Self::Weather,
    ];

    /// One lower-case word, for a label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Other => "other",
            Self::New => "new",
            Self::Small => "small",
            Self::Ignored => "ignored",
            Self::Still => "still",
            Self::Swaying => "swaying",
            Self::Light => "light",
            Self::Weather => "weather",
        }
    }
}

/// One rejected box, in pixels of the analysed frame. This is also the layout of a record.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    reason: u32,
    /// The left edge of the box.
    pub x: f32,
    /// The top edge of the box.
    pub y: f32,
    /// The width of the box.
    pub width: f32,
    /// The height of the box.
    pub height: f32,
}

impl Candidate {
    pub(crate) fn new(reason: Reason, [x, y, width, height]: [f32; 4]) -> Self {
        Self {
            reason: reason as u32,
            x,
            y,
            width,
            height,
        }
    }

    /// Why it has no track.
    pub fn reason(&self) -> Reason {
        let mut known = Reason::KNOWN.into_iter();
        known
            .find(|&reason| reason as u32 == self.reason)
            .unwrap_or(Reason::Other)
    }
}

/// The rejected boxes of one frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CandidatesMeta {
    /// The size of the analysed frame.
    pub frame: Size,
    /// In no particular order.
    pub candidates: Vec<Candidate>,
}

impl CandidatesMeta {
    /// The candidates on `buffer`, or `None` unless `oclmotion` has `report-candidates` set.
    pub fn get(buffer: &gst::BufferRef) -> Result<Option<Self>, glib::BoolError> {
        let read = |fields: Fields| -> Result<Self> {
            Ok(Self {
                frame: fields.frame_size()?,
                candidates: fields.records()?,
            })
        };
        let found = Fields::of(buffer, CANDIDATES).map(read).transpose();
        found.map_err(|error| glib::bool_error!("{error}"))
    }

    pub(crate) fn attach(
        buffer: &mut gst::BufferRef,
        frame: Size,
        candidates: &[Candidate],
    ) -> Result<()> {
        super::attach_records(buffer, CANDIDATES, frame, candidates)
    }
}
