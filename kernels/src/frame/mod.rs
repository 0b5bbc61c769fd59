//! Images on the device, and the way there.

mod format;
mod upload;

use bytemuck::Pod;

pub use format::{Component, Format};
pub use upload::{DmaBufPlane, PixelLayout, Uploader};

use crate::device::Arg;
use crate::{Access, Buffer, Device, Error, Pool, Result};

/// Rows start at a multiple of this many values, so a vector store never reaches the next row.
pub(crate) const PITCH_MULTIPLE: usize = 16;

/// A width and a height.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    /// The shortest and the longest side of a frame, in pixels.
    pub const MIN_SIDE: usize = 16;
    pub const MAX_SIDE: usize = 8192;

    pub const fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }

    pub const fn area(self) -> usize {
        self.width * self.height
    }

    /// How many cells of `width` by `height` cover this.
    pub const fn cells(self, width: usize, height: usize) -> Self {
        Self::new(self.width.div_ceil(width), self.height.div_ceil(height))
    }

    /// Refuses a frame size that the algorithms do not take.
    pub(crate) fn check_frame(self) -> Result<()> {
        let (min, max) = (Self::MIN_SIDE, Self::MAX_SIDE);
        if [self.width, self.height]
            .iter()
            .all(|side| (min..=max).contains(side))
        {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "a frame of {self} is not within {min}x{min} and {max}x{max}: scale it"
        )))
    }

    /// Refuses an input that is not of the size for which an algorithm was made.
    pub(crate) fn check_is(self, expected: Self) -> Result<()> {
        if self == expected {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "got an input of {self} where {expected} was expected"
        )))
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// One plane on the device. A clone is another handle to the same pixels.
///
/// The pitch is always the width rounded up to 16. Values past the width are undefined.
#[derive(Clone, Debug)]
pub struct Image<T> {
    buffer: Buffer<T>,
    size: Size,
}

fn pitch_of(size: Size) -> usize {
    size.width.next_multiple_of(PITCH_MULTIPLE)
}

impl<T: Pod> Image<T> {
    pub(crate) fn new(device: &Device, size: Size) -> Result<Self> {
        let buffer = device.buffer(pitch_of(size) * size.height)?;
        Ok(Self { buffer, size })
    }

    /// A copy of tightly packed rows. For a stream, an [`ImagePool`] saves the allocation.
    pub fn from_pixels(device: &Device, size: Size, pixels: &[T]) -> Result<Self> {
        ImagePool::new(device, size).upload(pixels, size.width)
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// Values from one row to the next.
    pub fn pitch(&self) -> usize {
        pitch_of(self.size)
    }

    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// Waits for the enqueued work and gives tightly packed rows.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut pixels = vec![T::zeroed(); self.size.area()];
        self.read_into(&mut pixels, self.size.width)?;
        Ok(pixels)
    }

    /// Waits for the enqueued work and fills rows that are `stride` values apart.
    pub fn read_into(&self, pixels: &mut [T], stride: usize) -> Result<()> {
        check_rows(pixels.len(), stride, self.size)?;
        copy_rows(
            &self.buffer.map(Access::Read)?,
            self.pitch(),
            pixels,
            stride,
            self.size,
        );
        Ok(())
    }
}

impl<'a, T> From<&'a Image<T>> for Arg<'a> {
    fn from(image: &'a Image<T>) -> Self {
        Arg::from(&image.buffer)
    }
}

/// A [`Pool`] of images of one size.
pub struct ImagePool<T> {
    pool: Pool<T>,
    size: Size,
}

impl<T: Pod> ImagePool<T> {
    pub fn new(device: &Device, size: Size) -> Self {
        let pool = Pool::new(device, pitch_of(size).saturating_mul(size.height));
        Self { pool, size }
    }

    /// An image that nobody else holds, with whatever pixels it had last.
    pub fn take(&mut self) -> Result<Image<T>> {
        Ok(Image {
            buffer: self.pool.take()?,
            size: self.size,
        })
    }

    /// A copy of rows that are `stride` values apart.
    pub fn upload(&mut self, pixels: &[T], stride: usize) -> Result<Image<T>> {
        check_rows(pixels.len(), stride, self.size)?;
        let image = Image {
            buffer: self.pool.take_to_fill()?,
            size: self.size,
        };
        let device = image.buffer.device().info();
        if device.unified_memory && !device.maps_in_place {
            // One copy, where a mapping would make two.
            (image.buffer).write_rows(pixels, [stride, image.pitch()], self.size)?;
            return Ok(image);
        }
        let mut mapping = image.buffer.map(Access::Replace)?;
        copy_rows(
            pixels,
            stride,
            mapping.values_mut()?,
            image.pitch(),
            self.size,
        );
        mapping.close()?;
        Ok(image)
    }

    /// The start of `buffer` as an image of this pool's size.
    fn adopt(&self, buffer: &Buffer<T>) -> Result<Image<T>> {
        let pitch = pitch_of(self.size);
        check_rows(buffer.len(), pitch, Size::new(pitch, self.size.height))?;
        Ok(Image {
            buffer: buffer.clone(),
            size: self.size,
        })
    }
}

fn check_rows(len: usize, stride: usize, size: Size) -> Result<()> {
    let last_row = stride.saturating_mul(size.height.saturating_sub(1));
    if size.width > 0 && stride >= size.width && len >= last_row.saturating_add(size.width) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{len} values with a stride of {stride} do not hold a plane of {size}"
    )))
}

fn copy_rows<T: Pod>(from: &[T], from_stride: usize, to: &mut [T], to_stride: usize, size: Size) {
    for (from, to) in from
        .chunks(from_stride)
        .zip(to.chunks_mut(to_stride))
        .take(size.height)
    {
        to[..size.width].copy_from_slice(&from[..size.width]);
    }
}
