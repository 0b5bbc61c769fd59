//! The cells of a picture, and distances on it.

use glam::{BVec2, Vec2};

use crate::{Cell, Rect};

pub(crate) const SIDE: f32 = Cell::SIDE as f32;
/// The width of the border, as a share of the picture. Many cameras leave a dark frame there.
const BORDER: f32 = 0.025;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub columns: usize,
    pub rows: usize,
    pub picture: Rect,
    /// The side of a square of the picture's area, in pixels: the "picture" in which distances
    /// are given, whatever its shape.
    pub unit: f32,
}

impl Grid {
    pub fn new([width, height]: [usize; 2]) -> Self {
        let picture = Rect::new(0.0, 0.0, width as f32, height as f32);
        Self {
            columns: width.div_ceil(Cell::SIDE),
            rows: height.div_ceil(Cell::SIDE),
            picture,
            unit: picture.side(),
        }
    }

    pub fn len(&self) -> usize {
        self.columns * self.rows
    }

    /// A cell's column and row.
    pub fn place(&self, cell: usize) -> [usize; 2] {
        // Dividing 32 bits is several times quicker.
        let row = (cell as u32 / self.columns as u32) as usize;
        [cell - row * self.columns, row]
    }

    pub fn centre(&self, cell: usize) -> Vec2 {
        (Vec2::from(self.place(cell).map(|at| at as u16 as f32)) + 0.5) * SIDE
    }

    /// A cell and those around it.
    pub fn around(&self, cell: usize) -> impl Iterator<Item = usize> + use<> {
        let ([x, y], width) = (self.place(cell), self.columns);
        let columns = x.saturating_sub(1)..(x + 2).min(width);
        (y.saturating_sub(1)..(y + 2).min(self.rows))
            .flat_map(move |y| y * width + columns.start..y * width + columns.end)
    }

    /// The cells to the left, to the right, above and below. At the border it is the cell itself.
    pub fn beside(&self, cell: usize) -> [usize; 4] {
        let [x, y] = self.place(cell);
        [
            cell - usize::from(x > 0),
            cell + usize::from(x + 1 < self.columns),
            cell - self.columns * usize::from(y > 0),
            cell + self.columns * usize::from(y + 1 < self.rows),
        ]
    }

    /// The cells that `rect` touches.
    pub fn within(&self, rect: Rect) -> impl Iterator<Item = usize> + Clone + use<> {
        let (Rect { min, max }, width) = (rect.clamped(self.picture), self.columns);
        let span = |min: f32, max: f32| match min < max {
            true => (min / SIDE) as usize..(max / SIDE).ceil() as usize,
            false => 0..0,
        };
        let columns = span(min.x, max.x);
        span(min.y, max.y).flat_map(move |y| y * width + columns.start..y * width + columns.end)
    }

    /// Along each axis, whether `rect` touches the picture's first border, and the same for its last.
    pub fn borders(&self, rect: Rect) -> [BVec2; 2] {
        [rect.min - self.picture.min, self.picture.max - rect.max]
            .map(|room| room.cmplt(Vec2::splat(SIDE.max(BORDER * self.unit))))
    }

    pub fn is_cut_off(&self, rect: Rect) -> bool {
        self.borders(rect).iter().any(|touches| touches.any())
    }

    /// How far a box has moved. One edge alone moves when a part is hidden or joined, so only both
    /// together count, unless the picture's border hides one.
    pub fn travel(&self, from: Rect, to: Rect) -> Vec2 {
        let (low, high) = (to.min - from.min, to.max - from.max);
        let ([from_low, from_high], [to_low, to_high]) = (self.borders(from), self.borders(to));
        let (low_cut, high_cut) = (from_low | to_low, from_high | to_high);
        Vec2::from(
            [0, 1].map(|axis| match (low_cut.test(axis), high_cut.test(axis)) {
                (true, false) => high[axis],
                (false, true) => low[axis],
                (true, true) if low[axis].abs() > high[axis].abs() => low[axis],
                (true, true) => high[axis],
                (false, false) => from.shift_to(to)[axis],
            }),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_edge_is_travel_only_where_the_border_hides_the_other() {
        let (grid, from) = (Grid::new([320, 240]), Rect::new(100.0, 100.0, 20.0, 50.0));
        assert_eq!(
            grid.travel(from, Rect::new(103.0, 100.0, 24.0, 70.0)),
            Vec2::new(3.0, 0.0)
        );
        let entering = |width| Rect::new(0.0, 100.0, width, 50.0);
        assert_eq!(
            grid.travel(entering(10.0), entering(25.0)),
            Vec2::new(15.0, 0.0)
        );
    }

    #[test]
    fn cells_stay_inside_a_picture_of_any_size() {
        let grid = Grid::new([18, 17]);
        assert_eq!(grid.within(Rect::new(-9.0, -9.0, 99.0, 99.0)).count(), 25);
        assert_eq!(grid.within(Rect::new(1e30, 2.0, 9.0, 9.0)).count(), 0);
        assert_eq!(Vec::from_iter(grid.around(24)), [18, 19, 23, 24]);
        assert_eq!(grid.beside(4), [3, 4, 4, 9]);
    }
}
