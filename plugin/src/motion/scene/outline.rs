//! The shape of a group of cells, from the pixels in each of its columns and rows.

use flowsentry_kernels::motion::Cell;

use super::field::Field;
use super::geometry::{Rect, xy};

/// Columns and rows at the edge with less than this share of a typical one are no part of the
/// body: they are a shadow, a wire or a speck.
const THIN: f32 = 0.2;

/// Pixels of the mask in each column, or each row.
pub(super) struct Profile {
    /// The position of the first count.
    pub start: f32,
    pub counts: Vec<f32>,
}

impl Profile {
    pub fn of_columns(field: &Field, cells: &[usize]) -> Self {
        Self::new(field, cells, |(x, _)| x, |column| 0x1111 << column)
    }

    pub fn of_rows(field: &Field, cells: &[usize]) -> Self {
        Self::new(field, cells, |(_, y)| y, |row| 0xf << (4 * row))
    }

    fn new(
        field: &Field,
        cells: &[usize],
        along: impl Fn((usize, usize)) -> usize,
        bits: impl Fn(usize) -> u16,
    ) -> Self {
        let places = || cells.iter().map(|&cell| along(field.position(cell)));
        let (first, last) = (places().min().unwrap_or(0), places().max().unwrap_or(0));
        let mut counts = vec![0.0; (last + 1 - first) * Cell::SIDE];
        for (&cell, place) in cells.iter().zip(places()) {
            for line in 0..Cell::SIDE {
                let pixels = (field.cells[cell].mask & bits(line)).count_ones();
                counts[(place - first) * Cell::SIDE + line] += pixels as f32;
            }
        }
        let start = (first * Cell::SIDE) as f32;
        Self { start, counts }
    }

    /// The count of the line in which a typical pixel lies.
    fn typical(&self) -> f32 {
        let squares: f32 = self.counts.iter().map(|count| count * count).sum();
        squares / self.counts.iter().sum::<f32>().max(1.0)
    }

    /// From where to where the body reaches. Thick lines count for it and thin ones against it, so
    /// it reaches across a gap only for something that is worth it.
    fn body(&self) -> (f32, f32) {
        let thin = THIN * self.typical();
        let (mut best, mut most) = ((0, 0), 0.0);
        let (mut first, mut sum) = (0, 0.0);
        for (line, count) in self.counts.iter().enumerate() {
            sum += count - thin;
            if sum <= 0.0 {
                (first, sum) = (line + 1, 0.0);
            } else if sum > most {
                (best, most) = ((first, line + 1), sum);
            }
        }
        (self.start + best.0 as f32, self.start + best.1 as f32)
    }
}

/// The box of the body that `cells` show.
pub(super) fn body(field: &Field, cells: &[usize]) -> Option<Rect> {
    let (left, right) = Profile::of_columns(field, cells).body();
    let (top, bottom) = Profile::of_rows(field, cells).body();
    let (min, max) = (xy(left, top), xy(right, bottom));
    Some(Rect { min, max }.intersection(field.picture)).filter(|rect| rect.area() > 0.0)
}
