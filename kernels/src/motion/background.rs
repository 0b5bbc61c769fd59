//! The background's planes on the device, and the launches that use them.

use super::chroma::{Chroma, ChromaUse};
use super::summary::{CONTRAST_STEPS, Camera, Cell, CellUpdate, Colour, FLOW_STEPS, FrameSummary};
use crate::device::{Grid, Kernel, launch};
use crate::flow::{Anchor, Flow};
use crate::pyramid::Pyramid;
use crate::{Access, Buffer, Device, Error, Image, KernelShape, Result, Size};

/// Larger frames are halved until they fit: more detail finds no more objects.
const MAX_PICTURE_AREA: usize = 200_000;
/// The largest shake that is followed, as a share of the picture's shorter side.
const SHAKE_REACH: f32 = 0.1;
/// The work-items of `find_camera`: the largest group that every device runs.
const CAMERA_ITEMS: usize = 32;
/// The patches that each of them tries in a round of a steady camera, of which there are two.
const CAMERA_TURNS: usize = 2 * 36;
/// The noise of luma and of chroma that is assumed until some has been seen, in levels.
const FIRST_DEVIATION: [f32; 2] = [2.5, 1.5];

/// The shares, from 0 to 1, by which the background moves towards a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LearningRates {
    /// For each pixel's level.
    pub mean: f32,
    /// For how far each pixel usually strays from it.
    pub deviation: f32,
}

/// What a fixed camera sees when nothing is there.
pub struct Background {
    frame: Size,
    level: usize,
    picture: Size,
    /// The size of the planes' luma: whole cells, and a row and a column more.
    padded: Size,
    lanes: usize,
    /// For frames that are larger than the picture.
    reduced: Option<(Pyramid, Image<u8>)>,
    chroma: Chroma,
    /// This frame and the one before, without the camera's shift.
    steady: [Buffer<u8>; 2],
    mean: Buffer<u16>,
    deviation: Buffer<u16>,
    updates: Buffer<u8>,
    host_updates: Vec<u8>,
    /// The camera, the cells and their colours, which are records of one size.
    on_device: Buffer<Cell>,
    summary: FrameSummary,
    empty: bool,
    narrow_level: Kernel,
    find_camera: Kernel,
    steady_frame: Kernel,
    compare_cells: Kernel,
    compare_colours: Kernel,
    learn_background: Kernel,
}

impl Background {
    pub fn new(device: &Device, frame: Size) -> Result<Self> {
        Self::with_max_area(device, frame, MAX_PICTURE_AREA)
    }

    /// Frames of more than `max_area` pixels are halved until they fit. [`new`](Self::new) takes
    /// 200,000.
    pub fn with_max_area(device: &Device, frame: Size, max_area: usize) -> Result<Self> {
        frame.check_frame()?;
        let level = (0..Pyramid::coarsest_level(frame, Size::MIN_SIDE))
            .take_while(|&level| Pyramid::level_size(frame, level).area() > max_area)
            .count();
        let picture = Pyramid::level_size(frame, level);
        let cells = picture.cells(Cell::SIDE, Cell::SIDE);
        let padded = Size::new(
            (cells.width * Cell::SIDE + 1).next_multiple_of(16),
            cells.height * Cell::SIDE + 1,
        );
        let lanes = if device.shape() == KernelShape::Rows {
            16
        } else {
            4
        };
        let sources = [
            include_str!("common.cl"),
            include_str!("camera.cl"),
            include_str!("compare.cl"),
            include_str!("learn.cl"),
        ];
        let defines = [
            ("LANES", lanes as i64),
            ("FLOW_STEPS", FLOW_STEPS),
            ("CONTRAST_STEPS", CONTRAST_STEPS),
            ("CAMERA_ITEMS", CAMERA_ITEMS as i64),
        ];
        let program = device.program("motion", &sources, &defines)?;
        let reduce = || -> Result<_> {
            let pyramid = Pyramid::new(device, frame, level..=level)?;
            Ok((pyramid, Image::new(device, picture)?))
        };
        let plane = padded.width * (padded.height + padded.height / 2);
        let host_updates = vec![0; padded.cells(Cell::SIDE, Cell::SIDE).area()];
        Ok(Self {
            frame,
            level,
            picture,
            padded,
            lanes,
            reduced: (level > 0).then(reduce).transpose()?,
            chroma: Chroma::new(device, picture, padded)?,
            steady: [device.buffer(plane)?, device.buffer(plane)?],
            mean: device.buffer(plane)?,
            deviation: device.buffer(plane)?,
            updates: device.buffer(host_updates.len())?,
            host_updates,
            on_device: device.mappable_buffer(1 + 2 * cells.area())?,
            summary: FrameSummary {
                picture,
                cells: vec![Cell::default(); cells.area()],
                colours: vec![Colour::default(); cells.area()],
                shift_px: [0, 0],
                gain: 1.0,
            },
            empty: true,
            narrow_level: program.kernel("narrow_level")?,
            find_camera: program.kernel("find_camera")?,
            steady_frame: program.kernel("steady_frame")?,
            compare_cells: program.kernel("compare_cells")?,
            compare_colours: program.kernel("compare_colours")?,
            learn_background: program.kernel("learn_background")?,
        })
    }

