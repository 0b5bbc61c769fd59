//! From blobs and predicted tracks to detections.

mod partition;
mod split;

pub(crate) use split::split;

use crate::detection::{Detection, Origin};
use crate::foreground::Blob;
use crate::patch::Patch;
use crate::scene::Scene;
use crate::size_model::SizeModel;
use crate::stats::quantile;
use crate::track::Track;

/// Bounds the work in a picture that is all noise. The largest blobs are kept.
const MAX_FREE_BLOBS: usize = 100;

/// A detection for each object in `blobs`. `is_proven` says whether a cell's background can be
/// believed.
pub(crate) fn detections(
    scene: &Scene,
    sizes: &SizeModel,
    tracks: &[Track],
    blobs: Vec<Blob>,
    is_proven: impl Fn(usize) -> bool,
) -> Vec<Detection> {
    let (shares, free) = partition::partition(scene, tracks, blobs);
    let mut detections = Vec::new();
    for (index, (mut share, track)) in shares.into_iter().zip(tracks).enumerate() {
        shed_trail(scene, track, &mut share.patches, &is_proven);
        let parts = if !track.is_detector_led(scene.params) {
            split::objects(scene, sizes, share.patches)
        } else {
            vec![share.patches]
        };
        let is_split = parts.len() > 1;
        detections.extend(parts.into_iter().filter_map(|patches| {
            let neighbours = share.neighbours.clone();
            let mut detection = Detection::of_foreground(
                scene,
                patches,
                Origin::Claimed {
                    track: index,
                    neighbours,
                },
            )?;
            detection.score = (detection.surface.pixels / track.pixels().max(1.0)).min(1.0);
            detection.is_split = is_split;
            Some(detection)
        }));
    }
    let parts = join_fragments(scene, free)
        .into_iter()
        .flat_map(|blob| split::objects(scene, sizes, blob.patches));
    detections
        .extend(parts.filter_map(|patches| Detection::of_foreground(scene, patches, Origin::Free)));
    for detection in &mut detections {
        let proven = detection
            .patches
            .iter()
            .filter(|patch| is_proven(patch.cell));
        detection.is_proven = 2 * proven.count() > detection.patches.len();
    }
    detections
}

/// Lets go of the still cells behind the last ones that change, since an object's rear changes the
/// picture as it goes. They show where it stood when the background was learned.
fn shed_trail(
    scene: &Scene,
    track: &Track,
    patches: &mut Vec<Patch>,
    is_proven: impl Fn(usize) -> bool,
) {
    if patches.iter().all(|patch| is_proven(patch.cell)) {
        return;
    }
    let (heading, speed) = track.velocity().normalize_and_length();
    let still_s = |patch: &Patch| scene.still_s[patch.cell];
    let least_s = patches.iter().map(still_s).fold(f32::MAX, f32::min);
    let patience_s = scene.params.trail_s.max(scene.params.trail_px / speed);
    let is_fresh = |patch: &Patch| still_s(patch) - least_s < patience_s;
    let ahead = |patch: &Patch| patch.centre.dot(heading);
    let fresh = patches.iter().filter(|patch| is_fresh(patch)).map(ahead);
    if let Some(rear) = quantile(fresh, scene.params.rear_quantile) {
        patches.retain(|patch| {
            is_fresh(patch)
                || is_proven(patch.cell)
                || ahead(patch) >= rear - crate::grid::SIDE / 2.0
        });
    }
}

/// Makes one of blobs that lie above one another, and drops those that are too small or lie still.
fn join_fragments(scene: &Scene, mut blobs: Vec<Blob>) -> Vec<Blob> {
    let params = scene.params;
    blobs.retain(|blob| {
        let changing = blob
            .patches
            .iter()
            .filter(|patch| scene.still_s[patch.cell] == 0.0);
        changing.count() as f32 >= params.changing_share * blob.patches.len() as f32
    });
    blobs.sort_by(|a, b| b.pixels.total_cmp(&a.pixels));
    let mut wholes: Vec<Blob> = Vec::new();
    for blob in blobs.into_iter().take(MAX_FREE_BLOBS) {
        let belongs = |whole: &&mut Blob| {
            let gap = whole.rect.gap(blob.rect);
            gap.x < 0.0
                && gap.y < params.fragment_gap * whole.rect.size().min_element()
                && blob.pixels > params.least_part * whole.pixels
        };
        match wholes.iter_mut().find(belongs) {
            Some(whole) => whole.absorb(blob),
            None => wholes.push(blob),
        }
    }
    wholes.retain(|blob| blob.pixels >= params.least_fill * scene.least_area());
    wholes
}
