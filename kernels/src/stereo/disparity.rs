use crate::{Buffer, Device, Error, Result, Size};

/// For each pixel of the left view, how many pixels further left it lies in the right view.
#[derive(Clone, Debug)]
pub struct Disparity {
    pub(super) values: Buffer<f32>,
    pub(super) confidence: Buffer<u8>,
    pub(super) size: Size,
}

impl Disparity {
    /// The caller's own map, from tightly packed rows.
    pub fn from_values(
        device: &Device,
        size: Size,
        values: &[f32],
        confidence: &[u8],
    ) -> Result<Self> {
        size.check_frame()?;
        if [values.len(), confidence.len()] != [size.area(); 2] {
            let (values, confidences) = (values.len(), confidence.len());
            return Err(Error::Invalid(format!(
                "{values} disparities and {confidences} confidences do not fill {size} pixels"
            )));
        }
        Ok(Self {
            values: device.upload(values)?,
            confidence: device.upload(confidence)?,
            size,
        })
    }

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
