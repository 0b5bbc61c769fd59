//! The per-pixel part of motion detection: a background model, and each frame against it.
//!
//! [`Background::compare`] sums a frame up in cells. The caller decides what they show, and tells
//! [`Background::learn`] which of them belong to the scene.

mod summary;

use summary::{Camera, FLOW_STEPS};
pub use summary::{Cell, Order, Summary};

use crate::device::{Grid, Kernel, launch};
use crate::flow::{Anchor, Flow};
use crate::pyramid::Pyramid;
use crate::{Access, Buffer, Device, Error, Image, Result, Shape, Size};

/// Larger frames are halved until they fit: more detail finds no more movers.
const MAX_PICTURE_AREA: usize = 200_000;
/// The largest shake that is followed, as a share of the picture's shorter side.
const SHAKE_REACH: f32 = 0.1;
/// The work-items of `find_camera`.
const VOTERS: usize = 32;
/// The noise that is assumed until some has been seen, in grey levels.
const FIRST_DEVIATION: f32 = 2.5;

/// The shares, from 0 to 1, by which the background moves towards a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    /// For each pixel's grey level.
    pub mean: f32,
    /// For how far each pixel usually strays from it.
    pub deviation: f32,
}

/// What a fixed camera sees when nothing is there.
pub struct Background {
    frame: Size,
    level: usize,
    picture: Size,
    /// The size of the planes: whole cells, and a row and a column more.
    padded: Size,
    lanes: usize,
    pyramid: Pyramid,
    /// This frame and the one before, without the camera's shift.
    steady: [Buffer<u16>; 2],
    mean: Buffer<u16>,
    deviation: Buffer<u16>,
    orders: Buffer<u8>,
    host_orders: Vec<u8>,
    on_device: Buffer<Cell>,
    summary: Summary,
    empty: bool,
    find_camera: Kernel,
    steady_frame: Kernel,
    compare_cells: Kernel,
    learn_background: Kernel,
}

