//! Where objects were and how large, from which follows what would have stopped a false alert.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Point;

/// A mask reaches this far beyond the boxes, as a fraction of the picture, and a size limit lies
/// this factor beyond their sizes: the same branch or moth is a little different next time.
const MASK_MARGIN: f32 = 0.02;
const SIZE_MARGIN: f32 = 1.2;
/// A remedy that hides more of the picture than this share would blind the camera.
const MAX_MASK_AREA: f32 = 0.5;

/// Of all the boxes of a track or a visit, in fractions of the picture. The history stores it as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// Left, top, right, bottom.
    edges: [f32; 4],
    least_area: f32,
    most_area: f32,
}

/// A key of a camera that keeps objects from getting a track.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Remedy {
    /// A rectangle, clockwise from its top left.
    Ignore([Point; 4]),
    MinSize(f32),
    MaxSize(f32),
}

impl Footprint {
    pub fn of([left, top, width, height]: [f32; 4]) -> Self {
        Self {
            edges: [left, top, left + width, top + height].map(|edge| edge.clamp(0.0, 1.0)),
            least_area: width * height,
            most_area: width * height,
        }
    }

    pub fn with(self, other: Self) -> Self {
        let outer = [f32::min, f32::min, f32::max, f32::max];
        Self {
            edges: std::array::from_fn(|side| outer[side](self.edges[side], other.edges[side])),
            least_area: self.least_area.min(other.least_area),
            most_area: self.most_area.max(other.most_area),
        }
    }

    /// Those that would have stopped it.
    pub fn remedies(self) -> Vec<Remedy> {
        let rounded = |value: f32| (value.clamp(0.0, 1.0) * 1e4).round() / 1e4;
        let [left, top] = [0, 1].map(|side| rounded(self.edges[side] - MASK_MARGIN));
        let [right, bottom] = [2, 3].map(|side| rounded(self.edges[side] + MASK_MARGIN));
        let corners = [(left, top), (right, top), (right, bottom), (left, bottom)];
        let mut remedies = Vec::new();
        if (right - left) * (bottom - top) <= MAX_MASK_AREA {
            remedies.push(Remedy::Ignore(corners.map(|(x, y)| Point(x, y))));
        }
        if self.most_area * SIZE_MARGIN <= MAX_MASK_AREA {
            remedies.push(Remedy::MinSize(rounded(self.most_area * SIZE_MARGIN)));
        }
        remedies.push(Remedy::MaxSize(rounded(self.least_area / SIZE_MARGIN)));
        remedies.retain(|remedy| remedy.hides(self));
        remedies
    }
}

impl Remedy {
    pub fn hides(&self, footprint: Footprint) -> bool {
        let [left, top, right, bottom] = footprint.edges;
        match *self {
            Self::Ignore([from, _, to, _]) => {
                from.0 <= left && from.1 <= top && right <= to.0 && bottom <= to.1
            }
            Self::MinSize(limit) => footprint.most_area < limit,
            Self::MaxSize(limit) => footprint.least_area > limit,
        }
    }
}
