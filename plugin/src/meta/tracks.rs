//! `GstOclTracksMeta`: the movers that `oclmotion` follows.

use bytemuck::{Pod, Zeroable};
use flowsentry_kernels::Size;
use gst::glib;

use super::{Fields, TRACKS};
use crate::failure::Result;

/// One mover, in pixels of the analysed frame. This is also the layout of a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, serde::Serialize)]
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
    /// Seconds since the mover was first seen, which is a little before its track started.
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
                tracks: fields.records()?,
            })
        };
        let found = Fields::of(buffer, TRACKS).map(read).transpose();
        found.map_err(|error| glib::bool_error!("{error}"))
    }

    pub(crate) fn attach(buffer: &mut gst::BufferRef, frame: Size, tracks: &[Track]) -> Result<()> {
        super::attach_records(buffer, TRACKS, frame, tracks)
    }
}
