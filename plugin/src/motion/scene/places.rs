//! What is known about each cell of the scene: whether it sways, and for how long it has been still.

use flowsentry_kernels::motion::Cell;

use super::field::Field;
use super::geometry::{Xy, settling};

/// A place that sways slower than this, in pictures a second, is calm.
pub(super) const CALM: f32 = 0.002;
/// Seconds over which swaying is remembered.
const SWAY_MEMORY_S: f32 = 15.0;
/// Seconds within which a way there and a way back are one swing, not two passers-by.
const SWING_S: f32 = 1.5;
/// A cell with fewer changed pixels is still.
const CHANGED_PIXELS: u8 = 2;
const CREPT_GREY: u8 = 14;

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
    /// The long mean of the difference.
    sway: f32,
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
        self.places[cell].sway
    }

    /// Learns from a frame, `watched_s` after the first. Cells `under_bodies` teach no sway.
    pub fn learn(&mut self, field: &Field, under_bodies: &[bool], watched_s: f32) {
        let slow_rate = settling(field.step_s, SWAY_MEMORY_S.min(watched_s));
        let rate = settling(field.step_s, SWING_S);
        for (index, (place, cell)) in self.places.iter_mut().zip(field.cells).enumerate() {
            let velocity = match under_bodies[index] || field.still_s[index] > 0.0 {
                true => Xy::default(),
                false => Xy::from(cell.flow()) / field.step_s,
            };
            place.velocity = place.velocity.towards(velocity, rate);
            place.speed += (velocity.length() - place.speed) * rate;
            place.sway += (place.speed - place.velocity.length() - place.sway) * slow_rate;
        }
    }
}
