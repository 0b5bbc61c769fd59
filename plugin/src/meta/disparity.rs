//! `GstOclDisparityMeta`: the left view's disparity, and what turns it into depth.

use std::ops::Range;

use flowsentry_kernels::Size;
use flowsentry_kernels::stereo::Disparity;
use gst::prelude::*;

use super::{DISPARITY, Fields, number};
use crate::failure::Result;
use crate::memory;

/// What a calibration says about a rectified pair.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DepthScale {
    pub focal_length_px: f64,
    pub focal_length_y_px: f64,
    pub principal_px: [f64; 2],
    pub baseline_m: f64,
    pub offset_px: f64,
}

impl DepthScale {
    /// Metres along the optical axis; none for an unknown disparity or one at or past infinity.
    pub fn depth_m(self, disparity_px: f32) -> Option<f32> {
        let shift_px = f64::from(disparity_px) + self.offset_px;
        (shift_px.is_finite() && shift_px > 0.0)
            .then(|| (self.focal_length_px * self.baseline_m / shift_px) as f32)
    }

    pub fn disparity_px(self, depth_m: f64) -> f32 {
        (self.focal_length_px * self.baseline_m / depth_m - self.offset_px) as f32
    }

    /// Metres to the right of the left camera, below it and in front of it.
    pub fn point_m(self, [x, y]: [usize; 2], disparity_px: f32) -> Option<[f32; 3]> {
        let depth_m = self.depth_m(disparity_px)?;
        let right = (x as f64 - self.principal_px[0]) / self.focal_length_px;
        let down = (y as f64 - self.principal_px[1]) / self.focal_length_y_px;
        Some([right as f32 * depth_m, down as f32 * depth_m, depth_m])
    }
}

pub(crate) struct DisparityMeta<'a> {
    fields: Fields<'a>,
    pub size: Size,
    /// Only for a calibrated pair.
    pub scale: Option<DepthScale>,
    /// An `f32` per pixel, infinity where unknown. Mapping it fetches it from the device.
    pub data: gst::Buffer,
}

impl<'a> DisparityMeta<'a> {
    pub fn attach(
        buffer: &mut gst::BufferRef,
        disparity: &Disparity,
        range: Range<i32>,
        scale: Option<DepthScale>,
    ) -> Result<()> {
        let size = disparity.size();
        let data = memory::wrap_result(disparity.values().as_bytes(), disparity.clone());
        let confidence = memory::wrap_result(disparity.confidence().clone(), ());
        let fields = [
            ("width", number(size.width)),
            ("height", number(size.height)),
            ("min-disparity", range.start.to_send_value()),
            ("disparities", number(range.len())),
            ("data", data.to_send_value()),
            ("confidence", confidence.to_send_value()),
        ];
        let nearest_m = |scale: DepthScale| {
            scale
                .depth_m((range.end - 1) as f32)
                .map_or(f64::INFINITY, f64::from)
        };
        let calibrated = scale.into_iter().flat_map(|scale| {
            [
                ("focal-length", scale.focal_length_px.to_send_value()),
                ("focal-length-y", scale.focal_length_y_px.to_send_value()),
                ("principal-x", scale.principal_px[0].to_send_value()),
                ("principal-y", scale.principal_px[1].to_send_value()),
                ("baseline", scale.baseline_m.to_send_value()),
                ("offset", scale.offset_px.to_send_value()),
                ("nearest", nearest_m(scale).to_send_value()),
            ]
        });
        let fields = fields.into_iter().chain(calibrated);
        super::attach(buffer, DISPARITY, size, fields)
    }

    pub fn get(buffer: &'a gst::BufferRef) -> Result<Option<Self>> {
        let Some(fields) = Fields::of(buffer, DISPARITY) else {
            return Ok(None);
        };
        let size = Size::new(fields.number("width")?, fields.number("height")?);
        let data = fields.get::<gst::Buffer>("data")?;
        if size.area() == 0 || data.size() / size_of::<f32>() != size.area() {
            return Err(fields.invalid("data"));
        }
        let scale = match fields.get("focal-length") {
            Ok(focal_length_px) => Some(DepthScale {
                focal_length_px,
                focal_length_y_px: fields.get("focal-length-y")?,
                principal_px: [fields.get("principal-x")?, fields.get("principal-y")?],
                baseline_m: fields.get("baseline")?,
                offset_px: fields.get("offset")?,
            }),
            Err(_) => None,
        };
        Ok(Some(Self {
            fields,
            size,
            scale,
            data,
        }))
    }

    /// The disparities on the host.
    pub fn values(&self) -> Result<Vec<f32>> {
        self.fields.values("data", self.size.area())
    }
}
