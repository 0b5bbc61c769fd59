//! The stages in their order, and what they remember.

use std::cell::RefCell;

use glam::Vec2;

use crate::associate::{associate, correct_claims};
use crate::detector::{self, Schedule};
use crate::feedback::{self, BackgroundHistory, Relighting};
use crate::foreground::{self, Blob, Stillness, SwayMap, Weather};
use crate::grid::Grid;
use crate::scene::Scene;
use crate::segment::Parked;
use crate::size_model::SizeModel;
use crate::stats::smoothing;
use crate::tamper::TamperCheck;
use crate::track::Track;
use crate::{CellFrame, CellUpdate, Feedback, Mode, Params, Reason, Report, Settings, UpstreamBox};
use crate::{confirm, lifecycle, segment};

/// The steps between frames that are believed. After a longer gap, predictions are useless.
const STEP_LIMITS_S: (f32, f32) = (0.001, 2.0);

/// Follows the objects in one camera's frames.
pub struct Tracker {
    params: Params,
    grid: Grid,
    stillness: Stillness,
    tamper: TamperCheck,
    memory: Memory,
    schedule: Schedule,
    last_id: u32,
}

/// What is known of the scene, and is void once the camera has moved.
struct Memory {
    /// The oldest first.
    tracks: Vec<Track>,
    sway: SwayMap,
    weather: Weather,
    sizes: SizeModel,
    parked: Parked,
    background: BackgroundHistory,
    relighting: Relighting,
}

impl Tracker {
    /// For a picture of this width and height. Ids go on from `last_id`.
    pub fn new(picture: [usize; 2], params: Params, last_id: u32) -> Self {
        let grid = Grid::new(picture);
        Self {
            params,
            grid,
            stillness: Stillness::new(grid.len()),
            tamper: TamperCheck::default(),
            memory: Memory::new(grid.len()),
            schedule: Schedule::default(),
            last_id,
        }
    }

    pub(crate) fn params(&self) -> &Params {
        &self.params
    }

    /// The id that was given last.
    pub fn last_id(&self) -> u32 {
        self.last_id
    }

    /// Whether nothing is being followed, not even tentatively.
    pub(crate) fn is_idle(&self) -> bool {
        self.memory.tracks.iter().all(Track::is_scenery)
    }

    /// The view that tampering is judged against, for [`set_view`](Self::set_view).
    pub fn view(&self) -> Option<Vec<u8>> {
        self.tamper.save(&self.grid)
    }

    /// Takes over another tracker's view, so that a camera that was turned in between raises an
    /// alarm. False if it is none, or of a picture of another size.
    pub fn set_view(&mut self, view: &[u8]) -> bool {
        let loaded = TamperCheck::load(view, &self.grid, &self.params);
        loaded.map(|tamper| self.tamper = tamper).is_some()
    }

