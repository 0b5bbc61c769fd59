//! `/metrics` and `/healthz` through outages of the broker and of a camera.

use super::{Site, WEB};
use crate::support::broker::{Broker, Gate};
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::{footage, wait_for};

/// The name `a "b" \c` as TOML and Prometheus both quote it.
const QUOTED: &str = r#""a \"b\" \\c""#;

#[test]
fn metrics_and_health_follow_the_broker_and_the_camera() {
    let (broker, gate) = (Broker::start(), Gate::shut());
    let camera = Camera::start(&Settings::default());
    let daemon = Daemon::start(&format!(
        "{WEB}mqtt.url = '{}'\n[cameras.{QUOTED}]\nuri = '{}'\n{}",
        gate.url(),
        camera.uri(),
        footage::DRAWING
    ));
    let site = Site::of(&daemon);
    let wait_until = |series: &str, is_met: fn(f64) -> bool| {
        wait_for(series, || is_met(site.metric(series)).then_some(()));
    };
    let crossings =
        |way| format!("line_crossings_total{{camera={QUOTED},line=\"gate\",direction=\"{way}\"}}");

    wait_until(&crossings("left_to_right"), |count| count >= 1.0);
    assert_eq!(site.metric(&crossings("right_to_left")), 0.0);
    assert_eq!(site.metric("broker_connected"), 0.0);
    assert!(site.metric("outbox_events") >= 3.0);
    site.get("/healthz").assert_refused(503, "broker: ");

    gate.lead_to(Some(&broker));
    wait_until("events_delivered_total", |count| count >= 3.0);
    wait_for("health", || {
        let reply = site.get("/healthz");
        (reply.status() == 200 && reply.text() == "ok\n").then_some(())
    });

    camera.controls().silent = true;
    camera.hang_up();
    wait_until(&format!("camera_online{{camera={QUOTED}}}"), |on| on == 0.0);
    (site.get("/healthz")).assert_refused(503, r#"camera a "b" \c: "#);

    let text = site.get("/metrics").text();
    let manual = include_str!("../../../docs/web.md");
    for declaration in text
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE flowsentry_"))
    {
        let (name, _) = declaration.split_once(' ').unwrap();
        assert!(
            manual.contains(&format!("`{name}`")),
            "{name} is not in the manual"
        );
    }
}
