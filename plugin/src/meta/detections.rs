//! `GstOclDetectionsMeta`: what `ocldetect` found. Only a frame that it looked at has one.

use bytemuck::{Pod, Zeroable};
use flowsentry_kernels::Size;
use serde::Serialize;

use super::label::Label;
use super::{DETECTIONS, Fields};
use crate::failure::Result;

/// One object, in pixels of the analysed frame. This is also the layout of a record.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize)]
#[repr(C)]
pub(crate) struct Detection {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
    /// From 0 to 1.
    pub score: f32,
    pub label: Label,
}

pub(crate) struct DetectionsMeta {
    pub frame: Size,
    /// The surest first.
    pub detections: Vec<Detection>,
}

impl DetectionsMeta {
    pub fn get(buffer: &gst::BufferRef) -> Result<Option<Self>> {
        let read = |fields: Fields| {
            Ok(Self {
                frame: fields.frame_size()?,
                detections: fields.records()?,
            })
        };
        Fields::of(buffer, DETECTIONS).map(read).transpose()
    }

    pub fn attach(buffer: &mut gst::BufferRef, frame: Size, found: &[Detection]) -> Result<()> {
        super::attach_records(buffer, DETECTIONS, frame, found)
    }
}
