//! Which GStreamer elements there are for reading and decoding cameras.

use gst::prelude::*;
use gst::{ElementFactory, ElementFactoryType};

use super::{Finding, Grade};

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
            Finding::failure(format!(
                "{element}, needed for {use_}, is missing; install {package}"
            ))
        })
        .collect();

    let decoders =
        ElementFactory::factories_with_type(ElementFactoryType::DECODER, gst::Rank::MARGINAL);
    let mut has_hardware = false;
    for (codec, media_type, package) in CODECS {
        let caps = gst::Caps::new_empty_simple(media_type);
        let able = decoders
            .iter()
            .filter(|decoder| decoder.can_sink_any_caps(&caps));
        findings.push(match able.max_by_key(|decoder| decoder.rank()) {
            Some(best) if best.klass().contains("Hardware") => {
                has_hardware = true;
                Finding::good(format!("{codec} in hardware, by {}", best.name()))
            }
            Some(best) => Finding::good(format!("{codec} in software, by {}", best.name())),
            None => Finding::failure(format!("there is none for {codec}; install {package}")),
        });
    }
    if !has_hardware && findings.iter().all(|finding| finding.grade == Grade::Good) {
        findings.push(Finding::warning(
            "none is in hardware, which costs CPU time on large streams; use the cameras' sub-streams, \
             or install intel-media-va-driver (Intel) or gstreamer1.0-rockchip1 (Rockchip's kernel)",
        ));
    }
    findings
}
