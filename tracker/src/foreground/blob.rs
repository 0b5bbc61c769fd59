//! Connected groups of foreground cells.

use glam::Vec2;

use crate::grid::{Grid, SIDE};
use crate::scene::Scene;
use crate::{Rect, appearance};

/// The four bits of a mask's row, each in a byte of its own.
const ROW_PIXELS: [u32; 16] = {
    let (mut rows, mut bits) = ([0; 16], 0);
    while bits < 16 {
        rows[bits as usize] = bits & 1 | (bits & 2) << 7 | (bits & 4) << 14 | (bits & 8) << 21;
        bits += 1;
    }
    rows
};

/// The foreground of one cell.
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
            centre: centre(&scene.grid, cell),
            mask,
            pixels: f32::from(lines[1].iter().sum::<u8>()),
            lines,
            velocity: scene.velocity(cell),
            bins: appearance::bins(&scene.cells[cell], &scene.colours[cell]),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub patches: Vec<Patch>,
    pub rect: Rect,
    pub pixels: f32,
}

impl Blob {
    pub fn new(scene: &Scene, patches: Vec<Patch>) -> Option<Self> {
        let rects = patches
            .iter()
            .map(|patch| mask_rect(patch.centre, patch.mask));
        Some(Self {
            rect: rects.reduce(Rect::union)?.intersection(scene.grid.picture),
            pixels: patches.iter().map(|patch| patch.pixels).sum(),
            patches,
        })
    }

    /// The groups of `cells` whose masks touch or nearly so, the largest first.
    pub fn all(scene: &Scene, cells: &[usize]) -> Vec<Self> {
        // Sideways the gap must be a pixel at most: objects pass close to each other, while the
        // parts of one lie above each other.
        let touches = |cell: usize, to: (usize, isize)| {
            let (left, right) = match to.1 {
                0 => return true,
                1 => (scene.masks[cell], scene.masks[to.0]),
                _ => (scene.masks[to.0], scene.masks[cell]),
            };
            columns(left).leading_zeros() - 12 + columns(right).trailing_zeros() <= 1
        };
        let blob = |cells: Vec<usize>| {
            let patch = |cell: usize| Patch::new(scene, cell, scene.masks[cell]);
            Self::new(scene, cells.into_iter().map(patch).collect())
        };
        let groups = connected(&scene.grid, cells, touches);
        let mut blobs = Vec::from_iter(groups.into_iter().filter_map(blob));
        blobs.sort_by(|a, b| b.pixels.total_cmp(&a.pixels));
        blobs
    }

    pub fn pixels_in(&self, rect: Rect) -> f32 {
        if rect.gap(self.rect).max_element() > SIDE {
            return 0.0;
        }
        let inside = self
            .patches
            .iter()
            .filter(|patch| rect.contains(patch.centre));
        inside.map(|patch| patch.pixels).sum()
    }

    pub fn absorb(&mut self, other: Self) {
        self.rect = self.rect.union(other.rect);
        self.pixels += other.pixels;
        self.patches.extend(other.patches);
    }
}

/// The connected groups among `members`. A cell joins a neighbour where `joins` says so, given the
/// neighbour and how many columns to the right it is.
pub(crate) fn connected(
    grid: &Grid,
    members: &[usize],
    joins: impl Fn(usize, (usize, isize)) -> bool,
) -> Vec<Vec<usize>> {
    let mut groups = Vec::new();
    if members.is_empty() {
        return groups;
    }
    let mut waiting = vec![false; grid.len()];
    members.iter().for_each(|&cell| waiting[cell] = true);
    for &seed in members {
        if !std::mem::take(&mut waiting[seed]) {
            continue;
        }
        let (mut group, mut next) = (vec![seed], 0);
        while let Some(&cell) = group.get(next) {
            next += 1;
            let [x, y] = grid.place(cell);
            for row in y.saturating_sub(1)..(y + 2).min(grid.rows) {
                for column in x.saturating_sub(1)..(x + 2).min(grid.columns) {
                    let neighbour = row * grid.columns + column;
                    if waiting[neighbour] && joins(cell, (neighbour, column as isize - x as isize))
                    {
                        waiting[neighbour] = false;
                        group.push(neighbour);
                    }
                }
            }
        }
        groups.push(group);
    }
    groups
}

/// The box of the masks of `cells`.
pub(super) fn bounds(scene: &Scene, cells: &[usize]) -> Option<Rect> {
    let rect = |&cell: &usize| mask_rect(centre(&scene.grid, cell), scene.masks[cell]);
    Some(
        cells
            .iter()
            .map(rect)
            .reduce(Rect::union)?
            .intersection(scene.grid.picture),
    )
}

fn centre(grid: &Grid, cell: usize) -> Vec2 {
    (Vec2::from(grid.place(cell).map(|at| at as u16 as f32)) + 0.5) * SIDE
}

/// A bit for each column in which the mask has a pixel.
fn columns(mask: u16) -> u16 {
    (mask | mask >> 4 | mask >> 8 | mask >> 12) & 0xf
}

fn mask_rect(centre: Vec2, mask: u16) -> Rect {
    let (columns, corner) = (columns(mask), centre - SIDE / 2.0);
    let first = [columns.trailing_zeros(), mask.trailing_zeros() / 4];
    let end = [16 - columns.leading_zeros(), 4 - mask.leading_zeros() / 4];
    let place = |pixels: [u32; 2]| corner + Vec2::from(pixels.map(|pixels| pixels as f32));
    Rect {
        min: place(first),
        max: place(end),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Sketch;

    #[test]
    fn a_gap_of_two_pixels_parts_blobs_sideways_and_boxes_are_exact() {
        let (left, right) = (
            Rect::new(10.0, 10.0, 20.0, 42.0),
            Rect::new(32.0, 14.0, 10.0, 30.0),
        );
        let blobs = Sketch::new()
            .body(right, 60, [0.0; 2])
            .body(left, 60, [0.0; 2])
            .blobs();
        let found = Vec::from_iter(blobs.iter().map(|blob| (blob.rect, blob.pixels)));
        assert_eq!(found, [(left, 840.0), (right, 300.0)]);
    }
}
