//! A frame's colour on its way to the device.

use crate::{Access, Buffer, Device, Error, Result, Size};

/// A picture whose U and V stay this near to one colour, in levels, is grey: infrared, perhaps
/// with a tint.
const GREY_SPAN: u8 = 6;

/// What the chroma background does with a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum ChromaUse {
    /// Nothing: the frame has no colour.
    #[default]
    Skip,
    /// It becomes the frame's, which is the first, or the first that is grey.
    Replace,
    Compare,
}

pub(super) struct Chroma {
    /// Samples of U and V.
    size: Size,
    pitch: usize,
    pub plane: Buffer<u8>,
    pub usage: ChromaUse,
    /// Whether the frame that the background took last was grey, if it has taken one.
    was_grey: Option<bool>,
}

impl Chroma {
    /// For a `picture` in planes of `padded`.
    pub fn new(device: &Device, picture: Size, padded: Size) -> Result<Self> {
        Ok(Self {
            size: picture.cells(2, 2),
            pitch: padded.width,
            plane: device.mappable_buffer(padded.width * (padded.height / 2))?,
            usage: ChromaUse::Skip,
            was_grey: None,
        })
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn reset(&mut self) {
        self.was_grey = None;
    }

    /// Decides what to do with a frame's samples, and uploads them if they are needed.
    pub fn take(&mut self, samples: Option<&[[u8; 2]]>) -> Result<()> {
        self.usage = ChromaUse::Skip;
        let Some(samples) = samples else {
            return Ok(());
        };
        if samples.len() != self.size.area() {
            let (count, size) = (samples.len(), self.size);
            return Err(Error::Invalid(format!(
                "{count} samples of chroma do not fill {size}"
            )));
        }
        let is_grey = is_grey(samples);
        self.usage = match (self.was_grey.replace(is_grey), is_grey) {
            (Some(true), true) => return Ok(()),
            (Some(_), false) => ChromaUse::Compare,
            _ => ChromaUse::Replace,
        };
        // The padding repeats the last row and column.
        let mut mapping = self.plane.map(Access::Replace)?;
        for (y, row) in mapping.values_mut()?.chunks_mut(self.pitch).enumerate() {
            let Size { width, height } = self.size;
            let from = &samples[y.min(height - 1) * width..][..width];
            let (inside, padding) = bytemuck::cast_slice_mut(row).split_at_mut(width);
            inside.copy_from_slice(from);
            padding.fill(from[width - 1]);
        }
        mapping.close()
    }
}

fn is_grey(samples: &[[u8; 2]]) -> bool {
    let Some(&[u, v]) = samples.first() else {
        return true;
    };
    let is_near = |sample: &[u8; 2]| sample[0].abs_diff(u).max(sample[1].abs_diff(v)) < GREY_SPAN;
    samples.iter().all(is_near)
}
