//! `GstOclPointsMeta`: the points that were followed into this frame.

use flowsentry_kernels::Size;
use flowsentry_kernels::points::Point;

use super::{Fields, POINTS};
use crate::failure::Result;

pub(crate) struct PointsMeta {
    pub frame: Size,
    pub points: Vec<Point>,
}

impl PointsMeta {
    pub fn attach(buffer: &mut gst::BufferRef, frame: Size, points: &[Point]) -> Result<()> {
        super::attach_records(buffer, POINTS, frame, points)
    }

    pub fn get(buffer: &gst::BufferRef) -> Result<Option<Self>> {
        let Some(fields) = Fields::of(buffer, POINTS) else {
            return Ok(None);
        };
        Ok(Some(Self {
            frame: fields.frame_size()?,
            points: fields.records()?,
        }))
    }
}
