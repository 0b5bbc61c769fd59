//! The shared library under the stock tools, in processes with an environment of their own.

use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

struct Installation {
    folder: TempDir,
}

impl Installation {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let plugins = folder.path().join("plugins");
        std::fs::create_dir(&plugins).unwrap();
        std::os::unix::fs::symlink(
            crate::built_plugin::built_plugin(),
            plugins.join("libgstoclvision.so"),
        )
        .unwrap();
        Self { folder }
    }

    fn run(&self, line: &str, environment: &[(&str, &Path)]) -> Output {
        let (tool, arguments) = line.split_once(' ').unwrap();
        Command::new(tool)
            .args(arguments.split(' '))
            .current_dir(self.folder.path())
            .env("GST_PLUGIN_PATH", "plugins")
            .env("GST_REGISTRY", self.folder.path().join("registry.bin"))
            .envs(environment.iter().copied())
            .output()
            .unwrap()
    }
}

#[test]
fn without_opencl_the_element_is_listed_and_a_pipeline_names_the_driver() {
    let (installation, no_drivers) = (Installation::new(), TempDir::new().unwrap());
    let environment = [("OCL_ICD_VENDORS", no_drivers.path())];
    let listing = installation.run("gst-inspect-1.0 oclflow", &environment);
    assert!(String::from_utf8_lossy(&listing.stdout).contains("warm-start"));

    let failed = installation.run(
        "gst-launch-1.0 videotestsrc ! oclflow ! fakesink",
        &environment,
    );
    let message = String::from_utf8_lossy(&failed.stderr);
    assert!(
        !failed.status.success() && !message.contains("panicked"),
        "{message}"
    );
    assert!(
        message.contains("intel-opencl-icd") && message.contains("pocl-opencl-icd"),
        "{message}"
    );
}

#[test]
fn a_damaged_kernel_cache_is_rebuilt() {
    let (installation, cache) = (Installation::new(), TempDir::new().unwrap());
    let flow = || {
        let line = "gst-launch-1.0 videotestsrc num-buffers=2 horizontal-speed=2 ! video/x-raw,format=GRAY8 \
                    ! oclflow algorithm=bm ! oclmetasink location=%d.flo";
        let output = installation.run(line, &[("FLOWSENTRY_KERNEL_CACHE", cache.path())]);
        assert!(output.status.success(), "{output:?}");
        std::fs::read(installation.folder.path().join("1.flo")).unwrap()
    };
    let expected = flow();
    let mut files = cache
        .path()
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path());
    let entry = files.find(|it| it.extension().unwrap() == "bin").unwrap();
    let whole = std::fs::read(&entry).unwrap();
    let damaged = &whole[..whole.len() / 2];
    std::fs::write(&entry, damaged).unwrap();
    assert!(flow() == expected);
    assert!(std::fs::read(&entry).unwrap() != damaged);
}
