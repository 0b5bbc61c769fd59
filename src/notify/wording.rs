//! What a notification says, and where it leads.

use std::time::SystemTime;

use jiff::tz::TimeZone;
use url::Url;

use crate::event::{Event, Kind};

pub(super) fn title(event: &Event) -> String {
    let camera = &event.camera;
    match event.kind {
        Kind::Tamper => format!("Tampering at {camera}"),
        Kind::CameraOffline => format!("Camera {camera} is offline"),
        Kind::CameraOnline => format!("Camera {camera} is back"),
        _ => {
            let labels = event.details.labels.iter().flatten();
            let who = Vec::from_iter(labels.map(|label| label.as_str())).join(" and ");
            let mut letters = who.chars();
            match letters.next() {
                Some(first) => format!("{}{} at {camera}", first.to_uppercase(), letters.as_str()),
                None => format!("Movement at {camera}"),
            }
        }
    }
}

/// It says when the matter `began`, since after an outage that is long before it arrives.
pub(super) fn message(
    Event { kind, details, .. }: &Event,
    began: SystemTime,
    zone: TimeZone,
) -> String {
    let began = jiff::Timestamp::try_from(began).unwrap_or_default();
    let list = |verb, names: &Option<Vec<String>>| {
        let names = names.as_ref().filter(|names| !names.is_empty())?;
        Some(format!("{verb} {}", names.join(", ")))
    };
    let duration = details.duration.filter(|_| *kind == Kind::VisitEnd);
    let parts = [
        Some(began.to_zoned_datetime(zone).strftime("%a %R").to_string()),
        list("crossed", &details.lines),
        list("entered", &details.zones),
        duration.map(|seconds| format!("{seconds:.0} s")),
        details.reason.clone().filter(|_| *kind != Kind::VisitEnd),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
}

/// It holds no token: the page asks for one.
pub(super) fn link(mut page: Url, event: &Event) -> Url {
    let (key, value) = match (event.kind, event.details.visit) {
        (Kind::CameraOffline | Kind::CameraOnline, _) => ("view", "setup".to_owned()),
        (Kind::Tamper, _) | (_, None) => ("event", event.id.to_string()),
        (_, Some(visit)) => ("visit", visit.to_string()),
    };
    page.query_pairs_mut().append_pair(key, &value);
    page
}
