//! Whether this user may open the GPU and write the state, and whether passwords are exposed.

use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Finding::{self, Failure, Good, Warning};
use crate::config::{Camera, Config};

pub(super) fn check(config: &Config) -> Vec<Finding> {
    let mut findings: Vec<_> = device_nodes(Path::new("/dev"))
        .iter()
        .map(|node| check_node(node))
        .collect();
    findings.push(check_state_dir(&config.state_dir));
    findings.extend(check_secrets(config));
    if rustix::process::geteuid().is_root() {
        findings.push(Warning(
            "root may do what the service may not; run `sudo -u flowsentry flowsentry doctor`"
                .into(),
        ));
    }
    findings
}

/// What OpenCL drivers and hardware decoders open. `devices` is `/dev`.
fn device_nodes(devices: &Path) -> Vec<PathBuf> {
    let named = |folder: &str, prefix: &'static str| {
        let nodes = fs::read_dir(devices.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        let nodes =
            nodes.filter(move |node| node.file_name().to_string_lossy().starts_with(prefix));
        nodes.map(|node| node.path())
    };
    let mut nodes = Vec::from_iter(["mali0", "mpp_service", "rga"].map(|name| devices.join(name)));
    nodes.retain(|node| node.exists());
    // Rockchip's libraries allocate from the system heaps, or else from the display controller.
    if !nodes.is_empty() {
        nodes.extend(named("dma_heap", "system").chain(named("dri", "card0")));
    }
    nodes.extend(named("dri", "renderD"));
    nodes.sort();
    nodes
}

fn check_node(node: &Path) -> Finding {
    let shown = node.display();
    match OpenOptions::new().read(true).write(true).open(node) {
        Ok(_) => Good(format!("{shown} opens")),
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Failure(format!(
            "{shown} is closed to this user; join its group with \
             `sudo usermod -aG $(stat -c %G {shown}) USER`, or if that is root, give it to video in a udev rule"
        )),
        Err(cause) => Warning(format!("{shown} does not open: {cause}; see dmesg")),
    }
}

/// Leaves nothing behind: a folder made by root would be closed to the service.
fn check_state_dir(folder: &Path) -> Finding {
    let nearest = folder
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(folder);
    let written = tempfile::tempfile_in(nearest)
        .and_then(|mut file| std::io::Write::write_all(&mut file, &[0; 4096]));
    match written {
        Ok(()) => Good(format!("the state folder {} is writable", folder.display())),
        Err(cause) => Failure(format!(
            "the state folder {} is not writable: {cause}; make room, give it to this user, or set state-dir",
            folder.display()
        )),
    }
}

fn check_secrets(config: &Config) -> Option<Finding> {
    const OTHERS_READ: u32 = 0o004;
    const OTHERS_ENTER: u32 = 0o001;
    let mut secrets = (config.cameras.values().flat_map(Camera::addresses))
        .flat_map(|address| &address.password)
        .chain(config.mqtt.iter().flat_map(|mqtt| &mqtt.password))
        .chain(config.web.iter().flat_map(|web| &web.token))
        .filter(|secret| !secret.expose().is_empty());

    let path = config.origin.source.file()?;
    let file = path.canonicalize().ok()?;
    let allows = |path: &Path, bit| path.metadata().is_ok_and(|found| found.mode() & bit != 0);
    let is_public = allows(&file, OTHERS_READ)
        && file
            .ancestors()
            .skip(1)
            .all(|folder| allows(folder, OTHERS_ENTER));
    let text = fs::read_to_string(&file).ok().filter(|_| is_public)?;
    secrets
        .any(|secret| text.contains(secret.expose()))
        .then(|| {
            Warning(format!(
                "every user can read the passwords in {}; `chmod o-r` it, or use password-file",
                path.display()
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heaps_and_the_display_controller_matter_on_rockchip_alone() {
        let devices = tempfile::tempdir().unwrap();
        let checked_with = |added: &[&str]| {
            for node in added.iter().map(|node| devices.path().join(node)) {
                fs::create_dir_all(node.parent().unwrap()).unwrap();
                fs::write(node, "").unwrap();
            }
            let relative =
                |node: PathBuf| node.strip_prefix(&devices).unwrap().display().to_string();
            Vec::from_iter(device_nodes(devices.path()).into_iter().map(relative)).join(" ")
        };
        let anywhere = [
            "dri/card0",
            "dri/renderD128",
            "dma_heap/system",
            "dma_heap/reserved",
        ];
        assert_eq!(checked_with(&anywhere), "dri/renderD128");
        assert_eq!(
            checked_with(&["mpp_service", "rga"]),
            "dma_heap/system dri/card0 dri/renderD128 mpp_service rga"
        );
    }
}
