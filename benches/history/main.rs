//! The event log and its delivery at their limits, through the built daemon:
//!
//! ```sh
//! cargo bench --bench history -- million    # queries and memory with a million events
//! cargo bench --bench history -- visits     # a day's review and a week's report among 100,000 visits
//! cargo bench --bench history -- backlog    # events a second to a distant broker
//! cargo bench --bench history -- costs      # whether cost grows faster than the work
//! cargo bench --bench history -- faults     # 1,000 seeded faults
//! cargo bench --bench history -- notify     # 200 more, of ntfy and a webhook
//! cargo bench --bench history -- delay      # from a crossing to the webhook
//! ```

#[path = "../../tests/all/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

#[path = "../common/mod.rs"]
mod common;
mod costs;
mod faults;
mod notify;
mod scale;
mod visits;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Million,
    Visits,
    Backlog,
    Costs,
    Faults,
    Notify,
    Delay,
}

#[derive(Parser)]
struct Options {
    #[arg(value_enum, default_values = ["million", "backlog"])]
    parts: Vec<Part>,
    /// How many events, visits or faults, in place of each part's own number
    #[arg(long)]
    count: Option<u32>,
    /// Picks the faults
    #[arg(long, default_value_t = 1)]
    seed: u8,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Options {
        parts, count, seed, ..
    } = Options::parse();
    for part in parts {
        match part {
            Part::Million => scale::queries(count.unwrap_or(1_000_000)),
            Part::Visits => visits::run(count.unwrap_or(100_000)),
            Part::Backlog => scale::backlog(count.unwrap_or(10_000)),
            Part::Costs => costs::run(),
            Part::Notify => notify::soak(count.unwrap_or(200), seed),
            Part::Delay => notify::delay(count.unwrap_or(20)),
            Part::Faults => faults::soak(count.unwrap_or(1000), seed),
        }
    }
}
