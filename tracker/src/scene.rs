//! One frame as every stage sees it.

use glam::Vec2;

use crate::grid::Grid;
use crate::{Cell, Colour, Params, Rect, Settings};

#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub params: &'a Params,
    pub settings: &'a Settings,
    pub grid: Grid,
    pub cells: &'a [Cell],
    pub colours: &'a [Colour],
    /// For each cell, the pixels that differ from the background in grey or in colour. Specks are
    /// left out.
    pub masks: &'a [u16],
    /// For how many seconds each cell has not changed.
    pub still_s: &'a [f32],
    /// Seconds since the frame before.
    pub step_s: f32,
}

impl Scene<'_> {
    /// A share of the picture, in pixels.
    pub fn pixels(&self, share: f32) -> f32 {
        share * self.grid.unit
    }

    /// The area of the least box that starts a track, in pixels.
    pub fn least_area(&self) -> f32 {
        self.settings.min_size * self.grid.picture.area()
    }

    /// A cell's flow in pixels a second.
    pub fn velocity(&self, cell: usize) -> Vec2 {
        self.cells[cell].flow_px() / self.step_s
    }

    /// How far the flow can be trusted for an object of this size, from 0 to 1.
    pub fn flow_trust(&self, rect: Rect) -> f32 {
        let (useless, reliable) = (self.params.flow_useless_px, self.params.flow_reliable_px);
        ((rect.size().min_element() - useless) / (reliable - useless)).clamp(0.0, 1.0)
    }
}
