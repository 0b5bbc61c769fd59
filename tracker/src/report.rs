//! What the tracker gives back.

use glam::Vec2;

use crate::Rect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Moving,
    /// Seen, and in one place. The box stays as it was on arrival.
    Stationary,
    /// Not seen: the box is a prediction.
    Occluded,
}

/// A confirmed track, in pixels of the picture.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrackReport {
    pub id: u32,
    pub rect: Rect,
    /// Pixels a second.
    pub velocity: Vec2,
    /// Its box where the travel that confirmed it began.
    pub origin: Rect,
    /// Seconds since it was first seen.
    pub age_s: f32,
    pub state: State,
    pub label: Option<Label>,
}

/// What a detector has mostly called an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub name: String,
    /// The mean confidence of the boxes that said so.
    pub score: f32,
}

/// Why something that differs from the background has no track.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It has not travelled far enough yet.
    New,
    Small,
    Ignored,
    Still,
    Swaying,
    /// A light or a shadow.
    Light,
    /// Snow or rain.
    Weather,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tamper {
    Covered,
    Turned,
}

/// What a scorer was asked about: a track's first and latest box, or two parts.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub rects: [Rect; 2],
    pub cues: String,
}

/// What one frame shows.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// In the order of their ids.
    pub tracks: Vec<TrackReport>,
    pub rejected: Vec<(Rect, Reason)>,
    pub tamper: Option<Tamper>,
    /// Whether a detector should look at the next frame.
    pub wants_look: bool,
    pub samples: Vec<Sample>,
}

/// What is to become of one cell of the background.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CellUpdate {
    /// Move a little towards the frame.
    #[default]
    Learn,
    /// Stay as it is: something is in front.
    Hold,
    /// Become the frame.
    Replace,
}

/// What the background is to do with the latest frame.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Feedback {
    /// One for each cell.
    pub updates: Vec<CellUpdate>,
    /// The share by which each pixel's mean moves towards the frame.
    pub mean_rate: f32,
    /// The same for how far it usually strays.
    pub deviation_rate: f32,
    /// The camera has moved: the background must start again from the next frame.
    pub restart: bool,
}