    /// Takes in the next frame. `None` if its cells are not those of the picture.
    pub fn update(&mut self, frame: &CellFrame, settings: &Settings) -> Option<(Report, Feedback)> {
        if [frame.cells.len(), frame.colours.len()] != [self.grid.len(); 2] {
            return None;
        }
        let step_s = frame.step_s.max(STEP_LIMITS_S.0).min(STEP_LIMITS_S.1);
        let shift = Vec2::from(frame.shift_px.map(|px| px as f32));
        self.stillness.update(frame.cells, step_s, &self.params);
        let samples = RefCell::default();
        let scene = &Scene {
            params: &self.params,
            settings,
            grid: self.grid,
            cells: frame.cells,
            colours: frame.colours,
            masks: &foreground::masks(frame.cells, frame.colours, &self.params),
            still_s: &self.stillness.seconds,
            step_s,
            samples: settings.sample.then_some(&samples),
        };
        let tamper = self.tamper.check(scene, shift.length());
        if tamper.has_moved {
            self.memory = Memory::new(self.grid.len());
        }
        let mut report = Report {
            tamper: tamper.alarm,
            ..Report::default()
        };
        let mut updates = vec![CellUpdate::Learn; self.grid.len()];

        let (memory, is_frozen) = (&mut self.memory, !scene.still_s.contains(&0.0));
        memory.predict(scene, is_frozen);
        let (blobs, lit) = memory.foreground(scene, &mut updates, &mut report);
        let boxes = frame.boxes.filter(|_| settings.mode != Mode::Own);
        self.schedule.advance(step_s, boxes.is_some());
        memory.follow(scene, blobs, boxes, shift);
        // When the light jumps, the flow is noise.
        let is_relit =
            |&cell: &usize| scene.still_s[cell] == 0.0 && (lit[cell] || scene.masks[cell] == 0);
        let relit = (0..lit.len()).filter(is_relit).count() as f32 / lit.len() as f32;
        if memory.relighting.since_s > 0.0 && relit < scene.params.relight_share {
            memory.learn_sway(scene);
        }
        confirm::survey(scene, &mut memory.tracks, &memory.sway, &lit);
        let may_confirm = !self.tamper.is_lost() && !tamper.has_moved;
        memory.judge(
            scene,
            may_confirm.then_some(&mut self.last_id),
            &mut updates,
            &mut report,
        );
        feedback::absorb_abandoned(scene, &mut updates);
        memory.background.learn(
            scene,
            &updates,
            &feedback::cells_under(scene, memory.tracks.iter()),
        );
        memory.learn_sizes(scene);
        self.schedule.release(scene, &mut memory.tracks);
        report.wants_look = self.schedule.wants_look(scene, &memory.tracks);

        report.tracks.extend(
            memory
                .tracks
                .iter()
                .filter_map(|track| track.report(scene, shift)),
        );
        report.samples = samples.take();
        report.tracks.sort_by_key(|track| track.id);
        for (rect, _) in &mut report.rejected {
            *rect = rect.moved(shift).intersection(self.grid.picture);
        }
        // A new background is the mean of what it has seen so far.
        let rate = |time_s: f32| {
            smoothing(
                step_s,
                time_s.min(memory.relighting.since_s + scene.params.glimpse_s),
            )
        };
        let feedback = Feedback {
            updates,
            mean_rate: rate(scene.params.background_s),
            deviation_rate: rate(if is_frozen {
                scene.params.abandoned_s
            } else {
                scene.params.background_s
            }),
            restart: tamper.has_moved,
        };
        // Again, since this frame was compared with the former view's background.
        if tamper.has_moved {
            self.memory = Memory::new(self.grid.len());
        }
        Some((report, feedback))
    }
}

impl Memory {
    fn new(cells: usize) -> Self {
        Self {
            tracks: Vec::new(),
            sway: SwayMap::new(cells),
            weather: Weather::new(cells),
            sizes: SizeModel::default(),
            parked: Parked::default(),
            background: BackgroundHistory::new(cells),
            relighting: Relighting::default(),
        }
    }

    fn predict(&mut self, scene: &Scene, is_frozen: bool) {
        for track in &mut self.tracks {
            if is_frozen && track.unseen_s == 0.0 {
                track.filter.set_velocity(Vec2::ZERO);
            }
            track.predict(scene);
        }
    }

    /// The blobs of objects, and the cells of light and shadow.
    fn foreground(
        &mut self,
        scene: &Scene,
        updates: &mut [CellUpdate],
        report: &mut Report,
    ) -> (Vec<Blob>, Vec<bool>) {
        let confirmed = || self.tracks.iter().filter(|track| track.id.is_some());
        let tracked = feedback::cells_under(scene, confirmed());
        let mut differing =
            Vec::from_iter((0..scene.grid.len()).filter(|&cell| scene.masks[cell] != 0));
        if self.relighting.check(scene, &differing, &tracked) {
            self.tracks
                .retain(|track| track.id.is_some() || track.is_scenery());
            updates.fill(CellUpdate::Replace);
            // Who stands still would become part of the new background, and be lost.
            for rect in self
                .tracks
                .iter()
                .filter_map(|track| track.rest.stationary_box())
            {
                scene
                    .grid
                    .within(rect)
                    .for_each(|cell| updates[cell] = CellUpdate::Hold);
            }
        } else {
            let params = scene.params;
            let has_arrived = |track: &&Track| {
                (track.evidence.reach > params.arrival_reach * track.rect().side()
                    || track.evidence.is_new && scene.grid.is_cut_off(track.evidence.first))
                    && track.rest.frozen_s < params.abandoned_s
            };
            let protected = feedback::cells_under(scene, confirmed().filter(has_arrived));
            for cell in self.background.ghosts(scene, &differing, &tracked) {
                if !(protected[cell] && self.background.is_proven(cell, params)) {
                    updates[cell] = CellUpdate::Replace;
                }
            }
        }
        differing.retain(|&cell| updates[cell] != CellUpdate::Replace);
        let bodies = self.tracks.iter().filter(|track| {
            track.id.is_some()
                && track.evidence.is_body(scene)
                && track.rest.stationary_box().is_none()
        });
        let bodies = Vec::from_iter(bodies.map(|track| track.evidence.latest));
        let mut found = foreground::extract(scene, &differing, &tracked, &bodies, &self.sway);
        report.rejected = found.rejected;
        report.rejected.extend(
            self.weather
                .remove_particles(scene, &mut found.blobs, &tracked),
        );
        (found.blobs, found.lit)
    }

