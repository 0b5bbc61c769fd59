//! `rtspsrc`, made to send a login once and to keep its session alive.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use gst::prelude::*;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::gates;
use crate::config::Transport;
use crate::pipeline::{Failure, make};

/// How long packets that came out of order are waited for. In-order ones are not held.
const JITTER_MS: u32 = 200;
/// A third of the shortest session that cameras are known to give, a Tapo's.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(5);

pub(super) fn source(transport: Transport) -> Result<gst::Element, Failure> {
    let element = make("rtspsrc")?;
    let protocols = match transport {
        Transport::Tcp => "tcp",
        Transport::Udp => "udp",
    };
    element.set_property_from_str("protocols", protocols);
    element.set_property("latency", JITTER_MS);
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
    if transport == Transport::Tcp {
        element.connect_pad_added(keep_alive);
    }
    Ok(element)
}

/// Moves `user-id` and `user-pw` into the location. From there a refused login is sent once, and
/// from the properties eight times.
pub(super) fn send_login_once(source: &gst::Element) {
    let text = |property| source.property::<Option<String>>(property);
    if let (Some(username), Some(location)) = (text("user-id"), text("location"))
        && let Some((scheme, place)) = location.split_once("://")
        && url::Url::parse(&location).is_ok_and(|url| url.username().is_empty())
    {
        let [username, password] = [username, text("user-pw").unwrap_or_default()]
            .map(|part| utf8_percent_encode(&part, NON_ALPHANUMERIC).to_string());
        source.set_property(
            "location",
            format!("{scheme}://{username}:{password}@{place}"),
        );
        source.set_property("user-id", None::<&str>);
    }
}

/// Before GStreamer 1.26.7 no request is sent while video comes over TCP, and some cameras take
/// nothing else for a sign of life. RTCP stays on for those that know no `GET_PARAMETER`.
fn keep_alive(source: &gst::Element, stream: &gst::Pad) {
    let (source, may_send) = (source.downgrade(), Arc::new(AtomicBool::new(true)));
    let mut last = Instant::now();
    gates::filter(stream, move |_, _| {
        if last.elapsed() >= KEEP_ALIVE_INTERVAL
            && may_send.swap(false, Ordering::Relaxed)
            && let Some(source) = source.upgrade()
        {
            last = Instant::now();
            let may_send = may_send.clone();
            let reply = gst::Promise::with_change_func(move |reply| {
                let code = reply.ok().flatten().map(|it| it.get::<i32>("rtsp-code"));
                // Each further request would be a failed login.
                may_send.store(code != Some(Ok(401)), Ordering::Relaxed);
            });
            let nothing = gst::glib::StrV::new();
            source.emit_by_name::<bool>("get-parameters", &[&nothing, &None::<&str>, &reply]);
        }
        true
    });
}
