//! Frames for the unit tests, drawn straight into cells, on a plain background that is known exactly.

use glam::Vec2;

use crate::detection::{Detection, Origin};
use crate::foreground::{self, Blob};
use crate::grid::Grid;
use crate::patch::Patch;
use crate::scene::Scene;
use crate::size_model::SizeModel;
use crate::track::Track;
use crate::{Cell, CellFrame, Colour, Params, Rect, Settings};

pub const PICTURE: [usize; 2] = [320, 240];
pub const STEP_S: f32 = 0.1;
const BACKGROUND_GREY: u8 = 128;

pub fn seeded_cases() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Somebody whose middle is at `x` and whose feet are at `y`.
pub fn walker(x: f32, y: f32) -> Rect {
    Rect::new(x - 12.0, y - 64.0, 24.0, 64.0)
}

/// A model that has seen only `rects`.
pub fn size_model(rects: impl Iterator<Item = Rect>) -> SizeModel {
    let mut sizes = SizeModel::default();
    rects.for_each(|rect| sizes.learn(rect, &Params::default()));
    sizes
}

pub struct Sketch {
    pub params: Params,
    pub settings: Settings,
    pub grid: Grid,
    pub cells: Vec<Cell>,
    pub colours: Vec<Colour>,
    masks: Vec<u16>,
    still_s: Vec<f32>,
}

impl Sketch {
    pub fn new() -> Self {
        let (grid, greys) = (Grid::new(PICTURE), [BACKGROUND_GREY; 4]);
        let colour = Colour {
            u: [128; 4],
            v: [128; 4],
            background_greys: greys,
            contrast: [0; 4],
        };
        Self {
            params: Params::default(),
            settings: Settings::default(),
            grid,
            cells: vec![
                Cell {
                    greys,
                    ..Cell::default()
                };
                grid.len()
            ],
            colours: vec![colour; grid.len()],
            masks: vec![0; grid.len()],
            still_s: vec![10.0; grid.len()],
        }
    }

    /// An object that moves by `velocity`, in pixels a second.
    pub fn body(self, rect: Rect, grey: u8, velocity: [f32; 2]) -> Self {
        self.paint(
            rect,
            |_| grey,
            |cell| {
                cell.novel = cell.mask.count_ones() as u8;
                cell.changed = if velocity == [0.0; 2] { 0 } else { 16 };
                cell.flow = velocity.map(|speed| (speed * STEP_S * Cell::FLOW_STEPS) as i16);
            },
        )
    }

    /// Gives each quarter in `rect` the `grey` at its middle, and then lets `finish` see its cell.
    pub fn paint(
        mut self,
        rect: Rect,
        grey: impl Fn(Vec2) -> u8,
        finish: impl Fn(&mut Cell),
    ) -> Self {
        for index in self.grid.within(rect) {
            let corner = Vec2::from(self.grid.place(index).map(|at| (at * Cell::SIDE) as f32));
            let cell = &mut self.cells[index];
            for (quarter, pixels) in crate::patch::QUARTERS.into_iter().enumerate() {
                let middle =
                    corner + 2.0 * Vec2::new((quarter % 2) as f32, (quarter / 2) as f32) + 1.0;
                if rect.contains(middle) {
                    cell.greys[quarter] = grey(middle);
                    let differs = grey(middle).abs_diff(BACKGROUND_GREY) > 15;
                    cell.mask = cell.mask & !pixels | if differs { pixels } else { 0 };
                }
            }
            cell.changed = 16;
            finish(cell);
            self.still_s[index] = if cell.changed > 0 { 0.0 } else { 10.0 };
        }
        self.masks = foreground::masks(&self.cells, &self.colours, &self.params);
        self
    }

    pub fn frame(&self) -> CellFrame<'_> {
        CellFrame {
            cells: &self.cells,
            colours: &self.colours,
            shift_px: [0; 2],
            step_s: STEP_S,
            boxes: None,
        }
    }

    pub fn scene(&self) -> Scene<'_> {
        Scene {
            params: &self.params,
            settings: &self.settings,
            grid: self.grid,
            cells: &self.cells,
            colours: &self.colours,
            masks: &self.masks,
            still_s: &self.still_s,
            step_s: STEP_S,
            samples: None,
        }
    }

    pub fn differing(&self) -> Vec<usize> {
        (0..self.grid.len())
            .filter(|&cell| self.masks[cell] != 0)
            .collect()
    }

    pub fn blobs(&self) -> Vec<Blob> {
        Blob::all(&self.scene(), &self.differing())
    }

    pub fn patches(&self) -> Vec<Patch> {
        self.blobs()
            .into_iter()
            .flat_map(|blob| blob.patches)
            .collect()
    }

    /// Of all that is drawn.
    pub fn detection(&self) -> Detection {
        Detection::of_foreground(&self.scene(), self.patches(), Origin::Free).unwrap()
    }

    /// A track of all that is drawn, confirmed if it has an `id`.
    pub fn track(&self, id: Option<u32>) -> Track {
        let mut track = Track::new(&self.scene(), self.detection());
        track.id = id;
        track
    }
}
