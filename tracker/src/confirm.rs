//! Confirms the tentative tracks that have really travelled.

use glam::Vec2;

use crate::foreground::{SwayMap, Weather};
use crate::scene::Scene;
use crate::score::{self, TrackCues};
use crate::size_model::SizeModel;
use crate::stats::common_step;
use crate::track::{Surroundings, Track};
use crate::{Mode, Reason};

/// Less sway or clutter than this share of the usual is none, and must not count without bound.
const CALM: f32 = 0.02;

/// Tells each track what goes on around it. `lit` marks the cells of light and shadow.
pub(crate) fn survey(scene: &Scene, tracks: &mut [Track], sway: &SwayMap, lit: &[bool]) {
    let params = scene.params;
    let mut is_explained = vec![false; scene.grid.len()];
    let is_body = |track: &Track| track.id.is_some() || track.evidence.is_body(scene);
    for track in tracks.iter().filter(|track| is_body(track)) {
        track
            .patches
            .iter()
            .for_each(|patch| is_explained[patch.cell] = true);
    }
    for track in tracks
        .iter_mut()
        .filter(|track| (track.id.is_none() || is_sampled(scene, track)) && track.unseen_s == 0.0)
    {
        let around = track
            .rect()
            .grown(Vec2::splat(scene.pixels(params.body_thickness)));
        track
            .patches
            .iter()
            .for_each(|patch| is_explained[patch.cell] = true);
        let others = scene
            .grid
            .within(around)
            .filter(|&cell| !is_explained[cell]);
        let is_busy =
            |&cell: &usize| scene.masks[cell] != 0 && scene.still_s[cell] < params.still_s;
        let clutter = others.clone().filter(is_busy).count() as f32 / (1 + others.count()) as f32;
        track
            .patches
            .iter()
            .for_each(|patch| is_explained[patch.cell] = is_body(track));
        let now = Surroundings {
            sway: sway.under(scene, around),
            clutter,
            light: share_by_light(scene, track, lit),
        };
        track.evidence.record_surroundings(scene, now);
    }
}

/// The share of a track's cells that border on light or shadow; 1 if it is an island in them.
fn share_by_light(scene: &Scene, track: &Track, lit: &[bool]) -> f32 {
    let (mut by_light, mut by_background) = (0.0, 0.0);
    for patch in &track.patches {
        by_light += f32::from(scene.grid.around(patch.cell).any(|cell| lit[cell]));
        by_background += f32::from(
            scene
                .grid
                .beside(patch.cell)
                .iter()
                .any(|&cell| scene.masks[cell] == 0),
        );
    }
    match by_light > scene.params.island_share * (by_light + by_background) {
        true => 1.0,
        false => by_light / track.patches.len().max(1) as f32,
    }
}

/// Confirmed tracks go on giving samples for a while, or a fit could only make confirmation earlier.
fn is_sampled(scene: &Scene, track: &Track) -> bool {
    scene.samples.is_some() && track.age_s < scene.params.sure_s
}

/// Scores a track, and says why it is not to be confirmed, if it is not.
pub(crate) fn rejection(
    scene: &Scene,
    track: &mut Track,
    sizes: &SizeModel,
    weather: &Weather,
) -> Option<Reason> {
    let (params, evidence) = (scene.params, &track.evidence);
    if track.id.is_some() && !is_sampled(scene, track) {
        return None;
    }
    if track.is_detector_led(params) {
        let is_object = track.recognition.is_confident(params)
            && (scene.settings.mode == Mode::Upstream || track.recognition.has_moved);
        return (!is_object).then_some(Reason::New);
    }
    if track.unseen_s > 0.0 {
        return Some(Reason::New);
    }
    if evidence.latest.area() < scene.least_area() {
        return Some(Reason::Small);
    }
    if weather.may_explain(
        evidence.surface.pixels,
        evidence.surface.brightness,
        params.clump_particles,
    ) {
        return Some(Reason::Weather);
    }
    // One frame shows no path, and what lies by another track may be a part of it.
    if evidence.hits < 2 || track.apart_s < params.glimpse_s {
        return Some(Reason::New);
    }
    let cues = cues(scene, track, sizes);
    scene.sample([evidence.first, evidence.latest], &cues);
    let (score, reason) = score::is_object(&cues);
    track.score = score * cues.progress.min(0.0).exp();
    // The flow of a passer-by spills onto the ghost behind it, in which nothing changes.
    let has_travelled = cues.progress >= 0.0 && track.rest.frozen_s == 0.0;
    if score < params.confirm_score && reason != Reason::New {
        Some(reason)
    } else if !has_travelled && track.age_s > params.stationary_s {
        Some(Reason::Still)
    } else {
        (!has_travelled || score < params.confirm_score).then_some(Reason::New)
    }
}

