//! `GstOclTracksMeta`: the objects that `oclmotion` follows.

use bytemuck::{Pod, Zeroable};
use flowsentry_kernels::Size;
use gst::glib;
use serde::{Serialize, Serializer};

use super::label::Label;
use super::{Fields, TRACKS};
use crate::failure::Result;

/// A record up to `distance`. The fields after it are zero where they are missing.
const FIRST_RECORD_BYTES: usize = 36;

/// What a track is doing. The numbers are those in the meta.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrackState {
    /// It is seen, and moves.
    #[default]
    Moving = 0,
    /// It is seen, and stays in one place.
    Stationary = 1,
    /// It is not seen: its box is a prediction.
    Occluded = 2,
}

impl TrackState {
    /// One lower-case word, as in events.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Moving => "moving",
            Self::Stationary => "stationary",
            Self::Occluded => "occluded",
        }
    }

    fn from_number(number: u32) -> Self {
        let known = [Self::Stationary, Self::Occluded];
        let state = known.into_iter().find(|&state| state as u32 == number);
        state.unwrap_or_default()
    }
}

/// One object, in pixels of the analysed frame. This is also the layout of a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize)]
#[repr(C)]
#[non_exhaustive]
pub struct Track {
    /// From 1; an element never gives one twice.
    pub id: u32,
    /// The left edge of the box.
    pub x: f32,
    /// The top edge of the box.
    pub y: f32,
    /// The width of the box.
    pub width: f32,
    /// The height of the box.
    pub height: f32,
    /// Pixels a second to the right.
    pub vx: f32,
    /// Pixels a second down.
    pub vy: f32,
    /// Seconds since the object was first seen, which is a little before its track started.
    pub age: f32,
    /// Metres from the camera; NaN without calibrated stereo.
    pub distance: f32,
    /// With `origin_y`, the bottom centre of its box where it set out on the way that earned its
    /// track.
    #[serde(skip)]
    pub origin_x: f32,
    /// See `origin_x`.
    #[serde(skip)]
    pub origin_y: f32,
    /// The height of that box.
    #[serde(skip)]
    pub origin_height: f32,
    #[serde(serialize_with = "serialize_state")]
    pub(crate) state: u32,
    #[serde(skip_serializing_if = "Label::is_blank")]
    pub(crate) label: Label,
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) score: f32,
}

impl Track {
    /// Whether it moves, stands still or is hidden.
    pub fn state(&self) -> TrackState {
        TrackState::from_number(self.state)
    }

    /// What a detector upstream has called it most often, cut to 31 bytes.
    pub fn label(&self) -> Option<&str> {
        self.label.text()
    }

    /// The mean score of the boxes that gave its label, from 0 to 1.
    pub fn score(&self) -> Option<f32> {
        (self.score > 0.0).then_some(self.score)
    }
}

fn is_zero(score: &f32) -> bool {
    *score == 0.0
}

fn serialize_state<S: Serializer>(number: &u32, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(TrackState::from_number(*number).as_str())
}

/// Every track that is alive in one frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TracksMeta {
    /// The size of the analysed frame.
    pub frame: Size,
    /// In the order of their ids.
    pub tracks: Vec<Track>,
}

impl TracksMeta {
    /// The tracks on `buffer`, or `None` if it has not passed `oclmotion`.
    pub fn get(buffer: &gst::BufferRef) -> Result<Option<Self>, glib::BoolError> {
        let read = |fields: Fields| -> Result<Self> {
            Ok(Self {
                frame: fields.frame_size()?,
                tracks: fields.records_of_at_least(FIRST_RECORD_BYTES)?,
            })
        };
        Ok(Fields::of(buffer, TRACKS).map(read).transpose()?)
    }

    pub(crate) fn attach(buffer: &mut gst::BufferRef, frame: Size, tracks: &[Track]) -> Result<()> {
        super::attach_records(buffer, TRACKS, frame, tracks)
    }
}
