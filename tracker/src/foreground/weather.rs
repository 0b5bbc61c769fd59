//! Snow and rain: many small, bright, fleeting blobs all over the picture.

use super::blob::Blob;
use crate::patch::{Patch, brightness};
use crate::scene::Scene;
use crate::stats::{blend, quantile, smoothing};
use crate::{Reason, Rect};

/// The picture is judged in this many tiles each way.
const TILES: usize = 4;

pub(crate) struct Weather {
    /// For how long each cell has been foreground, before this frame.
    occupied_s: Vec<f32>,
    /// Seconds since each tile had a particle.
    clear_s: [f32; TILES * TILES],
    /// The running mean of a frame's particles.
    count: f32,
    /// The pixels of a large particle.
    pixels: f32,
    /// For how much longer it is taken to snow or rain.
    lasts_s: f32,
}

impl Weather {
    pub fn new(cells: usize) -> Self {
        Self {
            occupied_s: vec![0.0; cells],
            clear_s: [f32::INFINITY; TILES * TILES],
            count: 0.0,
            pixels: 0.0,
            lasts_s: 0.0,
        }
    }

    pub fn is_falling(&self) -> bool {
        self.lasts_s > 0.0
    }

    /// Whether something of this many pixels, and this `brightness` against the background, may be
    /// `particles` of them in a clump.
    pub fn may_explain(&self, pixels: f32, brightness: f32, particles: f32) -> bool {
        self.is_falling() && brightness > 0.0 && pixels <= particles * self.pixels
    }

    /// Learns from a frame's blobs, and takes the particles out of them. `tracked` says where a
    /// confirmed track is expected.
    pub fn remove_particles(
        &mut self,
        scene: &Scene,
        blobs: &mut Vec<Blob>,
        tracked: &[bool],
    ) -> Vec<(Rect, Reason)> {
        self.learn(scene, blobs, tracked);
        let particles = blobs.extract_if(.., |blob| {
            let is_tracked = || blob.patches.iter().all(|patch| tracked[patch.cell]);
            self.may_explain(
                blob.pixels,
                brightness(scene, &blob.patches),
                scene.params.particle_margin,
            ) && (self.is_fleeting(scene, blob) || !is_tracked())
        });
        let large = particles.filter(|blob| blob.rect.area() >= scene.least_area());
        let rejected = large.map(|blob| (blob.rect, Reason::Weather)).collect();
        for (occupied_s, &mask) in self.occupied_s.iter_mut().zip(scene.masks) {
            *occupied_s = if mask == 0 {
                0.0
            } else {
                *occupied_s + scene.step_s
            };
        }
        rejected
    }

    fn is_fleeting(&self, scene: &Scene, blob: &Blob) -> bool {
        let is_new = |patch: &Patch| self.occupied_s[patch.cell] < scene.params.particle_s;
        blob.patches.iter().all(is_new)
    }

    fn learn(&mut self, scene: &Scene, blobs: &[Blob], tracked: &[bool]) {
        let (params, width) = (scene.params, scene.pixels(scene.params.body_thickness));
        let is_slight = |blob: &Blob| blob.pixels < width * blob.rect.size().y.min(width);
        // The fragments around a body are fleeting too.
        let bodies = Vec::from_iter(
            blobs
                .iter()
                .filter(|blob| !is_slight(blob))
                .map(|blob| blob.rect),
        );
        let particles = Vec::from_iter(blobs.iter().filter(|blob| {
            let size = blob.rect.size();
            is_slight(blob)
                && size.x < params.particle_aspect * size.y
                && self.is_fleeting(scene, blob)
                && brightness(scene, &blob.patches) > 0.0
                && !blob.patches.iter().any(|patch| tracked[patch.cell])
                && bodies
                    .iter()
                    .all(|body| body.gap(blob.rect).max_element() > width)
        }));
        self.clear_s
            .iter_mut()
            .for_each(|clear_s| *clear_s += scene.step_s);
        for blob in &particles {
            let tile = blob.rect.centre() / scene.grid.picture.size() * TILES as f32;
            let [x, y] = tile.to_array().map(|at| (at as usize).min(TILES - 1));
            self.clear_s[y * TILES + x] = 0.0;
        }
        let rate = smoothing(scene.step_s, params.weather_s);
        blend(&mut self.count, particles.len() as f32, rate);
        let sizes = particles.iter().map(|blob| blob.pixels);
        if let Some(large) = quantile(sizes, params.large_particle_quantile) {
            // Each frame has a say by its number of particles.
            let weight = rate * particles.len() as f32 / self.count;
            blend(&mut self.pixels, large, weight.min(1.0));
        }
        let busy = self
            .clear_s
            .iter()
            .filter(|&&clear_s| clear_s < params.weather_s);
        let is_falling = self.count >= params.weather_particles
            && busy.count() as f32 >= params.weather_spread * self.clear_s.len() as f32;
        self.lasts_s = if is_falling {
            params.weather_hold_s
        } else {
            self.lasts_s - scene.step_s
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Sketch, walker};

    /// The blobs that are left of a walker and `count` small things over `width` pixels.
    fn blobs_left(count: usize, width: usize, grey: u8) -> usize {
        let mut weather = Weather::new(Sketch::new().grid.len());
        let frames = (0..8).map(|frame| {
            let small = |index: usize| {
                Rect::new(
                    (index * 56 % width) as f32,
                    ((index * 88 + frame * 12) % 232) as f32,
                    4.0,
                    4.0,
                )
            };
            let sketch = (0..count).fold(Sketch::new(), |sketch, index| {
                sketch.body(small(index), grey, [0.0, 120.0])
            });
            let sketch = sketch.body(walker(300.0, 200.0), 250, [9.0, 0.0]);
            let mut blobs = sketch.blobs();
            weather.remove_particles(&sketch.scene(), &mut blobs, &vec![false; sketch.grid.len()]);
            blobs.len()
        });
        Vec::from_iter(frames)[7]
    }

    #[test]
    fn only_many_bright_things_all_over_the_picture_are_weather() {
        assert_eq!(blobs_left(20, 272, 250), 1);
        assert_eq!(blobs_left(3, 272, 250), 4);
        assert_eq!(blobs_left(20, 72, 250), 21);
        assert_eq!(blobs_left(20, 272, 20), 21);
    }
}
