//! The flowsentry daemon and its command line. The binary is the interface: this library exists
//! only so that `main` stays thin.

mod backoff;
mod backup;
mod bench;
mod camera_state;
mod cli;
mod clips;
mod config;
mod daemon;
mod delivery;
mod discover;
mod doctor;
mod event_log;
mod health;
mod history;
mod http;
mod links;
mod live;
mod logging;
mod manual;
mod model;
mod notify;
#[cfg(test)]
#[path = "../kernels/tests/all/support/onnx.rs"]
mod onnx;
mod pipeline;
mod replay;
mod saved;
mod schema;
mod schema_style;
mod state_dir;
mod task;
mod web;

use flowsentry_rules::{self as rules, event};

pub use cli::main;

/// Serializing fails only for maps whose keys are not text, and no payload has one.
fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
