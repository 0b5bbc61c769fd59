//! What the tracker is given. Pixels are those of the picture that the cells cover.

use bytemuck::{Pod, Zeroable};
use glam::Vec2;

use crate::Rect;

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
    /// Its motion since the frame before, less the camera's, in [`Cell::FLOW_STEPS`] to a pixel.
    pub flow: [i16; 2],
    /// Pixels of the mask through which the background's detail shows.
    pub showing: u8,
    /// How strongly the frame has the edges in which it differs from the background.
    pub frame_edges: u8,
    /// How strongly the background has them. Where this is the greater, something has left.
    pub background_edges: u8,
    pub unused: u8,
}

impl Cell {
    /// Pixels along a side.
    pub const SIDE: usize = 4;
    pub const FLOW_STEPS: f32 = 32.0;

    pub(crate) fn flow_px(&self) -> Vec2 {
        Vec2::from(self.flow.map(f32::from)) / Self::FLOW_STEPS
    }
}

/// The colour of a cell and its background. Arrays have a value for each 2x2 quarter, row by row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Colour {
    /// 128 on a grey picture.
    pub u: [u8; 4],
    pub v: [u8; 4],
    /// The background's grey level, at the frame's exposure.
    pub background_greys: [u8; 4],
    /// How far the colour is from any that light could give the background, in sixteenths of what
    /// noise does.
    pub contrast: [u8; 4],
}

/// What a detector upstream has found.
#[derive(Clone, Debug, PartialEq)]
pub struct UpstreamBox {
    pub rect: Rect,
    /// From 0 to 1.
    pub confidence: f32,
    pub label: Option<String>,
}

/// One frame against the background.
#[derive(Clone, Copy, Debug)]
pub struct CellFrame<'a> {
    /// Row by row. They stay with the scene when the camera shakes.
    pub cells: &'a [Cell],
    /// One for each cell.
    pub colours: &'a [Colour],
    /// Added to a position among the cells, this gives the position in the picture.
    pub shift_px: [i32; 2],
    /// Seconds since the frame before.
    pub step_s: f32,
    /// `None` if no detector has looked at this frame, and empty if it has found nothing.
    pub boxes: Option<&'a [UpstreamBox]>,
}

/// Where the detections come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// What differs from the background.
    #[default]
    Own,
    /// [`CellFrame::boxes`], whether or not they move.
    Upstream,
    /// What has moved, by either. Until boxes come, this is the same as `Own`.
    Both,
}

/// What the user has set. It may change from frame to frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    pub mode: Mode,
    /// Scales the distance that confirms a track; 1 is usual.
    pub strictness: f32,
    /// The least box that starts a track, as a share of the picture's area.
    pub min_size: f32,
    /// The least confidence with which a detector's box starts or labels a track.
    pub min_score: f32,
    /// For how long a stationary track is kept before it joins the background.
    pub max_stationary_s: f32,
    /// Whether the report also outlines light, sway and ignored cells, which takes time.
    pub explain: bool,
    /// Whether the report has samples, to fit the scorers to.
    pub sample: bool,
    /// For each cell, whether nothing counts there. Empty for none.
    pub ignored: Vec<bool>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::Own,
            strictness: 1.0,
            min_size: 0.001,
            min_score: 0.4,
            max_stationary_s: 75.0,
            explain: true,
            sample: false,
            ignored: Vec::new(),
        }
    }
}

impl Settings {
    pub(crate) fn ignores(&self, cell: usize) -> bool {
        self.ignored.get(cell).is_some_and(|&ignored| ignored)
    }
}
