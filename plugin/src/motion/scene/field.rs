//! One frame's cells, and what a group of them shows.

use flowsentry_kernels::Size;
use flowsentry_kernels::motion::Cell;

use super::geometry::{Rect, Xy, xy};
use super::outline;

const SIDE: f32 = Cell::SIDE as f32;

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub cells: &'a [Cell],
    /// For how many seconds each cell has not changed.
    pub still_s: &'a [f32],
    pub grid: Size,
    pub picture: Rect,
    /// Seconds since the frame before.
    pub step_s: f32,
}

/// What a group of cells shows.
#[derive(Clone, Debug, Default)]
pub(super) struct Sighting {
    pub rect: Rect,
    /// Pixels that differ from the background, and how many of them are novel, or let
    /// the background show.
    pub pixels: f32,

    pub novel: f32,
    pub showing: f32,
    /// Whether any part of it worth mentioning has just changed.
    pub stirring: bool,
    /// The median flow in pixels.
    pub flow: Xy,
    /// The share by which the flow makes it grow.
    pub expansion: f32,
}

impl Field<'_> {
    /// The length in which thresholds are given: the side of a square of the picture's area.
    pub fn unit(&self) -> f32 {
        self.picture.size().side()
    }

    pub fn position(&self, cell: usize) -> (usize, usize) {
        (cell % self.grid.width, cell / self.grid.width)
    }

    pub fn centre(&self, cell: usize) -> Xy {
        let (x, y) = self.position(cell);
        xy(x as f32 + 0.5, y as f32 + 0.5) * SIDE
    }

    pub fn pixels(&self, cell: usize) -> f32 {
        self.cells[cell].mask.count_ones() as f32
    }

    pub fn flow(&self, cell: usize) -> Xy {
        self.cells[cell].flow().into()
    }

    /// The box of a cell's mask, which must not be empty.
    pub fn rect(&self, cell: usize) -> Rect {
        let mask = self.cells[cell].mask;
        let columns = (mask | mask >> 4 | mask >> 8 | mask >> 12) & 0xf;
        let corner = self.centre(cell) - xy(SIDE, SIDE) / 2.0;
        let first = xy(
            columns.trailing_zeros() as f32,
            (mask.trailing_zeros() / 4) as f32,
        );
        let end = xy(
            (16 - columns.leading_zeros()) as f32,
            (4 - mask.leading_zeros() / 4) as f32,
        );
        Rect {
            min: corner + first,
            max: corner + end,
        }
    }

    /// The cell under a point, and the pixel's grey level if it differs from the background.
    pub fn probe(&self, point: Xy) -> Option<(usize, Option<f32>)> {
        if !self.picture.contains(point) {
            return None;
        }
        let (x, y) = (point.x as usize, point.y as usize);
        let index = y / 4 * self.grid.width + x / 4;
        let (cell, x, y) = (&self.cells[index], x % 4, y % 4);
        let differs = cell.mask >> (4 * y + x) & 1 == 1;
        let grey = f32::from(cell.greys[y / 2 * 2 + x / 2]);
        Some((index, differs.then_some(grey)))
    }

    /// A cell and those around it.
    pub fn around(&self, cell: usize) -> impl Iterator<Item = usize> + use<> {
        let ((x, y), Size { width, height }) = (self.position(cell), self.grid);
        let columns = x.saturating_sub(1)..(x + 2).min(width);
        (y.saturating_sub(1)..(y + 2).min(height))
            .flat_map(move |y| columns.clone().map(move |x| y * width + x))
    }

    /// The cells that `rect` touches.
    pub fn within(&self, rect: Rect) -> impl Iterator<Item = usize> + use<> {
        let (Rect { min, max }, width) = (rect.intersection(self.picture), self.grid.width);
        let span = |min: f32, max: f32| (min / SIDE) as usize..(max / SIDE).ceil() as usize;
        let columns = span(min.x, max.x);
        span(min.y, max.y).flat_map(move |y| columns.clone().map(move |x| y * width + x))
    }

    /// The connected groups among `members`. Neighbours are joined where `joins` says so.
    pub fn groups(
        &self,
        members: &[usize],
        joins: impl Fn(usize, usize) -> bool,
    ) -> Vec<Vec<usize>> {
        let mut waiting = vec![false; self.cells.len()];
        members.iter().for_each(|&cell| waiting[cell] = true);
        let mut groups = Vec::new();
        for &seed in members {
            if !std::mem::take(&mut waiting[seed]) {
                continue;
            }
            let (mut group, mut next) = (vec![seed], 0);
            while let Some(&cell) = group.get(next) {
                next += 1;
                for neighbour in self.around(cell) {
                    if waiting[neighbour] && joins(cell, neighbour) {
                        waiting[neighbour] = false;
                        group.push(neighbour);
                    }
                }
            }
            groups.push(group);
        }
        groups
    }

    /// The groups of `members` whose masks touch, or nearly so.
    pub fn blobs(&self, members: &[usize]) -> Vec<Vec<usize>> {
        self.groups(members, |a, b| self.rect(a).gap(self.rect(b)).x <= 1.0)
    }

    pub fn bounds(&self, cells: &[usize]) -> Option<Rect> {
        let rects = cells.iter().map(|&cell| self.rect(cell));
        Some(rects.reduce(Rect::union)?.intersection(self.picture))
    }

    pub fn total(&self, cells: &[usize]) -> f32 {
        cells.iter().map(|&cell| self.pixels(cell)).sum()
    }

    pub fn is_changing(&self, cells: &[usize]) -> bool {
        let changing = cells.iter().filter(|&&cell| self.still_s[cell] == 0.0);
        4 * changing.count() >= cells.len()
    }

    pub fn sighting(&self, cells: &[usize]) -> Option<Sighting> {
        let rect = outline::body(self, cells)?;
        let sum = |count: fn(&Cell) -> u8| -> f32 {
            let counts = cells.iter().map(|&cell| count(&self.cells[cell]));
            counts.map(f32::from).sum()
        };
        let flow = self.median_flow(cells);
        let (mut outwards, mut spread) = (0.0, 1.0);
        for &cell in cells {
            let offset = self.centre(cell) - rect.centre();
            outwards += offset.dot(self.flow(cell) - flow);
            spread += offset.dot(offset);
        }
        Some(Sighting {
            rect,
            pixels: self.total(cells),
            stirring: 20
                * cells
                    .iter()
                    .filter(|&&cell| self.still_s[cell] == 0.0)
                    .count()
                >= cells.len(),
            novel: sum(|cell| cell.novel),
            showing: sum(|cell| cell.showing),
            flow,
            expansion: outwards / spread,
        })
    }

    pub fn median_flow(&self, cells: &[usize]) -> Xy {
        let along = |axis: usize| {
            let values = cells.iter().map(|&cell| self.cells[cell].flow()[axis]);
            median(&mut values.collect::<Vec<_>>()).unwrap_or(0.0)
        };
        xy(along(0), along(1))
    }
}

pub(crate) fn median(values: &mut [f32]) -> Option<f32> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f32::total_cmp).1)
}
