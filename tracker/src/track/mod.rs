//! One object, followed from frame to frame.

mod evidence;
mod recognition;
mod rest;
mod run;

pub(crate) use evidence::{Evidence, Surroundings};

use glam::Vec2;
use recognition::Recognition;
use rest::Rest;

use crate::appearance::Appearance;
use crate::detection::Detection;
use crate::kalman::{BoxFilter, Edge, Spread};
use crate::patch::Patch;
use crate::scene::Scene;
use crate::size_model::SizeModel;
use crate::stats::{blend, likeness, smoothing};
use crate::{Params, Rect, State, TrackReport};

#[derive(Clone, Debug)]
pub(crate) struct Track {
    /// Given on confirmation. Until then the track is tentative.
    pub id: Option<u32>,
    pub filter: BoxFilter,
    pub appearance: Appearance,
    pub evidence: Evidence,
    /// How likely its evidence makes it that it is an object, while it is tentative.
    pub score: f32,
    pub rest: Rest,
    pub recognition: Recognition,
    /// For how long it has waited for its label since it was confirmed; `None` once it is reported.
    pub withheld_s: Option<f32>,
    /// Its box where the travel that confirmed it began.
    pub origin: Option<Rect>,
    pub age_s: f32,
    /// Seconds since it had a detection and since it had a strong one.
    pub unseen_s: f32,
    pub faint_s: f32,
    /// Its centre when it last had a strong detection.
    pub last_seen: Vec2,
    /// For how long it has seemed to be part of another track's object.
    pub merging_s: f32,
    /// For how long it has clearly not, less a wait if it began beside one.
    pub apart_s: f32,
    /// Its foreground in this frame.
    pub patches: Vec<Patch>,
    /// Whether other tracks get into its foreground.
    pub in_crowd: bool,
    /// The share of its box that it usually fills.
    fill: f32,
    /// Running means, which an obstacle does not hold back at once.
    pub mean_velocity: Vec2,
    mean_size: Vec2,
}

impl Track {
    pub fn new(scene: &Scene, detection: Detection) -> Self {
        let (params, rect) = (scene.params, detection.rect);
        let spread = Spread {
            centre: rect.size() * params.gait,
            velocity: Vec2::splat(params.first_speed * rect.side()),
            size: rect.size() * params.young_size_drift,
        };
        Self {
            id: None,
            filter: BoxFilter::new(rect, detection.flow, spread),
            appearance: detection.colours.clone(),
            evidence: Evidence::new(&detection, params),
            score: 0.0,
            rest: Rest::new(rect),
            origin: None,
            age_s: 0.0,
            unseen_s: 0.0,
            faint_s: 0.0,
            last_seen: rect.centre(),
            merging_s: 0.0,
            apart_s: 0.0,
            in_crowd: false,
            fill: detection.surface.fill,
            mean_velocity: detection.flow,
            mean_size: rect.size(),
            patches: detection.patches,
            recognition: Recognition::default(),
            withheld_s: Some(0.0),
        }
    }

    pub fn rect(&self) -> Rect {
        self.filter.rect()
    }

    /// Pixels a second.
    pub fn velocity(&self) -> Vec2 {
        self.filter.velocity()
    }

    /// How many pixels it should have.
    pub fn pixels(&self) -> f32 {
        self.fill * self.rect().area()
    }

    /// The lower foot is the nearer one.
    pub fn is_behind(&self, other: &Self, params: &Params) -> bool {
        let (own, other) = (self.rect(), other.rect());
        other.max.y - own.max.y > params.depth_margin * own.size().y
    }

    /// Whether a detector's boxes say what size it is. The foreground then only moves it.
    pub fn is_detector_led(&self, params: &Params) -> bool {
        self.recognition.is_detected() && self.recognition.undetected_s <= params.detector_memory_s
    }

    /// Whether a detector led it, and does not see it now.
    pub fn is_missed(&self, params: &Params) -> bool {
        self.is_detector_led(params) && self.recognition.is_missing()
    }

    /// Whether a detector has found it in the background, as it does a parked car. The foreground
    /// there is something else.
    pub fn is_scenery(&self) -> bool {
        self.id.is_none() && self.recognition.is_background
    }

