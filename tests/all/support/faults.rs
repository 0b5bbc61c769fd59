//! Faults of the driver, the disk and the clock, switched on from outside the daemon. See `faults.c`.

use std::process::Command;

use super::Scratch;

/// For `Daemon::start_with`. Writing a file in the daemon's folder then switches a fault on.
pub fn preload(command: &mut Command, folder: &Scratch) {
    let source = folder.write("faults.c", include_str!("faults.c"));
    let library = folder.path("faults.so");
    let compiled = Command::new("cc")
        .args(["-shared", "-fPIC", "-o"])
        .args([&library, &source])
        .arg("-ldl")
        .status();
    assert!(compiled.unwrap().success());
    command
        .env("LD_PRELOAD", library)
        .env("FAULT_FOLDER", folder.path(""));
}
