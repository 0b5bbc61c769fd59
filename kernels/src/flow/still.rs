//! Tells a frame in which nothing changed, so that the flow need not be computed.

use super::{Anchor, Flow, check_grid};
use crate::device::{Grid, Kernel, launch};
use crate::{Access, Buffer, Device, Image, Result, Size};

/// Over blocks of 4x4 pixels, both lie above sensor noise and ordinary compression flicker.
const SHIFT_GREY: i32 = 4;
const DIFFERENCE_GREY: i32 = 8;

/// Compares each frame with the last one that had changed, so a slow change adds up until it shows.
pub struct StillGate {
    find_change: Kernel,
    verdict: Buffer<u32>,
    stamp: u32,
    reference: Option<Image<u8>>,
    zero: Flow,
}

impl StillGate {
    pub fn new(device: &Device, frame: Size, grid: usize, anchor: Anchor) -> Result<Self> {
        frame.check_frame()?;
        check_grid(grid)?;
        let vectors = device.mappable_buffer(frame.cells(grid, grid).area())?;
        let program = device.program("still", &[include_str!("still.cl")], &[])?;
        Ok(Self {
            find_change: program.kernel("find_change")?,
            verdict: device.mappable_buffer(1)?,
            stamp: 0,
            reference: None,
            zero: Flow {
                vectors,
                frame,
                grid,
                anchor,
                still: true,
                confidence: None,
            },
        })
    }

    /// Gives the zero field a full [`confidence`](Flow::confidence).
    pub fn with_confidence(mut self) -> Result<Self> {
        let full = vec![u8::MAX; self.zero.cells().area()];
        self.zero.confidence = Some(self.verdict.device().upload(&full)?);
        Ok(self)
    }

    /// The shared zero field if `frame` shows no change. Waits for the device.
    pub fn zero_if_still(&mut self, frame: &Image<u8>) -> Result<Option<Flow>> {
        frame.size().check_is(self.zero.frame)?;
        if let Some(reference) = &self.reference {
            self.stamp = self.stamp.wrapping_add(1);
            launch!(self.find_change, Grid::over(frame.size().cells(16, 4)),
                before: reference,
                after: frame,
                size_px: frame.size(),
                shift_grey: SHIFT_GREY,
                difference_grey: DIFFERENCE_GREY,
                verdict: &self.verdict,
                stamp: self.stamp,
            )?;
            if self.verdict.map(Access::Read)?[0] != self.stamp {
                return Ok(Some(self.zero.clone()));
            }
        }
        self.reference = Some(frame.clone());
        Ok(None)
    }

    /// Forgets the past: the next frame counts as changed.
    pub fn reset(&mut self) {
        self.reference = None;
    }
}
