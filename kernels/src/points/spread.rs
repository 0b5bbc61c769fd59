//! Chooses new points among the corners, so that all points together cover the picture.

use super::corners::{Corners, MAX_CELL_PX};
use crate::Size;

/// Strong corners are first taken this many cells apart, so that no patch of texture gets them all.
const WIDE_CELLS: usize = 2;

/// The least distance between a new point and any other, in pixels, and the side of a cell. At
/// this spacing a third of a picture has room for all the points.
pub(super) fn spacing(frame: Size, max_points: usize) -> usize {
    let side = (frame.area() as f32 / max_points as f32).sqrt();
    ((0.4 * side).round() as usize).clamp(4, MAX_CELL_PX)
}

/// Up to `room` corners that keep their distance from the `live` points and from each other.
pub(super) fn choose(
    corners: &Corners,
    live: impl Iterator<Item = [f32; 2]>,
    room: usize,
) -> Vec<[f32; 2]> {
    let mut clearance = Clearance::new(corners);
    live.for_each(|point| clearance.place(point));
    let squared = |cells: usize| (cells * corners.cell_px).pow(2) as f32;
    let mut chosen = Vec::new();
    for wanted in [squared(WIDE_CELLS), squared(1)] {
        for &cell in &corners.ranking {
            if chosen.len() < room && clearance.squared_px[cell] >= wanted {
                let point = corners.best[cell].at.map(f32::from);
                clearance.place(point);
                chosen.push(point);
            }
        }
    }
    chosen
}

/// The distance from each cell's corner to the nearest point, exact up to `WIDE_CELLS`.
struct Clearance<'a> {
    corners: &'a Corners,
    squared_px: Vec<f32>,
}

impl<'a> Clearance<'a> {
    fn new(corners: &'a Corners) -> Self {
        let squared_px = vec![f32::INFINITY; corners.best.len()];
        Self {
            corners,
            squared_px,
        }
    }

    fn place(&mut self, [x, y]: [f32; 2]) {
        let Corners {
            cells,
            cell_px,
            best,
            ..
        } = self.corners;
        let around = |at: f32, count: usize| {
            let cell = (at as usize / cell_px).min(count - 1);
            cell.saturating_sub(WIDE_CELLS)..count.min(cell + WIDE_CELLS + 1)
        };
        let columns = around(x, cells.width);
        for row in around(y, cells.height) {
            let near = row * cells.width + columns.start..row * cells.width + columns.end;
            for (corner, nearest) in best[near.clone()].iter().zip(&mut self.squared_px[near]) {
                let [corner_x, corner_y] = corner.at.map(f32::from);
                *nearest = nearest.min((corner_x - x).powi(2) + (corner_y - y).powi(2));
            }
        }
    }
}
