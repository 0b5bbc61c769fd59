//! Undoes a lens's distortion and turns a view, so that the rows of a stereo pair match.

use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, Error, Image, ImagePool, Result, Size};

/// As in `rectify.cl`.
const CELL_PX: usize = 4;
/// Far outside any frame, and still exact enough to interpolate towards.
const FARTHEST_PX: f64 = 1e5;

/// One colour component of a frame: how it lies in its plane, and where it is to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    /// Where its first sample lies in a row.
    pub offset_bytes: usize,
    /// From one sample to the next.
    pub step_bytes: usize,
    /// 8, or up to 16 in the high bits of a little-endian pair of bytes.
    pub depth_bits: usize,
    /// The sample for what the camera does not see.
    pub black: u16,
    /// Where its plane begins in the target.
    pub target_plane_bytes: usize,
    pub target_pitch_bytes: usize,
}

/// Resamples planes of one size along a smooth map.
pub struct Rectifier {
    device: Device,
    size: Size,
    corners: Buffer<[f32; 2]>,
    /// One for each depth that has been asked for.
    kernels: Vec<(usize, Kernel)>,
    results: ImagePool<u8>,
}

impl Rectifier {
    /// `source_of` gives the place in the camera's picture that a rectified pixel shows. The
    /// centre of the top left pixel is at 0, 0 in both.
    pub fn new(
        device: &Device,
        size: Size,
        source_of: impl Fn([f64; 2]) -> [f64; 2],
    ) -> Result<Self> {
        let sides = 2..=Size::MAX_SIDE;
        if !(sides.contains(&size.width) && sides.contains(&size.height)) {
            return Err(Error::Invalid(format!("cannot rectify a plane of {size}")));
        }
        let cells = size.cells(CELL_PX, CELL_PX);
        let places = (0..=cells.height).flat_map(|y| (0..=cells.width).map(move |x| [x, y]));
        let bounded = |px: f64| match px.is_nan() {
            true => -FARTHEST_PX as f32,
            false => px.clamp(-FARTHEST_PX, FARTHEST_PX) as f32,
        };
        let corners: Vec<_> = places
            .map(|corner| source_of(corner.map(|cell| (cell * CELL_PX) as f64)).map(bounded))
            .collect();
        Ok(Self {
            device: device.clone(),
            size,
            corners: device.upload(&corners)?,
            kernels: Vec::new(),
            results: ImagePool::new(device, size),
        })
    }

    /// A grey image, black where the camera sees nothing.
    pub fn rectify(&mut self, image: &Image<u8>) -> Result<Image<u8>> {
        image.size().check_is(self.size)?;
        let result = self.results.take()?;
        let grey = Channel {
            offset_bytes: 0,
            step_bytes: 1,
            depth_bits: 8,
            black: 0,
            target_plane_bytes: 0,
            target_pitch_bytes: result.pitch(),
        };
        self.rectify_channel(image, grey, result.buffer())?;
        Ok(result)
    }

    /// One channel, from the bytes of its `plane` into the frame `target`.
    pub fn rectify_channel(
        &mut self,
        plane: &Image<u8>,
        channel: Channel,
        target: &Buffer<u8>,
    ) -> Result<()> {
        if self.fits(plane, channel, target) != Some(true) {
            let size = self.size;
            return Err(Error::Invalid(format!(
                "{size} samples of {channel:?} do not fit their planes"
            )));
        }
        let (size, corners) = (self.size, self.corners.clone());
        let moved = 2 * size.area() * channel.step_bytes + corners.as_bytes().len();
        let grid = Grid::over(size.cells(CELL_PX, CELL_PX)).moving(moved);
        launch!(self.kernel(channel.depth_bits)?, grid,
            corners_px: &corners,
            size_px: size,
            source: plane,
            source_start_bytes: channel.offset_bytes,
            source_pitch_bytes: plane.pitch(),
            target: target,
            target_start_bytes: channel.target_plane_bytes + channel.offset_bytes,
            target_pitch_bytes: channel.target_pitch_bytes,
            step_bytes: channel.step_bytes,
            black: u32::from(channel.black),
        )
    }

    fn fits(&self, plane: &Image<u8>, channel: Channel, target: &Buffer<u8>) -> Option<bool> {
        let row_bytes = (channel.step_bytes.checked_mul(self.size.width - 1)?)
            .checked_add(channel.offset_bytes)?
            .checked_add(channel.depth_bits.div_ceil(8))?;
        let target_bytes = (channel.target_pitch_bytes)
            .checked_mul(self.size.height - 1)?
            .checked_add(channel.target_plane_bytes)?
            .checked_add(row_bytes)?;
        Some(
            (8..=16).contains(&channel.depth_bits)
                && row_bytes <= plane.size().width.min(channel.target_pitch_bytes)
                && self.size.height <= plane.size().height
                && target_bytes <= target.len(),
        )
    }

    fn kernel(&mut self, depth_bits: usize) -> Result<&Kernel> {
        let known = self.kernels.iter().position(|made| made.0 == depth_bits);
        let index = known.unwrap_or(self.kernels.len());
        if known.is_none() {
            let (sources, depth) = ([include_str!("rectify.cl")], depth_bits as i64);
            let program = (self.device).program("rectify", &sources, &[("DEPTH_BITS", depth)])?;
            let kernel = program.kernel("rectify_channel")?;
            self.kernels.push((depth_bits, kernel));
        }
        Ok(&self.kernels[index].1)
    }
}
