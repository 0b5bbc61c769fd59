//! What the host learns about a frame.

use bytemuck::{Pod, Zeroable};

use crate::Size;

/// Parts of a pixel in which a cell's flow is stored.
pub(super) const FLOW_STEPS: i64 = 32;
/// Parts of the threshold in which a colour's contrast is stored.
pub(super) const CONTRAST_STEPS: i64 = 16;

/// How 4x4 pixels compare with the background. Counts are of pixels, from 0 to 16.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Cell {
    /// Bit `4 * row + column` is set where the pixel differs from the background.
    pub mask: u16,
    /// Pixels that differ from the frame before.
    pub changed: u8,
    /// Pixels of the mask with detail that no change of light on the background explains.
    pub novel: u8,
    /// The mean grey level of each 2x2 quarter, row by row.
    pub greys: [u8; 4],
    flow: [i16; 2],
    /// Pixels of the mask through which the background's detail shows.
    pub showing: u8,
    /// How strongly the frame has the edges in which it differs from the background.
    pub frame_edges: u8,
    /// How strongly the background has them. Where this is the greater, something has left.
    pub background_edges: u8,
    unused: u8,
}

impl Cell {
    /// Pixels along a side.
    pub const SIDE: usize = 4;

    /// The pixels by which it moved since the frame before, less the camera's own motion.
    pub fn flow(&self) -> [f32; 2] {
        self.flow.map(|steps| f32::from(steps) / FLOW_STEPS as f32)
    }
}

/// The colour of a cell and its background. Arrays have a value for each 2x2 quarter, row by row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Colour {
    /// The frame's U; 128 on a grey picture.
    pub u: [u8; 4],
    /// The frame's V; 128 on a grey picture.
    pub v: [u8; 4],
    /// The background's grey level, at the frame's exposure.
    pub background_greys: [u8; 4],
    /// How far the colour is from any that light or shade could give the background. From 16 on,
    /// that is more than noise.
    pub contrast: [u8; 4],
}

/// The first record of a summary on the device.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Camera {
    pub shift_px: [i32; 2],
    pub gain: f32,
    pub unused: f32,
}

/// One frame against the background. Pixels are those of the reduced picture.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FrameSummary {
    /// The size of the reduced picture.
    pub picture: Size,
    /// Row by row, `picture.cells(Cell::SIDE, Cell::SIDE)` of them. They stay with the scene when
    /// the camera shakes.
    pub cells: Vec<Cell>,
    /// One for each cell.
    pub colours: Vec<Colour>,
    /// Added to a position among the cells, this gives the position in the frame.
    pub shift_px: [i32; 2],
    /// The frame's exposure over the background's.
    pub gain: f32,
}

/// What is to become of one cell of the background.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CellUpdate {
    /// Move a little towards the frame.
    #[default]
    Learn = 0,
    /// Stay as it is: something is in front.
    Hold = 1,
    /// Become the frame.
    Replace = 2,
}
