//! Whether a tentative track's evidence is enough.

use crate::Reason;
use crate::foreground::Weather;
use crate::scene::Scene;
use crate::track::{Evidence, Surroundings, Track};

/// One step can be chance. Two in line are a path.
const HITS_FOR_A_PATH: u32 = 3;

/// Why a track is not confirmed, if it is not. `is_usual` says that it fits the size model.
pub(super) fn objection(
    scene: &Scene,
    track: &Track,
    is_usual: bool,
    weather: &Weather,
) -> Option<Reason> {
    let (params, evidence, age_s) = (scene.params, &track.evidence, track.age_s);
    let (strictness, surface) = (scene.settings.strictness, evidence.surface);
    let is_expected = is_usual && is_plausible(scene, evidence);
    let distance = distance(scene, evidence, is_expected);
    let own = params.travel_by_size * evidence.latest.side();
    let own = own
        .min(scene.pixels(params.most_travel))
        .max(scene.pixels(params.least_travel));
    let (needed, doubt) = match (strictness * own, doubt(scene, evidence)) {
        (needed, doubt) if is_expected => (
            params.expected_travel * needed,
            params.expected_doubt * doubt,
        ),
        plain => plain,
    };
    let is_path = is_expected && evidence.hits >= HITS_FOR_A_PATH
        || has_lasted(scene, evidence) && is_no_swing(scene, evidence, distance);
    // The flow of a passer-by spills onto the ghost behind it, in which nothing changes.
    let has_travelled = distance >= needed + doubt && is_path && track.rest.frozen_s == 0.0;
    let has_approached = age_s >= params.longest_swing_s
        && bulk(scene, evidence) > params.thin_bulk
        && has_approached(scene, evidence, strictness * (1.0 + doubt / needed));
    if evidence.latest.area() < scene.least_area() {
        Some(Reason::Small)
    } else if weather.may_explain(surface.pixels, surface.brightness, params.clump_particles) {
        Some(Reason::Weather)
    } else if evidence.is_light(params) || evidence.surroundings.light > params.rim_share {
        Some(Reason::Light)
    } else if has_travelled || has_approached {
        None
    } else if doubt > needed {
        Some(Reason::Swaying)
    } else if age_s > params.longest_swing_s && distance < params.still_pace * needed * age_s {
        Some(Reason::Still)
    } else {
        Some(Reason::New)
    }
}

/// Whether nothing but one of the camera's usual objects is likely to have their size here.
fn is_plausible(scene: &Scene, evidence: &Evidence) -> bool {
    let (params, Surroundings { sway, clutter, .. }) = (scene.params, evidence.surroundings);
    let bulk = bulk(scene, evidence);
    let has_swung = evidence.swing > params.travel_by_size * evidence.latest.side();
    (bulk > 1.0 || bulk > params.expected_bulk && !has_swung)
        && sway < scene.pixels(params.expected_sway)
        && clutter < params.expected_clutter
}

/// How far it has travelled, in pixels.
fn distance(scene: &Scene, evidence: &Evidence, is_expected: bool) -> f32 {
    let (params, run) = (scene.params, &evidence.run);
    // Flow cannot follow a large body that is in view for only a few frames.
    let sweeps_in = run.began_at_border(scene)
        && bulk(scene, evidence) > params.entering_bulk
        && run.advance() > scene.pixels(params.entering_travel);
    if sweeps_in {
        run.advance()
    } else if is_expected {
        let by_flow = evidence
            .carried
            .length()
            .min(params.expected_reach * evidence.reach);
        run.distance(scene).max(by_flow)
    } else {
        run.distance(scene)
    }
}

/// Its thickness over that of a sure body: the more, the less likely it is a leaf, a drop or an
/// insect. What is not solid has none.
pub(crate) fn bulk(scene: &Scene, evidence: &Evidence) -> f32 {
    f32::from(evidence.is_solid(scene.params)) * evidence.thickness()
        / scene.pixels(scene.params.body_thickness)
}

/// How much further it must go for what speaks against it, in pixels.
fn doubt(scene: &Scene, evidence: &Evidence) -> f32 {
    let (params, Surroundings { sway, clutter, .. }) = (scene.params, evidence.surroundings);
    let weight = 1.0 + bulk(scene, evidence).powi(2);
    let swing =
        (params.swing_margin * evidence.swing).min(scene.pixels(params.widest_swing)) / weight;
    let restless = (sway / scene.pixels(params.calm_speed)).powi(2).min(1.0);
    let place = scene.pixels(params.clutter_travel * clutter + params.sway_travel * restless)
        / (weight * weight.sqrt());
    let looseness = (1.0 - evidence.surface.fill / params.loose_fill).max(0.0);
    swing.max(params.swing_s * sway)
        + place
        + params.loose_travel * looseness * evidence.latest.side()
}

/// Whether it has been one thing for longer than an insect or a streak of rain is.
fn has_lasted(scene: &Scene, evidence: &Evidence) -> bool {
    let (params, run) = (scene.params, &evidence.run);
    let darts = run.moved().length() > scene.pixels(params.darting_speed) * run.duration_s;
    if bulk(scene, evidence) > 1.0 {
        run.duration_s >= params.body_duration_s
    } else if darts && evidence.thickness() < params.thin_bulk * scene.pixels(params.body_thickness)
    {
        run.steady_s >= params.streak_duration_s
    } else {
        evidence.hits >= HITS_FOR_A_PATH
            && run.duration_s.min(run.steady_s) >= params.least_duration_s
    }
}

/// Whether its run is too wide or too long for half a swing, or came from somewhere.
fn is_no_swing(scene: &Scene, evidence: &Evidence, distance: f32) -> bool {
    let (params, run, bulk) = (scene.params, &evidence.run, bulk(scene, evidence));
    let is_calmer = |speed: f32| bulk > 1.0 || evidence.surroundings.sway < scene.pixels(speed);
    let patience = bulk.min(params.most_bulk).max(1.0).recip();
    // Something slight that was there from the start may be on its first swing, in a place whose
    // sway is not known yet.
    let is_known = evidence.is_new || bulk > 1.0;
    let longest_swing_s = if is_known {
        params.longest_swing_s
    } else {
        params.first_swing_s
    };
    distance >= patience * scene.pixels(params.widest_swing)
        || is_calmer(params.calm_speed) && run.duration_s >= patience * longest_swing_s
        || evidence.surroundings.sway
            < scene.pixels(params.entrance_calm_speed) * (1.0 + bulk * bulk)
            && (run.has_entered(scene) && evidence.is_new || evidence.was_hidden)
}

/// Whether it has grown steadily, or shrunk: it comes straight at the camera, or leaves it.
fn has_approached(scene: &Scene, evidence: &Evidence, strictness: f32) -> bool {
    let params = scene.params;
    let growth = (evidence.latest.size() / evidence.first.size()).map(f32::ln);
    // Flow misses a slow approach, which then must keep its shape and never falter.
    let is_even = growth.min_element() > params.even_growth * growth.max_element();
    if is_even
        && !evidence.has_dwindled
        && growth.min_element() > strictness * params.growth_without_flow
    {
        return true;
    }
    let growth = (growth * evidence.expansion.signum()).min_element();
    let is_steady = evidence.expansion.abs() > params.even_growth * evidence.pulsation;
    is_steady
        && growth.min(evidence.expansion.abs() / params.large_flow_share)
            > strictness * params.growth
}
