//! One frame as every stage sees it.

use std::cell::RefCell;
use std::fmt::Debug;

use glam::Vec2;

use crate::grid::Grid;
use crate::{Cell, Colour, Params, Rect, Sample, Settings};

#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub params: &'a Params,
    pub settings: &'a Settings,
    pub grid: Grid,
    pub cells: &'a [Cell],
    pub colours: &'a [Colour],
    /// For each cell, the pixels that differ from the background in grey or in colour.
    pub masks: &'a [u16],
    /// For how many seconds each cell has not changed.
    pub still_s: &'a [f32],
    /// Seconds since the frame before.
    pub step_s: f32,
    /// Gets what the scorers are asked, while they are being fitted.
    pub samples: Option<&'a RefCell<Vec<Sample>>>,
}

impl Scene<'_> {
    pub fn sample(&self, rects: [Rect; 2], cues: &impl Debug) {
        if let Some(samples) = self.samples {
            let cues = format!("{cues:?}");
            samples.borrow_mut().push(Sample { rects, cues });
        }
    }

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
        (rect.size().min_element() / self.params.flow_reliable_px)
            .min(1.0)
            .powi(2)
    }
}
