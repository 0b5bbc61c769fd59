//! What is known about each cell of the scene: whether it sways, and for how long it has been still.

use super::field::Field;
use super::geometry::{Xy, settling};

/// Seconds over which swaying is remembered.
const SWAY_MEMORY_S: f32 = 15.0;
/// A cell with fewer changed pixels is still.
const CHANGED_PIXELS: u8 = 2;
/// How long a region must be still before it is judged a ghost.
const GHOST_S: f32 = 0.25;

#[derive(Clone, Copy, Default)]
struct Place {
    /// Running means of the flow where no track is, in pixels a second. What goes to and fro has
    /// speed without velocity.
    velocity: Xy,
    speed: f32,
    still_s: f32,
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

    pub fn still_s(&self, cell: usize) -> f32 {
        self.places[cell].still_s
    }

    /// Learns from a frame, `watched_s` after the first. Cells that are `tracked` teach no sway.
    pub fn learn(&mut self, field: &Field, tracked: &[bool], watched_s: f32) {
        let rate = settling(field.step_s, SWAY_MEMORY_S.min(watched_s));
        for ((place, cell), &tracked) in self.places.iter_mut().zip(field.cells).zip(tracked) {
            let still = cell.changed < CHANGED_PIXELS;
            place.still_s = if still {
                place.still_s + field.step_s
            } else {
                0.0
            };
            let velocity = match tracked || place.still_s > 0.0 && cell.mask == 0 {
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
            .filter(|cell| differs(cell) && self.still_s(*cell) >= GHOST_S)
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