fn cues(scene: &Scene, track: &Track, sizes: &SizeModel) -> TrackCues {
    let (params, evidence, strictness) = (scene.params, &track.evidence, scene.settings.strictness);
    let (run, surface, around) = (&evidence.run, evidence.surface, evidence.surroundings);
    let (rect, unit) = (evidence.latest, scene.grid.unit);
    let travel = (run.distance(scene).max(0.0) + params.jitter_px) / strictness;
    let growth = (rect.size() / evidence.first.size()).map(f32::ln) / strictness;
    let growth = common_step(growth.x, growth.y);
    let heading = run.moved().normalize_or_zero().abs();
    // A walker is tall across their way, and nothing that comes down the picture is as flat.
    let aspect = (rect.size().x / rect.size().y).ln();
    let broadside = heading.x.powi(4) * (1.5 * params.walker_aspect.ln() - aspect).max(0.0)
        + heading.y.powi(4) * (aspect + params.walker_aspect.ln() / 2.0).max(0.0);
    let sweep = run.sweep(scene) / strictness;
    // An object that comes straight at the camera only grows, which one that comes together
    // from its parts does at first too.
    let steady_growth =
        f32::from(run.steady_s > params.stationary_s) * (growth.abs() - evidence.dwindling);
    let approach = 2.0 * steady_growth * rect.side();
    let body = scene.pixels(params.body_thickness);
    let least = (params.least_travel * rect.side()).clamp(body / 4.0, body);
    // It must go further than it has swung, unless it is too thick for a branch.
    let swing = evidence.swing.min(scene.pixels(params.widest_swing));
    let least = least + swing * f32::from(!evidence.is_body(scene));
    // The thicker and the more solid it is, the less the foliage around it matters.
    let mass = 1.0 + f32::from(evidence.is_solid(params)) * (evidence.thickness() / body).powi(2);
    let speed = run.moved().length() / (run.duration_s + scene.step_s);
    TrackCues {
        progress: (travel.max(approach + params.jitter_px).max(sweep / 2.0)
            / (least + params.jitter_px))
            .ln(),
        travel: (travel / unit).ln(),
        beyond_swing: (travel / scene.pixels(params.widest_swing)).ln().max(0.0),
        sweep: (sweep / body).ln_1p(),
        growth: steady_growth.clamp(0.0, 0.3),
        expansion: common_step(growth, evidence.expansion / params.shown_flow)
            .abs()
            .min(0.5),
        duration: (run.duration_s + params.glimpse_s).ln(),
        steadiness: (run.steady_s + params.glimpse_s).ln().min(1.0),
        hits: 1.0 - (evidence.hits as f32).recip(),
        speed: (speed / unit).min(1.0),
        thickness: ((evidence.thickness() + 1.0) / unit).ln(),
        fill: surface.fill,
        extent: rect.area() / scene.grid.picture.area(),
        broadside: f32::from(!scene.grid.is_cut_off(rect)) * broadside,
        swing: (evidence.swing / travel).ln_1p() / mass,
        sway: (around.sway.max(0.0) / scene.pixels(params.swaying_speed) / mass + CALM).ln(),
        sway_share: (around.sway / (speed + scene.pixels(params.swaying_speed)))
            .clamp(0.0, 1.0)
            .sqrt(),
        clutter: (around.clutter / mass + CALM).ln(),
        by_light: around.light,
        showing: surface.showing / (surface.showing + surface.novel + 1.0),
        outline: (surface.novel / surface.pixels.max(1.0).sqrt())
            .ln_1p()
            .min(1.2),
        is_new: f32::from(evidence.is_new),
        has_entered: f32::from(run.has_entered(scene) && evidence.is_new || evidence.was_hidden),
        is_usual: f32::from(sizes.fits(rect, params)),
    }
}
