//! How a colour frame lies in memory.

use crate::{Device, Error, PixelLayout, Result, Size, Uploader};

/// One channel of a frame, such as red or Cb.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    pub plane: usize,
    /// Bytes from the start of a row to its first sample, and from one sample to the next.
    pub offset: usize,
    pub step: usize,
    /// Whether it has one sample for every two pixels, across and down.
    pub halved: [bool; 2],
    /// 8 for a byte. From 9 to 16, the high bits of a little-endian word, or the low ones
    /// where the format's luma is [`PixelLayout::LowBits`].
    pub bits: usize,
}

impl Component {
    pub(crate) fn size(&self, frame: Size) -> Size {
        let [across, down] = self.halved.map(|halved| 1 + usize::from(halved));
        frame.cells(across, down)
    }
}

/// The components of a frame, and where its brightness lies in the first plane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    pub(crate) components: Vec<Component>,
    pub(crate) luma: PixelLayout,
}

impl Format {
    pub fn new(components: &[Component], luma: PixelLayout) -> Result<Self> {
        let format = Self {
            components: components.to_vec(),
            luma,
        };
        let fits = |component: &Component| {
            let Component {
                plane,
                offset,
                step,
                bits,
                ..
            } = *component;
            plane < 4
                && (8..=16).contains(&bits)
                && step <= 8
                && offset < step
                && bits.div_ceil(8) <= step - offset
        };
        let (luma_step, luma_offsets) = luma.channels();
        let holds_luma = |first: &Component| {
            (first.plane, first.step, first.halved) == (0, luma_step, [false; 2])
        };
        let has_plane = |plane| components.iter().any(|component| component.plane == plane);
        if components.len() <= 4
            && components.iter().all(fits)
            && components
                .iter()
                .all(|component| (0..component.plane).all(has_plane))
            && components.first().is_some_and(holds_luma)
            && luma_offsets.iter().all(|&offset| offset < luma_step)
        {
            return Ok(format);
        }
        Err(Error::Invalid(format!(
            "{format:?} does not describe a frame"
        )))
    }

    /// One plane of 8-bit grey.
    pub fn grey() -> Self {
        let grey = Component {
            plane: 0,
            offset: 0,
            step: 1,
            halved: [false; 2],
            bits: 8,
        };
        Self {
            components: vec![grey],
            luma: PixelLayout::GREY,
        }
    }

    /// The unused bits below a sample of `component` in its word.
    pub(crate) fn padding_bits(&self, component: &Component) -> usize {
        match (self.luma, component.bits) {
            (PixelLayout::LowBits { .. }, _) | (_, 8) => 0,
            (_, bits) => 16 - bits,
        }
    }

    /// For each plane, one that puts its bytes on the device as they are.
    pub fn uploaders(&self, device: &Device, frame: Size) -> Result<Vec<Uploader>> {
        let uploader = |size| Uploader::of_any_size(device, size, PixelLayout::GREY);
        self.plane_sizes(frame).into_iter().map(uploader).collect()
    }

    /// Each plane's bytes in a row, and its rows.
    pub(crate) fn plane_sizes(&self, frame: Size) -> Vec<Size> {
        let plane_size = |plane| {
            (self.components.iter())
                .filter(|component| component.plane == plane)
                .map(|component| (component.size(frame), component.step))
                .map(|(size, step)| Size::new(size.width * step, size.height))
                .reduce(|a, b| Size::new(a.width.max(b.width), a.height.max(b.height)))
        };
        (0..).map_while(plane_size).collect()
    }
}
