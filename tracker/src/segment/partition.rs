//! Shares the blobs out among the predicted tracks.

use glam::Vec2;

use crate::Rect;
use crate::foreground::Blob;
use crate::grid::SIDE;
use crate::patch::Patch;
use crate::scene::Scene;
use crate::track::Track;

/// What one track gets.
#[derive(Clone, Default)]
pub(super) struct Share {
    pub patches: Vec<Patch>,
    /// The other tracks that lie in one of its blobs.
    pub neighbours: Vec<usize>,
}

/// A share for each track, and the blobs and parts of blobs that belong to none.
pub(super) fn partition(
    scene: &Scene,
    tracks: &[Track],
    blobs: Vec<Blob>,
) -> (Vec<Share>, Vec<Blob>) {
    let mut shares = vec![Share::default(); tracks.len()];
    let mut free = Vec::new();
    for blob in blobs {
        let claimants = claimants(scene, tracks, &blob);
        let Some(least_pixels) = claimants
            .iter()
            .map(|&index| tracks[index].pixels())
            .reduce(f32::min)
        else {
            free.push(blob);
            continue;
        };
        let is_crowd = claimants.len() > 1;
        for &index in &claimants {
            if blob.pixels > scene.params.part_share * tracks[index].pixels() {
                let others = claimants.iter().filter(|&&other| other != index);
                shares[index].neighbours.extend(others);
            }
        }
        let claims = Vec::from_iter(claimants.iter().map(|&index| {
            let rivals = claimants.iter().filter(|&&other| other != index);
            Claim::new(scene, &tracks[index], rivals.map(|&other| &tracks[other]))
        }));
        let mut left = Vec::new();
        for patch in blob.patches {
            let mut takers = claims
                .iter()
                .zip(&claimants)
                .filter(|(claim, _)| claim.may_take(scene, &patch));
            let taker = if is_crowd {
                let rated = takers.map(|(claim, index)| (claim.affinity(scene, &patch), index));
                rated
                    .max_by(|a, b| a.0.total_cmp(&b.0))
                    .map(|(_, index)| index)
            } else {
                takers.next().map(|(_, index)| index)
            };
            match taker {
                Some(&index) => shares[index].patches.push(patch),
                None => left.push(patch.cell),
            }
        }
        let least_pixels = scene.params.part_share * least_pixels;
        if left.len() as f32 * SIDE * SIDE >= least_pixels {
            free.extend(
                Blob::all(scene, &left)
                    .into_iter()
                    .filter(|blob| blob.pixels >= least_pixels),
            );
        }
    }
    (shares, free)
}

/// The tracks whose box the blob fills a good part of, or in which it mostly lies.
fn claimants(scene: &Scene, tracks: &[Track], blob: &Blob) -> Vec<usize> {
    let params = scene.params;
    let mut claimants = Vec::from_iter((0..tracks.len()).filter(|&index| {
        let (track, rect) = (&tracks[index], tracks[index].rect());
        let near = rect.grown(rect.size() * Vec2::new(params.gait, params.growth_margin));
        !track.is_scenery()
            && (blob.pixels_in(rect) >= params.part_share * track.pixels()
                || 2.0 * blob.pixels_in(near) >= blob.pixels)
    }));
    let largest = claimants
        .iter()
        .map(|&index| tracks[index].pixels())
        .fold(0.0, f32::max);
    claimants.retain(|&index| {
        tracks[index].id.is_some() || tracks[index].pixels() >= params.part_share * largest
    });
    claimants
}

/// One track's claim on the patches of a blob.
struct Claim<'a> {
    track: &'a Track,
    rect: Rect,
    /// Where it has all the patches, even those that lie still.
    held: Rect,
    /// How far its patches may lie; anywhere, if it has the blob to itself.
    reach: Option<Rect>,
    /// How far off its velocity a patch's flow may be, in pixels a second.
    flow_tolerance: f32,
    /// More for a track that is in front of the others.
    precedence: f32,
}

impl<'a> Claim<'a> {
    fn new<'b>(
        scene: &Scene,
        track: &'a Track,
        rivals: impl Iterator<Item = &'b Track> + Clone,
    ) -> Self {
        let (params, rect, speed) = (scene.params, track.rect(), track.velocity().length());
        let margin =
            params.growth_margin * rect.size().min_element() + SIDE / 2.0 + speed * scene.step_s;
        let reach = rect.grown(Vec2::new(
            margin,
            margin.max(params.growth_margin * rect.size().y),
        ));
        let is_alone = rivals.clone().next().is_none();
        let in_front = rivals
            .filter(|rival| rival.is_behind(track, params))
            .count();
        // More of a plain object may be coming in over the border, though nothing changes there.
        let before = track.evidence.latest;
        let held = if scene.grid.is_cut_off(before) {
            rect.union(before)
        } else {
            rect
        };
        Self {
            track,
            rect,
            held: held.grown(Vec2::splat(SIDE / 2.0)),
            reach: (!is_alone).then_some(reach),
            flow_tolerance: params.flow_tolerance * speed + scene.pixels(params.still_speed),
            precedence: params.front_precedence.powi(in_front as i32),
        }
    }

    /// A box does not grow onto what lies still: that is something else, or a ghost.
    fn may_take(&self, scene: &Scene, patch: &Patch) -> bool {
        self.held.contains(patch.centre)
            || (scene.still_s[patch.cell] < scene.params.still_s)
                && self.reach.is_none_or(|reach| reach.contains(patch.centre))
    }

    /// How well a patch suits the track, by its place, its colours and its flow.
    fn affinity(&self, scene: &Scene, patch: &Patch) -> f32 {
        let params = scene.params;
        let half =
            self.rect.size() / 2.0 + self.track.filter.uncertainty().min(self.rect.size() / 4.0);
        let offset = (patch.centre - self.rect.centre()) / half;
        let outside = offset.x.powi(4) + offset.y.powi(8);
        let colour =
            params.colour_floor + self.track.appearance.likelihood(patch, self.rect).sqrt();
        let error =
            patch.velocity.distance_squared(self.track.velocity()) / self.flow_tolerance.powi(2);
        let flow = 1.0 - params.flow_weight + params.flow_weight / (1.0 + error);
        self.precedence * colour * flow / (1.0 + outside)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Sketch, walker};

    #[test]
    fn where_two_boxes_overlap_the_patches_go_to_the_track_of_their_colour() {
        let (behind, in_front) = (walker(100.0, 160.0), walker(112.0, 160.0));
        let draw = |sketch: Sketch, rect, grey| sketch.body(rect, grey, [20.0, 0.0]);
        let tracks = [(behind, 40), (in_front, 220)]
            .map(|(rect, grey)| draw(Sketch::new(), rect, grey).track(Some(1)));
        let both = draw(
            draw(draw(Sketch::new(), behind, 40), in_front, 220),
            walker(250.0, 160.0),
            40,
        );
        let (shares, free) = partition(&both.scene(), &tracks, both.blobs());
        let rect = |share: &Share| {
            Blob::new(&both.scene(), share.patches.clone())
                .unwrap()
                .rect
        };
        assert_eq!(rect(&shares[0]), Rect::new(88.0, 96.0, 12.0, 64.0));
        assert_eq!(
            (rect(&shares[1]), &shares[1].neighbours[..]),
            (in_front, &[0][..])
        );
        assert_eq!(
            Vec::from_iter(free.iter().map(|blob| blob.rect)),
            [walker(250.0, 160.0)]
        );
    }
}
