//! Pairs detections with tracks.
//!
//! Each round is an optimal assignment on overlap, distance and colour. As in ByteTrack (Zhang and
//! others), strong detections go first, and weak ones can only keep a track alive.

use crate::detection::{Detection, Origin};
use crate::scene::Scene;
use crate::stats::likeness;
use crate::track::Track;

/// Stands for a pair that may not be. It is far above any cost, so as many pairs as can be are made.
const FORBIDDEN: f64 = 1e3;

/// For each track, the index of its detection.
pub(crate) fn associate(
    scene: &Scene,
    tracks: &[Track],
    detections: &[Detection],
) -> Vec<Option<usize>> {
    let mut pairs = vec![None; tracks.len()];
    let mut taken = vec![false; detections.len()];
    for (confirmed, strong) in [(true, true), (true, false), (false, true), (false, false)] {
        let rows = Vec::from_iter((0..tracks.len()).filter(|&track| {
            pairs[track].is_none()
                && !tracks[track].is_scenery()
                && tracks[track].id.is_some() == confirmed
        }));
        let columns = Vec::from_iter((0..detections.len()).filter(|&index| {
            !taken[index] && (!strong || detections[index].score >= scene.params.strong_score)
        }));
        let cost = |track: usize, index: usize| cost(scene, tracks, track, &detections[index]);
        for (track, index) in assign(&rows, &columns, cost) {
            (pairs[track], taken[index]) = (Some(index), true);
        }
    }
    pairs
}

/// Hands a detection from the track that it lies under to one that is passing that track, if it
/// flows as the other goes. Two objects that meet behind a post would seem to bounce off it.
pub(crate) fn correct_claims(scene: &Scene, tracks: &[Track], detections: &mut [Detection]) {
    for detection in detections {
        let Some(own) = detection.claimant().map(|index| &tracks[index]) else {
            continue;
        };
        let error = |track: &Track| detection.flow.distance(track.mean_velocity);
        let passing = tracks.iter().position(|other| {
            own.id.and(other.id).is_some()
                && other.mean_velocity.dot(own.mean_velocity) < 0.0
                && error(own) > scene.params.contrary_speed * own.rect().side()
                && error(other) < scene.params.flow_tolerance * error(own)
                && distance(scene, other, detection) < 1.0
        });
        if let (Some(passing), Origin::Claimed { track, .. }) = (passing, &mut detection.origin) {
            *track = passing;
        }
    }
}

/// As [`assign`], where leaving a row without a column costs `limit`, so that no pair is forced.
pub(crate) fn assign_within(
    limit: f32,
    rows: &[usize],
    columns: &[usize],
    cost: impl Fn(usize, usize) -> Option<f32>,
) -> Vec<(usize, usize)> {
    let mut pairs = assign(rows, columns, |row, column| {
        Some(cost(row, column).unwrap_or(limit).min(limit))
    });
    pairs.retain(|&(row, column)| cost(row, column).is_some_and(|cost| cost < limit));
    pairs
}

/// The pairs of a row and a column with the least cost in all.
fn assign(
    rows: &[usize],
    columns: &[usize],
    cost: impl Fn(usize, usize) -> Option<f32>,
) -> Vec<(usize, usize)> {
    let all = rows
        .iter()
        .flat_map(|&row| columns.iter().map(move |&column| (row, column)));
    let finite = |(row, column)| cost(row, column).filter(|cost| cost.is_finite());
    let costs = Vec::from_iter(all.map(|pair| finite(pair).map_or(FORBIDDEN, f64::from)));
    // It fails only on costs that are not finite.
    let (chosen_rows, chosen_columns) =
        lsap::solve(rows.len(), columns.len(), &costs, false).unwrap_or_default();
    let chosen = chosen_rows.into_iter().zip(chosen_columns);
    let allowed = chosen.filter(|(row, column)| costs[row * columns.len() + column] < FORBIDDEN);
    allowed
        .map(|(row, column)| (rows[row], columns[column]))
        .collect()
}

