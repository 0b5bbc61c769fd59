//! Tells light and shadow from objects.
//!
//! An object has an outline, and hides the background's texture. Light either lets that texture
//! show through, or fades into the unchanged scene with no outline at all.

use crate::scene::Scene;

/// Added to grey levels before they are divided, so that ratios stay calm in the dark.
const DARK_GREY: f32 = 12.0;
/// In a darker place, both outlines and the fading of light are fainter in proportion.
const MID_GREY: f32 = 110.0;
/// A cell counts this many times among its neighbours when their texture is judged together.
const OWN_WEIGHT: u32 = 4;

/// For each cell, whether it differs from the background only by light or shadow.
pub(super) fn lit_cells(scene: &Scene, differing: &[usize]) -> Vec<bool> {
    let mut lit = vec![false; scene.grid.len()];
    let mut open = lit.clone();
    let mut found = Vec::new();
    for &cell in differing {
        open[cell] = true;
    }
    for &cell in differing {
        let is_rim = || {
            scene
                .grid
                .beside(cell)
                .iter()
                .any(|&next| scene.masks[next] == 0)
        };
        let is_lit = if shows_texture(scene, cell) {
            true
        } else if is_rim() {
            open[cell] = false;
            is_smooth(scene, cell)
        } else {
            false
        };
        if is_lit {
            (lit[cell], open[cell]) = (true, false);
            found.push(cell);
        }
    }
    for cell in long_shadows(scene, differing) {
        if !lit[cell] {
            (lit[cell], open[cell]) = (true, false);
            found.push(cell);
        }
    }
    // The light reaches as far as no outline stops it.
    let mut next = 0;
    while let Some(&cell) = found.get(next) {
        next += 1;
        for neighbour in scene.grid.beside(cell) {
            if std::mem::take(&mut open[neighbour]) && is_smooth(scene, neighbour) {
                lit[neighbour] = true;
                found.push(neighbour);
            }
        }
    }
    let edges = differing.iter().filter(|&&cell| {
        let is_edge_of = |&inside: &usize| lit[inside] && is_between(scene, cell, inside);
        !lit[cell] && scene.grid.beside(cell).iter().any(is_edge_of)
    });
    for &cell in Vec::from_iter(edges) {
        lit[cell] = true;
    }
    for cell in enclosed(scene, differing, &lit) {
        lit[cell] = false;
    }
    lit
}

/// The `lit` cells that have an object on all four sides. They are a plain part of it, which the
/// light has got into through a gap in the outline.
fn enclosed(scene: &Scene, differing: &[usize], lit: &[bool]) -> Vec<usize> {
    // A bit for each side, which is handed on from cell to cell.
    let mut sides = vec![0u8; scene.grid.len()];
    differing
        .iter()
        .for_each(|&cell| sides[cell] = if lit[cell] { 0 } else { 0b1111 });
    let inner = Vec::from_iter(differing.iter().copied().filter(|&cell| lit[cell]));
    for &cell in &inner {
        let [left, _, above, _] = scene.grid.beside(cell);
        // An object may go on beyond the border.
        sides[cell] |= u8::from(left == cell) | sides[left] & 0b0001 | sides[above] & 0b0010;
    }
    for &cell in inner.iter().rev() {
        let [_, right, _, below] = scene.grid.beside(cell);
        sides[cell] |= u8::from(right == cell) << 2 | sides[right] & 0b0100 | sides[below] & 0b1000;
    }
    inner
        .into_iter()
        .filter(|&cell| sides[cell] == 0b1111)
        .collect()
}

/// A low sun's shadows on plain ground show no texture and have hard edges. But they lie flat: much
/// longer than high, and evenly dark all along.
fn long_shadows(scene: &Scene, differing: &[usize]) -> Vec<usize> {
    let (params, columns) = (scene.params, scene.grid.columns);
    let is_shaded = |cell: usize| {
        let is_dimmed = |quarter| {
            (params.darkest_shadow..1.0 + params.light_edge_tolerance)
                .contains(&Sample::at(scene, cell, quarter).ratio())
        };
        (0..4).all(is_dimmed) && !is_coloured(scene, cell)
    };
    let continues = |&left: &usize, &right: &usize| {
        let is_level = |quarter| {
            (Sample::at(scene, left, quarter).ratio() - Sample::at(scene, right, quarter).ratio())
                .abs()
                < params.light_edge_tolerance
        };
        right == left + 1 && right % columns != 0 && (0..4).all(is_level)
    };
    let height = |cell: usize| {
        let is_set = |cell: &usize| scene.masks[*cell] != 0;
        let above = (cell % columns..cell)
            .step_by(columns)
            .rev()
            .take_while(is_set);
        above.count()
            + (cell..scene.grid.len())
                .step_by(columns)
                .take_while(is_set)
                .count()
    };
    let shaded = Vec::from_iter(differing.iter().copied().filter(|&cell| is_shaded(cell)));
    let least = scene.pixels(params.long_shadow) / crate::grid::SIDE;
    let runs = shaded
        .chunk_by(continues)
        .filter(|run| run.len() as f32 >= least);
    let flat = runs.filter(|run| {
        crate::stats::median(run.iter().map(|&cell| height(cell) as f32))
            .is_some_and(|height| run.len() as f32 >= params.shadow_flatness * height)
    });
    flat.flatten().copied().collect()
}

fn is_coloured(scene: &Scene, cell: usize) -> bool {
    let strongest = scene.colours[cell].contrast.into_iter().fold(0, u8::max);
    f32::from(strongest) > scene.params.colour_contrast
}

