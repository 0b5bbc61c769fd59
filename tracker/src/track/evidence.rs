//! What a track's history says about it.

use super::run::Run;
use crate::detection::{Detection, Surface};
use crate::scene::Scene;
use crate::stats::{blend, smoothing};
use crate::{Params, Rect};

#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    pub first: Rect,
    pub latest: Rect,
    pub run: Run,
    /// The longest run from which it has turned back, in pixels.
    pub swing: f32,
    /// The furthest that it has been from where it was first seen, or has grown by, in pixels.
    pub reach: f32,
    /// The most pixels that it has had, and the largest share of them that it has lost again.
    most_pixels: f32,
    pub dwindling: f32,
    /// Whether it came out from behind a track of its size, and so did not appear from nowhere.
    pub was_hidden: bool,
    /// Whether it appeared on a proven background, and so was not there from the start.
    pub is_new: bool,
    /// How far back its path is its own, and has not been reported as another track's.
    look_back_s: f32,
    /// The frames in which it was seen.
    pub hits: u32,
    /// The growth that the flow implies.
    pub expansion: f32,
    /// Running means.
    pub surface: Surface,
    pub surroundings: Surroundings,
}

/// What goes on around a tentative track.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Surroundings {
    /// The speed at which things sway there, in pixels a second.
    pub sway: f32,
    /// The share of the cells there that show something else, and no confirmed track.
    pub clutter: f32,
    /// The share of its own cells that border on light or shadow.
    pub light: f32,
}

impl Evidence {
    pub fn new(detection: &Detection, params: &Params) -> Self {
        Self {
            first: detection.rect,
            latest: detection.rect,
            run: Run::new(detection.rect),
            swing: 0.0,
            reach: 0.0,
            most_pixels: detection.surface.pixels,
            dwindling: 0.0,
            was_hidden: false,
            is_new: detection.is_proven,
            look_back_s: params.look_back_s,
            hits: 1,
            expansion: 0.0,
            surface: detection.surface,
            surroundings: Surroundings::default(),
        }
    }

    /// Takes over the past of a track that this was split from, and its run if it `goes_along`.
    pub fn inherit(&mut self, whole: &Self, goes_along: bool, was_reported: bool, params: &Params) {
        (self.swing, self.surroundings) = (whole.swing, whole.surroundings);
        if goes_along && whole.is_solid(params) && self.is_solid(params) {
            self.run = whole.run.handed_to(self.latest);
        }
        if was_reported {
            self.look_back_s = 0.0;
        }
    }

    /// Its box where its present run began, or where it was a short while ago if that is later.
    pub fn origin(&self) -> Rect {
        let share = (self.look_back_s / self.run.duration_s.max(f32::EPSILON)).min(1.0);
        self.latest.moved(self.run.moved() * -share)
    }

    /// Whether it fills its box, as foliage does not.
    pub fn is_solid(&self, params: &Params) -> bool {
        self.surface.fill > params.solid_fill
    }

    /// Whether it is solid, and thicker than any leaf, drop or insect.
    pub fn is_body(&self, scene: &Scene) -> bool {
        self.is_solid(scene.params) && self.thickness() > scene.pixels(scene.params.body_thickness)
    }

    /// Whether the background shows through most of it.
    pub fn is_light(&self) -> bool {
        self.surface.showing > self.surface.novel
    }

    /// Whether next to nothing is left of it but loose or idle bits, as when a track stays in a bush.
    pub fn has_dissolved(&self, params: &Params, resting_s: f32) -> bool {
        let share = self.surface.pixels / self.most_pixels;
        share < params.dissolved_share
            && (!self.is_solid(params)
                || resting_s > params.stationary_s && share < params.dissolved_share / 3.0)
    }

    /// Its mean width across its longer side, in pixels.
    pub fn thickness(&self) -> f32 {
        let pixels = self
            .surface
            .pixels
            .min(self.surface.fill * self.latest.area());
        pixels / self.latest.size().max_element().max(1.0)
    }

    /// How fast running means follow the latest frame.
    fn rate(&self, scene: &Scene) -> f32 {
        smoothing(scene.step_s, scene.params.appearance_s).max(1.0 / self.hits as f32)
    }

    /// Takes in a detection, after which the track's box is `rect`.
    pub fn record(&mut self, scene: &Scene, detection: &Detection, rect: Rect) {
        let (params, step_s, seen) = (scene.params, scene.step_s, detection.surface);
        self.latest = rect;
        self.look_back_s = (self.look_back_s + step_s).min(params.look_back_s);
        self.hits = self.hits.saturating_add(1);
        let is_calm = self.surroundings.sway < scene.pixels(params.swaying_speed / 2.0);
        let swing = self
            .run
            .extend(scene, rect, detection.flow * step_s, is_calm);
        self.swing = swing.max(self.swing * (1.0 - smoothing(step_s, params.background_s)));
        self.expansion += detection.expansion * step_s;
        self.reach = self.reach.max(scene.grid.travel(self.first, rect).length());
        self.reach = self.reach.max(rect.side() - self.first.side());
        self.most_pixels = self.most_pixels.max(seen.pixels);
        self.dwindling = self.dwindling.max(1.0 - seen.pixels / self.most_pixels);
        let (rate, mean) = (self.rate(scene), &mut self.surface);
        blend(&mut mean.pixels, seen.pixels, rate);
        blend(&mut mean.fill, seen.fill, rate);
        blend(&mut mean.novel, seen.novel, rate);
        blend(&mut mean.showing, seen.showing, rate);
        blend(&mut mean.brightness, seen.brightness, rate);
    }

    pub fn record_surroundings(&mut self, scene: &Scene, now: Surroundings) {
        let (rate, mean) = (self.rate(scene), &mut self.surroundings);
        blend(&mut mean.sway, now.sway, rate);
        blend(&mut mean.clutter, now.clutter, rate);
        blend(&mut mean.light, now.light, rate);
    }
}
