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

pub const YEAR_S: i64 = 365 * 24 * 3600;

/// Sets the daemon's clock so far ahead of the true one, in one step.
pub fn shift_clock(folder: &Scratch, seconds: i64) {
    let fresh = folder.path("clock-shift.new");
    std::os::unix::fs::symlink(seconds.to_string(), &fresh).unwrap();
    std::fs::rename(fresh, folder.path("clock-shift")).unwrap();
}
