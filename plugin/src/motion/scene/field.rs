//! One frame's cells, and what a group of them shows.

use flowsentry_kernels::Size;
use flowsentry_kernels::motion::Cell;

use super::geometry::{Rect, Xy, xy};
use super::outline;

const SIDE: f32 = Cell::SIDE as f32;
/// Flow is no use for a mover narrower than the first, and reliable from the second, in pixels.
const FLOW_WIDTHS_PX: (f32, f32) = (10.0, 28.0);

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub cells: &'a [Cell],
    /// For how many seconds each cell has not changed.
    pub still_s: &'a [f32],
    /// For each cell, whether its background has been seen for long enough to be believed.
    pub proven: &'a [bool],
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

impl Sighting {
    /// The share of its box that it fills.
    pub fn fill(&self) -> f32 {
        (self.pixels / self.rect.area()).min(1.0)
    }
}

impl Field<'_> {
    /// The length in which thresholds are given: the side of a square of the picture's area.
    pub fn unit(&self) -> f32 {
        self.picture.size().side()
    }

    /// How far the flow can be trusted for something of this size, from 0 to 1.
    pub fn flow_trust(&self, rect: Rect) -> f32 {
        let (useless, reliable) = FLOW_WIDTHS_PX;
        ((rect.size().least() - useless) / (reliable - useless)).clamp(0.0, 1.0)
    }

    /// Along each axis, 1 if `rect` touches the picture's first border, and the same for its last.
    pub fn borders(&self, rect: Rect) -> (Xy, Xy) {
        let touches = |from: f32, to: f32| f32::from(to - from <= SIDE);
        (
            self.picture.min.zip(rect.min, touches),
            rect.max.zip(self.picture.max, touches),
        )
    }

    /// How far a box has moved. One edge alone moves when a part is hidden or joined, so only both
    /// together count, unless the picture's border hides one.
    pub fn travel(&self, from: Rect, to: Rect) -> Xy {
        let (low, high) = (to.min - from.min, to.max - from.max);
        let ((from_low, from_high), (to_low, to_high)) = (self.borders(from), self.borders(to));
        let hidden = from_low.zip(to_low, f32::max) - from_high.zip(to_high, f32::max);
        let along = |low: f32, high: f32, hidden: f32| match hidden {
            1.0 => high,
            -1.0 => low,
            _ => 0.0f32.clamp(low.min(high), low.max(high)),
        };
        xy(
            along(low.x, high.x, hidden.x),
            along(low.y, high.y, hidden.y),
        )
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

/// The value below which `share` of the values lie.
pub(super) fn quantile(values: &mut [f32], share: f32) -> Option<f32> {
    let rank = (values.len() as f32 * share) as usize;
    (rank < values.len()).then(|| *values.select_nth_unstable_by(rank, f32::total_cmp).1)
}

pub(crate) fn median(values: &mut [f32]) -> Option<f32> {
    quantile(values, 0.5)
}
