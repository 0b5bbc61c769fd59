//! From cells to blobs. What is only light, shadow, sway or weather is set aside.

mod blob;
mod light;
mod stillness;
mod sway;
mod weather;

pub(crate) use blob::{Blob, connected};
pub(crate) use stillness::{Stillness, largest_difference};
pub(crate) use sway::SwayMap;
pub(crate) use weather::Weather;

use crate::patch::QUARTERS;
use crate::scene::Scene;
use crate::{Cell, Colour, Params, Reason, Rect};

/// For each cell, the pixels that differ from the background in grey or in colour.
pub(crate) fn masks(cells: &[Cell], colours: &[Colour], params: &Params) -> Vec<u16> {
    let contrast = params.colour_contrast as u8;
    let mask = |(cell, colour): (&Cell, &Colour)| {
        if cell.mask == 0 && colour.contrast.iter().fold(0, |all, seen| all | seen) < contrast {
            return 0;
        }
        let quarters = QUARTERS.into_iter().zip(colour.contrast);
        quarters.fold(cell.mask, |mask, (pixels, seen)| {
            mask | if seen >= contrast { pixels } else { 0 }
        })
    };
    cells.iter().zip(colours).map(mask).collect()
}

pub(crate) struct Foreground {
    /// The largest first.
    pub blobs: Vec<Blob>,
    /// For each cell, whether it differs only by light or shadow.
    pub lit: Vec<bool>,
    pub rejected: Vec<(Rect, Reason)>,
}

/// Sorts the cells that are `differing`. `tracked` says where a confirmed track is expected,
/// and `bodies` are the boxes of the solid ones that moved in the frame before.
pub(crate) fn extract(
    scene: &Scene,
    differing: &[usize],
    tracked: &[bool],
    bodies: &[Rect],
    sway: &SwayMap,
) -> Foreground {
    let mut lit = light::lit_cells(scene, differing);
    // A plain side over plain ground is as smooth as light, but does not change as it moves.
    for cell in bodies.iter().flat_map(|&rect| scene.grid.within(rect)) {
        lit[cell] &= scene.still_s[cell] == 0.0;
    }
    let [mut ignored, mut light, mut swaying, mut objects] = [const { Vec::new() }; 4];
    for &cell in differing {
        let kind = if scene.settings.ignores(cell) {
            &mut ignored
        } else if lit[cell] {
            &mut light
        } else if !tracked[cell] && sway.explains(scene, cell) {
            &mut swaying
        } else {
            &mut objects
        };
        kind.push(cell);
    }
    let mut rejected = Vec::new();
    let kinds = [
        (ignored, Reason::Ignored),
        (light, Reason::Light),
        (swaying, Reason::Swaying),
    ];
    for (cells, reason) in kinds.into_iter().filter(|_| scene.settings.explain) {
        let groups = connected(&scene.grid, &cells, |_, _| true);
        let rects = groups.iter().filter_map(|cells| blob::bounds(scene, cells));
        let large = rects.filter(|rect| rect.area() >= scene.least_area());
        rejected.extend(large.map(|rect| (rect, reason)));
    }
    Foreground {
        blobs: Blob::all(scene, &objects),
        lit,
        rejected,
    }
}
