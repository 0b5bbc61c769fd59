//! The examples of `docs/integrating.md`, with the plugin loaded as stock GStreamer loads it.

#[allow(dead_code, reason = "its main only passes the arguments on")]
#[path = "../../examples/read_metas.rs"]
mod read_metas;

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::support::footage::{self, MIDDLE_S, Scene};
use crate::support::{Scratch, built_plugin};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
const RATE: u32 = 16;

#[test]
fn python_c_and_rust_read_the_same_flow_and_tracks() {
    let (folder, scene) = (Scratch::new(), Scene::new());
    let video = folder.path("a walk!.mp4");
    footage::write_video(&video, RATE, MIDDLE_S + 0.5, |seconds| {
        // Lifts the walker's way to the middle of the picture.
        let mut frame = scene.frame(seconds);
        frame.rotate_left(30 * footage::WIDTH);
        frame
    });
    let mut in_rust = Vec::new();
    read_metas::play(video.to_str().unwrap(), &mut in_rust).unwrap();
    let in_rust = String::from_utf8(in_rust).unwrap();

    let middle = (MIDDLE_S * f64::from(RATE)) as usize;
    let numbers = |kind: &str| -> Vec<f64> {
        let start = format!("{middle} {kind} ");
        let line = in_rust.lines().find_map(|line| line.strip_prefix(&start));
        let words = line.expect(&in_rust).split(' ');
        words.map(|word| word.parse().unwrap()).collect()
    };
    let left_px = |seconds| footage::walker_at(seconds)[0] * footage::WIDTH as f64;
    let step_px = (left_px(MIDDLE_S + 1.0) - left_px(MIDDLE_S)) / f64::from(RATE);
    let (flow, track) = (numbers("flow"), numbers("track"));
    assert!((flow[0] - step_px).hypot(flow[1]) < 1.5, "{flow:?}");
    assert!((track[1] - left_px(MIDDLE_S)).abs() < 12.0, "{track:?}");
    let flows = in_rust.matches("flow").count();
    assert_eq!(flows, middle + RATE as usize / 2 - 1);

    let compile = "cc -Wall -Wextra -Werror \"$0\" -o \"$1\" \
                   $(pkg-config --cflags --libs gstreamer-app-1.0)";
    let (source, program) = (format!("{EXAMPLES}/read_metas.c"), folder.path("in-c"));
    let mut compiler = Command::new("sh");
    compiler.args(["-c", compile, &source]).arg(&program);
    assert!(compiler.status().unwrap().success());
    symlink(built_plugin(), folder.path("libgstoclvision.so")).unwrap();

    let script = format!("{EXAMPLES}/read_metas.py");
    for (program, arguments) in [
        (&*program, &[][..]),
        (Path::new("/usr/bin/python3"), &[&script]),
    ] {
        let run = |video: &Path| {
            let mut command = Command::new(program);
            command.env("GST_PLUGIN_PATH_1_0", folder.path(""));
            command.args(arguments).arg(video).output().unwrap()
        };
        let (good, bad) = (run(&video), run(&folder.path("missing.mp4")));
        assert!(good.status.success(), "{good:?}");
        assert_eq!(String::from_utf8_lossy(&good.stdout), in_rust);
        assert_eq!(bad.status.code(), Some(1), "{bad:?}");
        assert!(!bad.stderr.is_empty());
    }
}
