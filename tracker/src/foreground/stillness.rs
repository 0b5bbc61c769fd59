//! For how long each cell has not changed.

use crate::{Cell, Params};

pub(crate) struct Stillness {
    pub seconds: Vec<f32>,
    /// Each cell as it was when it last changed, so that a slow change adds up until it shows.
    greys: Vec<[u8; 4]>,
}

impl Stillness {
    pub fn new(cells: usize) -> Self {
        Self {
            seconds: vec![0.0; cells],
            greys: vec![[0; 4]; cells],
        }
    }

    pub fn update(&mut self, cells: &[Cell], step_s: f32, params: &Params) {
        let (crept_grey, changed_px) = (params.crept_grey as u8, params.changed_px as u8);
        for ((cell, seconds), greys) in cells.iter().zip(&mut self.seconds).zip(&mut self.greys) {
            *seconds += step_s;
            if cell.changed >= changed_px || largest_difference(*greys, cell.greys) > crept_grey {
                (*seconds, *greys) = (0.0, cell.greys);
            }
        }
    }
}

pub(crate) fn largest_difference(a: [u8; 4], b: [u8; 4]) -> u8 {
    (0..4).fold(0, |largest, quarter| {
        a[quarter].abs_diff(b[quarter]).max(largest)
    })
}
