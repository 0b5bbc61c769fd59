//! What clips cost: the CPU time of two daemons, one with `[clips]` and one without, that watch the
//! same busy H.264 scene on a real RTSP server at the same time.
//!
//! ```sh
//! cargo bench --bench clips -- --seconds 60
//! ```

#[path = "../tests/all/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod common;

use std::time::Duration;

use clap::Parser;
use support::camera::{Camera, Settings};
use support::daemon::{Daemon, kinds};
use support::footage::DRAWING;

#[derive(Parser)]
struct Options {
    /// How long to measure, after the first walk
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// The camera's width; its shape is 16:9
    #[arg(long, default_value_t = 640)]
    width: i32,
    /// Frames a second of the camera
    #[arg(long, default_value_t = 20)]
    rate: u32,
    /// The camera's `visit-gap`. With 0s each walk is a visit with a clip of its own, which overlaps the one before
    #[arg(long, default_value = "10s")]
    visit_gap: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    let camera = Camera::start(&Settings {
        size: (options.width, options.width * 9 / 16),
        rate: options.rate,
        ..Settings::default()
    });
    // A clip is always open.
    let mut daemons = ["", "[clips]\n"].map(|clips| {
        let (uri, gap) = (camera.uri(), &options.visit_gap);
        Daemon::start(&format!(
            "{clips}[cameras.yard]\nuri = '{uri}'\nvisit-gap = '{gap}'\n{DRAWING}"
        ))
    });
    for daemon in &daemons {
        daemon.wait_for_event("yard", "track_end", 0);
    }
    let before = daemons
        .each_ref()
        .map(|daemon| common::cpu_time(daemon.id()).as_secs_f64());
    std::thread::sleep(Duration::from_secs(options.seconds));
    let after = daemons
        .each_ref()
        .map(|daemon| common::cpu_time(daemon.id()).as_secs_f64());
    daemons.iter_mut().for_each(Daemon::stop);

    let [off, on] = [0, 1].map(|index| after[index] - before[index]);
    let events = daemons[1].events();
    let clips = (kinds(&events, "yard").into_iter()).filter(|kind| *kind == "clip_ready");
    println!(
        "CPU in {} s: {off:.2} s without clips, {on:.2} s with {} clips: {:.3}x",
        options.seconds,
        clips.count(),
        on / off
    );
}
