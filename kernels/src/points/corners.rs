//! The strongest Shi-Tomasi corner in each cell of a grid.

use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, Image, Result, Shape, Size};

/// A row within a cell has to fit the low bits of a key.
const ROW_BITS: usize = 7;
pub(super) const MAX_CELL_PX: usize = 1 << ROW_BITS;

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Corner {
    pub at: [u16; 2],
    /// The lesser eigenvalue of the mean structure tensor, in (grey levels per pixel)².
    pub strength: f32,
}

pub(super) struct Corners {
    pub cells: Size,
    pub cell_px: usize,
    /// One for each cell, row by row.
    pub best: Vec<Corner>,
}

pub(super) struct CornerFinder {
    cells: Size,
    cell_px: usize,
    columns_per_item: usize,
    /// The best pixel of each column in each row of cells.
    column_keys: Image<u32>,
    best: Buffer<Corner>,
    scan_columns: Kernel,
    scan_cells: Kernel,
}

impl CornerFinder {
    pub fn new(device: &Device, size: Size, cell_px: usize) -> Result<Self> {
        let columns_per_item = if device.shape() == Shape::Rows { 16 } else { 2 };
        let defines = [
            ("COLUMNS", columns_per_item as i64),
            ("ROW_BITS", ROW_BITS as i64),
        ];
        let program = device.program("corners", &[include_str!("corners.cl")], &defines)?;
        let cells = size.cells(cell_px, cell_px);
        Ok(Self {
            cells,
            cell_px,
            columns_per_item,
            column_keys: Image::new(device, Size::new(size.width, cells.height))?,
            best: device.mappable_buffer(cells.area())?,
            scan_columns: program.kernel("column_corners")?,
            scan_cells: program.kernel("cell_corners")?,
        })
    }

    pub fn search(&self, frame: &Image<u8>) -> Result<()> {
        let columns = self.column_keys.size().cells(self.columns_per_item, 1);
        launch!(self.scan_columns, Grid::over(columns),
            frame: frame,
            size_px: frame.size(),
            cell_px: self.cell_px,
            keys: &self.column_keys,
        )?;
        launch!(self.scan_cells, Grid::over(self.cells),
            keys: &self.column_keys,
            size_px: frame.size(),
            cell_px: self.cell_px,
            corners: &self.best,
        )
    }

    /// Waits for the last search.
    pub fn corners(&self) -> Result<Corners> {
        Ok(Corners {
            cells: self.cells,
            cell_px: self.cell_px,
            best: self.best.read()?,
        })
    }
}
