//! Whether a track stands still.

use crate::Rect;
use crate::scene::Scene;
use crate::stats::common_step;

#[derive(Clone, Debug)]
pub(crate) struct Rest {
    /// Where, and for how long, it has stayed.
    place: Rect,
    pub resting_s: f32,
    is_stationary: bool,
    /// For how long nothing in it has changed: not even an arm has moved.
    pub frozen_s: f32,
    /// Its pixels when it last changed, and when it last left a place.
    frozen_pixels: f32,
    pub travelling_pixels: f32,
}

impl Rest {
    pub fn new(place: Rect) -> Self {
        Self {
            place,
            resting_s: 0.0,
            is_stationary: false,
            frozen_s: 0.0,
            frozen_pixels: 0.0,
            travelling_pixels: 0.0,
        }
    }

    /// The box that it arrived with, while it is stationary.
    pub fn stationary_box(&self) -> Option<Rect> {
        self.is_stationary.then_some(self.place)
    }

    /// Takes in its box, its pixels, and the share of them that is `changing`.
    pub fn record(&mut self, scene: &Scene, rect: Rect, pixels: f32, changing: f32) {
        let params = scene.params;
        self.frozen_s += scene.step_s;
        if changing >= params.stirring_share
            || pixels > (1.0 + params.stirring_share) * self.frozen_pixels
        {
            (self.frozen_s, self.frozen_pixels) = (0.0, pixels);
        }

        // An arm moves one edge. A step moves two, or changes width and height alike.
        let lengths = self.place.size() + params.jitter_px / params.resting_reach;
        let way = (scene.grid.travel(self.place, rect) / lengths).length();
        let growth = (rect.size() - self.place.size()) / lengths;
        let grown = common_step(growth.x, growth.y).abs();
        let reach = if self.is_stationary {
            2.0 * params.resting_reach
        } else {
            params.resting_reach
        };
        self.resting_s += scene.step_s;
        if way.max(grown).max(growth.y) > reach {
            if way > grown {
                self.travelling_pixels = pixels;
            }
            (self.place, self.resting_s, self.is_stationary) = (rect, 0.0, false);
        } else if !self.is_stationary && self.resting_s >= params.stationary_s {
            (self.place, self.is_stationary) = (rect, true);
        }
    }
}
