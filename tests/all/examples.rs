//! The manual's examples and launch lines, with the plugin loaded as stock GStreamer loads it.

#[allow(dead_code, reason = "its main only passes the arguments on")]
#[path = "../../examples/read_metas.rs"]
mod read_metas;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::support::footage::{self, MIDDLE_S, Scene};
use crate::support::{PATIENCE, Scratch, built_plugin};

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

/// Each `gst-launch-1.0` command in the manual, on one line.
pub fn launch_lines() -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap();
    let pages = pages
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")]);
    let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let text = String::from_iter(pages.map(|page| fs::read_to_string(page).unwrap()));
    let text = text.replace("\\\n", " ");
    let commands = text
        .lines()
        .filter(|line| line.starts_with("gst-launch-1.0"));
    commands.map(str::to_owned).collect()
}

/// The same with a test picture for a camera, a short clip for a sample video, and no window.
fn without_hardware(line: &str) -> String {
    let camera = "videotestsrc num-buffers=3 ! video/x-raw,width=64,height=48";
    let word = |word| match word {
        "v4l2src" => camera,
        "autovideosink" => "fakesink",
        _ if word.starts_with("device=/dev/video") => "",
        _ if word.ends_with("vtest.avi") => "location=in.mp4",
        _ => word,
    };
    Vec::from_iter(line.split_whitespace().map(word)).join(" ")
}

#[test]
fn every_launch_line_in_the_manual_ends_and_fills_its_files() {
    let inputs = Scratch::new();
    let launch = |folder: &Scratch, line: &str| {
        let mut shell = Command::new("timeout");
        shell.args([
            &PATIENCE.as_secs().to_string(),
            "sh",
            "-c",
            &format!("exec {line}"),
        ]);
        shell.env("GST_PLUGIN_PATH_1_0", inputs.path(""));
        let output = shell.current_dir(folder.path("")).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
    };
    symlink(built_plugin(), inputs.path("libgstoclvision.so")).unwrap();
    // Longer than an encoder's latency and than a queue.
    let frames = "videotestsrc pattern=ball num-buffers=60 \
        ! video/x-raw,format=I420,width=64,height=48,framerate=25/1";
    let files = "tee name=t ! queue max-size-time=0 ! x264enc ! mp4mux ! filesink location=in.mp4 \
        t. ! queue max-size-time=0 ! videoconvert ! pngenc ! multifilesink location=left.png";
    launch(&inputs, &format!("gst-launch-1.0 {frames} ! {files}"));
    let camera = |shift: i32| {
        format!(
            "image_width: 64\nimage_height: 48\ncamera_matrix: [50, 0, 32, 0, 50, 24, 0, 0, 1]
distortion_coefficients: [0, 0, 0, 0, 0]\nrectification_matrix: [1, 0, 0, 0, 1, 0, 0, 0, 1]
projection_matrix: [50, 0, 32, {shift}, 0, 50, 24, 0, 0, 0, 1, 0]"
        )
    };

    let mut lines = launch_lines();
    // Those need a broker or a camera, and have tests of their own.
    lines.retain(|line| !line.contains("mqtt://") && !line.contains("rtsp://"));
    assert!(lines.len() >= 10, "{lines:?}");
    for line in lines {
        let folder = Scratch::new();
        folder.write("yolox_nano.onnx", crate::support::onnx::dark_figure_model());
        folder.write("left.yaml", camera(0));
        folder.write("right.yaml", camera(-5));
        for (input, names) in [
            ("in.mp4", ["in.mp4", "clip.mp4"]),
            ("left.png", ["left.png", "right.png"]),
        ] {
            for name in names {
                symlink(inputs.path(input), folder.path(name)).unwrap();
            }
        }
        launch(&folder, &without_hardware(&line));
        let locations = line
            .split_whitespace()
            .filter_map(|word| word.strip_prefix("location="));
        for name in locations.filter(|name| !name.ends_with("vtest.avi")) {
            let written = folder.path(name.replace("%05d", "00001")).metadata();
            assert!(written.is_ok_and(|file| file.len() > 0), "{line}: {name}");
        }
    }
}
