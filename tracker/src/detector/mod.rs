//! Fuses a detector's boxes with the tracks.
//!
//! The detector says what an object is and where it ends. Flow and foreground carry its box from one
//! look to the next, and say whether it has moved at all.

mod schedule;

pub(crate) use schedule::Schedule;

use glam::Vec2;

use crate::associate::{assign_within, distance};
use crate::detection::{Detection, Origin};
use crate::lifecycle::MAX_TRACKS;
use crate::patch::Patch;
use crate::scene::Scene;
use crate::stats::{likeness, median_vector};
use crate::track::Track;
use crate::{Rect, UpstreamBox};

/// Association takes time by the cube of the boxes. The surest are kept.
const MAX_BOXES: usize = 256;

/// Notes under which tracks the picture has changed. One that the latest look has found and that
/// has no foreground goes on by the flow under it.
pub(crate) fn carry(scene: &Scene, tracks: &mut [Track]) {
    let params = scene.params;
    for index in 0..tracks.len() {
        let track = &tracks[index];
        let (is_led, was_seen) = (
            track.is_detector_led(params),
            track.unseen_s <= scene.step_s,
        );
        let flow = (is_led && was_seen).then(|| flow_under(scene, tracks, track));
        let changing = share_of_cells(scene, track.rect(), |cell| scene.still_s[cell] == 0.0);
        let (track, has_changed) = (&mut tracks[index], changing >= params.stirring_share);
        if has_changed && was_seen {
            track.recognition.unchecked_s += scene.step_s;
            track.recognition.undetected_s += scene.step_s;
        }
        let Some(flow) = flow else { continue };
        track.recognition.carry(scene, flow.unwrap_or_default());
        track.rest.record(scene, track.rect(), 0.0, changing);
        if track.unseen_s > 0.0 && track.recognition.misses == 0 {
            track.unseen_s = 0.0;
            match flow {
                Some(_) if !has_changed => track.filter.set_velocity(Vec2::ZERO),
                Some(flow) => track.correct_flow(scene, flow, 1.0),
                None => (),
            }
        }
    }
}

/// Takes in what a look has found. `shift` leads from the cells to the picture, in which the boxes are.
pub(crate) fn observe(scene: &Scene, tracks: &mut Vec<Track>, boxes: &[UpstreamBox], shift: Vec2) {
    let (params, found) = (scene.params, detections(scene, boxes, shift));
    let is_strong = |index: &usize| found[*index].0.score >= scene.settings.min_score;
    let (strong, weak): (Vec<_>, Vec<_>) = (0..found.len()).partition(is_strong);
    let cost =
        |track: usize, index: usize| cost(scene, &tracks[track], &found[index].0, found[index].1);
    // As in ByteTrack (Zhang and others), weak boxes can only keep the tracks that are left.
    let mut left = Vec::from_iter(0..tracks.len());
    let mut pairs = assign_within(params.most_box_cost, &left, &strong, cost);
    left.retain(|&track| {
        tracks[track].is_detector_led(params) && pairs.iter().all(|pair| pair.0 != track)
    });
    pairs.extend(assign_within(params.most_box_cost, &left, &weak, cost));

    for index in strong {
        let new = &found[index].0;
        let is_taken =
            |pair: &(usize, usize)| found[pair.1].0.rect.overlap(new.rect) >= params.least_overlap;
        if tracks.len() < MAX_TRACKS && !pairs.iter().any(is_taken) {
            pairs.push((tracks.len(), index));
            let mut track = Track::new(scene, new.clone());
            track.origin = Some(new.rect);
            tracks.push(track);
        }
    }
    for track in tracks.iter_mut() {
        track.recognition.unchecked_s = 0.0;
        track.recognition.misses = track.recognition.misses.saturating_add(1);
        if track.patches.is_empty() || track.in_crowd && track.is_missed(params) {
            track.unseen_s = track.unseen_s.max(scene.step_s);
        }
    }
    for (index, found_index) in pairs {
        let (detection, label) = &found[found_index];
        let stirring = stirring_share(scene, tracks, &tracks[index], detection.rect);
        let track = &mut tracks[index];
        let has_set_out = !track.is_detector_led(params)
            && track.score > params.likely_score
            && track.rect().overlap(detection.rect) > params.distinct_overlap;
        track.observe_box(scene, detection, *label);
        let recognition = &mut track.recognition;
        // People who stand shift their weight, and neither a poster nor a parked car does.
        recognition.has_moved |=
            has_set_out || recognition.is_person(params) && stirring > params.stirring_body;
        let foreground = share_of_cells(scene, core(scene, detection.rect), |cell| {
            scene.masks[cell] != 0
        });
        recognition.is_background = foreground < params.least_visible;
    }
}

