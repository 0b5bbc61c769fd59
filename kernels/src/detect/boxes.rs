//! From a candidate for every cell to one box for each object.

use bytemuck::{Pod, Zeroable};

use crate::Size;

/// Two boxes that share more of their union than this are of one object, whatever their classes:
/// a van is often both `car` and `truck`.
const SAME_OBJECT_IOU: f32 = 0.5;
/// The most boxes of a frame. It bounds the time that suppression takes.
const MAX_DETECTIONS: usize = 256;

/// What `decode.cl` writes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Candidate {
    pub score: f32,
    pub class: f32,
    centre: [f32; 2],
    size: [f32; 2],
}

/// An object, in pixels of the frame.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Detection {
    /// Left, top, width and height.
    pub bounds: [f32; 4],
    /// Objectness times the probability of the class, from 0 to 1.
    pub score: f32,
    /// The index of the likeliest class.
    pub class: usize,
}

/// Non-maximum suppression. `step_px` is the frame's pixels to one of the candidates'. Gives the
/// surest first, cut to the frame.
pub(super) fn select(mut candidates: Vec<Candidate>, step_px: f32, frame: Size) -> Vec<Detection> {
    candidates.sort_by(|one, other| other.score.total_cmp(&one.score));
    let mut kept: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        if kept.len() < MAX_DETECTIONS
            && kept.iter().all(|it| it.iou(&candidate) <= SAME_OBJECT_IOU)
        {
            kept.push(candidate);
        }
    }
    let in_frame = kept.iter().filter_map(|candidate| {
        let [(x, width), (y, height)] =
            [(0, frame.width), (1, frame.height)].map(|(axis, side)| {
                let [from, to] = candidate
                    .span(axis)
                    .map(|at| (at * step_px).clamp(0.0, side as f32));
                (from, to - from)
            });
        (width > 0.0 && height > 0.0).then_some(Detection {
            bounds: [x, y, width, height],
            score: candidate.score,
            class: candidate.class as usize,
        })
    });
    in_frame.collect()
}

impl Candidate {
    pub fn is_finite(&self) -> bool {
        self.centre
            .iter()
            .chain(&self.size)
            .all(|it| it.is_finite())
    }

    fn span(&self, axis: usize) -> [f32; 2] {
        [-0.5, 0.5].map(|side| self.centre[axis] + side * self.size[axis])
    }

    fn iou(&self, other: &Self) -> f32 {
        let shared = [0, 1].map(|axis| {
            let (one, other) = (self.span(axis), other.span(axis));
            (one[1].min(other[1]) - one[0].max(other[0])).max(0.0)
        });
        let area = |size: [f32; 2]| size[0] * size[1];
        area(shared) / (area(self.size) + area(other.size) - area(shared))
    }
}
