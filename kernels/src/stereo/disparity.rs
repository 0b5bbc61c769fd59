use crate::{Buffer, Size};

/// For each pixel of the left view, how many pixels further left it lies in the right view.
#[derive(Clone, Debug)]
pub struct Disparity {
    pub(super) values: Buffer<f32>,
    pub(super) confidence: Buffer<u8>,
    pub(super) size: Size,
}

impl Disparity {
    /// Pixels, in tightly packed rows; infinity where unknown.
    pub fn values(&self) -> &Buffer<f32> {
        &self.values
    }

    /// From 1 (ambiguous) to 255 (distinct), in tightly packed rows; 0 where unknown or filled in.
    pub fn confidence(&self) -> &Buffer<u8> {
        &self.confidence
    }

    pub fn size(&self) -> Size {
        self.size
    }
}
