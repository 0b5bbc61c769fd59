//! Connected groups of foreground cells.

use glam::Vec2;

use crate::Rect;
use crate::grid::{Grid, SIDE};
use crate::patch::Patch;
use crate::scene::Scene;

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
    let rect = |&cell: &usize| mask_rect(scene.grid.centre(cell), scene.masks[cell]);
    Some(
        cells
            .iter()
            .map(rect)
            .reduce(Rect::union)?
            .intersection(scene.grid.picture),
    )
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