/// `None` if the detection cannot be the track's object.
fn cost(scene: &Scene, tracks: &[Track], index: usize, detection: &Detection) -> Option<f32> {
    let (params, track) = (scene.params, &tracks[index]);
    let (rect, is_own) = (
        track.rect().intersection(scene.grid.picture),
        detection.claimant() == Some(index),
    );
    let distance = distance(scene, track, detection);
    let is_possible = match &detection.origin {
        _ if is_own => track.id.is_none() || detection.score >= params.least_visible,
        Origin::Free => distance < 1.0 && is_alike(scene, track, detection),
        // What has appeared since a track was hidden may be its object.
        Origin::Claimed {
            track: claimant, ..
        } => {
            let claimant = &tracks[*claimant];
            track.id.is_some()
                && claimant.id.is_none()
                && claimant.age_s < track.faint_s + params.lost_s
                && distance < 1.0
                && is_alike(scene, track, detection)
        }
    };
    if !is_possible {
        return None;
    }
    let similarity = track.appearance.similarity(&detection.colours);
    // Light changes an object's colours, so they may differ where nothing else can be meant.
    let is_plain = detection
        .neighbours()
        .iter()
        .all(|&other| other == index || tracks[other].id.is_none())
        && (is_own || rect.overlap(detection.rect) > params.least_overlap);
    let is_known = track.id.is_none() || is_plain || similarity >= params.least_similarity;
    is_known
        .then(|| (1.0 - rect.overlap(detection.rect)) + params.likeness_cost * (1.0 - similarity))
}

/// How far a detection is from where the track can be, which is up to 1. A hidden object may have
/// gone on, or have stopped where it was last seen.
pub(crate) fn distance(scene: &Scene, track: &Track, detection: &Detection) -> f32 {
    let (params, rect) = (scene.params, track.rect());
    let way = crate::Rect::around(rect.centre(), glam::Vec2::ZERO)
        .union(crate::Rect::around(track.last_seen, glam::Vec2::ZERO));
    let spread =
        (params.outlier_deviations * track.filter.uncertainty().max_element()).min(rect.side());
    way.distance_to(detection.rect.centre()) / (params.gate * rect.side() + spread)
}

fn is_alike(scene: &Scene, track: &Track, detection: &Detection) -> bool {
    let (params, rect) = (scene.params, track.rect());
    let sizes = likeness(track.pixels(), detection.surface.pixels);
    // Only a part shows of what comes out from behind something, or in over the border.
    let is_part = scene.grid.is_cut_off(rect)
        || scene.grid.is_cut_off(detection.rect)
        || track.id.is_some()
            && likeness(rect.size().y, detection.rect.size().y) > params.peer_height;
    detection.is_moving
        && sizes
            > if is_part {
                params.least_visible
            } else {
                params.same_pixels
            }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Sketch, walker};

    fn at(x: f32, grey: u8) -> Sketch {
        Sketch::new().body(walker(x, 160.0), grey, [20.0, 0.0])
    }

    #[test]
    fn the_assignment_is_the_best_in_all_and_not_the_greedy_one() {
        let costs = [
            [Some(1.0), Some(2.0), None],
            [Some(1.5), None, Some(f32::NAN)],
        ];
        assert_eq!(
            assign(&[0, 1], &[0, 1, 2], |row, column| costs[row][column]),
            [(0, 1), (1, 0)]
        );
    }

    #[test]
    fn colour_decides_between_two_who_have_changed_places_and_the_far_one_is_neither() {
        let tracks = [at(100.0, 40).track(Some(1)), at(120.0, 220).track(Some(2))];
        let detections =
            [at(108.0, 220), at(280.0, 40), at(112.0, 40)].map(|sketch| sketch.detection());
        assert_eq!(
            associate(&Sketch::new().scene(), &tracks, &detections),
            [Some(2), Some(0)]
        );
    }

    #[test]
    fn a_strong_detection_goes_before_a_nearer_weak_one() {
        let detections = [
            Detection {
                score: 0.3,
                ..at(100.0, 40).detection()
            },
            at(110.0, 40).detection(),
        ];
        let (tracks, empty) = ([at(100.0, 40).track(Some(1))], Sketch::new());
        assert_eq!(associate(&empty.scene(), &tracks, &detections), [Some(1)]);
        assert_eq!(
            associate(&empty.scene(), &tracks, &detections[..1]),
            [Some(0)]
        );
    }
}
