//! The first element of a camera's pipeline. Addresses, paths and logins are set as properties,
//! so no character in them means anything to GStreamer.

use std::sync::OnceLock;

use gst::prelude::*;

use super::{Failure, make};
use crate::config::{Address, Location, Secret, Transport};

/// How long packets that came out of order are waited for. In-order ones are not held.
const RTSP_JITTER_MS: u32 = 200;
const CUSTOM_TAIL: &str = "flowsentry-tail";
/// A custom pipeline that has one of these plays a recording.
const FILE_READERS: [&str; 5] = [
    "filesrc",
    "multifilesrc",
    "splitfilesrc",
    "splitmuxsrc",
    "imagesequencesrc",
];

pub(super) fn at(location: &Location, transport: Transport) -> Result<gst::Element, Failure> {
    let (factory, property, path) = match location {
        Location::Network(address) => return network(address, transport),
        Location::Device(path) => ("v4l2src", "device", path),
        Location::File(path) => ("filesrc", "location", path),
    };
    let fail =
        |cause: &dyn std::fmt::Display| Failure::Camera(format!("cannot open {location}: {cause}"));
    if path.metadata().map_err(|cause| fail(&cause))?.is_dir() {
        return Err(fail(&"it is a folder"));
    }
    let element = make(factory)?;
    element.set_property(
        property,
        path.to_str()
            .ok_or_else(|| fail(&"its name is not UTF-8"))?,
    );
    Ok(element)
}

fn network(address: &Address, transport: Transport) -> Result<gst::Element, Failure> {
    let element = if address.url.scheme().starts_with("rtsp") {
        rtsp(transport)?
    } else {
        http()?
    };
    element.set_property("location", address.url.as_str());
    if let Some(username) = &address.username {
        element.set_property("user-id", username);
        element.set_property(
            "user-pw",
            address.password.as_ref().map_or("", Secret::expose),
        );
    }
    Ok(element)
}

fn rtsp(transport: Transport) -> Result<gst::Element, Failure> {
    let element = make("rtspsrc")?;
    let protocols = match transport {
        Transport::Tcp => "tcp",
        Transport::Udp => "udp",
    };
    element.set_property_from_str("protocols", protocols);
    element.set_property("latency", RTSP_JITTER_MS);
    // Only the first video stream is asked for, so audio costs no bandwidth and needs no decoder.
    let chosen = OnceLock::new();
    element.connect("select-stream", false, move |arguments| {
        let stream = arguments[1].get::<u32>().ok();
        let is_video = arguments[2].get::<gst::Caps>().is_ok_and(|caps| {
            caps.structure(0)
                .is_some_and(|fields| fields.get::<&str>("media") == Ok("video"))
        });
        Some((is_video && *chosen.get_or_init(|| stream) == stream).to_value())
    });
    Ok(element)
}

fn http() -> Result<gst::Element, Failure> {
    let element = make("souphttpsrc")?;
    element.set_property("is-live", true);
    element.set_property("do-timestamp", true);
    // Reconnecting is the daemon's job, which also tells the owner.
    element.set_property("retries", 0);
    Ok(element)
}

/// The owner's own launch line, as a bin with one source pad.
pub(super) fn custom(description: &Secret) -> Result<gst::Element, Failure> {
    // The tail gives elements whose pads come late, such as decodebin, something to link to.
    let line = format!("{} ! identity name={CUSTOM_TAIL}", description.expose());
    let flags = gst::ParseFlags::FATAL_ERRORS | gst::ParseFlags::PLACE_IN_BIN;
    let bin = gst::parse::launch_full(&line, None, flags).map_err(|error| {
        // The parser quotes words of the line, and an unquoted password may fall apart into words.
        let has_login = ["pw=", "pass", "@"].iter().any(|sign| line.contains(sign));
        let cause = match error.kind::<gst::ParseError>() {
            Some(kind) if has_login => format!("{kind:?} (put a password in quotes)"),
            _ => error.to_string(),
        };
        Failure::camera(format!(
            "{cause}; give a launch line that ends in video and has no sink"
        ))
    })?;
    let pad = bin
        .downcast_ref::<gst::Bin>()
        .and_then(|bin| bin.by_name(CUSTOM_TAIL)?.static_pad("src"))
        .ok_or_else(|| Failure::camera("it has no source element"))?;
    bin.add_pad(&gst::GhostPad::with_target(&pad)?)?;
    Ok(bin)
}

pub(super) fn reads_files(origin: &gst::Element) -> bool {
    match origin.downcast_ref::<gst::Bin>() {
        Some(bin) if !is_file_reader(origin) => bin.children().iter().any(reads_files),
        _ => is_file_reader(origin),
    }
}

fn is_file_reader(element: &gst::Element) -> bool {
    element
        .factory()
        .is_some_and(|factory| FILE_READERS.contains(&factory.name().as_str()))
}