    pub fn predict(&mut self, scene: &Scene) {
        let (params, step_s, rect) = (scene.params, scene.step_s, self.rect());
        let side = rect.side();
        let is_young = self.id.is_none() && !self.in_crowd && !self.is_detector_led(params);
        let size_drift = if is_young {
            params.young_size_drift
        } else {
            params.size_drift
        };
        let drift = Spread {
            centre: rect.size() * params.gait,
            velocity: params.acceleration * side
                + params.acceleration_by_speed * self.velocity().abs(),
            size: rect.size() * size_drift,
        };
        self.filter.predict(step_s, drift);
        for timer in [&mut self.age_s, &mut self.unseen_s, &mut self.faint_s] {
            *timer += step_s;
        }
        self.patches.clear();
    }

    /// Takes in a detection of its foreground. `others` are the predicted boxes of the tracks that
    /// it touches, each with whether it is in front.
    pub fn observe(
        &mut self,
        scene: &Scene,
        sizes: &SizeModel,
        detection: Detection,
        others: &[(Rect, bool)],
    ) {
        let params = scene.params;
        let visible = (detection.surface.pixels / self.pixels().max(1.0)).min(1.0);
        self.in_crowd = !others.is_empty();
        self.unseen_s = 0.0;
        if !self.is_detector_led(params) {
            self.correct_box(scene, sizes, &detection, others);
        } else {
            self.correct_place(scene, &detection, others);
        }
        self.correct_flow(scene, detection.flow, visible);
        if visible >= params.strong_score {
            (self.faint_s, self.last_seen) = (0.0, self.rect().centre());
        }
        if !self.in_crowd {
            let rate = smoothing(scene.step_s, params.appearance_s.min(self.age_s)) * visible;
            self.appearance.learn(&detection.colours, rate);
            let fill = detection.surface.pixels / self.rect().area().max(detection.rect.area());
            blend(&mut self.fill, fill.min(1.0), rate);
        }
        self.evidence.record(scene, &detection, self.filter.rect());
        if !self.is_detector_led(params) {
            self.rest.record(
                scene,
                self.filter.rect(),
                detection.surface.pixels,
                detection.changing,
            );
        }
        self.patches = detection.patches;
        // More slowly while the box shrinks, as it does behind an obstacle.
        let whole = (self.rect().size() / self.mean_size).min_element().min(1.0);
        let rate =
            smoothing(scene.step_s, params.appearance_s.min(self.age_s / 2.0)) * whole * whole;
        self.mean_velocity = self.mean_velocity.lerp(self.velocity(), rate);
        self.mean_size = self.mean_size.lerp(self.rect().size(), rate);
    }

    /// For the first frame in which something other than a track hides it. The obstacle has held
    /// its front edge back, so it has seemed to shrink and to slow down.
    pub fn coast(&mut self) {
        let rect = self.rect();
        let hidden = (self.mean_size - rect.size()).max(Vec2::ZERO);
        let centre = rect.centre() + hidden * self.mean_velocity.normalize_or_zero() / 2.0;
        self.filter
            .set_rect(Rect::around(centre, rect.size() + hidden));
        self.filter.set_velocity(self.mean_velocity);
    }

    /// By the edges that are seen.
    fn correct_box(
        &mut self,
        scene: &Scene,
        sizes: &SizeModel,
        detection: &Detection,
        others: &[(Rect, bool)],
    ) {
        let params = scene.params;
        let edges =
            [0, 1].map(|axis| [0, 1].map(|side| self.edge(scene, detection, axis, side, others)));
        self.filter.correct_edges(edges, params.outlier_deviations);
        let was_several = detection.is_split
            && sizes.fits(detection.rect, params)
            && detection.rect.size().x < params.same_height * self.rect().size().x;
        if self.id.is_none() && !self.in_crowd || was_several {
            self.filter.set_rect(detection.rect);
        }
    }

    /// Between a detector's boxes. The less the foreground has their size, the less it counts.
    fn correct_place(&mut self, scene: &Scene, detection: &Detection, others: &[(Rect, bool)]) {
        let (params, size) = (scene.params, self.rect().size());
        let misfit = params.misfit_noise * (detection.rect.size() - size).abs().max_element();
        let edge = |axis, side| match self.edge(scene, detection, axis, side, others) {
            Edge::Seen { at, noise } => Edge::Seen {
                at,
                noise: noise + misfit,
            },
            other => other,
        };
        let edges = [0, 1].map(|axis| [0, 1].map(|side| edge(axis, side)));
        self.filter.correct_edges(edges, params.outlier_deviations);
        if self.in_crowd {
            // It must not grow over its neighbours, though it may come in over the border.
            let [low, high] = scene.grid.borders(detection.rect);
            let size = Vec2::select(low | high, self.rect().size(), size);
            self.filter
                .set_rect(Rect::around(self.rect().centre(), size));
        }
    }

