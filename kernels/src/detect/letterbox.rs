//! Fits a frame of any format into the network's input.

use super::layers::Memory;
use super::plan::Tensor;
use crate::device::{Grid, Kernel, Program, launch};
use crate::frame::{Component, Format};
use crate::{Buffer, Device, Error, Image, Result, Size};

/// Brightness is sampled on a grid with this many points a side.
const GRID_SIDE: usize = 32;
/// A picture is dark if fewer than a twentieth of it reaches this level of 255. Daylight passes
/// it; on a night clip, 96 to 128 found people equally often.
const BRIGHT_LEVEL: i64 = 96;
/// Beyond this factor only the sensor's noise grows.
const MAX_GAIN: i64 = 8;
pub(super) const DEFINES: [(&str, i64); 4] = [
    ("GRID_SIDE", GRID_SIDE as i64),
    ("BRIGHT_SAMPLES", (GRID_SIDE * GRID_SIDE / 20) as i64),
    ("BRIGHT_LEVEL", BRIGHT_LEVEL),
    ("MAX_GAIN", MAX_GAIN),
];
const GAIN_GROUP_ITEMS: usize = 256;

/// What the first three components of a [`Format`] mean. With one, it is grey.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colours {
    Rgb,
    Yuv {
        /// The shares of red and of blue in the luma: 0.299 and 0.114 for BT.601.
        kr: f32,
        kb: f32,
        /// Whether luma spans 0 to 255, and not 16 to 235.
        is_full_range: bool,
    },
}

impl Colours {
    /// For blue, green and red: a weight for each component, and an offset.
    fn matrix(self) -> [[f32; 4]; 3] {
        let Self::Yuv {
            kr,
            kb,
            is_full_range,
        } = self
        else {
            return [[0., 0., 1., 0.], [0., 1., 0., 0.], [1., 0., 0., 0.]];
        };
        let (black, luma, chroma) = match is_full_range {
            true => (0.0, 1.0, 1.0),
            false => (16.0, 255.0 / 219.0, 255.0 / 224.0),
        };
        let (blue, red, kg) = (
            2.0 * (1.0 - kb) * chroma,
            2.0 * (1.0 - kr) * chroma,
            1.0 - kr - kb,
        );
        [[blue, 0.0], [-blue * kb / kg, -red * kr / kg], [0.0, red]]
            .map(|[u, v]| [luma, u, v, -black * luma - 128.0 * (u + v)])
    }
}

pub(super) struct LetterboxKernels {
    measure_gain: Kernel,
    letterbox: Kernel,
    gain_items: usize,
}

impl LetterboxKernels {
    pub fn new(device: &Device, program: &Program) -> Result<Self> {
        let measure_gain = program.kernel("measure_gain")?;
        let wanted = if device.info().is_gpu {
            GAIN_GROUP_ITEMS
        } else {
            1
        };
        Ok(Self {
            gain_items: wanted.min(measure_gain.max_group_size()),
            measure_gain,
            letterbox: program.kernel("letterbox")?,
        })
    }
}

pub(super) struct Letterbox {
    frame: Size,
    plane_sizes: Vec<Size>,
    components: [Component; 3],
    /// See `PixelLayout::shift`.
    shift: usize,
    matrix: [[f32; 4]; 3],
    /// The component that tells a dark picture, and its factor and offset to a level.
    brightness: Option<(Component, [f32; 2])>,
    gain: Buffer<f32>,
    /// Pixels of the frame to one of the input.
    pub step_px: f32,
    picture: Size,
    /// The picture, with no more padding than whole cells need.
    pub input: Size,
}

impl Letterbox {
    /// `limit` is the model's own size of input, a multiple of `cell_px`.
    pub fn new(
        device: &Device,
        frame: Size,
        (format, colours): (&Format, Colours),
        (limit, cell_px): (Size, usize),
        brightens: bool,
    ) -> Result<Self> {
        let (components, colours) = match format.components[..] {
            [first, second, third, ..] => ([first, second, third], colours),
            _ => ([format.components[0]; 3], Colours::Rgb),
        };
        let matrix = colours.matrix();
        let [luma, u, v, offset] = matrix[1];
        let brightness = match colours {
            Colours::Rgb => (components[1], [1.0, 0.0]),
            Colours::Yuv { .. } => (components[0], [luma, offset + 128.0 * (u + v)]),
        };
        let step_px = f32::max(
            frame.width as f32 / limit.width as f32,
            frame.height as f32 / limit.height as f32,
        );
        let [width, height] = [frame.width, frame.height]
            .map(|side| ((side as f32 / step_px).round() as usize).max(1));
        Ok(Self {
            frame,
            shift: format.luma.shift(),
            plane_sizes: format.plane_sizes(frame),
            components,
            matrix,
            brightness: brightens.then_some(brightness),
            gain: device.upload(&[1.0])?,
            step_px,
            picture: Size::new(width, height),
            input: Size::new(
                width.next_multiple_of(cell_px),
                height.next_multiple_of(cell_px),
            ),
        })
    }

    pub fn launch(
        &self,
        kernels: &LetterboxKernels,
        planes: &[Image<u8>],
        memory: &Memory,
        result: Tensor,
    ) -> Result<()> {
        if !planes
            .iter()
            .map(Image::size)
            .eq(self.plane_sizes.iter().copied())
        {
            let sizes = &self.plane_sizes;
            return Err(Error::Invalid(format!(
                "the format has planes of {sizes:?} bytes"
            )));
        }
        // Of a word, eight bits are enough.
        let layout = |it: Component| {
            let flags = usize::from(it.halved[0]) + 2 * usize::from(it.halved[1]) + 4 * self.shift;
            let first = it.offset + usize::from(it.bits > 8 && self.shift == 0);
            [first, it.step, planes[it.plane].pitch(), flags].map(|number| number as i32)
        };
        if let Some((component, to_level)) = self.brightness {
            let (items, samples) = (kernels.gain_items, GRID_SIDE * GRID_SIDE);
            let grid = Grid::groups([1, 1], [items, 1]).looping(samples / items);
            launch!(kernels.measure_gain, grid.moving(samples),
                plane: &planes[component.plane],
                layout: layout(component),
                frame_px: self.frame,
                to_level: to_level,
                gain: &self.gain,
            )?;
        }
        let [first, second, third] = self.components;
        let [to_blue, to_green, to_red] = self.matrix;
        let cells = result.size(self.input);
        let read: usize = self.plane_sizes.iter().map(|size| size.area()).sum();
        let bytes = read + cells.area() * result.channels * memory.value_bytes;
        let taps = |step: f32| (step.max(1.0) + 1.0).ceil();
        let samples = self.components.map(|it| {
            let [across, down] = it
                .halved
                .map(|halved| self.step_px / f32::from(1 + u8::from(halved)));
            taps(across) * taps(down)
        });
        launch!(kernels.letterbox, Grid::over(cells).moving(bytes).weighted(samples.iter().sum::<f32>() / 3.0),
            plane0: &planes[first.plane],
            plane1: &planes[second.plane],
            plane2: &planes[third.plane],
            layout0: layout(first),
            layout1: layout(second),
            layout2: layout(third),
            frame_px: self.frame,
            to_blue: to_blue,
            to_green: to_green,
            to_red: to_red,
            gain: &self.gain,
            step_px: self.step_px,
            picture_px: self.picture,
            outputs: &memory.arena,
            result: result.argument(self.input),
        )
    }
}
