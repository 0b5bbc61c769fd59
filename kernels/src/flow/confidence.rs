//! How far each vector can be trusted, from the agreement of the flow in both directions.

use super::{Anchor, Flow};
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, Pool, Result, Size};

pub(super) struct Confidence {
    /// The same motion as found from the other frame, for the estimator to fill.
    pub opposite: Buffer<[f32; 2]>,
    results: Pool<u8>,
    rate: Kernel,
}

impl Confidence {
    pub fn new(device: &Device, cells: Size) -> Result<Self> {
        let program = device.program("confidence", &[include_str!("confidence.cl")], &[])?;
        Ok(Self {
            opposite: device.buffer(cells.area())?,
            results: Pool::new(device, cells.area()),
            rate: program.kernel("rate_agreement")?,
        })
    }

    pub fn rate(&mut self, flow: &Flow) -> Result<Buffer<u8>> {
        let confidence = self.results.take()?;
        let direction = match flow.anchor {
            Anchor::Previous => 1.0,
            Anchor::Current => -1.0,
        };
        launch!(self.rate, Grid::over(flow.cells()),
            field: &flow.vectors,
            opposite: &self.opposite,
            cells: flow.cells(),
            cells_per_px: direction / flow.grid as f32,
            confidence: &confidence,
        )?;
        Ok(confidence)
    }
}
