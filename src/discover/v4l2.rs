//! The cameras that are plugged into this machine.

use std::fs;
use std::path::{Path, PathBuf};

use gst::prelude::*;

use super::{Found, Stream, printable};
use crate::config::Camera;
use crate::pipeline::{choose_mode, codec_name};

/// Links whose names stay the same from one boot to the next.
const STABLE_NAMES: &str = "/dev/v4l/by-id";

pub(super) fn list() -> Vec<Found> {
    let Some(provider) = gst::DeviceProviderFactory::by_name("v4l2deviceprovider") else {
        return Vec::new();
    };
    let devices = provider.devices().into_iter();
    let cameras = devices.filter(|device| device.has_classes("Video/Source"));
    let describe = |device: gst::Device| {
        let path = stable_name(
            Path::new(STABLE_NAMES),
            device.property::<Option<String>>("device-path")?.into(),
        );
        Some(found(
            &device.display_name(),
            &path,
            device.caps()?.as_ref(),
        ))
    };
    cameras.filter_map(describe).collect()
}

/// With the mode that the daemon would use.
fn found(name: &str, path: &Path, offered: &gst::CapsRef) -> Found {
    let address = path.display().to_string();
    let stream = choose_mode(offered, &Camera::default()).map(|mode| {
        let side = |name| mode.get::<i32>(name).ok()?.try_into().ok();
        Stream {
            uri: address.clone(),
            width: side("width"),
            height: side("height"),
            codec: Some(codec_name(mode.name())),
        }
    });
    Found {
        kind: "v4l2",
        name: printable(name),
        address,
        problem: (stream.is_none())
            .then(|| "it offers no raw, JPEG, H.264 or H.265 video".to_owned()),
        streams: stream.into_iter().collect(),
    }
}

fn stable_name(links: &Path, device: PathBuf) -> PathBuf {
    let mut links = fs::read_dir(links)
        .into_iter()
        .flatten()
        .flatten()
        .map(|link| link.path());
    let link = links.find(|link| link.canonicalize().is_ok_and(|target| target == device));
    link.unwrap_or(device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_camera_is_listed_by_its_stable_name_in_the_mode_that_would_be_used() {
        gst::init().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let (device, links) = (folder.path().join("video2"), folder.path().join("by-id"));
        fs::write(&device, "").unwrap();
        fs::create_dir(&links).unwrap();
        std::os::unix::fs::symlink("../video2", links.join("usb-cam")).unwrap();
        let offered: gst::Caps = "video/x-raw,format=YUY2,width=1280,height=720,framerate=5/1; \
                                  image/jpeg,width=640,height=360,framerate=15/1"
            .parse()
            .unwrap();
        let camera = found(
            "Cam",
            &stable_name(&links, device.canonicalize().unwrap()),
            &offered,
        );
        assert_eq!(
            super::super::listing(&[camera]),
            format!(
                "Cam (v4l2, {0}/usb-cam)\n  640x360    JPEG   {0}/usb-cam",
                links.display()
            )
        );
    }
}
