//! The foreground of one cell.

use glam::Vec2;

use crate::scene::Scene;
use crate::stats::median_vector;
use crate::{Cell, Colour};

/// Where one bin of grey ends and the next begins: about equal steps to the eye.
const GREY_LIMITS: [u8; 5] = [36, 60, 92, 132, 184];
/// The same for U and V. The middle bin is what noise and the light's tint do to grey.
const CHROMA_LIMITS: [u8; 4] = [113, 124, 133, 144];
const CHROMA_BINS: usize = CHROMA_LIMITS.len() + 1;
/// Rounded up to whole vectors.
pub(crate) const BINS: usize =
    ((GREY_LIMITS.len() + 1) * CHROMA_BINS * CHROMA_BINS).next_multiple_of(4);
/// The bin of each level, for grey and for U or V.
static GREY_BIN: [u8; 256] = bin_table(&GREY_LIMITS);
static CHROMA_BIN: [u8; 256] = bin_table(&CHROMA_LIMITS);

const fn bin_table(limits: &[u8]) -> [u8; 256] {
    let (mut table, mut level, mut bin) = ([0; 256], 0, 0);
    while level < table.len() {
        bin += (bin < limits.len() && level == limits[bin] as usize) as usize;
        table[level] = bin as u8;
        level += 1;
    }
    table
}

/// The pixels of each quarter of a cell's mask.
pub(crate) const QUARTERS: [u16; 4] = [0x0033, 0x00cc, 0x3300, 0xcc00];

/// The bin of each quarter of a cell.
fn bins(cell: &Cell, colour: &Colour) -> [u8; 4] {
    std::array::from_fn(|quarter| {
        let chroma =
            [colour.u[quarter], colour.v[quarter]].map(|level| CHROMA_BIN[usize::from(level)]);
        let grey = GREY_BIN[usize::from(cell.greys[quarter])];
        (grey * CHROMA_BINS as u8 + chroma[0]) * CHROMA_BINS as u8 + chroma[1]
    })
}

/// The four bits of a mask's row, each in a byte of its own.
const ROW_PIXELS: [u32; 16] = {
    let (mut rows, mut bits) = ([0; 16], 0);
    while bits < 16 {
        rows[bits as usize] = bits & 1 | (bits & 2) << 7 | (bits & 4) << 14 | (bits & 8) << 21;
        bits += 1;
    }
    rows
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch {
    pub cell: usize,
    /// The cell's column and row, and its centre.
    pub place: [u16; 2],
    pub centre: Vec2,
    pub mask: u16,
    pub pixels: f32,
    /// The pixels in each of its columns, and in each of its rows.
    pub lines: [[u8; 4]; 2],
    /// The flow, in pixels a second.
    pub velocity: Vec2,
    /// The colour of each quarter, as a bin of an `Appearance`.
    pub bins: [u8; 4],
}

impl Patch {
    pub fn new(scene: &Scene, cell: usize, mask: u16) -> Self {
        let place = scene.grid.place(cell);
        let rows = [0, 4, 8, 12].map(|row| ROW_PIXELS[usize::from(mask >> row & 0xf)]);
        let lines = [
            rows.iter().sum::<u32>().to_le_bytes(),
            rows.map(|row| row.to_le_bytes().iter().sum()),
        ];
        Self {
            cell,
            place: place.map(|at| at as u16),
            centre: scene.grid.centre(cell),
            mask,
            pixels: f32::from(lines[1].iter().sum::<u8>()),
            lines,
            velocity: scene.velocity(cell),
            bins: bins(&scene.cells[cell], &scene.colours[cell]),
        }
    }
}

/// The median flow of the patches that have just changed. Where nothing changes, flow is a guess.
pub(crate) fn flow(scene: &Scene, patches: &[Patch]) -> Option<Vec2> {
    let changing = patches
        .iter()
        .filter(|patch| scene.still_s[patch.cell] == 0.0);
    median_vector(changing.map(|patch| patch.velocity))
}

/// Whether enough of the patches have just changed. A large plain body changes only along its outline.
pub(crate) fn is_moving(scene: &Scene, patches: &[Patch]) -> bool {
    let changing = patches
        .iter()
        .filter(|patch| scene.still_s[patch.cell] == 0.0);
    let cells = patches.len() as f32;
    changing.count() as f32 >= (scene.params.changing_share * cells).min(2.0 * cells.sqrt())
}

/// The mean of how much brighter than the background `patches` are, in grey levels.
pub(crate) fn brightness(scene: &Scene, patches: &[Patch]) -> f32 {
    let sum = |greys: [u8; 4]| greys.into_iter().map(i32::from).sum::<i32>();
    let steps = patches.iter().map(|patch| {
        sum(scene.cells[patch.cell].greys) - sum(scene.colours[patch.cell].background_greys)
    });
    steps.sum::<i32>() as f32 / (4 * patches.len().max(1)) as f32
}
