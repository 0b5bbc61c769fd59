//! A detector's boxes as detections, and the flow that carries them between its frames.

use glam::Vec2;

use super::{Detection, Origin};
use crate::foreground::Patch;
use crate::scene::Scene;
use crate::stats::median_vector;
use crate::track::Track;
use crate::{Rect, UpstreamBox};

/// Association takes time by the cube of the boxes. The surest are kept.
const MAX_BOXES: usize = 256;

/// `shift` leads from the cells to the picture, in which the boxes are.
pub(crate) fn from_boxes(scene: &Scene, boxes: &[UpstreamBox], shift: Vec2) -> Vec<Detection> {
    let mut boxes = Vec::from_iter(
        boxes
            .iter()
            .filter(|found| found.rect.min.is_finite() && found.rect.max.is_finite()),
    );
    boxes.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let detection = |found: &UpstreamBox| {
        let rect = found.rect.moved(-shift).intersection(scene.grid.picture);
        let cells = scene.grid.within(core(scene, rect));
        let ignored = cells
            .clone()
            .filter(|&cell| scene.settings.ignores(cell))
            .count();
        let patches = Vec::from_iter(cells.map(|cell| Patch::new(scene, cell, u16::MAX)));
        (rect.area() >= scene.least_area().max(1.0) && 2 * ignored < patches.len()).then(|| {
            let origin = Origin::Upstream {
                label: found.label.clone(),
            };
            Detection {
                score: found.confidence,
                ..Detection::new(scene, rect, patches, origin)
            }
        })
    };
    boxes
        .into_iter()
        .take(MAX_BOXES)
        .filter_map(detection)
        .collect()
}

/// The median flow in the middle of a track's box, where no nearer track hides it.
pub(crate) fn flow_under(scene: &Scene, tracks: &[Track], track: &Track) -> Option<Vec2> {
    let in_front = tracks
        .iter()
        .filter(|other| other.id.is_some() && track.is_behind(other, scene.params));
    let in_front = Vec::from_iter(in_front.map(Track::rect));
    let cells = scene.grid.within(core(scene, track.rect()));
    let patches = Vec::from_iter(cells.map(|cell| Patch::new(scene, cell, u16::MAX)));
    let visible = patches
        .iter()
        .filter(|patch| !in_front.iter().any(|rect| rect.contains(patch.centre)));
    let is_enough =
        visible.clone().count() as f32 >= scene.params.least_visible * patches.len() as f32;
    median_vector(visible.map(|patch| patch.velocity)).filter(|_| is_enough)
}

/// The part of a box that is mostly the object.
fn core(scene: &Scene, rect: Rect) -> Rect {
    Rect::around(rect.centre(), rect.size() * scene.params.box_core)
}
