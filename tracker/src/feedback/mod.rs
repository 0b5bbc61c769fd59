//! From tracks to the cells that the background may learn.

mod ghosts;
mod relight;

pub(crate) use ghosts::BackgroundHistory;
pub(crate) use relight::Relighting;

use crate::lifecycle::has_settled;
use crate::scene::Scene;
use crate::track::Track;
use crate::{CellUpdate, Reason, Rect};

/// The box of the cells that belong to a track, with a margin for what sticks out of it.
pub(crate) fn footprint(scene: &Scene, track: &Track) -> Rect {
    let rect = track
        .rest
        .stationary_box()
        .map_or(track.rect(), |held| held.union(track.rect()));
    rect.grown(rect.size() * scene.params.gait)
}

/// For each cell, whether it lies under one of `tracks`.
pub(crate) fn cells_under<'a>(scene: &Scene, tracks: impl Iterator<Item = &'a Track>) -> Vec<bool> {
    let mut under = vec![false; scene.grid.len()];
    for track in tracks.filter(|track| !track.is_scenery()) {
        scene
            .grid
            .within(footprint(scene, track))
            .for_each(|cell| under[cell] = true);
    }
    under
}

/// What the background does under a track. `rejection` is why it is only tentative.
pub(crate) fn update_under(scene: &Scene, track: &Track, rejection: Option<Reason>) -> CellUpdate {
    let params = scene.params;
    match rejection {
        _ if track.is_scenery() => CellUpdate::Learn,
        None if has_settled(scene, track) => CellUpdate::Replace,
        None => CellUpdate::Hold,
        Some(_) if track.rest.frozen_s > params.abandoned_s && !track.is_detector_led(params) => {
            CellUpdate::Replace
        }
        Some(Reason::New | Reason::Still | Reason::Swaying)
            if track.evidence.is_solid(params) && track.rest.resting_s < params.sure_s =>
        {
            CellUpdate::Hold
        }
        Some(_) => CellUpdate::Learn,
    }
}

/// Applies `update` under a track, where nothing else has been decided. What still moves there is
/// not taken into the background.
pub(crate) fn apply(scene: &Scene, track: &Track, update: CellUpdate, updates: &mut [CellUpdate]) {
    for cell in scene.grid.within(footprint(scene, track)) {
        if updates[cell] == CellUpdate::Learn
            && (update != CellUpdate::Replace || scene.still_s[cell] > 0.0)
        {
            updates[cell] = update;
        }
    }
}

/// Takes into the background what has long been still and belongs to no track.
pub(crate) fn absorb_abandoned(scene: &Scene, updates: &mut [CellUpdate]) {
    for (cell, update) in updates.iter_mut().enumerate() {
        let differs = scene.cells[cell].mask | scene.masks[cell] != 0;
        if differs
            && *update == CellUpdate::Learn
            && scene.still_s[cell] >= scene.params.abandoned_s
        {
            *update = CellUpdate::Replace;
        }
    }
}
