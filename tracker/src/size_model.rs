//! How large one object is at each row of the picture, learned from those that were alone.

use std::collections::VecDeque;

use glam::Vec2;

use crate::stats::{likeness, median};
use crate::{Params, Rect};

/// Enough for several objects, and few enough to pair each with every other.
const SAMPLES: usize = 48;
/// Two boxes tell a slope if their feet are this share of their height apart.
const LEAST_RISE: f32 = 0.15;

#[derive(Default)]
pub(crate) struct SizeModel {
    samples: VecDeque<Rect>,
    fit: Option<Fit>,
}

#[derive(Clone, Copy)]
struct Fit {
    /// Width over height.
    aspect: f32,
    /// The height at row 0, and its growth with each row; none where objects come in all sizes.
    heights: Option<(f32, f32)>,
}

impl SizeModel {
    pub fn learn(&mut self, rect: Rect, params: &Params) {
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(rect);
        if self.samples.len() as f32 >= params.size_samples {
            self.fit = self.fitted(params);
        }
    }

    /// One object's width over its height.
    pub fn aspect(&self) -> Option<f32> {
        Some(self.fit?.aspect)
    }

    /// The height of one object whose foot is at `row`.
    pub fn height_at(&self, row: f32) -> Option<f32> {
        let (offset, slope) = self.fit?.heights?;
        Some(offset + slope * row).filter(|&height| height > 0.0)
    }

    /// The width and height of that object.
    pub fn size_at(&self, row: f32) -> Option<Vec2> {
        Some(Vec2::new(self.aspect()?, 1.0) * self.height_at(row)?)
    }

    /// Whether a box is as high as one object there, and no sliver of one.
    pub fn fits(&self, rect: Rect, params: &Params) -> bool {
        self.size_at(rect.max.y).is_some_and(|usual| {
            likeness(usual.y, rect.size().y) > params.same_height
                && rect.size().x > params.peer_height * usual.x
        })
    }

    /// A Theil-Sen line, which groups and fragments among the samples do not bend.
    fn fitted(&self, params: &Params) -> Option<Fit> {
        let points = || self.samples.iter().map(|rect| (rect.max.y, rect.size().y));
        let slopes = points().enumerate().flat_map(|(index, (row, height))| {
            let apart = move |other: &(f32, f32)| (other.0 - row).abs() > LEAST_RISE * height;
            let slope = move |other: (f32, f32)| (other.1 - height) / (other.0 - row);
            points().take(index).filter(apart).map(slope)
        });
        let slope = median(slopes).unwrap_or(0.0).max(0.0);
        let offset = median(points().map(|(row, height)| height - slope * row))?;
        let fitting = points()
            .filter(|&(row, height)| likeness(height, offset + slope * row) > params.same_height);
        let aspects = self
            .samples
            .iter()
            .map(|rect| rect.size().x / rect.size().y);
        Some(Fit {
            aspect: median(aspects)?,
            heights: (fitting.count() as f32 >= params.size_agreement * self.samples.len() as f32)
                .then_some((offset, slope)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::size_model;

    fn person(row: f32, people: f32) -> Rect {
        let height = 0.4 * row;
        Rect::new(0.0, row - height, 0.35 * height * people, height)
    }

    #[test]
    fn pairs_and_fragments_do_not_bend_the_model() {
        let sizes =
            size_model(
                (0..40).map(|index| match (index % 5, 100.0 + 3.0 * index as f32) {
                    (0, row) => person(row, 2.0),
                    (1, row) => Rect::new(0.0, row - 9.0, 9.0, 9.0),
                    (_, row) => person(row, 1.0),
                }),
            );
        assert!(sizes.size_at(50.0).unwrap().distance(Vec2::new(7.0, 20.0)) < 0.5);
        let params = Params::default();
        assert!(sizes.fits(person(300.0, 2.0), &params));
    }

    #[test]
    fn objects_of_all_sizes_give_no_height() {
        let rect = |index: i32| Rect::around(Vec2::ZERO, Vec2::splat(2f32.powi(3 + index % 4)));
        let sizes = size_model((0..40).map(|index| rect(index).moved(-rect(index).max + 200.0)));
        assert_eq!(sizes.height_at(200.0), None);
    }
}
