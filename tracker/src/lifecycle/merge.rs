//! Makes one of two tracks that follow the same object.

use std::cmp::Reverse;

use crate::pair::{self, Part};
use crate::scene::Scene;
use crate::size_model::SizeModel;
use crate::track::Track;

/// `tracks` has the oldest first. The older, or the confirmed one, goes on.
pub(crate) fn merge(scene: &Scene, sizes: &SizeModel, tracks: &mut Vec<Track>) {
    let mut index = 0;
    while let Some(part) = tracks.get(index) {
        let rank = |index: usize| {
            let track = &tracks[index];
            (
                track.is_detector_led(scene.params),
                track.id.is_some(),
                Reverse(index),
            )
        };
        let is_whole = |&other: &usize| {
            let whole = &tracks[other];
            rank(other) > rank(index)
                && !part.is_detector_led(scene.params)
                && !whole.is_scenery()
                && (part.id.is_none() || whole.id.is_some() || whole.recognition.has_moved)
        };
        let scored = (0..tracks.len())
            .filter(is_whole)
            .map(|other| (other, are_two(scene, sizes, part, &tracks[other])));
        let nearest = scored.min_by(|a, b| a.1.total_cmp(&b.1));
        let is_apart = nearest.is_none_or(|(whole, score)| {
            let is_lesser = tracks[whole].id.is_none() && tracks[whole].pixels() < part.pixels();
            is_lesser || score > scene.params.merge_score.midpoint(scene.params.split_score)
        });
        let whole = nearest
            .filter(|&(_, score)| score < scene.params.merge_score)
            .map(|(whole, _)| whole);
        let part = &mut tracks[index];
        part.apart_s = if is_apart {
            part.apart_s + scene.step_s
        } else {
            0.0
        };
        part.merging_s = if whole.is_some() {
            part.merging_s + scene.step_s
        } else {
            0.0
        };
        // The longer a track has been an object of its own, the likelier that it still is.
        let patience_s = match part.id {
            Some(_) => {
                (scene.params.merge_age_share * part.age_s).min(scene.params.occluded_lost_s)
            }
            None => scene.params.glimpse_s,
        };
        let (merging_s, is_reported) = (part.merging_s, part.id.is_some());
        match whole {
            Some(whole) if merging_s > patience_s || is_reported && tracks[whole].id.is_none() => {
                let part = tracks.remove(index);
                tracks[whole - usize::from(whole > index)].absorb(scene, part);
            }
            _ => index += 1,
        }
    }
}

/// How likely two tracks are on two objects.
fn are_two(scene: &Scene, sizes: &SizeModel, part: &Track, whole: &Track) -> f32 {
    let (params, a, b) = (scene.params, part.rect(), whole.rect());
    if whole.is_detector_led(params) && a.share_in(b) > params.strong_score {
        return 0.0;
    }
    // The examples have no such duplicates, only people who hide each other for a moment.
    if a.overlap(b) > params.inside_share && part.velocity().dot(whole.velocity()) >= 0.0 {
        return 0.0;
    }
    if a.gap(b).max_element() > params.fragment_gap * a.side().max(b.side()) {
        return 1.0;
    }
    let parts = [part, whole].map(|track| Part {
        rect: track.rect(),
        pixels: track.pixels(),
        confirmed_s: track.id.map_or(0.0, |_| track.age_s),
        velocity: Some(track.velocity()),
    });
    let waists = pair::waists(scene, &[&part.patches[..], &whole.patches].concat());
    pair::are_two(scene, sizes, parts, waists)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rect;
    use crate::testing::{Sketch, walker};

    /// The ids that are left of a walker's track and another, after three seconds.
    fn left_of(other: Rect, velocity: [f32; 2]) -> Vec<Option<u32>> {
        let track = |rect, velocity, id| {
            let mut track = Sketch::new().body(rect, 60, velocity).track(Some(id));
            track.age_s = 9.0;
            track
        };
        let mut tracks = vec![
            track(walker(100.0, 160.0), [40.0, 0.0], 1),
            track(other, velocity, 2),
        ];
        let empty = Sketch::new();
        (0..30).for_each(|_| merge(&empty.scene(), &SizeModel::default(), &mut tracks));
        tracks.iter().map(|track| track.id).collect()
    }

    #[test]
    fn a_duplicate_and_a_head_are_merged_and_a_companion_and_a_passer_by_are_not() {
        assert_eq!(left_of(walker(102.0, 160.0), [40.0, 0.0]), [Some(1)]);
        assert_eq!(
            left_of(Rect::new(94.0, 82.0, 12.0, 12.0), [40.0, 0.0]),
            [Some(1)]
        );
        assert_eq!(
            left_of(walker(118.0, 160.0), [40.0, 0.0]),
            [Some(1), Some(2)]
        );
        assert_eq!(
            left_of(walker(102.0, 160.0), [-40.0, 0.0]),
            [Some(1), Some(2)]
        );
    }
}
