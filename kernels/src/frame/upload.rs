//! Any packed or planar frame to 8-bit luma on the device.

use super::{Image, ImagePool, PITCH_MULTIPLE, Size};
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, Error, Result};

/// Where a pixel's brightness lies in the first plane of a frame. All values are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelLayout {
    /// One byte in every `step`. Of a 16-bit value, that is the high byte.
    Luma { step: usize, offset: usize },
    /// Red, green and blue at `offsets` in every `step`.
    Rgb { step: usize, offsets: [usize; 3] },
}

impl PixelLayout {
    /// Grey, or the first plane of planar 8-bit YUV.
    pub const GREY: Self = Self::Luma { step: 1, offset: 0 };

    /// Luma is taken as three equal channels.
    pub(crate) fn channels(self) -> (usize, [usize; 3]) {
        match self {
            Self::Luma { step, offset } => (step, [offset; 3]),
            Self::Rgb { step, offsets } => (step, offsets),
        }
    }
}

/// Puts the luma of frames of one size and layout on the device, with at most one copy each.
pub struct Uploader {
    luma: ImagePool<u8>,
    unpack: Option<(ImagePool<u8>, Kernel)>,
    layout: PixelLayout,
}

impl Uploader {
    pub fn new(device: &Device, size: Size, layout: PixelLayout) -> Result<Self> {
        size.check_frame()?;
        let (step, offsets) = layout.channels();
        if step > 8 || offsets.iter().any(|&offset| offset >= step) {
            return Err(Error::Invalid(format!(
                "{layout:?} does not describe a pixel"
            )));
        }
        let unpack = if layout == PixelLayout::GREY {
            None
        } else {
            let program = device.program("luma", &[include_str!("luma.cl")], &[])?;
            let packed = ImagePool::new(device, Size::new(size.width * step, size.height));
            Some((packed, program.kernel("unpack_luma")?))
        };
        Ok(Self {
            luma: ImagePool::new(device, size),
            unpack,
            layout,
        })
    }

    /// Takes the first plane of a frame, whose rows are `stride` bytes apart.
    pub fn upload(&mut self, plane: &[u8], stride: usize) -> Result<Image<u8>> {
        let plane = self.planes().upload(plane, stride)?;
        self.luma_of(plane)
    }

    /// The bytes between rows that [`adopt`](Self::adopt) expects.
    pub fn stride(&self) -> usize {
        let (step, _) = self.layout.channels();
        (self.luma.size.width * step).next_multiple_of(PITCH_MULTIPLE)
    }

    /// Takes a frame that is on the device already, without a copy. `frame` begins with the first
    /// plane, and must stay unchanged while the result is held.
    pub fn adopt(&mut self, frame: &Buffer<u8>) -> Result<Image<u8>> {
        let plane = self.planes().adopt(frame)?;
        self.luma_of(plane)
    }

    fn planes(&mut self) -> &mut ImagePool<u8> {
        self.unpack
            .as_mut()
            .map_or(&mut self.luma, |(packed, _)| packed)
    }

    fn luma_of(&mut self, packed: Image<u8>) -> Result<Image<u8>> {
        let Some((_, unpack)) = &self.unpack else {
            return Ok(packed);
        };
        let luma = self.luma.take()?;
        let (step, [red, green, blue]) = self.layout.channels();
        launch!(unpack, Grid::over(luma.size()),
            packed: &packed,
            packed_pitch_bytes: packed.pitch(),
            offsets_and_step_bytes: [red, green, blue, step].map(|bytes| bytes as i32),
            luma: &luma,
            luma_pitch_px: luma.pitch(),
            size_px: luma.size(),
        )?;
        Ok(luma)
    }
}
