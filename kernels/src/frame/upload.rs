//! Any packed or planar frame to 8-bit luma on the device.

use std::os::fd::BorrowedFd;

use super::{Image, ImagePool, PITCH_MULTIPLE, Size};
use crate::device::{DmaBufs, Grid, Imported, Kernel, launch};
use crate::{Buffer, Device, Error, Result};

/// Where a pixel's brightness lies in the first plane of a frame. All values are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelLayout {
    /// One byte in every `step`. Of a 16-bit value, that is the high byte.
    Luma { step: usize, offset: usize },
    /// Red, green and blue at `offsets` in every `step`.
    Rgb { step: usize, offsets: [usize; 3] },
    /// The low `bits` of little-endian words, from 9 to 15, as software decoders give them.
    LowBits { bits: usize },
}

impl PixelLayout {
    /// Grey, or the first plane of planar 8-bit YUV.
    pub const GREY: Self = Self::Luma { step: 1, offset: 0 };

    /// Luma is taken as three equal channels.
    pub(crate) fn channels(self) -> (usize, [usize; 3]) {
        match self {
            Self::Luma { step, offset } => (step, [offset; 3]),
            Self::Rgb { step, offsets } => (step, offsets),
            Self::LowBits { .. } => (2, [0; 3]),
        }
    }

    /// How far a word is shifted to leave a byte, or 0 where a byte is read as it lies.
    pub(crate) fn shift(self) -> usize {
        match self {
            Self::LowBits { bits } => bits.clamp(9, 15) - 8,
            _ => 0,
        }
    }
}

/// One plane of a frame in a DMA-BUF with a linear layout.
#[derive(Clone, Copy, Debug)]
pub struct DmaBufPlane<'a> {
    pub dma_buf: BorrowedFd<'a>,
    /// Bytes to its first row, and from one row to the next.
    pub offset: usize,
    pub stride: usize,
}

/// Puts the luma of frames of one size and layout on the device, with at most one copy each.
pub struct Uploader {
    luma: ImagePool<u8>,
    /// Unless the first plane is the luma.
    packed: Option<ImagePool<u8>>,
    dma_bufs: DmaBufs,
    /// Built when first needed: planar frames in system memory need none.
    kernels: Option<LumaKernels>,
    device: Device,
    layout: PixelLayout,
}

struct LumaKernels {
    unpack: Kernel,
    copy: Kernel,
}

impl Uploader {
    pub fn new(device: &Device, size: Size, layout: PixelLayout) -> Result<Self> {
        size.check_frame()?;
        Self::of_any_size(device, size, layout)
    }

    /// Also for a plane that is too small or too wide for a frame.
    pub(crate) fn of_any_size(device: &Device, size: Size, layout: PixelLayout) -> Result<Self> {
        let (step, offsets) = layout.channels();
        if step > 8 || offsets.iter().any(|&offset| offset >= step) {
            return Err(Error::Invalid(format!(
                "{layout:?} does not describe a pixel"
            )));
        }
        let packed_size = Size::new(size.width * step, size.height);
        Ok(Self {
            luma: ImagePool::new(device, size),
            packed: (layout != PixelLayout::GREY).then(|| ImagePool::new(device, packed_size)),
            dma_bufs: DmaBufs::new(device),
            kernels: None,
            device: device.clone(),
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

    /// Takes the first plane of a frame. The host touches no pixel: the device copies the luma, so
    /// that the frame is free again when this returns. `None` if the driver cannot import it; map
    /// it and [`upload`](Self::upload).
    pub fn import(&mut self, plane: DmaBufPlane) -> Result<Option<Image<u8>>> {
        let DmaBufPlane {
            dma_buf,
            offset,
            stride,
        } = plane;
        let end = self.end_of_plane(offset, stride);
        let frame = end.and_then(|end| self.dma_bufs.import(dma_buf, end));
        let read = |frame: Imported| frame.read(|frame| self.extract(frame, offset, stride));
        frame.map(read).transpose()
    }

    /// Enqueues a copy of the luma of a frame on the device, whose first plane begins `offset`
    /// bytes into `frame` and has rows `stride` bytes apart.
    pub fn extract(
        &mut self,
        frame: &Buffer<u8>,
        offset: usize,
        stride: usize,
    ) -> Result<Image<u8>> {
        if self
            .end_of_plane(offset, stride)
            .is_none_or(|end| end > frame.len())
        {
            let (bytes, size) = (frame.len(), self.luma.size);
            return Err(Error::Invalid(format!(
                "{bytes} bytes with a stride of {stride} do not hold a plane of {size} at {offset}"
            )));
        }
        let luma = self.luma.take()?;
        let kernels = match &mut self.kernels {
            Some(kernels) => kernels,
            none => none.insert(LumaKernels::new(&self.device)?),
        };
        kernels.extract(self.layout, frame, [offset, stride], &luma)?;
        Ok(luma)
    }

    /// None if rows would overlap, or lie past what kernels can index with `int`.
    fn end_of_plane(&self, offset: usize, stride: usize) -> Option<usize> {
        let (size, (step, _)) = (self.luma.size, self.layout.channels());
        let last_row = offset.checked_add(stride.checked_mul(size.height - 1)?)?;
        let end = last_row.checked_add(size.width * step)?;
        (stride >= size.width * step && i32::try_from(end).is_ok()).then_some(end)
    }

    fn planes(&mut self) -> &mut ImagePool<u8> {
        self.packed.as_mut().unwrap_or(&mut self.luma)
    }

    fn luma_of(&mut self, plane: Image<u8>) -> Result<Image<u8>> {
        match self.packed {
            Some(_) => self.extract(plane.buffer(), 0, plane.pitch()),
            None => Ok(plane),
        }
    }
}

impl LumaKernels {
    fn new(device: &Device) -> Result<Self> {
        let program = device.program("luma", &[include_str!("luma.cl")], &[])?;
        Ok(Self {
            unpack: program.kernel("unpack_luma")?,
            copy: program.kernel("copy_luma")?,
        })
    }

    fn extract(
        &self,
        layout: PixelLayout,
        frame: &Buffer<u8>,
        [offset, stride]: [usize; 2],
        luma: &Image<u8>,
    ) -> Result<()> {
        let (size, (step, [red, green, blue])) = (luma.size(), layout.channels());
        let bytes = size.area() * (step + 1);
        let has_whole_vectors = (offset | stride) % PITCH_MULTIPLE == 0
            && offset + stride * (size.height - 1) + luma.pitch() <= frame.len();
        if layout == PixelLayout::GREY && has_whole_vectors {
            let vectors = size.cells(PITCH_MULTIPLE, 1);
            return launch!(self.copy, Grid::over(vectors).moving(bytes),
                frame: frame,
                first_vector: offset / PITCH_MULTIPLE,
                row_vectors: stride / PITCH_MULTIPLE,
                luma: luma,
                vectors: vectors,
            );
        }
        let offsets_and_step = [offset + red, offset + green, offset + blue, step];
        launch!(self.unpack, Grid::over(size).moving(bytes),
            packed: frame,
            packed_pitch_bytes: stride,
            offsets_and_step_bytes: offsets_and_step.map(|bytes| bytes as i32),
            luma: luma,
            shift: layout.shift(),
            luma_pitch_px: luma.pitch(),
            size_px: size,
        )
    }
}
