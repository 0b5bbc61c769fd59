//! `rtspsrc`, made to send a login once and to keep its session alive.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use gst::prelude::*;
use parking_lot::Mutex;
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
        keep_alive(&element);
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

#[derive(Default)]
struct Session {
    /// While a request is open, and for good once one was taken for a failed login.
    is_held: bool,
    /// Whether the camera has accepted the latest request.
    hears_requests: bool,
}

/// Before GStreamer 1.26.7 no request is sent while video comes over TCP, and some cameras take
/// nothing else for a sign of life. RTCP is sent only to those that refuse the request: a report
/// makes Linux delay its next acknowledgement, for which a camera holds a frame back by 40 ms.
fn keep_alive(source: &gst::Element) {
    let session = Arc::<Mutex<Session>>::default();
    source.connect_pad_added({
        let session = session.clone();
        move |source, stream| send_requests(source, stream, session.clone())
    });
    source.connect("new-manager", false, move |arguments| {
        let (manager, session) = (arguments[1].get::<gst::Element>().ok()?, session.clone());
        manager.connect_pad_added(move |_, pad| {
            if pad.name().starts_with("send_rtcp_src") {
                let session = session.clone();
                gates::filter(pad, move |_, _| !session.lock().hears_requests);
            }
        });
        None
    });
}

/// The stream's own packets are the timer, so no request can come before `PLAY`.
fn send_requests(source: &gst::Element, stream: &gst::Pad, session: Arc<Mutex<Session>>) {
    let (source, mut last) = (source.downgrade(), Instant::now());
    gates::filter(stream, move |_, _| {
        if last.elapsed() >= KEEP_ALIVE_INTERVAL
            && !std::mem::replace(&mut session.lock().is_held, true)
        {
            last = Instant::now();
            source
                .upgrade()
                .inspect(|source| request(source, session.clone()));
        }
        true
    });
}

fn request(source: &gst::Element, session: Arc<Mutex<Session>>) {
    let reply = gst::Promise::with_change_func(move |reply| {
        let number = |field| reply.ok()??.get::<i32>(field).ok();
        // The code is 200 also for a request that was never sent.
        let code = number("rtsp-code").filter(|_| number("rtsp-result") == Some(0));
        *session.lock() = Session {
            is_held: code == Some(401),
            hears_requests: code == Some(200),
        };
    });
    let nothing = gst::glib::StrV::new();
    source.emit_by_name::<bool>("get-parameters", &[&nothing, &None::<&str>, &reply]);
}
