//! How far each cell of the background can be believed, and where it shows something that has left.

use crate::foreground::{connected, largest_difference};
use crate::scene::Scene;
use crate::{CellUpdate, Params};

#[derive(Clone, Copy, Default)]
struct Memory {
    greys: [u8; 4],
    seen_s: f32,
}

pub(crate) struct BackgroundHistory {
    present: Vec<Memory>,
    /// The best proven of the backgrounds that were replaced.
    former: Vec<Memory>,
}

impl BackgroundHistory {
    pub fn new(cells: usize) -> Self {
        Self {
            present: vec![Memory::default(); cells],
            former: vec![Memory::default(); cells],
        }
    }

    /// Whether a cell's background has been seen for long enough to be believed.
    pub fn is_proven(&self, cell: usize, params: &Params) -> bool {
        self.present[cell].seen_s
            >= self.former[cell]
                .seen_s
                .min(params.sure_s)
                .max(params.proven_s)
    }

    /// Takes in a frame, and what the background was told to do with it.
    pub fn learn(&mut self, scene: &Scene, updates: &[CellUpdate], covered: &[bool]) {
        let moving_px = scene.pixels(scene.params.still_speed) * scene.step_s;
        let memories = self.present.iter_mut().zip(&mut self.former);
        for (cell, (present, former)) in memories.enumerate() {
            let (greys, still_s) = (scene.cells[cell].greys, scene.still_s[cell]);
            if scene.masks[cell] == 0 {
                present.greys = greys;
                let is_moving =
                    || scene.cells[cell].flow_px().length_squared() > moving_px * moving_px;
                if present.seen_s < scene.params.sure_s
                    && !covered[cell]
                    && !(is_moving() && scene.grid.around(cell).any(|near| covered[near]))
                {
                    present.seen_s += scene.step_s.min(still_s);
                }
            } else if updates[cell] == CellUpdate::Replace {
                let earlier_s = if is_same(scene, former.greys, greys) {
                    former.seen_s
                } else {
                    0.0
                };
                if earlier_s > 0.0 || present.seen_s >= former.seen_s.min(scene.params.proven_s) {
                    *former = *present;
                }
                *present = Memory {
                    greys,
                    seen_s: earlier_s + still_s,
                };
            }
        }
    }

    /// Those of the `differing` cells that differ only because something has left them. Cells that
    /// are `tracked` must show it more clearly.
    pub fn ghosts(&self, scene: &Scene, differing: &[usize], tracked: &[bool]) -> Vec<usize> {
        let params = scene.params;
        let still = Vec::from_iter(
            differing
                .iter()
                .copied()
                .filter(|&cell| scene.still_s[cell] >= params.still_s),
        );
        let margin = |cell: usize| match tracked[cell] && self.is_proven(cell, params) {
            true => params.ghost_margin,
            false => 1.0,
        };
        let regions = connected(&scene.grid, &still, |_, _| true).into_iter();
        let outlined = regions.filter(|region| is_outlined_in_background(scene, region, margin));
        let outlasting = still
            .iter()
            .copied()
            .filter(|&cell| self.is_outlasted(scene, cell));
        outlined.flatten().chain(outlasting).collect()
    }

    /// Whether what a cell shows has been seen for longer than its background.
    fn is_outlasted(&self, scene: &Scene, cell: usize) -> bool {
        let (params, present, former) = (scene.params, self.present[cell], self.former[cell]);
        let is_back = former.seen_s > 0.0 && is_same(scene, former.greys, scene.cells[cell].greys);
        // The plain middle of a moving object is still too, but it has flow.
        let rests = scene.velocity(cell).length() < scene.pixels(params.still_speed);
        is_back && former.seen_s > present.seen_s.min(params.proven_s)
            || rests
                && present.seen_s < params.proven_s
                && scene.still_s[cell] > present.seen_s + params.still_s
    }
}

fn is_same(scene: &Scene, a: [u8; 4], b: [u8; 4]) -> bool {
    f32::from(largest_difference(a, b)) <= scene.params.same_grey
}

/// Whether the outline of a region is in the background, by `margin` more than in the frame.
fn is_outlined_in_background(
    scene: &Scene,
    region: &[usize],
    margin: impl Fn(usize) -> f32,
) -> bool {
    let (mut in_frame, mut in_background) = (0.0, 0.0);
    for &cell in region {
        if scene.grid.around(cell).any(|near| scene.masks[near] == 0) {
            // The outline may lie in the cell beside it.
            for near in scene.grid.around(cell).map(|near| &scene.cells[near]) {
                in_frame += f32::from(near.frame_edges) * margin(cell);
                in_background += f32::from(near.background_edges);
            }
        }
    }
    in_background > in_frame
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Sketch, walker};

    #[test]
    fn a_still_region_is_a_ghost_if_its_outline_is_in_the_background_or_that_was_hardly_seen() {
        let ghosts = |seen_frames: usize, frame_edges: u8| {
            let empty = Sketch::new();
            let nowhere = vec![false; empty.grid.len()];
            let mut history = BackgroundHistory::new(nowhere.len());
            for _ in 0..seen_frames {
                history.learn(
                    &empty.scene(),
                    &vec![CellUpdate::Learn; nowhere.len()],
                    &nowhere,
                );
            }
            let sketch = empty.paint(
                walker(100.0, 160.0),
                |_| 60,
                |cell| {
                    (cell.changed, cell.frame_edges, cell.background_edges) = (0, frame_edges, 20);
                },
            );
            !history
                .ghosts(&sketch.scene(), &sketch.differing(), &nowhere)
                .is_empty()
        };
        assert!(!ghosts(30, 60));
        assert!(ghosts(30, 5));
        assert!(ghosts(2, 60));
    }
}
