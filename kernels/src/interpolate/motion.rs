//! From the flow of a pair to a plan for one instant: what each cell takes from where.

use super::frames::UnpackedFrame;
use crate::device::{Grid, Kernel, Program, launch};
use crate::flow::{Anchor, Flow};
use crate::{Buffer, Device, Error, Result, Size};

/// Pixels along the side of a cell. The kernels are written for this size.
pub(super) const CELL: usize = 2;
/// The most vectors that a cell blends.
pub(super) const PARTS: usize = 6;
/// The bytes of a cell's plan that are used, on average: most have one part and its end.
pub(super) const PLAN_BYTES: usize = 24;

/// The layouts are described in `motion.cl`.
pub(super) struct Motion {
    size: Size,
    sources: Buffer<[i16; 8]>,
    votes: Buffer<u32>,
    claims: Buffer<[u32; 2]>,
    plan: Buffer<[u32; 2]>,
    rate: Kernel,
    carry: Kernel,
    choose: Kernel,
}

impl Motion {
    pub fn new(device: &Device, program: &Program, size: Size) -> Result<Self> {
        let cells = size.cells(CELL, CELL).area();
        Ok(Self {
            size,
            sources: device.buffer(cells)?,
            votes: device.buffer(3)?,
            claims: device.buffer(cells)?,
            plan: device.buffer(PARTS * cells)?,
            rate: program.kernel("rate_vectors")?,
            carry: program.kernel("carry_vectors")?,
            choose: program.kernel("plan_cells")?,
        })
    }

    /// The work that every instant of a pair shares.
    pub fn prepare(
        &self,
        [earlier, later]: &[UnpackedFrame; 2],
        forward: &Flow,
        backward: &Flow,
    ) -> Result<()> {
        for flow in [forward, backward] {
            flow.frame_size().check_is(self.size)?;
            if flow.anchor() != Anchor::Previous {
                return Err(Error::Invalid(
                    "interpolation needs flow whose anchor is previous".into(),
                ));
            }
        }
        self.votes.clear()?;
        launch!(self.rate, self.grid(),
            earlier: &earlier.guide,
            later: &later.guide,
            size_px: self.size,
            forward_px: forward.vectors(),
            backward_px: backward.vectors(),
            grids_log2: [forward, backward].map(|flow| flow.grid().ilog2() as i32),
            sources: &self.sources,
            votes: &self.votes,
        )
    }

    pub fn plan(
        &self,
        [earlier, later]: &[UnpackedFrame; 2],
        instant: f32,
    ) -> Result<&Buffer<[u32; 2]>> {
        self.claims.clear()?;
        launch!(self.carry, self.grid(),
            sources: &self.sources,
            size_px: self.size,
            instant: instant,
            claims: &self.claims,
        )?;
        // Both guides, and for each cell its sources and claims.
        let bytes = 4 * self.size.area() + (24 + PLAN_BYTES) * self.size.cells(CELL, CELL).area();
        launch!(self.choose, self.grid().moving(bytes).looping(4),
            earlier: &earlier.guide,
            later: &later.guide,
            size_px: self.size,
            instant: instant,
            sources: &self.sources,
            claims: &self.claims,
            votes: &self.votes,
            plan: &self.plan,
        )?;
        Ok(&self.plan)
    }

    fn grid(&self) -> Grid {
        Grid::over(self.size.cells(CELL, CELL))
    }
}
