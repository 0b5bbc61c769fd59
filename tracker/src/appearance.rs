//! An object's colours from top to bottom, to tell it from others and to know it again.

use glam::Vec4;

use crate::Rect;
use crate::patch::{BINS, Patch, QUARTERS};

/// Head and shoulders, body and legs; or roof, windows and doors.
const BANDS: usize = 3;
/// A share that has faded to this is set to 0, before it becomes a slow, subnormal number.
const FORGOTTEN: f32 = 1e-6;

/// A histogram for each band of a box. Each sums to 1, or to less while little has been seen.
#[derive(Clone, Debug)]
pub(crate) struct Appearance(Box<[[f32; BINS]; BANDS]>);

fn band(rect: Rect, y: f32) -> usize {
    let down = (y - rect.min.y) / rect.size().y.max(1.0);
    ((down * BANDS as f32) as usize).min(BANDS - 1)
}

fn visible_bins(patch: &Patch) -> impl Iterator<Item = usize> {
    let quarters = QUARTERS.into_iter().zip(patch.bins);
    quarters.filter_map(|(pixels, bin)| (patch.mask & pixels != 0).then_some(usize::from(bin)))
}

impl Appearance {
    pub fn of(patches: &[Patch], rect: Rect) -> Self {
        let mut bands = Box::new([[0.0; BINS]; BANDS]);
        let mut totals = [0.0f32; BANDS];
        for patch in patches {
            let band = band(rect, patch.centre.y);
            for bin in visible_bins(patch) {
                bands[band][bin] += 1.0;
                totals[band] += 1.0;
            }
        }
        for (band, total) in bands.iter_mut().zip(totals) {
            let scale = total.max(1.0).recip();
            band.iter_mut().for_each(|share| *share *= scale);
        }
        Self(bands)
    }

    pub fn learn(&mut self, seen: &Self, rate: f32) {
        let pairs = self
            .0
            .as_flattened_mut()
            .iter_mut()
            .zip(seen.0.as_flattened());
        for (share, seen) in pairs {
            let learned = *share + (seen - *share) * rate;
            *share = if learned > FORGOTTEN { learned } else { 0.0 };
        }
    }

    /// The Bhattacharyya coefficient, from 0 to 1.
    pub fn similarity(&self, other: &Self) -> f32 {
        let (own, other) = (
            self.0.as_flattened().as_chunks::<4>(),
            other.0.as_flattened().as_chunks::<4>(),
        );
        let root =
            |(a, b): (&[f32; 4], &[f32; 4])| (Vec4::from(*a) * Vec4::from(*b)).map(f32::sqrt);
        own.0
            .iter()
            .zip(other.0)
            .map(root)
            .sum::<Vec4>()
            .element_sum()
            / BANDS as f32
    }

    /// How usual the colours of `patch` are at its height in `rect`, from 0 to 1.
    pub fn likelihood(&self, patch: &Patch, rect: Rect) -> f32 {
        let band = &self.0[band(rect, patch.centre.y)];
        let shares = visible_bins(patch).map(|bin| band[bin]);
        let (sum, count) =
            shares.fold((0.0, 0.0), |(sum, count), share| (sum + share, count + 1.0));
        sum / f32::max(count, 1.0)
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{Sketch, walker};

    #[test]
    fn colour_tells_apart_what_has_the_same_grey() {
        let coat = |v: u8| {
            let mut sketch = Sketch::new().body(walker(100.0, 200.0), 60, [9.0, 0.0]);
            sketch
                .colours
                .iter_mut()
                .for_each(|colour| colour.v = [v; 4]);
            sketch.detection()
        };
        let (red, grey) = (coat(160), coat(128));
        assert!(red.colours.similarity(&coat(170).colours) > 0.99);
        assert_eq!(red.colours.similarity(&grey.colours), 0.0);
        assert_eq!(red.colours.likelihood(&red.patches[0], red.rect), 1.0);
        assert_eq!(red.colours.likelihood(&grey.patches[0], red.rect), 0.0);
    }
}
