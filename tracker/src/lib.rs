//! Multi-object tracking for a fixed camera: cell summaries and detections in, tracks out.
//!
//! There is no GStreamer, OpenCL or clock here: the same frames give the same tracks. A frame goes
//! through these stages, which [`Tracker::update`] calls in turn.
//!
//! | Stage | In, out |
//! |---|---|
//! | `foreground` | Cells to blobs, without light, shadow, sway and weather |
//! | `detector` | A detector's boxes to tracks and labels, and tracks to when it should look |
//! | `segment` | Blobs and predicted tracks to detections |
//! | `associate` | Detections and tracks to pairs |
//! | `lifecycle` | Pairs to states; tracks are born, merged and lost |
//! | `confirm` | A tentative track's history to a verdict, by a fitted `score` |
//! | `feedback` | Tracks to the cells that the background may learn |

mod appearance;
mod associate;
mod confirm;
mod detection;
mod detector;
mod feedback;
mod foreground;
mod grid;
mod input;
mod kalman;
mod lifecycle;
mod outline;
mod pace;
mod pair;
mod params;
mod patch;
pub mod recording;
mod rect;
mod report;
mod scene;
mod score;
mod segment;
mod size_model;
mod stats;
mod tamper;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod track;
mod tracker;

pub use input::{Cell, CellFrame, Colour, Mode, Settings, UpstreamBox};
pub use pace::{Pace, Pacer};
pub use params::Params;
pub use rect::Rect;
pub use report::{CellUpdate, Feedback, Label, Reason, Report, Sample, State, Tamper, TrackReport};
pub use tracker::Tracker;
