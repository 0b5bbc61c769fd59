use crate::{Buffer, Device, Error, Result, Size};

/// The frame in which the cells of a flow field lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Anchor {
    /// A vector says where the pixel under it goes.
    #[default]
    Previous,
    /// A vector says how the pixel under it got there.
    Current,
}

/// Dense motion on the device, in pixels, always from the earlier frame to the later.
#[derive(Clone, Debug)]
pub struct Flow {
    pub(crate) vectors: Buffer<[f32; 2]>,
    pub(crate) frame: Size,
    pub(crate) grid: usize,
    pub(crate) anchor: Anchor,
    pub(crate) still: bool,
    pub(crate) confidence: Option<Buffer<u8>>,
}

impl Flow {
    /// The caller's own field: a `[dx, dy]` for every `grid` by `grid` pixels, row by row.
    pub fn from_vectors(
        device: &Device,
        frame: Size,
        grid: usize,
        anchor: Anchor,
        vectors: &[[f32; 2]],
    ) -> Result<Self> {
        frame.check_frame()?;
        check_grid(grid)?;
        let cells = frame.cells(grid, grid);
        if vectors.len() != cells.area() {
            let count = vectors.len();
            return Err(Error::Invalid(format!(
                "{count} vectors do not fill {cells} cells"
            )));
        }
        let vectors = device.upload(vectors)?;
        Ok(Self {
            vectors,
            frame,
            grid,
            anchor,
            still: false,
            confidence: None,
        })
    }

    /// A `[dx, dy]` for each cell, in tightly packed rows.
    pub fn vectors(&self) -> &Buffer<[f32; 2]> {
        &self.vectors
    }

    /// If it was asked for, a byte for each cell: 255 where the flow that is found from the other
    /// frame agrees, and near 0 where the cell is hidden there, leaves the picture or is mismatched.
    pub fn confidence(&self) -> Option<&Buffer<u8>> {
        self.confidence.as_ref()
    }

    pub fn frame_size(&self) -> Size {
        self.frame
    }

    pub fn cells(&self) -> Size {
        self.frame.cells(self.grid, self.grid)
    }

    /// Pixels along a cell's side.
    pub fn grid(&self) -> usize {
        self.grid
    }

    pub fn anchor(&self) -> Anchor {
        self.anchor
    }

    /// Whether this is the shared zero field of a frame in which nothing changed.
    pub fn is_still(&self) -> bool {
        self.still
    }
}

pub(crate) fn check_grid(grid: usize) -> Result<()> {
    match grid {
        1 | 2 | 4 | 8 => Ok(()),
        _ => Err(Error::Invalid(format!("grid is {grid}: use 1, 2, 4 or 8"))),
    }
}