/// The share of `rect` that has just changed, and not by light or by another track in front.
fn stirring_share(scene: &Scene, tracks: &[Track], track: &Track, rect: Rect) -> f32 {
    let is_in_front = |other: &&Track| {
        other.id.is_some() && !std::ptr::eq(*other, track) && !other.is_behind(track, scene.params)
    };
    let in_front = Vec::from_iter(tracks.iter().filter(is_in_front).map(Track::rect));
    share_of_cells(scene, rect, |cell| {
        scene.masks[cell] != 0
            && scene.still_s[cell] < scene.params.look_s
            && scene.cells[cell].novel > scene.cells[cell].showing
            && !in_front
                .iter()
                .any(|other| other.contains(scene.grid.centre(cell)))
    })
}

/// The boxes that count, each with its label.
fn detections<'a>(
    scene: &Scene,
    boxes: &'a [UpstreamBox],
    shift: Vec2,
) -> Vec<(Detection, Option<&'a str>)> {
    let is_finite = |found: &&UpstreamBox| {
        found.rect.min.is_finite() && found.rect.max.is_finite() && found.confidence.is_finite()
    };
    let mut boxes = Vec::from_iter(boxes.iter().filter(is_finite));
    boxes.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let detection = |found: &'a UpstreamBox| {
        let rect = found.rect.moved(-shift).intersection(scene.grid.picture);
        let ignored = share_of_cells(scene, core(scene, rect), |cell| {
            scene.settings.ignores(cell)
        });
        (rect.area() >= scene.least_area().max(1.0) && ignored < 0.5).then(|| {
            let cells = scene.grid.within(core(scene, rect));
            let patches = Vec::from_iter(cells.map(|cell| Patch::new(scene, cell, u16::MAX)));
            let detection = Detection {
                score: found.confidence.clamp(0.0, 1.0),
                ..Detection::new(scene, rect, patches, Origin::Free)
            };
            (detection, found.label.as_deref())
        })
    };
    boxes
        .into_iter()
        .take(MAX_BOXES)
        .filter_map(detection)
        .collect()
}

/// `None` if the box cannot be the track's object.
fn cost(scene: &Scene, track: &Track, detection: &Detection, label: Option<&str>) -> Option<f32> {
    let (params, rect) = (scene.params, track.rect().intersection(scene.grid.picture));
    let (overlap, distance) = (
        rect.overlap(detection.rect),
        distance(scene, track, detection),
    );
    let heights = likeness(rect.size().y, detection.rect.size().y);
    let is_led = track.is_detector_led(params);
    let is_weak = detection.score < scene.settings.min_score
        || track
            .recognition
            .label(params)
            .is_some_and(|(own, _)| Some(own) != label);
    let is_possible = if is_weak {
        overlap >= params.distinct_overlap
    } else if track.is_scenery() {
        overlap >= params.least_overlap && heights > params.peer_height
    } else {
        // The foreground may show only a part of an object, or several.
        let is_part =
            rect.share_in(detection.rect) > params.inside_share && !(is_led && track.in_crowd);
        is_part
            || overlap >= params.least_overlap && (!is_led || heights > params.peer_height)
            || distance < 1.0 && heights > params.same_height
    };
    is_possible.then(|| {
        let unlikeness = 2.0 - track.appearance.similarity(&detection.colours) - heights;
        let is_tentative = track.id.is_none() && !track.is_scenery();
        (1.0 - overlap)
            + params.likeness_cost * unlikeness
            + params.stranger_cost * (distance.min(1.0) + f32::from(is_tentative))
    })
}

/// The median flow in the middle of a track's box, where no nearer track hides it.
fn flow_under(scene: &Scene, tracks: &[Track], track: &Track) -> Option<Vec2> {
    let in_front = tracks.iter().filter(|other| {
        other.id.is_some() && (track.is_scenery() || track.is_behind(other, scene.params))
    });
    let in_front = Vec::from_iter(in_front.map(Track::rect));
    let cells = scene.grid.within(core(scene, track.rect()));
    let is_visible = |&cell: &usize| {
        !in_front
            .iter()
            .any(|rect| rect.contains(scene.grid.centre(cell)))
    };
    let flows = Vec::from_iter(
        cells
            .clone()
            .filter(is_visible)
            .map(|cell| scene.velocity(cell)),
    );
    let is_enough = flows.len() as f32 >= scene.params.least_visible * cells.count() as f32;
    median_vector(flows.into_iter()).filter(|_| is_enough)
}

/// The part of a box that is mostly the object.
fn core(scene: &Scene, rect: Rect) -> Rect {
    Rect::around(rect.centre(), rect.size() * scene.params.box_core)
}

fn share_of_cells(scene: &Scene, rect: Rect, counts: impl Fn(usize) -> bool) -> f32 {
    let cells = scene.grid.within(rect);
    cells.clone().filter(|&cell| counts(cell)).count() as f32 / cells.count().max(1) as f32
}
