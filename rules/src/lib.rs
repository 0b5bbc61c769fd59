//! Tracks in, events out: limits, motion, lines, zones, loitering and visits.
//!
//! This is the one place that decides whether something alerts, counts or is recorded. Time and the
//! armed switch are passed in, and nothing here does I/O or knows of GStreamer. The crate also has
//! the serde forms of events and of what an owner draws. It is no public interface.

mod alerts;
mod decision;
mod depth;
mod drawing;
mod engine;
pub mod event;
mod footprint;
mod geometry;
mod limits;
pub mod name;
mod obstacle;
mod progress;
mod schedule;
mod settings;
mod speed;
#[cfg(test)]
mod tests;
mod timeline;
pub mod values;
mod visit;

pub use self::{
    decision::{Decision, Effect},
    depth::DepthMap,
    drawing::{Anchor, Drawing, Ground, Line, Mask, Point, Zone},
    engine::{Rejected, Rules},
    footprint::{Footprint, Remedy},
    limits::Limits,
    name::{Id, Name},
    progress::Observation,
    schedule::Schedule,
    settings::{Conditions, Moment, Record, Recording, Settings},
    timeline::Timeline,
    values::Invalid,
    visit::MAX_VISIT,
};

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