    /// The size of the reduced picture that summaries describe.
    pub fn picture(&self) -> Size {
        self.picture
    }

    /// Pixels of the frame along one pixel of the reduced picture.
    pub fn reduction(&self) -> usize {
        1 << self.level
    }

    /// The samples that [`compare`](Self::compare) takes: one for every 2x2
    /// pixels of the reduced picture.
    pub fn chroma_size(&self) -> Size {
        self.chroma.size()
    }

    /// What [`compare`](Self::compare) gave last.
    pub fn summary(&self) -> &FrameSummary {
        &self.summary
    }

    /// Forgets the scene. The next frame becomes the background.
    pub fn reset(&mut self) {
        self.empty = true;
        self.chroma.reset();
    }

    /// Sums up how `frame` differs from the background, and waits for the result. `flow` leads to
    /// `frame`. At a `strictness` of 2 a pixel must differ twice as much as at 1, the usual value.
    /// `chroma` is U and V, row by row; a grey picture's are not compared.
    pub fn compare(
        &mut self,
        frame: &Image<u8>,
        chroma: Option<&[[u8; 2]]>,
        flow: &Flow,
        strictness: f32,
    ) -> Result<&FrameSummary> {
        frame.size().check_is(self.frame)?;
        flow.frame_size().check_is(self.frame)?;
        self.chroma.take(chroma)?;
        let luma = self.reduce(frame)?;
        if self.empty {
            self.start(&luma)?;
        }
        let (reduction, cells) = (self.reduction() as f32, self.cells());
        let flow_scale = [reduction / flow.grid() as f32, 1.0 / reduction];
        let anchored_before = flow.anchor() == Anchor::Previous;
        let shorter_side = self.picture.width.min(self.picture.height);
        launch!(self.find_camera, Grid::groups([1, 1], [CAMERA_ITEMS, 1]).moving(self.picture.area()).looping(CAMERA_TURNS),
            frame: &luma, mean: &self.mean, updates: &self.updates,
            size_px: self.picture, pitch: self.padded.width,
            reach_px: (shorter_side as f32 * SHAKE_REACH) as usize,
            last_shift_px: self.summary.shift_px, flow: flow.vectors(), flow_cells: flow.cells(),
            flow_scale: flow_scale, anchored_before: anchored_before, camera: &self.on_device)?;
        self.steady_frame(&luma)?;

        let each_cell = Grid::over(cells.cells(self.lanes / Cell::SIDE, 1));
        // Two planes of bytes and two of words, and for each cell its record and a cache line of flow.
        let bytes = 6 * self.padded.area() + (size_of::<Cell>() + 32) * cells.area();
        launch!(self.compare_cells, each_cell.moving(bytes).looping(Cell::SIDE),
            steady: &self.steady[0], before: &self.steady[1], mean: &self.mean,
            deviation: &self.deviation, pitch: self.padded.width, side: Cell::SIDE, cells: cells,
            strictness: strictness, last_shift_px: self.summary.shift_px, flow: flow.vectors(),
            flow_cells: flow.cells(), flow_scale: flow_scale, anchored_before: anchored_before,
            summary: &self.on_device)?;
        let has_colour = self.chroma.usage == ChromaUse::Compare;
        let bytes_per_two_px = if has_colour { 11 } else { 4 };
        let bytes = bytes_per_two_px * self.padded.area() / 2 + size_of::<Colour>() * cells.area();
        launch!(self.compare_colours, each_cell.moving(bytes).looping(2),
            steady: &self.steady[0], mean: &self.mean, deviation: &self.deviation,
            padded_px: self.padded, cells: cells, strictness: strictness, has_colour: has_colour,
            summary: &self.on_device)?;

        let records = self.on_device.map(Access::Read)?;
        let camera: Camera = bytemuck::cast(records[0]);
        let (cells, colours) = records[1..].split_at(cells.area());
        self.summary.cells.copy_from_slice(cells);
        let colours = bytemuck::cast_slice(colours);
        self.summary.colours.copy_from_slice(colours);
        (self.summary.shift_px, self.summary.gain) = (camera.shift_px, camera.gain);
        records.close()?;
        Ok(&self.summary)
    }