    /// Takes in a detector's box.
    pub fn observe_box(&mut self, scene: &Scene, detection: &Detection, label: Option<&str>) {
        let (params, rect) = (scene.params, detection.rect);
        if !self.is_detector_led(params) {
            self.filter.set_rect(rect);
            self.fill = self.fill.max(params.solid_fill);
        }
        let noise =
            rect.size() * params.sharp_edge_noise / detection.score.max(params.sharp_edge_noise);
        let edges = [0, 1].map(|axis| {
            [rect.min, rect.max].map(|corner| Edge::Seen {
                at: corner[axis],
                noise: noise[axis],
            })
        });
        self.filter.correct_edges(edges, f32::INFINITY);
        (self.unseen_s, self.faint_s, self.last_seen) = (0.0, 0.0, self.rect().centre());
        self.appearance.learn(
            &detection.colours,
            smoothing(params.look_s, params.appearance_s) * detection.score,
        );
        self.recognition.record(scene, rect, detection.score, label);
    }

    /// Takes in the median flow of the share of it that is `visible`.
    pub fn correct_flow(&mut self, scene: &Scene, flow: Vec2, visible: f32) {
        let params = scene.params;
        let stride = self.velocity().length() * scene.step_s / scene.pixels(params.flow_reach);
        let trust = scene.flow_trust(self.rect()) * visible / (1.0 + stride * stride);
        if trust > 0.0 {
            let noise =
                params.flow_noise * self.velocity().length() + params.flow_noise_px / scene.step_s;
            self.filter
                .correct_velocity(flow, noise / trust, params.outlier_deviations);
        }
    }

    /// What the box `seen` says of the low (0) or the high (1) `side` along `axis`.
    fn edge(
        &self,
        scene: &Scene,
        detection: &Detection,
        axis: usize,
        side: usize,
        others: &[(Rect, bool)],
    ) -> Edge {
        let (params, rect, seen) = (scene.params, self.rect(), detection.rect);
        let at = [seen.min, seen.max][side][axis];
        if scene.grid.borders(seen)[side].test(axis) {
            return Edge::Border { at };
        }
        // Head and legs often come apart for a frame or two.
        let is_inside = [at > rect.min.y, at < rect.max.y][side];
        if detection.is_split
            && axis == 1
            && is_inside
            && self.id.is_some()
            && likeness(seen.size().y, rect.size().y) < params.same_height
        {
            return Edge::Hidden;
        }
        // A sliver of the predicted box along this edge.
        let mut rim = rect;
        let place = [rect.min, rect.max][side][axis];
        (rim.min[axis], rim.max[axis]) = (place - 1.0, place + 1.0);
        if others
            .iter()
            .any(|&(other, is_in_front)| is_in_front && rim.share_in(other) > params.strong_score)
        {
            return Edge::Hidden;
        }
        let noise = [params.gait, params.sharp_edge_noise][axis] * rect.size()[axis];
        Edge::Seen {
            at,
            noise: noise + params.flow_noise_px,
        }
    }

    /// Takes over a track that was only a part of the same object.
    pub fn absorb(&mut self, scene: &Scene, part: Self) {
        if self.id.is_none() {
            (self.id, self.withheld_s) = (part.id, part.withheld_s);
        }
        if !self.is_detector_led(scene.params)
            && part.unseen_s == 0.0
            && part.age_s > scene.params.look_s
            && part.evidence.is_solid(scene.params)
            && part.rect().gap(self.rect()).max_element() < scene.params.jitter_px
        {
            self.filter.set_rect(self.rect().union(part.rect()));
        }
        self.patches.extend(part.patches);
    }

    /// `None` while it is tentative or withheld. `shift` leads from the cells to the picture.
    pub fn report(&self, scene: &Scene, shift: Vec2) -> Option<TrackReport> {
        let (state, rect, velocity) = match self.rest.stationary_box() {
            held if self.unseen_s > 0.0 => (
                State::Occluded,
                held.unwrap_or(self.rect()),
                self.velocity(),
            ),
            Some(rect) => (State::Stationary, rect, Vec2::ZERO),
            None => (State::Moving, self.rect(), self.velocity()),
        };
        let in_picture = |rect: Rect| rect.moved(shift).clamped(scene.grid.picture);
        Some(TrackReport {
            id: self.id.filter(|_| self.withheld_s.is_none())?,
            rect: in_picture(rect),
            velocity,
            origin: in_picture(self.origin.unwrap_or(rect)),
            age_s: self.age_s,
            state,
            label: self.recognition.report(scene.params),
        })
    }
}
