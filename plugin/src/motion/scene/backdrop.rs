//! How far each cell of the background can be believed, and what was there before it.

use flowsentry_kernels::motion::Order;

use super::ACTIVE_PIXELS;
use super::field::Field;

/// A cell of the background that has been seen for this long is taken for the scene.
const PROVEN_S: f32 = 0.9;
/// One that has replaced another must outlast that, or this.
const SURE_S: f32 = 5.0;
/// How long a cell must be still before it is judged a ghost.
const GHOST_S: f32 = 0.25;
/// Two pictures of a cell are the same if no quarter differs by more.
const SAME_GREY: u8 = 8;

#[derive(Clone, Copy, Default)]
struct Memory {
    greys: [u8; 4],
    seen_s: f32,
}

pub(super) struct Backdrop {
    present: Vec<Memory>,
    /// The best proven of the backgrounds that were replaced.
    former: Vec<Memory>,
}

impl Backdrop {
    pub fn new(cells: usize) -> Self {
        Self {
            present: vec![Memory::default(); cells],
            former: vec![Memory::default(); cells],
        }
    }

    /// For each cell, whether its background can be believed.
    pub fn proven(&self) -> Vec<bool> {
        let cells = self.present.iter().zip(&self.former);
        cells
            .map(|(present, former)| present.seen_s >= former.seen_s.clamp(PROVEN_S, SURE_S))
            .collect()
    }

    /// Takes in a frame, and what the background was told to do with it.
    pub fn learn(&mut self, field: &Field, orders: &[Order]) {
        let memories = self.present.iter_mut().zip(&mut self.former);
        for (cell, (present, former)) in memories.enumerate() {
            let (greys, still_s) = (field.cells[cell].greys, field.still_s[cell]);
            if field.pixels(cell) < ACTIVE_PIXELS {
                present.greys = greys;
                present.seen_s += field.step_s.min(still_s);
            } else if orders[cell] == Order::Replace {
                let earlier_s = if is_same(former.greys, greys) {
                    former.seen_s
                } else {
                    0.0
                };
                if earlier_s > 0.0 || present.seen_s >= former.seen_s.min(PROVEN_S) {
                    *former = *present;
                }
                *present = Memory {
                    greys,
                    seen_s: earlier_s + still_s,
                };
            }
        }
    }

    /// The cells that differ only because something has left them. `benefit` says how much more
    /// surely that must hold for a cell.
    pub fn ghosts(&self, field: &Field, benefit: impl Fn(usize) -> f32) -> Vec<usize> {
        let is_still =
            |&cell: &usize| field.cells[cell].mask != 0 && field.still_s[cell] >= GHOST_S;
        let still: Vec<_> = (0..field.cells.len()).filter(is_still).collect();
        let regions = field.groups(&still, |_, _| true).into_iter();
        let outlined = regions.filter(|region| is_outlined_in_background(field, region, &benefit));
        let outlasting = still
            .iter()
            .copied()
            .filter(|&cell| self.is_outlasted(field, cell));
        outlined.flatten().chain(outlasting).collect()
    }

    /// Whether what a cell shows has been seen for longer than its background.
    fn is_outlasted(&self, field: &Field, cell: usize) -> bool {
        let (present, former) = (self.present[cell], self.former[cell]);
        let is_back = former.seen_s > 0.0 && is_same(former.greys, field.cells[cell].greys);
        // The plain middle of a body is still too, but it has flow.
        let rests = field.flow(cell).length() / field.step_s < 0.02 * field.unit();
        is_back && former.seen_s > present.seen_s.min(PROVEN_S)
            || rests && present.seen_s < PROVEN_S && field.still_s[cell] > present.seen_s + 0.3
    }
}

fn is_same(a: [u8; 4], b: [u8; 4]) -> bool {
    (0..4).all(|quarter| a[quarter].abs_diff(b[quarter]) <= SAME_GREY)
}

/// Whether the outline of a region is in the background, and not in the frame.
fn is_outlined_in_background(
    field: &Field,
    region: &[usize],
    benefit: impl Fn(usize) -> f32,
) -> bool {
    let (mut in_frame, mut in_background) = (0.0, 0.0);
    for &index in region {
        if field.around(index).any(|cell| field.pixels(cell) < 4.0) {
            // The outline may lie in the cell beside it.
            for cell in field.around(index).map(|cell| &field.cells[cell]) {
                in_frame += f32::from(cell.frame_edges) * benefit(index);
                in_background += f32::from(cell.background_edges);
            }
        }
    }
    in_background > in_frame
}
