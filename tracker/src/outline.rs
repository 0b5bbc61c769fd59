//! The shape of a group of patches, from the pixels in each of its columns and rows.

use glam::Vec2;

use crate::grid::SIDE;
use crate::patch::Patch;
use crate::scene::Scene;
use crate::{Cell, Rect};

/// Pixels of the mask in each column (axis 0), or each row (axis 1).
pub(crate) struct Profile {
    /// The position of the first count.
    start: f32,
    counts: Vec<f32>,
}

impl Profile {
    pub fn new(patches: &[Patch], axis: usize) -> Self {
        let places = || patches.iter().map(|patch| usize::from(patch.place[axis]));
        let (first, last) = (places().min().unwrap_or(0), places().max().unwrap_or(0));
        let mut counts = vec![0.0; (last + 1 - first) * Cell::SIDE];
        for (patch, place) in patches.iter().zip(places()) {
            let counts = &mut counts[(place - first) * Cell::SIDE..][..Cell::SIDE];
            for (count, pixels) in counts.iter_mut().zip(patch.lines[axis]) {
                *count += f32::from(pixels);
            }
        }
        let start = first as f32 * SIDE;
        Self { start, counts }
    }

    /// From where to where the body reaches. Lines with more than `thin` of a typical line's pixels
    /// count for it and the others against it, so it reaches across a gap only for something that
    /// is worth it.
    fn body(&self, thin: f32) -> (f32, f32) {
        let squares: f32 = self.counts.iter().map(|count| count * count).sum();
        let thin = thin * squares / self.counts.iter().sum::<f32>().max(1.0);
        let (mut best, mut most) = ((0, 0), 0.0);
        let (mut first, mut sum) = (0, 0.0);
        for (line, count) in self.counts.iter().enumerate() {
            sum += count - thin;
            if sum <= 0.0 {
                (first, sum) = (line + 1, 0.0);
            } else if sum > most {
                (best, most) = ((first, line + 1), sum);
            }
        }
        (self.start + best.0 as f32, self.start + best.1 as f32)
    }

    /// The place that is thinnest beside the thickest lines on its two sides, and its share of the
    /// lesser of those. Each side has `least_share` of the pixels.
    pub fn waist(&self, least_share: f32) -> Option<(f32, f32)> {
        let mut peaks_after = self.counts.clone();
        for line in (1..peaks_after.len()).rev() {
            peaks_after[line - 1] = peaks_after[line - 1].max(peaks_after[line]);
        }
        let whole: f32 = self.counts.iter().sum();
        let (mut before, mut peak_before, mut best) = (0.0, 0.0f32, None);
        for (line, &count) in self.counts.iter().enumerate() {
            before += count;
            peak_before = peak_before.max(count);
            let thickness = count / peak_before.min(peaks_after[line]).max(1.0);
            if before.min(whole - before) >= least_share * whole
                && best.is_none_or(|(_, thinnest)| thickness < thinnest)
            {
                best = Some((self.start + line as f32 + 0.5, thickness));
            }
        }
        best
    }
}

/// The box of the body that `patches` show, without thin shadows, wires and specks.
pub(crate) fn body(scene: &Scene, patches: &[Patch]) -> Option<Rect> {
    let (left, right) = Profile::new(patches, 0).body(scene.params.thin_column);
    let (top, bottom) = Profile::new(patches, 1).body(scene.params.thin_row);
    let (min, max) = (Vec2::new(left, top), Vec2::new(right, bottom));
    Some(Rect { min, max }.intersection(scene.grid.picture)).filter(|rect| rect.area() > 0.0)
}
