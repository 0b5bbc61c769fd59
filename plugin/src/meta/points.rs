//! `GstOclPointsMeta`: the points that were followed into this frame.

use flowsentry_kernels::Size;
use flowsentry_kernels::points::Point;
use gst::prelude::*;

use super::{Fields, POINTS, number};
use crate::failure::Result;

pub(crate) struct PointsMeta {
    pub frame: Size,
    pub points: Vec<Point>,
}

impl PointsMeta {
    pub fn attach(buffer: &mut gst::BufferRef, frame: Size, points: &[Point]) -> Result<()> {
        let data = gst::Buffer::from_slice(bytemuck::cast_slice::<_, u8>(points).to_vec());
        let fields = [
            ("count", number(points.len())),
            ("record-size", number(size_of::<Point>())),
            ("data", data.to_send_value()),
        ];
        super::attach(buffer, POINTS, frame, fields)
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
