//! `/metrics` in Prometheus's text format, and `/healthz`.

use std::fmt::Display;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use super::api::{Camera, Overview};
use super::{App, renderer};
use crate::live::Status;

/// 200 while every alert would be seen and delivered; else 503 and a line for each reason.
pub(super) async fn health(State(app): State<Arc<App>>) -> (StatusCode, String) {
    let overview = Overview::of(&app.live);
    let mut problems = Vec::new();
    if overview.cameras.is_empty() {
        problems.push("the config has no camera".to_owned());
    }
    for Camera { name, state, .. } in &overview.cameras {
        match &state.status {
            Status::Online | Status::Ended => {}
            Status::Connecting => problems.push(format!("camera {name}: connecting")),
            Status::Stalled => problems.push(format!("camera {name}: the device is late")),
            Status::Offline(cause) => problems.push(format!("camera {name}: {cause}")),
        }
    }
    if let Some(broker) = overview.broker.filter(|broker| !broker.connected) {
        let cause = broker.problem.as_deref().unwrap_or("connecting");
        problems.push(format!("broker: {cause}"));
    }
    for refusal in overview.outbox.refused {
        problems.push(format!("topic {}: {}", refusal.topic, refusal.reason));
    }
    problems.extend((overview.outbox.disk_problem).map(|cause| format!("outbox: {cause}")));
    match problems.is_empty() {
        true => (StatusCode::OK, "ok\n".to_owned()),
        false => (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n"),
    }
}

/// A name, what it means, and how to read it. A name that ends in `_total` is a counter.
type Metric<T> = (&'static str, &'static str, fn(&T) -> f64);

#[rustfmt::skip]
const OF_THE_OUTBOX: &[Metric<crate::delivery::status::Outbox>] = &[
    ("outbox_events", "Events that wait for the broker", |outbox| outbox.depth as f64),
    ("outbox_capacity_events", "Events that the outbox can hold", |outbox| outbox.capacity as f64),
    ("outbox_on_disk", "Whether the outbox would outlive a restart", |outbox| outbox.disk_problem.is_none().into()),
    ("refused_topics", "Topics whose latest publish was refused", |outbox| outbox.refused.len() as f64),
    ("events_delivered_total", "Events delivered", |outbox| outbox.delivered as f64),
    ("events_dropped_total", "Events lost to a full outbox", |outbox| outbox.dropped as f64),
];

#[rustfmt::skip]
const OF_A_CAMERA: &[Metric<Camera>] = &[
    ("camera_online", "Whether frames are being analysed", |camera| (camera.state.status == Status::Online).into()),
    ("camera_armed", "Whether events are sent", |camera| camera.counts.armed.into()),
    ("camera_motion", "Whether something moves", |camera| camera.counts.motion.into()),
    ("camera_tracks", "Tracks being followed", |camera| camera.state.tracks.len() as f64),
    ("camera_latency_seconds", "Recent mean time from decoded to decided", |camera| (f64::from(camera.state.stats.latency_ms) * 1e3).round() / 1e6),
    ("camera_frames_decoded_total", "Frames decoded", |camera| camera.state.stats.frames as f64),
    ("camera_frames_analysed_total", "Frames analysed", |camera| camera.state.stats.analysed as f64),
    ("camera_frames_dropped_total", "Frames dropped because the analysis was behind", |camera| camera.state.stats.dropped as f64),
    ("camera_reconnects_total", "Returns after being offline", |camera| camera.state.stats.reconnects as f64),
];

pub(super) async fn metrics(State(app): State<Arc<App>>) -> impl IntoResponse {
    let overview = Overview::of(&app.live);
    let mut out = Exposition::default();
    out.begin("info", "The node, its version and its OpenCL device");
    let labels = [
        ("node", &*overview.node),
        ("version", overview.version),
        ("device", &overview.device),
    ];
    out.sample(&labels, 1);
    if let Some(broker) = &overview.broker {
        out.begin("broker_connected", "Whether the broker is connected");
        out.sample(&[], u8::from(broker.connected));
    }
    for (name, help, read) in OF_THE_OUTBOX {
        out.begin(name, help);
        out.sample(&[], read(&overview.outbox));
    }
    for (name, help, read) in OF_A_CAMERA {
        out.begin(name, help);
        for camera in &overview.cameras {
            out.sample(&[("camera", &camera.name)], read(camera));
        }
    }
    out.begin("zone_tracks", "Tracks inside the zone");
    for camera in &overview.cameras {
        for (zone, count) in &camera.counts.zones {
            out.sample(&[("camera", &camera.name), ("zone", zone)], count);
        }
    }
    out.begin("line_crossings_total", "Crossings, across restarts");
    for camera in &overview.cameras {
        for (line, count) in &camera.counts.lines {
            let labels = |way| {
                [
                    ("camera", &*camera.name),
                    ("line", line),
                    ("direction", way),
                ]
            };
            out.sample(&labels("left_to_right"), count.left_to_right);
            out.sample(&labels("right_to_left"), count.right_to_left);
        }
    }
    out.begin("web_viewers", "Viewers that wait for a live picture");
    out.sample(&[], app.viewers.count());
    out.begin("web_frames_encoded_total", "Live pictures encoded");
    out.sample(&[], renderer::frames_encoded());
    let kind = "text/plain; version=0.0.4; charset=utf-8";
    ([(header::CONTENT_TYPE, kind)], out.text)
}

#[derive(Default)]
struct Exposition {
    text: String,
    /// Of the metric that was begun last.
    name: String,
}

impl Exposition {
    fn begin(&mut self, name: &str, help: &str) {
        let kind = match name.ends_with("_total") {
            true => "counter",
            false => "gauge",
        };
        let name = format!("flowsentry_{name}");
        self.text += &format!("# HELP {name} {help}.\n# TYPE {name} {kind}\n");
        self.name = name;
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let pair = |(label, text): &(&str, &str)| {
            let text = text.replace('\\', r"\\").replace('"', "\\\"");
            format!("{label}=\"{}\"", text.replace('\n', r"\n"))
        };
        let pairs: Vec<_> = labels.iter().map(pair).collect();
        self.text += &match pairs.is_empty() {
            true => format!("{} {value}\n", self.name),
            false => format!("{}{{{}}} {value}\n", self.name, pairs.join(",")),
        };
    }
}
