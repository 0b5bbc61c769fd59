//! `/metrics` in Prometheus's text format, and `/healthz`.

use std::fmt;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::api::{Camera, Overview};
use super::{App, Refusal, renderer};
use crate::camera_state::Status;
use crate::health;

/// 200 while all is well; else 503 and a line for each cause.
pub(super) async fn health(State(app): State<Arc<App>>) -> Response {
    let problems = Vec::from_iter(health::problems(&app.live).iter().map(ToString::to_string));
    match problems.is_empty() {
        true => "ok\n".into_response(),
        false => (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n").into_response(),
    }
}

pub(super) async fn metrics(State(app): State<Arc<App>>) -> Result<Response, Refusal> {
    let mut registry = Registry::with_prefix("flowsentry");
    registry.register_collector(Box::new(Metrics::of(&app)));
    let mut body = String::new();
    text::encode_registry(&mut body, &registry).map_err(Refusal::fault)?;
    let kind = "text/plain; version=0.0.4; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], body).into_response())
}

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
struct Metric {
    /// One that ends in `_total` is a counter.
    name: &'static str,
    help: &'static str,
    samples: Vec<(Labels, f64)>,
}

/// The values of one scrape.
#[derive(Debug)]
struct Metrics(Vec<Metric>);

impl Metrics {
    #[rustfmt::skip]
    fn of(app: &App) -> Self {
        let Overview { node, version, device, broker, outbox, cameras, .. } = Overview::of(&app.live);
        let one = |value: f64| vec![(Labels::new(), value)];
        let labels = |camera: &Camera, more: &[(&'static str, &str)]| -> Labels {
            let all = [&[("camera", &*camera.name)], more].concat();
            all.into_iter().map(|(label, text)| (label, text.to_owned())).collect()
        };
        let each = |read: fn(&Camera) -> f64| {
            cameras.iter().map(|camera| (labels(camera, &[]), read(camera))).collect()
        };
        let info = vec![("node", node.to_string()), ("version", version.to_owned()), ("device", device)];
        let (mut zones, mut lines) = (Vec::new(), Vec::new());
        for camera in &cameras {
            for (zone, &count) in &camera.counts.zones {
                zones.push((labels(camera, &[("zone", zone)]), count as f64));
            }
            for (line, count) in &camera.counts.lines {
                for (way, count) in [("left_to_right", count.left_to_right), ("right_to_left", count.right_to_left)] {
                    lines.push((labels(camera, &[("line", line), ("direction", way)]), count as f64));
                }
            }
        }
        let table = [
            ("info", "The node, its version and its OpenCL device.", vec![(info, 1.0)]),
            ("broker_connected", "Whether the broker is connected.", broker.map_or(vec![], |broker| one(broker.connected.into()))),
            ("outbox_events", "Events that wait for the broker.", one(outbox.depth as f64)),
            ("outbox_capacity_events", "Events that the outbox can hold.", one(outbox.capacity as f64)),
            ("outbox_on_disk", "Whether the outbox would outlive a restart.", one(outbox.disk_problem.is_none().into())),
            ("refused_topics", "Topics whose latest publish was refused.", one(outbox.refused.len() as f64)),
            ("events_delivered_total", "Events delivered.", one(outbox.delivered as f64)),
            ("events_dropped_total", "Events lost to a full outbox.", one(outbox.dropped as f64)),
            ("camera_online", "Whether frames are being analysed.", each(|it| (it.state.status == Status::Online).into())),
            ("camera_armed", "Whether events are sent.", each(|it| it.counts.armed.into())),
            ("camera_motion", "Whether something moves.", each(|it| it.counts.motion.into())),
            ("camera_overloaded", "Whether the analysis stays below its rate.", each(|it| it.state.load.overloaded.into())),
            ("camera_analysed_ratio", "Recent share of the due frames that were analysed.", each(|it| (f64::from(it.state.load.analysed_share) * 1e3).round() / 1e3)),
            ("camera_tracks", "Tracks being followed.", each(|it| it.state.tracks.len() as f64)),
            ("camera_latency_seconds", "Recent mean time from decoded to decided.", each(|it| (f64::from(it.state.stats.latency_ms) * 1e3).round() / 1e6)),
            ("camera_frames_decoded_total", "Frames decoded.", each(|it| it.state.stats.frames as f64)),
            ("camera_frames_analysed_total", "Frames analysed.", each(|it| it.state.stats.analysed as f64)),
            ("camera_frames_dropped_total", "Frames dropped because the analysis was behind.", each(|it| it.state.stats.dropped as f64)),
            ("camera_reconnects_total", "Returns after being offline.", each(|it| it.state.stats.reconnects as f64)),
            ("zone_tracks", "Tracks inside the zone.", zones),
            ("line_crossings_total", "Crossings, across restarts.", lines),
            ("web_viewers", "Viewers that wait for a live picture.", one(app.viewers.count() as f64)),
            ("web_frames_encoded_total", "Live pictures encoded.", one(renderer::frames_encoded() as f64)),
        ];
        Self(table.into_iter().map(|(name, help, samples)| Metric { name, help, samples }).collect())
    }
}

impl Collector for Metrics {
    /// Counters are written as gauges are: in version 0.0.4 of the format, `_total` belongs to the
    /// declared name.
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        for metric in self.0.iter().filter(|metric| !metric.samples.is_empty()) {
            let kind = match metric.name.ends_with("_total") {
                true => MetricType::Counter,
                false => MetricType::Gauge,
            };
            let mut family = out.encode_descriptor(metric.name, metric.help, None, kind)?;
            for (labels, value) in &metric.samples {
                let mut sample = family.encode_family(labels)?;
                match value.fract() == 0.0 {
                    true => sample.encode_gauge(&(*value as i64))?,
                    false => sample.encode_gauge(value)?,
                }
            }
        }
        Ok(())
    }
}
