//! The last two frames on the device, each component as a plane of its own with a margin.

use super::{Component, Format};
use crate::device::{Grid, Kernel, Program, launch};
use crate::{Device, DmaBufPlane, Error, Image, PixelLayout, Result, Size, Uploader};

/// The repeated border of an unpacked plane, in samples: as wide as the patches that are read.
pub(super) const MARGIN: usize = 8;
const SAMPLES_PER_ITEM: usize = 8;

/// One plane of a frame in host memory.
#[derive(Clone, Copy, Debug)]
pub struct Plane<'a> {
    pub bytes: &'a [u8],
    /// Bytes from one row to the next.
    pub stride: usize,
}

pub(super) struct UnpackedFrame {
    pub luma: Image<u8>,
    /// The luma with a margin, by which vectors are judged.
    pub guide: Image<u16>,
    pub components: Vec<Image<u16>>,
}

pub(super) struct Frames {
    size: Size,
    pub format: Format,
    /// The earlier and the later one.
    pub pair: [UnpackedFrame; 2],
    /// The later one's planes, as they came.
    pub planes: Vec<Image<u8>>,
    uploads: Vec<Uploader>,
    unpack_luma: Kernel,
    unpack_component: Kernel,
}

impl Frames {
    pub fn new(device: &Device, program: &Program, size: Size, format: &Format) -> Result<Self> {
        let padded = |size: Size| {
            Image::new(
                device,
                Size::new(size.width + 2 * MARGIN, size.height + 2 * MARGIN),
            )
        };
        let frame = || -> Result<UnpackedFrame> {
            Ok(UnpackedFrame {
                luma: Image::new(device, size)?,
                guide: padded(size)?,
                components: format
                    .components
                    .iter()
                    .map(|component| padded(component.size(size)))
                    .collect::<Result<_>>()?,
            })
        };
        let luma = device.program("luma", &[include_str!("../frame/luma.cl")], &[])?;
        Ok(Self {
            size,
            format: format.clone(),
            pair: [frame()?, frame()?],
            planes: Vec::new(),
            uploads: format.uploaders(device, size)?,
            unpack_luma: luma.kernel("unpack_luma")?,
            unpack_component: program.kernel("unpack_component")?,
        })
    }

    pub fn upload(&mut self, planes: &[Plane]) -> Result<()> {
        self.check_count(planes.len())?;
        let planes = (self.uploads.iter_mut().zip(planes))
            .map(|(uploader, plane)| uploader.upload(plane.bytes, plane.stride))
            .collect::<Result<_>>()?;
        self.push(planes)
    }

    /// False if the driver cannot.
    pub fn import(&mut self, planes: &[DmaBufPlane]) -> Result<bool> {
        self.check_count(planes.len())?;
        let planes = (self.uploads.iter_mut().zip(planes))
            .map(|(uploader, &plane)| uploader.import(plane))
            .collect::<Result<Option<_>>>()?;
        planes.map_or(Ok(false), |planes| self.push(planes).map(|()| true))
    }

    fn check_count(&self, given: usize) -> Result<()> {
        match self.uploads.len() {
            needed if needed == given => Ok(()),
            needed => Err(Error::Invalid(format!(
                "got {given} planes where the format has {needed}"
            ))),
        }
    }

    fn push(&mut self, planes: Vec<Image<u8>>) -> Result<()> {
        self.planes = planes;
        let planes = &self.planes;
        self.pair.swap(0, 1);
        for (component, unpacked) in self.format.components.iter().zip(&self.pair[1].components) {
            self.unpack(&planes[component.plane], component, unpacked)?;
        }
        if self.format.luma == PixelLayout::GREY {
            // The first component is the luma already.
            self.pair[1].luma = planes[0].clone();
            self.pair[1].guide = self.pair[1].components[0].clone();
            return Ok(());
        }
        let UnpackedFrame { luma, guide, .. } = &self.pair[1];
        let (step, [red, green, blue]) = self.format.luma.channels();
        launch!(self.unpack_luma, Grid::over(self.size),
            packed: &planes[0],
            packed_pitch_bytes: planes[0].pitch(),
            offsets_and_step_bytes: [red, green, blue, step].map(|bytes| bytes as i32),
            luma: luma,
            shift: self.format.luma.shift(),
            luma_pitch_px: luma.pitch(),
            size_px: self.size,
        )?;
        self.unpack(luma, &Format::grey().components[0], guide)
    }

    fn unpack(
        &self,
        plane: &Image<u8>,
        component: &Component,
        unpacked: &Image<u16>,
    ) -> Result<()> {
        launch!(self.unpack_component, Grid::over(unpacked.size().cells(SAMPLES_PER_ITEM, 1)),
            plane: plane,
            pitch_bytes: plane.pitch(),
            offset_bytes: component.offset,
            step_bytes: component.step,
            bits: component.bits,
            padding_bits: self.format.padding_bits(component),
            size: component.size(self.size),
            unpacked: unpacked,
        )
    }
}
