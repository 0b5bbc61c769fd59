//! What is known about each cell of the scene: whether it sways, and for how long it has been still.

use flowsentry_kernels::motion::Cell;

use super::field::Field;
use super::geometry::{Xy, settling};

/// Seconds over which swaying is remembered.
const SWAY_MEMORY_S: f32 = 15.0;
/// A cell with fewer changed pixels is still.
const CHANGED_PIXELS: u8 = 2;
const CREPT_GREY: u8 = 14;
/// How long a region must be still before it is judged a ghost.
const GHOST_S: f32 = 0.25;

/// For how long each cell has not changed.
pub(super) struct Stillness {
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

    pub fn update(&mut self, cells: &[Cell], step_s: f32) {
        for ((cell, seconds), greys) in cells.iter().zip(&mut self.seconds).zip(&mut self.greys) {
            let crept =
                (0..4).any(|quarter| greys[quarter].abs_diff(cell.greys[quarter]) > CREPT_GREY);
            *seconds += step_s;
            if crept || cell.changed >= CHANGED_PIXELS {
                (*seconds, *greys) = (0.0, cell.greys);
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// Running means of the flow where no track is, in pixels a second. What goes to and fro has
    /// speed without velocity.
    velocity: Xy,
    speed: f32,
}

pub(super) struct Places {
    places: Vec<Place>,
}

impl Places {
    pub fn new(cells: usize) -> Self {
        Self {
            places: vec![Place::default(); cells],
        }
    }

    /// The speed at which a cell goes to and fro, in pixels a second.
    pub fn sway(&self, cell: usize) -> f32 {
        let place = &self.places[cell];
        (place.speed - place.velocity.length()).max(0.0)
    }

    /// Learns from a frame, `watched_s` after the first. Cells that are `tracked` teach no sway.
    pub fn learn(&mut self, field: &Field, tracked: &[bool], watched_s: f32) {
        let rate = settling(field.step_s, SWAY_MEMORY_S.min(watched_s));
        for (index, (place, cell)) in self.places.iter_mut().zip(field.cells).enumerate() {
            let velocity = match tracked[index] || field.still_s[index] > 0.0 {
                true => Xy::default(),
                false => Xy::from(cell.flow()) / field.step_s,
            };
            place.velocity = place.velocity.towards(velocity, rate);
            place.speed += (velocity.length() - place.speed) * rate;
        }
    }

    /// The still regions whose outline is in the background and not in the frame: places that
    /// something has left. `benefit` says how much more surely that must hold for a cell.
    pub fn ghosts(&self, field: &Field, benefit: impl Fn(usize) -> f32) -> Vec<usize> {
        let differs = |cell: &usize| field.cells[*cell].mask != 0;
        let still: Vec<_> = (0..field.cells.len())
            .filter(|cell| differs(cell) && field.still_s[*cell] >= GHOST_S)
            .collect();
        let is_ghost = |region: &Vec<usize>| {
            let (mut in_frame, mut in_background) = (0.0, 0.0);
            for &index in region {
                if field.around(index).any(|cell| field.pixels(cell) < 4.0) {
                    let cell = &field.cells[index];
                    in_frame += f32::from(cell.frame_edges) * benefit(index);
                    in_background += f32::from(cell.background_edges);
                }
            }
            in_background > in_frame
        };
        let regions = field.groups(&still, |_, _| true).into_iter();
        regions.filter(is_ghost).flatten().collect()
    }
}
