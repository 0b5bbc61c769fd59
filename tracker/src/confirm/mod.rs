//! Confirms the tentative tracks that have really travelled.

mod verdict;

pub(crate) use verdict::bulk;

use glam::Vec2;

use crate::foreground::{SwayMap, Weather};
use crate::scene::Scene;
use crate::size_model::SizeModel;
use crate::track::{Surroundings, Track};
use crate::{Reason, Rect, Source};

/// Tells each track what goes on around it. `lit` marks the cells of light and shadow.
pub(crate) fn survey(scene: &Scene, tracks: &mut [Track], sway: &SwayMap, lit: &[bool]) {
    let params = scene.params;
    let mut is_explained = vec![false; scene.grid.len()];
    let is_body =
        |track: &Track| track.id.is_some() || bulk(scene, &track.evidence) > params.clutter_bulk;
    for track in tracks.iter_mut().filter(|track| is_body(track)) {
        track
            .patches
            .iter()
            .for_each(|patch| is_explained[patch.cell] = true);
        track.in_sway = track.id.is_some()
            && sway.under(scene, track.rect()) > scene.pixels(params.restless_speed);
    }
    for track in tracks
        .iter_mut()
        .filter(|track| track.id.is_none() && track.unseen_s == 0.0)
    {
        let around = track
            .rect()
            .grown(Vec2::splat(scene.pixels(params.surroundings)));
        track
            .patches
            .iter()
            .for_each(|patch| is_explained[patch.cell] = true);
        let others = scene
            .grid
            .within(around)
            .filter(|&cell| !is_explained[cell]);
        let is_busy =
            |&cell: &usize| scene.masks[cell] != 0 && scene.still_s[cell] < params.clutter_s;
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

/// Why the tentative `track` is not confirmed, if it is not. `confirmed` are the other tracks' boxes.
pub(crate) fn objection(
    scene: &Scene,
    track: &Track,
    confirmed: &[Rect],
    sizes: &SizeModel,
    weather: &Weather,
) -> Option<Reason> {
    if track.is_detector_led(scene.params) {
        let is_object = track.recognition.is_confident(scene.params)
            && (scene.settings.source == Source::Upstream || track.recognition.has_moved);
        return (!is_object).then_some(Reason::New);
    }
    let is_usual = sizes.fits(track.rect(), scene.params);
    let is_piece = !is_usual
        && confirmed
            .iter()
            .any(|&whole| is_piece_of(scene, track.rect(), whole));
    if track.unseen_s > 0.0
        || track.merging_s > 0.0
        || is_piece
        || track.evidence.was_split && track.age_s < scene.params.split_s
    {
        return Some(Reason::New);
    }
    verdict::objection(scene, track, is_usual, weather)
}

/// Whether a track is confirmed, or is a body that has set out in the open.
pub(crate) fn is_object(scene: &Scene, track: &Track) -> bool {
    let (params, evidence) = (scene.params, &track.evidence);
    track.id.is_some()
        || evidence.reach > params.least_reach * track.rect().side()
            && bulk(scene, evidence)
                > if evidence.is_new {
                    params.thin_bulk
                } else {
                    params.sample_bulk
                }
            && evidence.surroundings.sway < scene.pixels(params.entrance_calm_speed)
            && evidence.surroundings.clutter < params.sample_clutter
}

/// Whether `piece` lies on, above or below `whole` and is too small to be its peer; or the two are
/// too slim to be two.
fn is_piece_of(scene: &Scene, piece: Rect, whole: Rect) -> bool {
    let (params, size, gap) = (scene.params, piece.size(), piece.gap(whole));
    let both = piece.union(whole).size();
    let is_stacked = -2.0 * gap.x > size.x && gap.y < params.piece_gap * whole.size().y;
    is_stacked && size.y < params.peer_height * whole.size().y
        || gap.y < 0.0 && both.x < params.piece_width * both.y
}
