//! Where in the picture things go to and fro: foliage, water, flags and webs.

use glam::Vec2;

use crate::Rect;
use crate::scene::Scene;
use crate::stats::{blend, smoothing};

#[derive(Clone, Copy, Default)]
struct Place {
    /// The running mean of the flow, in pixels a second, and by how much that of its speed is
    /// greater. What sways has speed without velocity, and one-way traffic has both.
    velocity: Vec2,
    spare_speed: f32,
    /// The long mean of that.
    sway: f32,
}

/// A place that is slower than this, in pixels a second, is set to rest and costs no more time.
const AT_REST: f32 = 0.002;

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
        sways.clone().sum::<f32>() / sways.count().max(1) as f32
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
        let slow_rate = smoothing(scene.step_s, scene.params.memory_s.min(self.watched_s));
        let rate = smoothing(scene.step_s, scene.params.swing_s);
        for (cell, place) in self.places.iter_mut().enumerate() {
            // Longer strides than the flow can follow are no sway, and their flow is noise.
            let is_followed = || {
                scene.cells[cell].flow_px().length() < scene.pixels(scene.params.flow_reach) * 0.75
            };
            if scene.still_s[cell] == 0.0 && !under_objects[cell] && is_followed() {
                let velocity = scene.velocity(cell);
                let speed = place.velocity.length() + place.spare_speed;
                place.velocity = place.velocity.lerp(velocity, rate);
                place.spare_speed =
                    speed + (velocity.length() - speed) * rate - place.velocity.length();
            } else if place.velocity.length_squared() + place.sway > AT_REST {
                place.velocity *= 1.0 - rate;
                place.spare_speed *= 1.0 - rate;
            } else {
                *place = Place::default();
                continue;
            }
            blend(&mut place.sway, place.spare_speed, slow_rate);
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
