//! Tells when a group of patches is two objects.

use glam::Vec2;

use crate::Rect;
use crate::grid::SIDE;
use crate::outline::{self, Profile};
use crate::patch::Patch;
use crate::scene::Scene;
use crate::size_model::SizeModel;
use crate::stats::likeness;

type Parts = [Vec<Patch>; 2];

/// `patches` in two parts, if they lie apart, stand side by side or go different ways.
pub(crate) fn split(scene: &Scene, sizes: &SizeModel, patches: &[Patch]) -> Option<Parts> {
    let whole = outline::body(scene, patches)?;
    if sizes.is_single(whole, scene.params) {
        return None;
    }
    let is_broad = |aspect: f32| whole.size().x > scene.params.pair_width * aspect * whole.size().y;
    let has_flow = 2.0 * scene.flow_trust(whole) > 1.0;
    side_by_side(scene, sizes, patches)
        .or_else(|| one_above_the_other(scene, sizes, patches))
        // Flow often covers only a part of a narrow body, so that is not cut lengthwise.
        .or_else(|| is_broad(scene.params.least_aspect).then(|| sheared(scene, patches, 0))?)
        .or_else(|| has_flow.then(|| sheared(scene, patches, 1))?)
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

/// The parts on the two sides of the waist, their boxes, and its thickness.
fn cut_at_waist(scene: &Scene, patches: &[Patch], axis: usize) -> Option<(Parts, [Rect; 2], f32)> {
    let profile = Profile::new(patches, axis);
    let profile = if axis == 0 {
        profile.with_holes(patches, scene.params.hole_weight)
    } else {
        profile
    };
    let (at, thickness) = profile.waist(scene.params.least_part)?;
    if thickness > scene.params.slight_waist {
        return None;
    }
    let parts = cut(patches, axis, at);
    let rects = [
        outline::body(scene, &parts[0])?,
        outline::body(scene, &parts[1])?,
    ];
    Some((parts, rects, thickness))
}

fn has_usual_height(scene: &Scene, sizes: &SizeModel, part: Rect) -> bool {
    let usual = sizes.height_at(part.max.y);
    usual.is_some_and(|usual| likeness(usual, part.size().y) > scene.params.same_height)
}

/// A waist is enough beside a part that has the shape of one object. Otherwise it takes a wide
/// gap, since a vehicle has thin places too, and passes behind poles.
fn side_by_side(scene: &Scene, sizes: &SizeModel, patches: &[Patch]) -> Option<Parts> {
    let params = scene.params;
    let (parts, [left, right], thickness) = cut_at_waist(scene, patches, 0)?;
    let (lower, higher) = (
        left.size().y.min(right.size().y),
        left.size().y.max(right.size().y),
    );
    let is_pair = |aspect: f32| left.union(right).size().x > params.pair_width * aspect * higher;
    let is_single = |aspect: f32| {
        let fits = |part: Rect| {
            let width = part.size().x / (aspect * part.size().y);
            let [left, right] = scene.grid.borders(part);
            (params.sliver_width..params.single_width).contains(&width) && !left.x && !right.x
        };
        is_pair(aspect) && (fits(left) || fits(right))
    };
    let is_usual = |part| has_usual_height(scene, sizes, part);
    let are_whole = lower > params.peer_height * higher || is_usual(left) && is_usual(right);
    let are_apart = left.gap(right).x > params.wide_gap * lower && is_pair(params.least_aspect);
    let by_shape = match sizes.aspect() {
        _ if thickness < params.deep_waist && is_single(params.least_aspect) => true,
        Some(aspect) => {
            is_single(aspect)
                && (thickness < params.deep_waist || lower > params.same_height * higher)
        }
        None => false,
    };
    (are_apart || are_whole && by_shape).then_some(parts)
}

/// Head, body and legs often come apart, so the gap must be wide, or each part a whole object.
fn one_above_the_other(scene: &Scene, sizes: &SizeModel, patches: &[Patch]) -> Option<Parts> {
    let params = scene.params;
    let (parts, [upper, lower], thickness) = cut_at_waist(scene, patches, 1)?;
    let is_whole = |part| has_usual_height(scene, sizes, part);
    let are_apart = upper.gap(lower).y > params.wide_gap * upper.union(lower).side();
    (are_apart || thickness < params.deep_waist && is_whole(upper) && is_whole(lower))
        .then_some(parts)
}

/// Cuts across `axis` where the flow changes from one motion to another.
fn sheared(scene: &Scene, patches: &[Patch], axis: usize) -> Option<Parts> {
    let params = scene.params;
    let line = |patch: &Patch| usize::from(patch.place[axis]);
    let (first, last) = (
        patches.iter().map(line).min()?,
        patches.iter().map(line).max()?,
    );
    let mut lines = vec![(0.0, Vec2::ZERO); last + 1 - first];
    let (mut whole, mut sum, mut squares) = (0.0, Vec2::ZERO, 0.0);
    for patch in patches {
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
            (most, best) = (explained, Some((first + index + 1, before, after)));
        }
    }
    let (line, before, after) = best?;
    let apart = before.distance(after);
    let share = [params.shear_beside, params.shear_above][axis];
    let fastest = before.length().max(after.length());
    let parts = (apart > params.shear_speed * whole.sqrt()
        && apart > share * fastest
        && fastest < params.flow_reach * scene.grid.unit / scene.step_s)
        .then(|| cut(patches, axis, line as f32 * SIDE))?;
    // Where the picture changes and shows no flow, the flow has failed.
    let has_failed = |part: &[Patch], velocity: Vec2| {
        let changing = part
            .iter()
            .filter(|patch| scene.still_s[patch.cell] == 0.0)
            .count();
        velocity.length() < params.failed_flow * fastest
            && changing as f32 > params.failed_changing * part.len() as f32
    };
    (!has_failed(&parts[0], before) && !has_failed(&parts[1], after)).then_some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;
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
        assert_eq!(count(&joined(24.0, 0.68), &SizeModel::default()), 1);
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
