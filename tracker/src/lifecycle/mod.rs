//! From pairs of tracks and detections to the tracks' states.
//!
//! A track is born tentative, and is confirmed once it has travelled. A confirmed track is moving,
//! stationary or occluded. It is lost when it stays unseen, and absorbed into the background when
//! it stays where it is.

mod merge;

pub(crate) use merge::merge;

use crate::detection::Detection;
use crate::scene::Scene;
use crate::size_model::SizeModel;
use crate::stats::likeness;
use crate::track::Track;
use crate::{Mode, Rect};

/// Bounds the work in a picture that is all noise.
pub(crate) const MAX_TRACKS: usize = 200;

/// Gives each track the detection of the foreground that `pairs` names, and starts tentative tracks
/// from the others.
pub(crate) fn observe(
    scene: &Scene,
    sizes: &SizeModel,
    tracks: &mut Vec<Track>,
    detections: Vec<Detection>,
    pairs: &[Option<usize>],
) {
    let surroundings = |track: &Track, detection: &Detection| -> Vec<(Rect, bool)> {
        let others = detection.neighbours().iter().map(|&other| &tracks[other]);
        // A tentative track may be a fragment of this one, and hides nothing.
        let others = others.filter(|other| {
            !std::ptr::eq(*other, track)
                && (other.id.is_some() || track.id.is_none() || other.merging_s == 0.0)
        });
        others
            .map(|other| {
                (
                    other.rect(),
                    other.id.is_some() && track.is_behind(other, scene.params),
                )
            })
            .collect()
    };
    let others = Vec::from_iter(tracks.iter().zip(pairs).map(|(track, pair)| {
        pair.map_or(Vec::new(), |index| surroundings(track, &detections[index]))
    }));
    let mut detections = Vec::from_iter(detections.into_iter().map(Some));
    for (index, (pair, others)) in pairs.iter().zip(others).enumerate() {
        match pair.and_then(|pair| detections[pair].take()) {
            // The foreground is that of the others, who hide it from the detector.
            Some(_) if !others.is_empty() && tracks[index].is_missed(scene.params) => (),
            Some(detection) => tracks[index].observe(scene, sizes, detection, &others),
            None => {
                let rect = tracks[index].rect();
                let hides = |other: &Track| {
                    other.id.is_some() && rect.share_in(other.rect()) > scene.params.least_visible
                };
                let is_behind = tracks
                    .iter()
                    .enumerate()
                    .any(|(at, other)| at != index && hides(other));
                let track = &mut tracks[index];
                let is_alone =
                    !is_behind && !track.in_crowd && !track.is_detector_led(scene.params);
                if track.id.is_some() && track.unseen_s == scene.step_s && is_alone {
                    track.coast();
                }
                track.in_crowd = is_behind;
            }
        }
    }
    for detection in detections.into_iter().flatten() {
        if (detection.neighbours().is_empty()
            || detection.is_split && sizes.fits(detection.rect, scene.params))
            && detection.is_moving
            && detection.surface.pixels >= scene.params.least_fill * scene.least_area()
            && scene.settings.mode != Mode::Upstream
            && tracks.len() < MAX_TRACKS
        {
            let parent = detection.claimant().map(|parent| &tracks[parent]);
            let mut track = Track::new(scene, detection);
            if let Some(parent) = parent {
                let is_peer = likeness(track.rect().size().y, parent.rect().size().y)
                    > scene.params.peer_height;
                let goes_along = track.velocity().dot(parent.velocity()) > 0.0;
                track.evidence.inherit(
                    &parent.evidence,
                    is_peer && goes_along,
                    parent.id.is_some(),
                    scene.params,
                );
            }
            track.evidence.was_hidden = tracks.iter().any(|other| could_hide(scene, other, &track));
            let is_near = |other: &Track| {
                other.id.is_some()
                    && other.rect().gap(track.rect()).max_element()
                        < scene.params.fragment_gap * other.rect().side()
            };
            // What comes off a track may be a limb, which is soon back.
            track.apart_s = scene.params.glimpse_s
                * if tracks.iter().any(is_near) {
                    -1.0
                } else {
                    1.0
                };
            tracks.push(track);
        }
    }
}

/// Whether `new` may just have come out from behind `other`.
fn could_hide(scene: &Scene, other: &Track, new: &Track) -> bool {
    let (rect, new_rect) = (other.rect(), new.rect());
    other.id.is_some()
        && 2.0 * rect.gap(new_rect).max_element() < rect.size().min_element()
        && new.evidence.is_solid(scene.params)
        && likeness(rect.size().y, new_rect.size().y) > scene.params.peer_height
}

/// Whether a track has been unseen for too long, or has left the picture.
pub(crate) fn is_lost(scene: &Scene, track: &Track) -> bool {
    let params = scene.params;
    let patience_s = match track.id {
        _ if track.rect().share_in(scene.grid.picture) < params.inside_share => 0.0,
        None if track.is_detector_led(params) => params.lost_s,
        None => params.glimpse_s,
        Some(_) if track.in_crowd || track.is_detector_led(params) => params.occluded_lost_s,
        Some(_) => params.lost_s.min(track.age_s),
    };
    let is_mistake = track.id.is_none() && track.is_missed(params);
    // Absurd flow can overflow the filter.
    is_mistake || track.unseen_s > patience_s || !(track.velocity() + track.rect().max).is_finite()
}

/// Whether a confirmed track has become part of the scene: a parked car, or a trace that an object
/// has left behind.
pub(crate) fn has_settled(scene: &Scene, track: &Track) -> bool {
    let (params, rest, evidence) = (scene.params, &track.rest, &track.evidence);
    if track.is_detector_led(params) {
        return rest.resting_s > scene.settings.max_stationary_s
            && scene.settings.mode != Mode::Upstream
            && !track.recognition.is_person(params);
    }
    // What has hardly left its place may be a chair that was pushed, or a screen.
    let reach = evidence.reach / (params.arrival_reach * track.rect().side());
    let patience_s = (scene.settings.max_stationary_s * reach * reach).max(params.sure_s);
    let is_remnant = evidence.surface.pixels < params.least_visible * rest.travelling_pixels;
    rest.resting_s > scene.settings.max_stationary_s
        || rest.frozen_s > patience_s
        || rest.resting_s > patience_s
            && evidence.reach < params.arrival_reach / 2.0 * track.rect().side()
        || evidence.has_dissolved(params, rest.resting_s)
        || rest.frozen_s > params.abandoned_s && (evidence.is_light() || is_remnant)
}
