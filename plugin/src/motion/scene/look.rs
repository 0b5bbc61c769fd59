//! What a mover looks like, to find it again among others.

use super::field::Field;
use super::geometry::{Rect, Xy, xy};

/// Samples along each side of the box.
const SAMPLES: usize = 12;
/// The difference in grey level at which a sample half matches.
const GREY_TOLERANCE: f32 = 20.0;
/// What a sample scores where the scene is empty, and where it cannot be seen. A match scores 1.
const EMPTY: f32 = -0.4;
const HIDDEN: f32 = 0.35;

#[derive(Clone, Copy, Debug, Default)]
struct Sample {
    /// How often the mover fills this part of its box.
    presence: f32,
    grey: f32,
}

impl Sample {
    fn likeness(self, grey: f32) -> f32 {
        let difference = (grey - self.grey) / GREY_TOLERANCE;
        1.0 / (1.0 + difference * difference)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Look {
    samples: Vec<Sample>,
}

impl Default for Look {
    fn default() -> Self {
        Self {
            samples: vec![Sample::default(); SAMPLES * SAMPLES],
        }
    }
}

fn place(rect: Rect, sample: usize) -> Xy {
    let at = xy((sample % SAMPLES) as f32, (sample / SAMPLES) as f32) + xy(0.5, 0.5);
    rect.min + rect.size().zip(at, |side, at| side * at / SAMPLES as f32)
}

impl Look {
    pub fn learn(&mut self, field: &Field, rect: Rect, rate: f32) {
        for (index, sample) in self.samples.iter_mut().enumerate() {
            sample.presence *= 1.0 - rate;
            if let Some((_, Some(grey))) = field.probe(place(rect, index)) {
                sample.presence += rate;
                sample.grey += (grey - sample.grey) * rate / sample.presence;
            }
        }
    }

    /// How well a cell with its centre at `point` fits the mover in `rect`, from 0 to 1.
    pub fn fit(&self, rect: Rect, point: Xy, grey: f32) -> f32 {
        let at = (point - rect.min).zip(rect.size(), |at, side| at / side * SAMPLES as f32);
        let index = |at: f32| (at as usize).min(SAMPLES - 1);
        let sample = self.samples[index(at.y) * SAMPLES + index(at.x)];
        (0.2 + 0.8 * sample.presence) * (0.3 + 0.7 * sample.likeness(grey))
    }

    /// A function that says how well the frame fits the mover in `rect` moved by some pixels, up
    /// to 1. `covered` says how surely a nearer mover fills a cell, and `agreement` how well the
    /// cell's flow suits this one.
    pub fn matcher(
        &self,
        field: &Field,
        rect: Rect,
        covered: &[f32],
        agreement: impl Fn(usize) -> f32,
    ) -> impl Fn(Xy) -> f32 {
        let filled = self.samples.iter().enumerate();
        let filled: Vec<_> = filled
            .filter(|(_, sample)| sample.presence > 0.2)
            .map(|(index, &sample)| (place(rect, index), sample))
            .collect();
        let weight: f32 = filled.iter().map(|(_, sample)| sample.presence).sum();
        move |offset| {
            let score = |&(point, sample): &(Xy, Sample)| {
                sample.presence
                    * match field.probe(point + offset) {
                        None => HIDDEN,
                        Some((_, None)) => EMPTY,
                        Some((cell, Some(grey))) => {
                            let own = (0.25 + 0.75 * sample.likeness(grey)) * agreement(cell);
                            own + (HIDDEN - own) * covered[cell]
                        }
                    }
            };
            filled.iter().map(score).sum::<f32>() / weight.max(1.0)
        }
    }
}
