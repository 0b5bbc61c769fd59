//! The flowsentry daemon and its command line. The binary is the interface: this library exists
//! only so that `main` stays thin.
#![allow(dead_code)]

mod cli;
mod config;
mod delivery;
mod event;

pub use cli::main;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
