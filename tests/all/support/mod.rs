//! What the tests share: the binary, a scratch folder, and patience.

pub mod broker;
#[path = "../../../plugin/tests/all/built_plugin.rs"]
mod built_plugin;
pub mod camera;
pub mod contracts;
pub mod daemon;
pub mod faults;
pub mod footage;
#[path = "../../../kernels/tests/all/support/onnx.rs"]
pub mod onnx;
pub mod receiver;
pub mod relay;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use built_plugin::built_plugin;

/// How long a test waits for something that should happen at once. Kernels may need compiling.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The binary under test, cut off from the caller's overrides and service manager.
/// `FLOWSENTRY_TEST_BINARY` names another one, such as a package's.
pub fn flowsentry() -> Command {
    let binary = std::env::var_os("FLOWSENTRY_TEST_BINARY");
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_flowsentry").into()));
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("FLOWSENTRY_") {
            command.env_remove(name);
        }
    }
    command.env_remove("NOTIFY_SOCKET");
    command
}

pub fn printed_schema(subject: &str) -> serde_json::Value {
    let output = flowsentry().args(["schema", subject]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Polls until `probe` gives a value, and fails the test if `what` never happens.
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A folder that goes away with the test.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::write(&path, content).unwrap();
        path
    }
}