    fn follow(
        &mut self,
        scene: &Scene,
        blobs: Vec<Blob>,
        boxes: Option<&[UpstreamBox]>,
        shift: Vec2,
    ) {
        let tracks = &mut self.tracks;
        let is_proven = |cell: usize| self.background.is_proven(cell, scene.params);
        // Each object drags its ghost along on a background that was made with it.
        let is_relit = self.relighting.since_s < scene.params.proven_s;
        let is_whole = |track: &Track| {
            let [left, right] = scene.grid.borders(track.evidence.latest);
            let is_driving_in =
                (left.x || right.x) && track.evidence.surface.fill > scene.params.vehicle_fill;
            track.is_detector_led(scene.params) || track.id.is_some() && (is_relit || is_driving_in)
        };
        let mut detections = segment::detections(
            scene,
            &self.sizes,
            &self.parked,
            tracks,
            blobs,
            is_proven,
            is_whole,
        );
        correct_claims(scene, tracks, &mut detections);
        let pairs = associate(scene, tracks, &detections);
        lifecycle::observe(scene, &self.sizes, tracks, detections, &pairs);
        if scene.settings.mode != Mode::Own {
            detector::carry(scene, tracks);
        }
        if let Some(boxes) = boxes {
            detector::observe(scene, tracks, boxes, shift);
        }
        tracks.retain(|track| !lifecycle::is_lost(scene, track));
        lifecycle::merge(scene, &self.sizes, tracks);
        self.parked.update(scene, tracks);
    }

    /// Confirms tracks with ids from `last_id`, ends those that have settled, and keeps the others
    /// out of the background.
    fn judge(
        &mut self,
        scene: &Scene,
        mut last_id: Option<&mut u32>,
        updates: &mut [CellUpdate],
        report: &mut Report,
    ) {
        self.tracks.retain_mut(|track| {
            let rejection = confirm::rejection(scene, track, &self.sizes, &self.weather);
            if let (None, None, Some(last_id)) = (track.id, rejection, &mut last_id) {
                **last_id = last_id.checked_add(1).unwrap_or(1);
                track.id = Some(**last_id);
                track.origin.get_or_insert(track.evidence.origin());
            }
            let rejection = track.id.is_none().then(|| rejection.unwrap_or(Reason::New));
            let update = feedback::update_under(scene, track, rejection);
            feedback::apply(scene, track, update, updates);
            let goes_on = update != CellUpdate::Replace;
            if !goes_on
                && track.id.is_some()
                && track.rest.resting_s > scene.settings.max_stationary_s
            {
                self.parked.add(track.rect());
            }
            report.rejected.extend(
                rejection
                    .filter(|_| goes_on && track.unseen_s == 0.0 && !track.is_scenery())
                    .map(|reason| (track.rect(), reason)),
            );
            goes_on
        });
    }

    /// Neither a track teaches sway, nor a solid body that has only just come. But a slight track
    /// that stays within a swing may be a flag, which must not raise one alarm after another.
    fn learn_sway(&mut self, scene: &Scene) {
        let params = scene.params;
        let is_object = |track: &&Track| {
            let evidence = &track.evidence;
            let is_visitor = evidence.is_new
                && evidence.is_solid(params)
                && 2.0 * evidence.thickness() > scene.pixels(params.body_thickness)
                && track.age_s < 2.0 * params.swing_s;
            let is_sure =
                evidence.is_body(scene) || evidence.reach > scene.pixels(params.widest_swing);
            is_visitor || track.id.is_some() && is_sure
        };
        let objects = feedback::cells_under(scene, self.tracks.iter().filter(is_object));
        self.sway.learn(scene, &objects);
    }

    /// Takes a box from each lone, moving track every so often.
    fn learn_sizes(&mut self, scene: &Scene) {
        let params = scene.params;
        for track in &self.tracks {
            let is_due = track.age_s % params.size_sample_s < scene.step_s;
            if is_due
                && (track.id.is_some() || track.score > params.likely_score)
                && track.faint_s == 0.0
                && track.rest.resting_s < params.stationary_s
                && !track.in_crowd
                && !scene.grid.is_cut_off(track.rect())
            {
                self.sizes.learn(track.rect(), params);
            }
        }
    }
}
