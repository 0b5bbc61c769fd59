//! One object or two? Splitting, merging and confirming all ask here.

use glam::Vec2;

use crate::Rect;
use crate::outline::Profile;
use crate::patch::Patch;
use crate::scene::Scene;
use crate::score::{self, PairCues};
use crate::size_model::SizeModel;
use crate::stats::likeness;

/// One of the two.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub rect: Rect,
    pub pixels: f32,
    /// For how long it has been followed, if it is confirmed, and else 0.
    pub confirmed_s: f32,
    /// Pixels a second; `None` where nothing in it changes, and so flow says nothing.
    pub velocity: Option<Vec2>,
}

/// Along each axis, where `patches` are thinnest, and their thickness there from 0 to 1.
pub(crate) fn waists(scene: &Scene, patches: &[Patch]) -> [Option<(f32, f32)>; 2] {
    [0, 1].map(|axis| Profile::new(patches, axis).waist(scene.params.least_part))
}

/// How likely it is that two parts, which together have these `waists`, are two objects.
pub(crate) fn are_two(
    scene: &Scene,
    sizes: &SizeModel,
    parts @ [a, b]: [Part; 2],
    waists: [Option<(f32, f32)>; 2],
) -> f32 {
    let (params, whole, gap) = (scene.params, a.rect.union(b.rect), a.rect.gap(b.rect));
    let (smaller, aspect) = (
        a.rect.size().min(b.rect.size()),
        sizes.aspect().unwrap_or(params.walker_aspect),
    );
    let breadth = |rect: Rect| (rect.size().x / (aspect * rect.size().y)).ln();
    let shapes = parts.map(|part| breadth(part.rect).abs().min(1.0));
    let height_fit = |rect: Rect| {
        let usual = sizes.height_at(rect.max.y);
        usual.map_or(0.0, |usual| {
            likeness(usual, rect.size().y) - params.same_height
        })
    };
    let (apart, fastest) = match (a.velocity, b.velocity) {
        (Some(a), Some(b)) => (a.distance(b), a.length().max(b.length())),
        _ => (0.0, 0.0),
    };
    let shared = (-gap / smaller).clamp(Vec2::ZERO, Vec2::ONE);
    let gaps = (gap / whole.side()).clamp(Vec2::ZERO, Vec2::ONE);
    let [notch, notch_above] = waists.map(|waist| waist.map_or(0.0, |waist| 1.0 - waist.1));
    let inside = a.rect.share_in(b.rect).max(b.rect.share_in(a.rect));
    let same_height = likeness(a.rect.size().y, b.rect.size().y);
    // A head stays a head, however long it has had a track.
    let are_peers = (same_height / params.peer_height).min(1.0).powi(2);
    let were_two = are_peers * (a.confirmed_s.min(b.confirmed_s) / params.lost_s).min(1.0);
    let cues = PairCues {
        beside: shared.y,
        stacked: shared.x,
        gap: gaps.x,
        gap_above: gaps.y,
        notch,
        notch_above,
        new_inside: (1.0 - were_two) * inside,
        inside: were_two * inside,
        were_two,
        same_height,
        same_pixels: likeness(a.pixels, b.pixels).sqrt(),
        // From twice the width on there is room for two, and more room says no more.
        breadth: breadth(whole).clamp(0.0, std::f32::consts::LN_2),
        best_shape: shapes[0].min(shapes[1]),
        sliver: (-breadth(a.rect).min(breadth(b.rect))).clamp(0.0, 1.0),
        part_height: height_fit(a.rect).min(height_fit(b.rect)),
        whole_height: height_fit(whole),
        shear: apart / (fastest + params.flow_noise_px / scene.step_s),
        own_shear: (apart / whole.side()).min(1.0),
        is_cut_off: f32::from(scene.grid.is_cut_off(whole)),
    };
    scene.sample([a.rect, b.rect], &cues);
    score::are_two(&cues)
}