impl Background {
    pub fn new(device: &Device, frame: Size) -> Result<Self> {
        frame.check_frame()?;
        let level = (0..Pyramid::coarsest_level(frame, Size::MIN_SIDE))
            .take_while(|&level| Pyramid::level_size(frame, level).area() > MAX_PICTURE_AREA)
            .count();
        let picture = Pyramid::level_size(frame, level);
        let cells = picture.cells(Cell::SIDE, Cell::SIDE);
        let padded = Size::new(
            (cells.width * Cell::SIDE + 1).next_multiple_of(16),
            cells.height * Cell::SIDE + 1,
        );
        let lanes = if device.shape() == Shape::Rows { 16 } else { 4 };
        let sources = [
            include_str!("common.cl"),
            include_str!("camera.cl"),
            include_str!("background.cl"),
        ];
        let defines = [("LANES", lanes as i64), ("FLOW_STEPS", FLOW_STEPS)];
        let program = device.program("motion", &sources, &defines)?;
        let plane = || device.buffer(padded.area());
        let host_orders = vec![0; padded.cells(Cell::SIDE, Cell::SIDE).area()];
        Ok(Self {
            frame,
            level,
            picture,
            padded,
            lanes,
            pyramid: Pyramid::new(device, frame, level..=level)?,
            steady: [plane()?, plane()?],
            mean: plane()?,
            deviation: plane()?,
            orders: device.buffer(host_orders.len())?,
            host_orders,
            on_device: device.mappable_buffer(1 + cells.area())?,
            summary: Summary {
                picture,
                cells: vec![Cell::default(); cells.area()],
                shift_px: [0, 0],
                gain: 1.0,
            },
            empty: true,
            find_camera: program.kernel("find_camera")?,
            steady_frame: program.kernel("steady_frame")?,
            compare_cells: program.kernel("compare_cells")?,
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

    /// What [`compare`](Self::compare) gave last.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Forgets the scene. The next frame becomes the background.
    pub fn reset(&mut self) {
        self.empty = true;
    }

    /// Sums up how `frame` differs from the background, and waits for the result. `flow` leads to
    /// `frame`. At a `strictness` of 2 a pixel must differ twice as much as at 1, the usual value.
    pub fn compare(&mut self, frame: &Image<u8>, flow: &Flow, strictness: f32) -> Result<&Summary> {
        flow.frame_size().check_is(self.frame)?;
        self.pyramid.build(frame)?;
        if self.empty {
            self.start()?;
        }
        let (reduction, cells) = (self.reduction() as f32, self.cells());
        let flow_scale = [reduction / flow.grid() as f32, 1.0 / reduction];
        let anchored_before = flow.anchor() == Anchor::Previous;
        let shorter_side = self.picture.width.min(self.picture.height);
        launch!(self.find_camera, Grid::groups([1, 1], [VOTERS, 1]).moving(self.picture.area()),
            frame: self.pyramid.level(self.level), mean: &self.mean, orders: &self.orders,
            size_px: self.picture, pitch: self.padded.width,
            reach_px: (shorter_side as f32 * SHAKE_REACH) as usize,
            last_shift_px: self.summary.shift_px, flow: flow.vectors(), flow_cells: flow.cells(),
            flow_scale: flow_scale, anchored_before: anchored_before, camera: &self.on_device)?;
        self.steady_frame()?;
        // Four planes, and for each cell its record and a cache line of flow.
        let bytes = 8 * self.padded.area() + (size_of::<Cell>() + 32) * cells.area();
        launch!(self.compare_cells, Grid::over(cells.cells(self.lanes / Cell::SIDE, 1)).moving(bytes),
            steady: &self.steady[0], before: &self.steady[1], mean: &self.mean,
            deviation: &self.deviation, pitch: self.padded.width, cells: cells,
            strictness: strictness, last_shift_px: self.summary.shift_px, flow: flow.vectors(),
            flow_cells: flow.cells(), flow_scale: flow_scale, anchored_before: anchored_before,
            summary: &self.on_device)?;

        let records = self.on_device.map(Access::Read)?;
        let camera: Camera = bytemuck::cast(records[0]);
        self.summary.cells.copy_from_slice(&records[1..]);
        (self.summary.shift_px, self.summary.gain) = (camera.shift_px, camera.gain);
        records.close()?;
        Ok(&self.summary)
    }

    /// Learns from the frame that was compared last, with an order for each cell of its summary.
    pub fn learn(&mut self, orders: &[Order], rates: Rates) -> Result<()> {
        let cells = self.cells();
        if orders.len() != cells.area() {
            let count = orders.len();
            return Err(Error::Invalid(format!(
                "{count} orders do not fill {cells} cells"
            )));
        }
        // The padding follows the cell beside it.
        let rows = self.host_orders.chunks_mut(self.padded.width / Cell::SIDE);
        for (y, padded_row) in rows.enumerate() {
            let row = &orders[y.min(cells.height - 1) * cells.width..][..cells.width];
            for (x, byte) in padded_row.iter_mut().enumerate() {
                *byte = row[x.min(cells.width - 1)] as u8;
            }
        }
        self.apply_orders(rates, 0.0)
    }

    fn cells(&self) -> Size {
        self.picture.cells(Cell::SIDE, Cell::SIDE)
    }

    fn start(&mut self) -> Result<()> {
        (self.summary.shift_px, self.summary.gain) = ([0, 0], 1.0);
        self.on_device.clear()?;
        self.deviation.clear()?;
        self.steady_frame()?;
        self.host_orders.fill(Order::Replace as u8);
        let rates = Rates {
            mean: 0.0,
            deviation: 0.0,
        };
        self.apply_orders(rates, FIRST_DEVIATION)?;
        self.empty = false;
        Ok(())
    }

    fn steady_frame(&mut self) -> Result<()> {
        self.steady.swap(0, 1);
        launch!(self.steady_frame, self.rows().moving(4 * self.padded.area()),
            frame: self.pyramid.level(self.level), mean: &self.mean, camera: &self.on_device,
            size_px: self.picture, padded_px: self.padded, steady: &self.steady[0])
    }

    fn apply_orders(&self, rates: Rates, least_deviation: f32) -> Result<()> {
        self.orders.write(&self.host_orders)?;
        launch!(self.learn_background, self.rows().moving(10 * self.padded.area()),
            steady: &self.steady[0], orders: &self.orders, padded_px: self.padded,
            gain: self.summary.gain, rates: [rates.mean, rates.deviation],
            least_deviation_grey: least_deviation, mean: &self.mean, deviation: &self.deviation)
    }

    fn rows(&self) -> Grid {
        Grid::over(self.padded.cells(self.lanes, 1))
    }
}