    /// Learns from the frame that was compared last, with an update for each cell of its summary.
    pub fn learn(&mut self, updates: &[CellUpdate], rates: LearningRates) -> Result<()> {
        let cells = self.cells();
        if updates.len() != cells.area() {
            let count = updates.len();
            return Err(Error::Invalid(format!(
                "{count} updates do not fill {cells} cells"
            )));
        }
        // The padding follows the cell beside it.
        let rows = self.host_updates.chunks_mut(self.padded.width / Cell::SIDE);
        for (y, padded_row) in rows.enumerate() {
            let row = &updates[y.min(cells.height - 1) * cells.width..][..cells.width];
            let (inside, padding) = padded_row.split_at_mut(cells.width);
            for (byte, update) in inside.iter_mut().zip(row) {
                *byte = *update as u8;
            }
            padding.fill(inside[cells.width - 1]);
        }
        let replace_from = match self.chroma.usage {
            ChromaUse::Replace => self.padded.height,
            ChromaUse::Skip | ChromaUse::Compare => self.rows(),
        };
        self.apply_updates(rates, replace_from)
    }

    fn cells(&self) -> Size {
        self.picture.cells(Cell::SIDE, Cell::SIDE)
    }

    /// The rows of the planes that this frame uses.
    fn rows(&self) -> usize {
        match self.chroma.usage {
            ChromaUse::Skip => self.padded.height,
            ChromaUse::Replace | ChromaUse::Compare => self.padded.height + self.padded.height / 2,
        }
    }

    /// A work-item for every few values of those rows, each of which moves `bytes`.
    fn each_value(&self, bytes: usize) -> Grid {
        let values = Size::new(self.padded.width, self.rows());
        Grid::over(values.cells(self.lanes, 1)).moving(bytes * values.area())
    }

    fn reduce(&self, frame: &Image<u8>) -> Result<Image<u8>> {
        let Some((pyramid, luma)) = &self.reduced else {
            return Ok(frame.clone());
        };
        pyramid.build(frame)?;
        launch!(self.narrow_level, Grid::over(self.picture.cells(self.lanes, 1)),
            level: pyramid.level(self.level), size_px: self.picture, luma: luma)?;
        Ok(luma.clone())
    }

    fn start(&mut self, luma: &Image<u8>) -> Result<()> {
        (self.summary.shift_px, self.summary.gain) = ([0, 0], 1.0);
        self.on_device.clear()?;
        self.steady_frame(luma)?;
        self.host_updates.fill(CellUpdate::Learn as u8);
        let rates = LearningRates {
            mean: 0.0,
            deviation: 0.0,
        };
        self.apply_updates(rates, 0)?;
        self.empty = false;
        Ok(())
    }

    fn steady_frame(&mut self, luma: &Image<u8>) -> Result<()> {
        self.steady.swap(0, 1);
        launch!(self.steady_frame, self.each_value(2),
            luma: luma, chroma: &self.chroma.plane, mean: &self.mean, camera: &self.on_device,
            size_px: self.picture, padded_px: self.padded, rows: self.rows(), steady: &self.steady[0])
    }

    fn apply_updates(&self, rates: LearningRates, replace_from: usize) -> Result<()> {
        self.updates.write(&self.host_updates)?;
        launch!(self.learn_background, self.each_value(9),
            steady: &self.steady[0], updates: &self.updates, padded_px: self.padded,
            rows: self.rows(), replace_from: replace_from, gain: self.summary.gain,
            rates: [rates.mean, rates.deviation], first_deviation: FIRST_DEVIATION,
            mean: &self.mean, deviation: &self.deviation)
    }
}
