//! Objects that have stood for long enough to join the background.
//!
//! When a plain one sets off, only its front, its rear and a few details differ from that
//! background. Its box says that they are one object.

use crate::Rect;
use crate::foreground::Blob;
use crate::scene::Scene;
use crate::track::Track;

/// Enough for a car park. The oldest are forgotten.
const MAX_PARKED: usize = 32;

#[derive(Default)]
pub(crate) struct Parked(Vec<Rect>);

impl Parked {
    pub fn add(&mut self, rect: Rect) {
        if self.0.len() == MAX_PARKED {
            self.0.remove(0);
        }
        self.0.push(rect);
    }

    /// Whether what was first seen in `first` is a parked object.
    pub fn has(&self, scene: &Scene, first: Rect) -> bool {
        self.0.iter().any(|&place| is_same(scene, place, first))
    }

    /// Forgets those that have driven off.
    pub fn update(&mut self, scene: &Scene, tracks: &[Track]) {
        self.0.retain(|&place| {
            let has_left = |track: &Track| {
                is_same(scene, place, track.evidence.first) && place.overlap(track.rect()) == 0.0
            };
            !tracks.iter().any(has_left)
        });
    }

    /// Takes out the blobs that together span a parked object, and gives them as one.
    pub fn join(&self, scene: &Scene, blobs: &mut Vec<Blob>) -> Vec<Blob> {
        let join = |&place: &Rect| {
            let around = place.grown(place.size() * scene.params.gait);
            let touches = |blob: &Blob| blob.rect.overlap(around) > 0.0;
            let rects = blobs
                .iter()
                .filter(|blob| touches(blob))
                .map(|blob| blob.rect);
            rects
                .reduce(Rect::union)
                .filter(|&span| is_same(scene, place, span))?;
            let parts = blobs.extract_if(.., |blob| touches(blob));
            Blob::new(scene, parts.flat_map(|blob| blob.patches).collect())
        };
        self.0.iter().filter_map(join).collect()
    }
}

fn is_same(scene: &Scene, place: Rect, rect: Rect) -> bool {
    place.overlap(rect) > scene.params.distinct_overlap
}
