//! Tells when a group of patches is two objects.

use glam::Vec2;

use crate::grid::SIDE;
use crate::outline;
use crate::pair::{self, Part};
use crate::patch::{Patch, flow};
use crate::scene::Scene;
use crate::size_model::SizeModel;

type Parts = [Vec<Patch>; 2];

/// `patches` in two parts, if a cut at a waist or between two motions gives two objects.
fn split(scene: &Scene, sizes: &SizeModel, patches: &[Patch]) -> Option<Parts> {
    let waists = pair::waists(scene, patches);
    let part = |patches: &[Patch]| {
        Some(Part {
            rect: outline::body(scene, patches)?,
            pixels: patches.iter().map(|patch| patch.pixels).sum(),
            confirmed_s: 0.0,
            velocity: flow(scene, patches),
        })
    };
    let cuts = (0..2).flat_map(|axis| {
        let waist = waists[axis].filter(|waist| waist.1 < scene.params.slight_waist);
        let places = [waist.map(|waist| waist.0), shear(scene, patches, axis)];
        places
            .into_iter()
            .flatten()
            .map(move |at| cut(patches, axis, at))
    });
    let scored = cuts.filter_map(|parts| {
        let pair = [part(&parts[0])?, part(&parts[1])?];
        Some((pair::are_two(scene, sizes, pair, waists), parts))
    });
    let (score, parts) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > scene.params.split_score).then_some(parts)
}

/// As many parts as `patches` have objects.
pub(super) fn objects(scene: &Scene, sizes: &SizeModel, patches: Vec<Patch>) -> Vec<Vec<Patch>> {
    let (mut waiting, mut single) = (vec![patches], Vec::new());
    while let Some(patches) = waiting.pop() {
        let pixels: f32 = patches.iter().map(|patch| patch.pixels).sum();
        let is_large = pixels >= scene.least_area();
        match is_large.then(|| split(scene, sizes, &patches)).flatten() {
            Some(parts) => waiting.extend(parts),
            None => single.push(patches),
        }
    }
    single
}

fn cut(patches: &[Patch], axis: usize, at: f32) -> Parts {
    let is_before = |patch: &Patch| patch.centre[axis] < at;
    let (before, after) = patches.iter().copied().partition(is_before);
    [before, after]
}

/// Where along `axis` the flow changes from one motion to another, if it does.
fn shear(scene: &Scene, patches: &[Patch], axis: usize) -> Option<f32> {
    let params = scene.params;
    let line = |patch: &Patch| usize::from(patch.place[axis]);
    let (first, last) = (
        patches.iter().map(line).min()?,
        patches.iter().map(line).max()?,
    );
    let mut lines = vec![(0.0, Vec2::ZERO); last + 1 - first];
    let (mut whole, mut sum, mut squares) = (0.0, Vec2::ZERO, 0.0);
    for patch in patches
        .iter()
        .filter(|patch| scene.still_s[patch.cell] == 0.0)
    {
        let (pixels, flow) = &mut lines[line(patch) - first];
        let weighted = patch.velocity * patch.pixels;
        (*pixels, *flow) = (*pixels + patch.pixels, *flow + weighted);
        (whole, sum) = (whole + patch.pixels, sum + weighted);
        squares += weighted.dot(patch.velocity);
    }

    let (mut part, mut part_sum) = (0.0, Vec2::ZERO);
    let (mut best, mut most) = (
        None,
        params.shear_explained * (squares - sum.dot(sum) / whole),
    );
    for (index, (pixels, flow)) in lines.into_iter().enumerate() {
        (part, part_sum) = (part + pixels, part_sum + flow);
        if part.min(whole - part) < params.least_part * whole {
            continue;
        }
        let (before, after) = (part_sum / part, (sum - part_sum) / (whole - part));
        let explained = before.distance_squared(after) * part * (whole - part) / whole;
        if explained > most {
            (most, best) = (explained, Some((first + index + 1) as f32 * SIDE));
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rect;
    use crate::testing::{Sketch, size_model, walker};

    const AHEAD: [f32; 2] = [40.0, 0.0];

    fn count(sketch: &Sketch, sizes: &SizeModel) -> usize {
        objects(&sketch.scene(), sizes, sketch.patches()).len()
    }

    /// Two boxes at the same height, joined over `bridge` of it.
    fn joined(width: f32, bridge: f32) -> Sketch {
        let parts = [
            (40.0, width, 1.0),
            (40.0 + width, 4.0, bridge),
            (44.0 + width, width, 1.0),
        ];
        parts
            .into_iter()
            .fold(Sketch::new(), |sketch, (left, width, share)| {
                sketch.body(Rect::new(left, 100.0, width, 64.0 * share), 60, AHEAD)
            })
    }

    #[test]
    fn a_waist_parts_two_walkers_and_not_a_lorry() {
        let unknown = SizeModel::default();
        assert_eq!(count(&joined(24.0, 0.3), &unknown), 2);
        assert_eq!(count(&joined(96.0, 0.3), &unknown), 1);
    }

    #[test]
    fn the_learned_shape_decides_about_a_slight_waist() {
        let cars = size_model((0..9).map(|_| Rect::new(0.0, 100.0, 96.0, 64.0)));
        let walkers = size_model((0..9).map(|_| walker(0.0, 164.0)));
        assert_eq!(count(&joined(24.0, 0.68), &cars), 1);
        assert_eq!(count(&joined(24.0, 0.68), &walkers), 2);
        assert_eq!(count(&joined(96.0, 0.3), &cars), 2);
    }

    #[test]
    fn flow_parts_two_who_touch_and_go_different_ways() {
        let one = || Sketch::new().body(walker(100.0, 160.0), 60, AHEAD);
        let unknown = SizeModel::default();
        assert_eq!(
            count(&one().body(walker(124.0, 160.0), 60, AHEAD), &unknown),
            1
        );
        assert_eq!(
            count(
                &one().body(walker(124.0, 160.0), 60, [-40.0, 0.0]),
                &unknown
            ),
            2
        );
    }
}
