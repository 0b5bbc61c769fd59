//! `flowsentry doctor` on a sound set-up and on broken ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::broker::{Broker, Gate};
use crate::support::camera::{Camera, Settings};
use crate::support::{Scratch, flowsentry};

const PASSWORD: &str = "p@#%23:/?";

/// The exit status, and all that was printed.
fn doctor(folder: &Scratch, config: &str, variables: &[(&str, &str)]) -> (i32, String) {
    let config = folder.write(
        "config.toml",
        format!("node = 'box'\nstate-dir = 'state'\n{config}"),
    );
    let mut command = flowsentry();
    command
        .args(["doctor", "--config"])
        .arg(config)
        .envs(variables.iter().copied());
    let output = command.output().unwrap();
    let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!report.contains(PASSWORD), "{report}");
    (output.status.code().unwrap(), report)
}

#[track_caller]
fn assert_line(report: &str, start: &str, words: &str) {
    let found = report
        .lines()
        .any(|line| line.starts_with(start) && line.contains(words));
    assert!(found, "no line {start} ... {words} in:\n{report}");
}

fn camera_with_login() -> Camera {
    Camera::start(&Settings {
        login: Some(("viewer", PASSWORD)),
        ..Settings::default()
    })
}

#[test]
fn a_sound_set_up_passes_and_is_left_untouched() {
    let (folder, broker, camera) = (Scratch::new(), Broker::start(), camera_with_login());
    let subscriber = broker.subscribe("#");
    let config = format!(
        "mqtt.url = '{}'\n[cameras.yard]\nuri = '{}'\nusername = 'viewer'\npassword = '{PASSWORD}'\ntimeout = '60s'",
        broker.url(),
        camera.uri()
    );
    let (status, report) = doctor(&folder, &config, &[]);
    assert_eq!(status, 0, "{report}");
    assert_line(&report, "ok    OpenCL", "the kernels run");
    assert_line(&report, "ok    decoders", "H.265");
    assert_line(&report, "ok    cameras: yard", "160x90");
    assert_line(&report, "ok    broker", "MQTT 5");
    assert!(!folder.path("state").exists());
    assert!(!subscriber.wait_for_topic("flowsentry/box/doctor").retain);
    assert_eq!(subscriber.messages().len(), 1);
}

#[test]
fn each_fault_is_named_with_its_cure() {
    let (folder, gate, camera) = (Scratch::new(), Gate::shut(), camera_with_login());
    folder.write("state", "a file where the folder should be");
    fs::set_permissions(folder.path(""), Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(
        folder.write("config.toml", ""),
        Permissions::from_mode(0o644),
    )
    .unwrap();
    let config = format!(
        "mqtt.url = '{}'\ncameras.gone.uri = 'missing.mp4'\n\
         [cameras.yard]\nuri = '{}'\nusername = 'viewer'\npassword = '{PASSWORD}x'\ntimeout = '60s'",
        gate.url(),
        camera.uri()
    );
    let no_drivers = [("OCL_ICD_VENDORS", "/nonexistent")];
    let (status, report) = doctor(&folder, &config, &no_drivers);
    assert_eq!(status, 1, "{report}");
    assert_line(&report, "FAIL  OpenCL", "pocl-opencl-icd");
    assert_line(&report, "FAIL  permissions", "state-dir");
    assert_line(&report, "FAIL  cameras: gone", "check the path");
    assert_line(&report, "FAIL  cameras: yard", "password");
    assert_line(&report, "FAIL  broker", "its address");
    assert_line(&report, "warn  permissions", "password-file");
}

#[test]
fn clover_is_named_once_it_is_loaded() {
    let folder = Scratch::new();
    // The real one would harm the machine, so an empty library has its name.
    let clover = folder.path("libMesaOpenCL.so.1.0.0");
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-o"]).arg(&clover);
    compile.arg(folder.write("empty.c", ""));
    assert!(compile.status().unwrap().success());

    let no_drivers = ("OCL_ICD_VENDORS", "/nonexistent");
    let (_, report) = doctor(&folder, "", &[no_drivers]);
    assert!(!report.contains("Clover"), "{report}");
    let loaded = ("LD_PRELOAD", clover.to_str().unwrap());
    let (_, report) = doctor(&folder, "", &[no_drivers, loaded]);
    assert_line(&report, "warn  OpenCL: Mesa's Clover", "vendors/mesa.icd");
}

#[test]
fn with_a_bad_config_it_still_checks_the_machine() {
    let folder = Scratch::new();
    let registry = folder.path("registry");
    let bare = [
        ("OCL_ICD_VENDORS", "/nonexistent"),
        ("GST_PLUGIN_SYSTEM_PATH_1_0", ""),
        ("GST_REGISTRY_1_0", registry.to_str().unwrap()),
    ];
    let (status, report) = doctor(&folder, "colour = 'red'", &bare);
    assert_eq!(status, 78, "{report}");
    assert_line(&report, "flowsentry:", "colour");
    assert_line(&report, "FAIL  decoders", "rtspsrc");
    assert_line(&report, "FAIL  decoders", "gstreamer1.0-libav");
}
