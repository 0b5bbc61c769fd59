//! The strongest Shi-Tomasi corner in each cell of a grid.

use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, Image, KernelShape, Result, Size};

/// A row within a cell has to fit the low bits of a key.
const ROW_BITS: usize = 7;
pub(super) const MAX_CELL_PX: usize = 1 << ROW_BITS;
/// Sensor noise of two grey levels on a flat wall stays below this strength.
const MIN_STRENGTH: f32 = 2.0;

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
    /// The cells whose corners stand out from noise, the strongest first.
    pub ranking: Vec<usize>,
}

pub(super) struct CornerFinder {
    corners: Corners,
    columns_per_item: usize,
    /// The best pixel of each column in each row of cells.
    column_keys: Image<u32>,
    best: Buffer<Corner>,
    scan_columns: Kernel,
    scan_cells: Kernel,
}

impl CornerFinder {
    pub fn new(device: &Device, size: Size, cell_px: usize) -> Result<Self> {
        let columns_per_item = if device.shape() == KernelShape::Rows {
            16
        } else {
            2
        };
        let defines = [
            ("COLUMNS", columns_per_item as i64),
            ("ROW_BITS", ROW_BITS as i64),
        ];
        let program = device.program("corners", &[include_str!("corners.cl")], &defines)?;
        let cells = size.cells(cell_px, cell_px);
        Ok(Self {
            corners: Corners {
                cells,
                cell_px,
                best: Vec::new(),
                ranking: Vec::new(),
            },
            columns_per_item,
            column_keys: Image::new(device, Size::new(size.width, cells.height))?,
            best: device.mappable_buffer(cells.area())?,
            scan_columns: program.kernel("column_corners")?,
            scan_cells: program.kernel("cell_corners")?,
        })
    }

    pub fn search(&self, frame: &Image<u8>) -> Result<()> {
        let columns = self.column_keys.size().cells(self.columns_per_item, 1);
        launch!(self.scan_columns, Grid::over(columns).looping(self.corners.cell_px),
            frame: frame,
            size_px: frame.size(),
            cell_px: self.corners.cell_px,
            keys: &self.column_keys,
        )?;
        launch!(self.scan_cells, Grid::over(self.corners.cells).looping(self.corners.cell_px),
            keys: &self.column_keys,
            size_px: frame.size(),
            cell_px: self.corners.cell_px,
            corners: &self.best,
        )?;
        // So that fetching the corners waits for nothing that is enqueued after this.
        self.best.device().flush()
    }

    /// Waits for the last search, and ranks its corners.
    pub fn fetch(&mut self) -> Result<()> {
        let best = self.best.read()?;
        // The bits of a positive float order as it does.
        let mut keys: Vec<u64> = (best.iter().enumerate())
            .filter(|(_, corner)| corner.strength >= MIN_STRENGTH)
            .map(|(cell, corner)| u64::from(!corner.strength.to_bits()) << 32 | cell as u64)
            .collect();
        keys.sort_unstable();
        self.corners.ranking = keys.into_iter().map(|key| key as u32 as usize).collect();
        self.corners.best = best;
        Ok(())
    }

    /// Those that were fetched last.
    pub fn corners(&self) -> &Corners {
        &self.corners
    }
}
