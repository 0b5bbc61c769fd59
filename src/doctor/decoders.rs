//! Which GStreamer elements there are for reading and decoding cameras.

use gst::ElementFactory;

use super::Finding::{self, Failure, Good, Warning};
use crate::pipeline::{Hardware, Inventory, Scaling};

/// Element, Debian package, and what is lost without it.
const ELEMENTS: [(&str, &str, &str); 6] = [
    ("decodebin", "gstreamer1.0-plugins-base", "any camera"),
    ("rtspsrc", "gstreamer1.0-plugins-good", "RTSP cameras"),
    ("souphttpsrc", "gstreamer1.0-plugins-good", "HTTP cameras"),
    ("v4l2src", "gstreamer1.0-plugins-good", "USB cameras"),
    ("h264parse", "gstreamer1.0-plugins-bad", "H.264"),
    ("h265parse", "gstreamer1.0-plugins-bad", "H.265"),
];

/// Name, media type, and the Debian package with a software decoder.
const CODECS: [(&str, &str, &str); 3] = [
    ("H.264", "video/x-h264", "gstreamer1.0-libav"),
    ("H.265", "video/x-h265", "gstreamer1.0-libav"),
    ("MJPEG", "image/jpeg", "gstreamer1.0-plugins-good"),
];

pub(super) fn check() -> Vec<Finding> {
    let missing = ELEMENTS
        .iter()
        .filter(|(element, ..)| ElementFactory::find(element).is_none());
    let mut findings: Vec<_> = missing
        .map(|(element, package, use_)| {
            Failure(format!(
                "{element}, needed for {use_}, is missing; install {package}"
            ))
        })
        .collect();

    let mut has_hardware = false;
    for (codec, media_type, package) in CODECS {
        let chain = Inventory::of_this_box().choose(
            &gst::Caps::new_empty_simple(media_type),
            Hardware::DecodesAndScales,
        );
        has_hardware |= chain.as_ref().is_some_and(|chain| chain.is_hardware);
        findings.push(match chain {
            Some(chain) if chain.decoder.starts_with("mpp") && chain.scaling == Scaling::Cpu => {
                Warning(format!(
                    "{codec} {chain}, which is slow on Rockchip; it needs access to /dev/rga, and a \
                     gstreamer1.0-rockchip1 that is built with RGA"
                ))
            }
            Some(chain) => Good(format!("{codec} {chain}")),
            None => Failure(format!("there is none for {codec}; install {package}")),
        });
    }
    if !has_hardware && findings.iter().all(|finding| matches!(finding, Good(_))) {
        findings.push(Warning("none is in hardware, which costs CPU time on large streams; use the cameras' sub-streams, \
             or install intel-media-va-driver (Intel) or gstreamer1.0-rockchip1 (Rockchip's kernel)".into()));
    }
    findings
}
