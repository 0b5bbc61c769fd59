//! Whether this user may open the GPU and write the state, and whether passwords are exposed.

use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Finding;
use crate::config::{Config, Location};

pub(super) fn check(config: &Config, path: &Path) -> Vec<Finding> {
    let mut findings: Vec<_> = gpu_nodes().iter().map(|node| check_node(node)).collect();
    findings.push(check_state_dir(&config.state_dir));
    findings.extend(check_secrets(config, path));
    if fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0) {
        findings.push(Finding::warning(
            "root may do what the service may not; run `sudo -u flowsentry flowsentry doctor`",
        ));
    }
    findings
}

fn gpu_nodes() -> Vec<PathBuf> {
    let drm = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    let render = drm.filter(|node| node.file_name().to_string_lossy().starts_with("renderD"));
    let arm = ["/dev/mali0", "/dev/mpp_service"].map(PathBuf::from);
    render
        .map(|node| node.path())
        .chain(arm.into_iter().filter(|node| node.exists()))
        .collect()
}

fn check_node(node: &Path) -> Finding {
    let shown = node.display();
    match OpenOptions::new().read(true).write(true).open(node) {
        Ok(_) => Finding::good(format!("{shown} opens")),
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Finding::failure(format!(
            "{shown} is closed to this user; join its group with \
             `sudo usermod -aG $(stat -c %G {shown}) USER`, or if that is root, give it to video in a udev rule"
        )),
        Err(cause) => Finding::warning(format!("{shown} does not open: {cause}; see dmesg")),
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
        Ok(()) => Finding::good(format!("the state folder {} is writable", folder.display())),
        Err(cause) => Finding::failure(format!(
            "the state folder {} is not writable: {cause}; make room, give it to this user, or set state-dir",
            folder.display()
        )),
    }
}

fn check_secrets(config: &Config, path: &Path) -> Option<Finding> {
    const OTHERS_READ: u32 = 0o004;
    const OTHERS_ENTER: u32 = 0o001;
    let camera_passwords = config
        .cameras
        .values()
        .filter_map(|camera| match &camera.uri {
            Some(Location::Network(address)) => address.password.as_ref(),
            _ => None,
        });
    let mut secrets = camera_passwords
        .chain(config.mqtt.iter().flat_map(|mqtt| &mqtt.password))
        .chain(config.web.iter().flat_map(|web| &web.token))
        .filter(|secret| !secret.expose().is_empty());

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
            Finding::warning(format!(
                "every user can read the passwords in {}; `chmod o-r` it, or use password-file",
                path.display()
            ))
        })
}