fn shows_texture(scene: &Scene, cell: usize) -> bool {
    let own = &scene.cells[cell];
    let mut showing = (OWN_WEIGHT - 1) * u32::from(own.showing);
    let mut novel = (OWN_WEIGHT - 1) * u32::from(own.novel);
    for near in scene.grid.around(cell) {
        showing += u32::from(scene.cells[near].showing);
        novel += u32::from(scene.cells[near].novel);
    }
    let params = scene.params;
    showing as f32 > params.showing_per_novel * novel as f32 + params.showing_px
        && !is_coloured(scene, cell)
}

/// One quarter of a cell.
#[derive(Clone, Copy)]
struct Sample {
    seen: f32,
    known: f32,
}

impl Sample {
    fn at(scene: &Scene, cell: usize, quarter: usize) -> Self {
        Self {
            seen: f32::from(scene.cells[cell].greys[quarter]) + DARK_GREY,
            known: f32::from(scene.colours[cell].background_greys[quarter]) + DARK_GREY,
        }
    }

    fn ratio(self) -> f32 {
        self.seen / self.known
    }
}

/// Whether no step inside the cell, or from it to a neighbour, is more than the light's own fading.
fn is_smooth(scene: &Scene, cell: usize) -> bool {
    let (params, [left, right, above, below]) = (scene.params, scene.grid.beside(cell));
    let own: [Sample; 4] = std::array::from_fn(|quarter| Sample::at(scene, cell, quarter));
    let seen = own.iter().map(|sample| sample.seen).sum::<f32>() / 4.0;
    let known = own.iter().map(|sample| sample.known).sum::<f32>() / 4.0;
    let (ratio, limit) = (
        seen / known,
        params.smooth_step * (known.min(MID_GREY) + (seen - known).abs()),
    );
    // Light scales the background's steps, and glare is added and leaves them.
    let unexplained = |from: Sample, to: Sample| {
        let (step, known_step) = (to.seen - from.seen, to.known - from.known);
        let (scaled, added) = (known_step * ratio, known_step * ratio.min(1.0));
        step - step.max(scaled.min(added)).min(scaled.max(added))
    };
    // Two lines of four quarters each, through the cell from one neighbour to the other.
    let is_even = |before: usize, after: usize, lines: [[usize; 2]; 2]| {
        let steps = lines.map(|[first, second]| {
            let line = [
                Sample::at(scene, before, second),
                own[first],
                own[second],
                Sample::at(scene, after, first),
            ];
            [0, 1, 2].map(|at| unexplained(line[at], line[at + 1]))
        });
        // The flank of a beam is steep, but equally so all along.
        let steepest = params.glare_slope * (seen - known).max(0.0);
        let slope = (steps.as_flattened().iter().sum::<f32>() / 6.0)
            .min(steepest)
            .max(-steepest);
        steps
            .as_flattened()
            .iter()
            .all(|step| (step - slope).abs() < limit)
    };
    is_even(left, right, [[0, 1], [2, 3]])
        && is_even(above, below, [[0, 2], [1, 3]])
        && !is_coloured(scene, cell)
}

/// Whether a cell is partly as lit as the cell `inside` the light, and partly unchanged.
fn is_between(scene: &Scene, cell: usize, inside: usize) -> bool {
    let ratio = |cell: usize, quarter: usize| Sample::at(scene, cell, quarter).ratio();
    let light = (0..4).map(|quarter| ratio(inside, quarter)).sum::<f32>() / 4.0;
    let tolerance = 1.0 + scene.params.light_edge_tolerance;
    let between = light.min(1.0) / tolerance..light.max(1.0) * tolerance;
    (0..4).all(|quarter| between.contains(&ratio(cell, quarter))) && !is_coloured(scene, cell)
}

#[cfg(test)]
mod tests {
    use glam::Vec2;

    use super::*;
    use crate::Rect;
    use crate::testing::{Sketch, walker};

    /// The box of what is not light.
    fn objects(sketch: &Sketch) -> Option<Rect> {
        let (scene, mut cells) = (sketch.scene(), sketch.differing());
        let lit = lit_cells(&scene, &cells);
        cells.retain(|&cell| !lit[cell]);
        super::super::blob::bounds(&scene, &cells)
    }

    fn pool_of_light() -> Sketch {
        let grey = |at: Vec2| {
            128 + (120.0 * (-at.distance_squared(Vec2::splat(120.0)) / 2500.0).exp()) as u8
        };
        Sketch::new().paint(Rect::new(0.0, 0.0, 240.0, 240.0), grey, |cell| {
            cell.novel = 8
        })
    }

    #[test]
    fn light_has_no_outline_and_a_body_in_it_has() {
        assert_eq!(objects(&pool_of_light()), None);
        let body = walker(120.0, 160.0);
        let found = objects(&pool_of_light().body(body, 40, [9.0, 0.0]));
        assert!(
            found.is_some_and(|found| found.overlap(body) > 0.65),
            "{found:?}"
        );
    }

    #[test]
    fn a_hard_shadow_goes_if_texture_shows_through_it_or_it_lies_flat() {
        let body = walker(100.0, 160.0);
        for (height, showing) in [(40.0, 12), (8.0, 0)] {
            let shadow = Rect::new(112.0, 160.0 - height, 80.0, height);
            let sketch = Sketch::new().paint(shadow, |_| 70, |cell| cell.showing = showing);
            assert_eq!(
                objects(&sketch.body(body, 20, [9.0, 0.0])),
                Some(body),
                "{height}"
            );
        }
    }
}
