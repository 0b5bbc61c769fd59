//! Where in the picture things go to and fro: foliage, water, flags and webs.

use glam::Vec2;

use crate::Rect;
use crate::scene::Scene;
use crate::stats::{blend, settling};

#[derive(Clone, Copy, Default)]
struct Place {
    /// Running means of the flow, in pixels a second. What sways has speed without velocity, and
    /// one-way traffic has both.
    velocity: Vec2,
    speed: f32,
    /// The long mean of the difference.
    sway: f32,
}

/// A place that is slower than this, in pixels a second, is set to rest and costs no more time.
const AT_REST: f32 = 0.001;

pub(crate) struct SwayMap {
    places: Vec<Place>,
    watched_s: f32,
}

impl SwayMap {
    pub fn new(cells: usize) -> Self {
        Self {
            places: vec![Place::default(); cells],
            watched_s: 0.0,
        }
    }

    /// The mean speed of the sway under `rect`, in pixels a second.
    pub fn under(&self, scene: &Scene, rect: Rect) -> f32 {
        let sways = scene.grid.within(rect).map(|cell| self.places[cell].sway);
        let (sum, cells) = sways.fold((0.0, 0.0), |(sum, cells), sway| (sum + sway, cells + 1.0));
        sum / f32::max(cells, 1.0)
    }

    /// Whether a cell sways, and now moves no faster than it usually does.
    pub fn explains(&self, scene: &Scene, cell: usize) -> bool {
        let (sway, params) = (self.places[cell].sway, scene.params);
        sway > scene.pixels(params.swaying_speed)
            && scene.velocity(cell).length() < params.sway_speed_margin * sway
    }

    /// Cells `under_objects` teach nothing: sway belongs to the place, not to who comes there.
    pub fn learn(&mut self, scene: &Scene, under_objects: &[bool]) {
        self.watched_s += scene.step_s;
        let slow_rate = settling(scene.step_s, scene.params.sway_memory_s.min(self.watched_s));
        let rate = settling(scene.step_s, scene.params.swing_s);
        for (cell, place) in self.places.iter_mut().enumerate() {
            let is_quiet = scene.still_s[cell] > 0.0 || under_objects[cell];
            if is_quiet && place.speed + place.sway < AT_REST {
                continue;
            }
            let velocity = if is_quiet {
                Vec2::ZERO
            } else {
                scene.velocity(cell)
            };
            place.velocity = place.velocity.lerp(velocity, rate);
            blend(&mut place.speed, velocity.length(), rate);
            blend(
                &mut place.sway,
                place.speed - place.velocity.length(),
                slow_rate,
            );
            if place.speed < AT_REST {
                (place.velocity, place.speed) = (Vec2::ZERO, 0.0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Sketch;

    #[test]
    fn to_and_fro_is_sway_and_one_way_traffic_is_none() {
        let place = Rect::new(40.0, 40.0, 16.0, 16.0);
        let sway_after = |speed: fn(usize) -> f32, under_objects: bool| {
            let (mut sway, empty) = (SwayMap::new(Sketch::new().grid.len()), Sketch::new());
            for frame in 0..60 {
                let sketch = Sketch::new().body(place, 60, [speed(frame), 0.0]);
                sway.learn(&sketch.scene(), &vec![under_objects; sketch.grid.len()]);
            }
            sway.under(&empty.scene(), place)
        };
        let to_and_fro = |frame| if frame % 10 < 5 { 20.0 } else { -20.0 };
        assert!(sway_after(to_and_fro, false) > 10.0);
        assert_eq!(sway_after(to_and_fro, true), 0.0);
        assert!(sway_after(|frame| if frame % 10 < 5 { 60.0 } else { 0.0 }, false) < 0.01);
    }
}
