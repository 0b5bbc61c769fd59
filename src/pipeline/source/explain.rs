//! GStreamer's error messages as a plain cause, a semicolon, and its cure.

use gst::prelude::*;
use gst::{CoreError, ResourceError, StreamError};

use super::origin;
use super::trust::Trust;
use crate::pipeline::Failure;

const NO_ANSWER: &str = "no answer; check the address and the port, and that the camera is on";

/// `has_data` is whether anything came from the source before.
pub(super) fn explain(message: &gst::message::Error, has_data: bool) -> Failure {
    let error = message.error();
    let element = message
        .src()
        .and_then(|source| source.downcast_ref::<gst::Element>());
    let factory = element.and_then(|element| element.factory());
    let is = |name: &str| {
        factory
            .as_ref()
            .is_some_and(|factory| factory.name() == name)
    };
    let is_network = is("rtspsrc") || is("souphttpsrc");
    // The first line of the details is a place in GStreamer's source; the second has the cause.
    let details = message.debug();
    let detail = (details.as_ref().and_then(|details| details.lines().nth(1)))
        .map(|line| line.trim_end_matches('.'))
        .unwrap_or_default();

    if let Some(refusal) = element.filter(|_| is_network).and_then(refused_certificate) {
        return Failure::Camera(refusal);
    }
    let cause = if flow_return(message) == Some(gst::ffi::GST_FLOW_NOT_LINKED) {
        "it has no video".to_owned()
    } else if is_refused_login(message) {
        "it wants a login; check username and password".to_owned()
    } else if is_network && error.matches(ResourceError::NotFound) {
        "it has no stream at that path (404); check the path in its address".to_owned()
    } else if (is("rtspsrc") && detail.starts_with("Failed to connect"))
        || (is("souphttpsrc") && !has_data && error.matches(StreamError::Failed))
    {
        NO_ANSWER.to_owned()
    } else if error.matches(CoreError::MissingPlugin) || error.matches(StreamError::CodecNotFound) {
        format!(
            "unknown codec or format ({detail}); if it is a video, install gstreamer1.0-libav and \
             gstreamer1.0-plugins-bad, or set the camera to H.264"
        )
    } else if let Some((answer, _)) = detail.split_once(", URL: ").filter(|_| is_network) {
        format!("it gives no video: {answer}; check its address")
    } else if is("rtspsrc") && !has_data {
        format!("it does not answer as a camera does ({detail}); check the address and the port")
    } else {
        let parts = [error.message().trim_end_matches('.'), detail];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
    };
    Failure::camera(cause)
}

pub(super) fn is_refused_login(message: &gst::message::Error) -> bool {
    let element = (message.src()).and_then(|source| source.downcast_ref::<gst::Element>());
    message.error().matches(ResourceError::NotAuthorized)
        && element.is_some_and(|element| origin::contains(element, &["rtspsrc", "souphttpsrc"]))
}

/// The result of a push, for the errors of elements that only report what failed further on.
pub(super) fn flow_return(message: &gst::message::Error) -> Option<i32> {
    message.details()?.get("flow-return").ok()
}

fn refused_certificate(source: &gst::Element) -> Option<String> {
    let database = source.property::<Option<gio::TlsDatabase>>("tls-database")?;
    database.downcast_ref::<Trust>()?.refusal()
}
