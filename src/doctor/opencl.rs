//! Finds the device that the daemon would use, and runs the detector on it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use flowsentry_kernels::Device;

use super::Finding::{self, Failure, Good, Warning};
use crate::pipeline::Driven;

/// The first run compiles the kernels, which takes a small board a while.
const PATIENCE: Duration = Duration::from_secs(120);
/// Until every kernel has had a frame before its own to compare with.
const FRAMES: usize = 5;

pub(super) fn check(selector: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    let advice = driver_advice(Path::new("/sys/class"));
    let device = match Device::open(selector) {
        Ok(device) => device,
        Err(error) => {
            findings.push(Failure(error.to_string()));
            findings.extend(advice.map(|advice| Warning(advice.into())));
            return findings;
        }
    };
    let info = device.info();
    let name = format!("{} ({}, driver {})", info.name, info.platform, info.driver);
    findings.push(match run_detector(selector) {
        Ok(()) => Good(format!("the kernels run on {name}")),
        Err(cause) => Failure(format!("the kernels do not run on {name}: {cause}")),
    });
    if !info.is_gpu {
        let cure = match Device::list().into_iter().find(|other| other.is_gpu) {
            Some(gpu) => format!("set device = \"auto\" to use {}", gpu.name),
            None => advice
                .unwrap_or("no GPU was found, so see `flowsentry bench` for what it can carry")
                .to_owned(),
        };
        findings.push(Warning(format!("that is the CPU; {cure}")));
    }
    findings
}

/// After [`check`], which has made the loader load every driver.
pub(super) fn check_for_clover() -> Option<Finding> {
    const PROBLEM: &str = "Mesa's Clover driver is installed, and can crash a program that loads OpenCV \
        before the elements; run `sudo rm /etc/OpenCL/vendors/mesa.icd`, which keeps Mesa's rusticl";
    let mapped = fs::read("/proc/self/maps").ok()?;
    let is_loaded = String::from_utf8_lossy(&mapped).contains("/libMesaOpenCL.so");
    is_loaded.then(|| Warning(PROBLEM.into()))
}

fn run_detector(selector: &str) -> anyhow::Result<()> {
    let line = format!("videotestsrc num-buffers={FRAMES} pattern=ball ! oclflow ! oclmotion");
    let row = Driven::new(&line, Some(selector), drop)?;
    row.start()?;
    for _ in 0..FRAMES {
        (row.next(PATIENCE, |_| {})?)
            .context("it does not answer; see dmesg, and update its driver")?;
    }
    Ok(())
}

/// What to install for the GPU that the kernel has found. `classes` is `/sys/class`.
fn driver_advice(classes: &Path) -> Option<&'static str> {
    if classes.join("misc/mali0").exists() {
        return Some(
            "this Mali has Arm's kernel driver, so install the board's libmali package with OpenCL",
        );
    }
    fs::read_dir(classes.join("drm")).ok()?.flatten().find_map(|card| {
        let driver = fs::read_link(card.path().join("device/driver")).ok()?;
        match driver.file_name()?.to_str()? {
            "i915" | "xe" => Some("for this Intel GPU install intel-opencl-icd (on Gen9 and older its legacy1 build), or on \
                 Debian 13 mesa-opencl-icd with RUSTICL_ENABLE=iris"),
            "panfrost" | "panthor" => Some("for this Mali install a recent mesa-opencl-icd and set RUSTICL_ENABLE=panfrost,panthor"),
            "amdgpu" => Some("for this AMD GPU install mesa-opencl-icd and set RUSTICL_ENABLE=radeonsi"),
            "nvidia" => Some("for this NVIDIA GPU install nvidia-opencl-icd"),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_follows_the_kernels_driver() {
        for (driver, package) in [
            ("i915", Some("intel-opencl-icd")),
            ("panthor", Some("mesa-opencl-icd")),
            ("simpledrm", None),
        ] {
            let classes = tempfile::tempdir().unwrap();
            let device = classes.path().join("drm/renderD128/device");
            fs::create_dir_all(&device).unwrap();
            std::os::unix::fs::symlink(format!("../drivers/{driver}"), device.join("driver"))
                .unwrap();
            let advice = driver_advice(classes.path());
            assert_eq!(
                advice.and_then(|text| text.split([' ', ',']).find(|word| word.ends_with("-icd"))),
                package
            );

            fs::create_dir_all(classes.path().join("misc/mali0")).unwrap();
            assert!(driver_advice(classes.path()).unwrap().contains("libmali"));
        }
    }
}
