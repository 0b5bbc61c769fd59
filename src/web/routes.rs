//! Every route, once. The router, the check of the role and the OpenAPI file all come from here.

use std::sync::Arc;

use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};

use super::access::Access;
use super::openapi::Operation;
use super::{App, api, backup, drawing, frames, history, model, monitoring, notify, setup};
use super::{storage, tickets, timezone, tokens, visits, week};
use crate::config::{Camera, Config, Mqtt, Notifier};
use crate::event::Track;
use crate::history::CountRow;
use crate::saved::{BROKER_KEYS, CAMERA_KEYS, DRAWING_KEYS, NOTIFIER_KEYS, STORAGE_TABLES};

const JPEG: &str = "image/jpeg";
const MP4: &str = "video/mp4";
const TEXT: &str = "text/plain";
/// Of a backup. Client generators know bytes only by this name.
const BYTES: &str = "application/octet-stream";

pub(super) struct Route {
    pub(super) method: Method,
    pub(super) path: &'static str,
    pub(super) access: Access,
    /// For users. Its first sentence is the summary.
    pub(super) text: &'static str,
    pub(super) handler: MethodRouter<Arc<App>>,
    pub(super) describe: fn(&mut Operation),
}

/// After a handler come the calls of an [`Operation`] for what its signature does not say.
macro_rules! routes {
    ($(
        $(#[doc = $text:literal])+
        $method:ident $path:literal $access:ident => $handler:path
        $(, $call:ident $(::<$of:ty>)? ($($argument:expr),*))*;
    )+) => {
        vec![$(Route {
            method: Method::$method,
            path: $path,
            access: Access::$access,
            text: concat!($($text, "\n"),+),
            handler: on(MethodFilter::$method, $handler),
            describe: |operation| {
                operation.handler($handler);
                $(operation.$call$(::<$of>)?($($argument),*);)*
            },
        }),+]
    };
}

pub(super) fn all() -> Vec<Route> {
    routes! {
        /// Whether all is well. If not, 503 with a line for each cause. It needs no token on loopback.
        GET "/healthz" MONITORING => monitoring::health, gives(200, TEXT), gives(503, TEXT);
        /// Metrics for Prometheus. They need no token on loopback.
        GET "/metrics" MONITORING => monitoring::metrics, gives(200, TEXT);
        /// The box, its cameras and their counts just now.
        GET "/api/state" COUNTS => api::state;
        /// Crossings and zone entries, oldest first. By default of the last 24 hours, or 30 days by
        /// day. The header `Flowsentry-First-Online` says when the camera came.
        GET "/api/counts" COUNTS => history::counts,
            gives_json::<Vec<CountRow>>(), gives(200, "text/csv"), header("Flowsentry-First-Online");
        /// A camera's week by weekday and hour, beside the week before.
        GET "/api/week" COUNTS => week::week;
        /// Where people walked and stood. By default in the last seven days.
        GET "/api/heat" COUNTS => week::heat;
        /// A camera's drawing in force, and the config's.
        GET "/api/drawing" COUNTS => drawing::get;

        /// The next analysed frame, with its tracks in a header. 204 if none comes in 2 s.
        GET "/api/frame" VIEWER => frames::next, gives(200, JPEG), reply(204),
            json_header::<Vec<Track>>("Flowsentry-Tracks"),
            json_header::<Vec<frames::RejectedBox>>("Flowsentry-Rejected");
        /// Events, newest first.
        GET "/api/events" VIEWER => history::events;
        /// One event.
        GET "/api/event" VIEWER => history::event;
        /// Visits, newest first.
        GET "/api/visits" VIEWER => visits::visits;
        /// One visit, with its alerts.
        GET "/api/visit" VIEWER => visits::visit;
        /// Visits by the quarter of an hour, with the cameras' outages.
        GET "/api/review" VIEWER => visits::review;
        /// The picture of an event or a visit.
        GET "/api/snapshot" VIEWER => history::snapshot, gives(200, JPEG);
        /// The clip of an event or a visit. It takes a `Range`.
        GET "/api/clip" VIEWER => history::clip, gives(200, MP4), gives(206, MP4);
        /// Each event's second in that clip, and each frame's tracks.
        GET "/api/clip/tracks" VIEWER => history::clip_tracks;
        /// Make an address of that clip that needs no header.
        POST "/api/clip/link" VIEWER => tickets::issue, query::<history::SubjectQuery>();

        /// Arm or disarm a camera.
        PUT "/api/armed" ADMIN => api::arm;
        /// Hold back the notifiers' visits for a time.
        PUT "/api/snooze" ADMIN => notify::snooze;
        /// Set a line's totals to 0.
        DELETE "/api/totals" ADMIN => api::reset_totals;
        /// Mark a visit as seen or kept.
        PATCH "/api/visit" ADMIN => visits::mark;
        /// Delete a visit with its events, pictures and clip. 409 while it is filmed.
        DELETE "/api/visit" ADMIN => visits::delete;
        /// Mark visits as seen. It needs `until`.
        POST "/api/visits/seen" ADMIN => visits::mark_all_seen;
        /// The masks and size limits that would have hidden a visit.
        GET "/api/visit/remedies" ADMIN => visits::remedies;
        /// Replace a camera's whole drawing. A line or zone shows its `id` where that is not its
        /// name. Send it back to move and rename at will; `""` makes a new one. Without the key, it
        /// is matched by its place, and then by its name.
        PUT "/api/drawing" ADMIN => drawing::put;

        /// A camera's settings.
        GET "/api/camera" ADMIN => setup::camera;
        /// Add or change a camera. `name` renames it, and `model` is only `true` or `false`. A key
        /// that is left out returns to the config's value, and `null` to its default; addresses, the
        /// password and the drawing stay.
        PUT "/api/camera" ADMIN => setup::save_camera, takes_keys::<Camera>(&camera_keys());
        /// Remove a camera.
        DELETE "/api/camera" ADMIN => setup::remove_camera;
        /// Try a camera's settings, and get its picture.
        POST "/api/camera/test" ADMIN => setup::test_camera,
            takes_keys::<Camera>(&camera_keys()), gives(200, JPEG);
        /// Find ONVIF cameras on the network, and V4L2 cameras on the box.
        POST "/api/discover" ADMIN => setup::discover;
        /// The broker's settings.
        GET "/api/mqtt" ADMIN => setup::broker;
        /// Set the broker. Keys that are left out or `null` are treated as a camera's are.
        PUT "/api/mqtt" ADMIN => setup::save_broker, takes_keys::<Mqtt>(&BROKER_KEYS.allowed());
        /// Remove the broker.
        DELETE "/api/mqtt" ADMIN => setup::remove_broker;
        /// Try the broker's settings.
        POST "/api/mqtt/test" ADMIN => setup::test_broker, takes_keys::<Mqtt>(&BROKER_KEYS.allowed());
        /// A notifier's settings.
        GET "/api/notifier" ADMIN => notify::get;
        /// Add or change a notifier. Keys that are left out or `null` are treated as a camera's are.
        PUT "/api/notifier" ADMIN => notify::put, takes_keys::<Notifier>(&NOTIFIER_KEYS.allowed());
        /// Remove a notifier.
        DELETE "/api/notifier" ADMIN => notify::remove;
        /// Send a test with a notifier's settings.
        POST "/api/notifier/test" ADMIN => notify::test,
            takes_keys::<Notifier>(&NOTIFIER_KEYS.allowed());
        /// The model, and its latest fetch.
        GET "/api/model" ADMIN => model::status;
        /// Start to fetch the default model. The body is `{}`.
        POST "/api/model" ADMIN => model::fetch, reply(202);
        /// What the history and the clips take of the disk, and their limits.
        GET "/api/storage" ADMIN => storage::get;
        /// Change those limits. `"clips": null` ends recording, and `"clips": {}` starts it.
        PATCH "/api/storage" ADMIN => storage::change, takes_keys::<Config>(&STORAGE_TABLES);
        /// The site's time zone, and those that the box knows.
        GET "/api/timezone" ADMIN => timezone::get;
        /// Set the site's time zone.
        PUT "/api/timezone" ADMIN => timezone::put;

        /// The named tokens.
        GET "/api/tokens" ADMIN => tokens::routes::list;
        /// Make a named token, which is shown this once. 409 if the name is taken.
        POST "/api/tokens" ADMIN => tokens::routes::add;
        /// Revoke a named token.
        DELETE "/api/tokens" ADMIN => tokens::routes::revoke;
        /// A backup, with the passwords. A failure on the way breaks the connection.
        GET "/api/backup" ADMIN => backup::download, gives(200, "application/gzip");
        /// Make an address of a backup that needs no header.
        POST "/api/backup/link" ADMIN => tickets::issue, query::<backup::Wanted>();
        /// Restore a backup, and restart.
        POST "/api/restore" ADMIN => backup::restore, takes(BYTES);
    }
}

fn camera_keys() -> Vec<&'static str> {
    [&CAMERA_KEYS.allowed()[..], &DRAWING_KEYS, &["name"]].concat()
}
