//! From blobs and predicted tracks to detections.

mod parked;
mod partition;
mod split;

pub(crate) use parked::Parked;

use crate::detection::{Detection, Origin};
use crate::foreground::Blob;
use crate::grid::SIDE;
use crate::patch::{Patch, is_moving};
use crate::scene::Scene;
use crate::size_model::SizeModel;
use crate::stats::quantile;
use crate::track::Track;

/// Bounds the work in a picture that is all noise. The largest blobs are kept.
const MAX_FREE_BLOBS: usize = 100;

/// A detection for each object in `blobs`. `is_proven` says whether a cell's background can be
/// believed, and `is_whole` whether a track is known to be one object.
pub(crate) fn detections(
    scene: &Scene,
    sizes: &SizeModel,
    parked: &Parked,
    tracks: &[Track],
    blobs: Vec<Blob>,
    is_proven: impl Fn(usize) -> bool,
    is_whole: impl Fn(&Track) -> bool,
) -> Vec<Detection> {
    let (shares, mut free) = partition::partition(scene, tracks, blobs);
    let whole = |blob: Blob, origin| Detection::new(scene, blob.rect, blob.patches, origin);
    let mut detections = Vec::new();
    for (index, (mut share, track)) in shares.into_iter().zip(tracks).enumerate() {
        shed_trail(scene, track, &mut share.patches, &is_proven);
        let origin = Origin::Claimed {
            track: index,
            neighbours: share.neighbours,
        };
        let body = |patches| Detection::of_foreground(scene, patches, origin.clone());
        let parts = if is_whole(track) {
            Vec::from_iter(body(share.patches))
        } else if parked.has(scene, track.evidence.first) {
            Vec::from_iter(Blob::new(scene, share.patches).map(|blob| whole(blob, origin)))
        } else {
            Vec::from_iter(
                split::objects(scene, sizes, share.patches)
                    .into_iter()
                    .filter_map(body),
            )
        };
        let is_split = parts.len() > 1;
        detections.extend(parts.into_iter().map(|part| Detection {
            score: (part.surface.pixels / track.pixels().max(1.0)).min(1.0),
            is_split,
            ..part
        }));
    }
    let leaving = parked.join(scene, &mut free);
    detections.extend(leaving.into_iter().map(|blob| whole(blob, Origin::Free)));
    let parts = moving(scene, free)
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
    // A slow object gets the time that it needs to cross a cell.
    let patience_s = (scene.params.still_s / 2.0).max(SIDE / speed);
    let is_fresh = |patch: &Patch| still_s(patch) - least_s < patience_s;
    let ahead = |patch: &Patch| patch.centre.dot(heading);
    let fresh = patches.iter().filter(|patch| is_fresh(patch)).map(ahead);
    if let Some(rear) = quantile(fresh, scene.params.stirring_share) {
        patches.retain(|patch| {
            is_fresh(patch) || is_proven(patch.cell) || ahead(patch) >= rear - SIDE / 2.0
        });
    }
}

/// The largest of the blobs that are not too small and do not lie still.
fn moving(scene: &Scene, mut blobs: Vec<Blob>) -> Vec<Blob> {
    blobs.retain(|blob| {
        blob.pixels >= scene.params.least_fill * scene.least_area()
            && is_moving(scene, &blob.patches)
    });
    blobs.sort_by(|a, b| b.pixels.total_cmp(&a.pixels));
    blobs.truncate(MAX_FREE_BLOBS);
    blobs
}
