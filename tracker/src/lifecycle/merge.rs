//! Makes one of two tracks that follow the same object.

use std::cmp::Reverse;

use crate::scene::Scene;
use crate::segment::split;
use crate::size_model::SizeModel;
use crate::stats::likeness;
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
            rank(other) > rank(index)
                && !tracks[other].is_scenery()
                && (part.id.is_none()
                    || tracks[other].id.is_some()
                    || tracks[other].recognition.has_moved)
                && is_part_of(scene, sizes, part, &tracks[other])
        };
        let whole = (!part.is_detector_led(scene.params))
            .then(|| (0..tracks.len()).find(is_whole))
            .flatten();
        let part = &mut tracks[index];
        part.merging_s = if whole.is_some() {
            part.merging_s + scene.step_s
        } else {
            0.0
        };
        // The longer a track has been an object of its own, the likelier that it still is.
        let patience_s = match part.id {
            Some(_) => {
                (scene.params.merge_age_share * part.age_s).min(scene.params.longest_merge_s)
            }
            None => scene.params.tentative_merge_s,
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

/// Whether the two touch, move alike, and have the shape of one object.
fn is_part_of(scene: &Scene, sizes: &SizeModel, part: &Track, whole: &Track) -> bool {
    let (params, a, b) = (scene.params, part.rect(), whole.rect());
    if whole.is_detector_led(params) {
        return a.share_in(b) > params.covered_edge;
    }
    let (gap, smaller, both) = (a.gap(b), a.size().min(b.size()), a.union(b));
    let aspect = sizes.aspect().unwrap_or(params.least_aspect);
    let is_slim = both.size().x < params.pair_width * params.least_aspect * both.size().y;
    let are_stacked = -2.0 * gap.x > smaller.x && gap.y < params.fragment_gap * both.side();
    let touch = gap.max_element() <= params.growth_margin * smaller.min_element();
    if !(touch || are_stacked || is_slim && gap.y < 0.0) {
        return false;
    }
    let speed = part.velocity().length().max(whole.velocity().length());
    let tolerance = params.same_velocity * speed
        + params.same_velocity_speed * smaller.element_product().sqrt();
    // A fragment's own velocity means little.
    if part.rest.stationary_box().is_some()
        && part.id.is_some()
        && a.share_in(b) < params.covered_edge
        && !are_stacked
    {
        return false;
    }
    let is_fragment = part.id.is_none()
        && (is_slim || sizes.is_single(both, params))
        && gap.max_element() <= 1.0
        && part.unseen_s.max(whole.unseen_s) == 0.0;
    // Two objects, one partly behind the other, look like one but are two.
    let is_single =
        |size: glam::Vec2| likeness(size.x / size.y, aspect) > params.single_width.recip();
    let are_whole = sizes.fits(a, params)
        && sizes.fits(b, params)
        && a.overlap(b) < params.distinct_overlap
        && both.size().x > params.distinct_width * a.size().x.max(b.size().x);
    let are_peers = are_whole
        || is_single(a.size())
            && is_single(b.size())
            && likeness(a.size().y, b.size().y) > params.peer_height
            && -2.0 * gap.y > smaller.y
            && a.overlap(b) < params.duplicate_overlap
            && (part.id.is_some() || !is_slim && -2.0 * gap.x < smaller.x);
    (part.velocity().distance(whole.velocity()) < tolerance || is_fragment)
        && !are_peers
        && split(scene, sizes, &[&part.patches[..], &whole.patches].concat()).is_none()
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
