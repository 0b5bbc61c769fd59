//! The page's files, embedded as they are written.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! file {
    ($name:literal, $kind:expr) => {
        (
            concat!("/", $name),
            $kind,
            include_str!(concat!("page/", $name)),
        )
    };
}

const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: &[(&str, &str, &str)] = &[
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("page/index.html"),
    ),
    file!("style.css", STYLE),
    file!("stage.css", STYLE),
    file!("history.css", STYLE),
    file!("icon.svg", "image/svg+xml"),
    file!("access.js", SCRIPT),
    file!("api.js", SCRIPT),
    file!("armed.js", SCRIPT),
    file!("counts.js", SCRIPT),
    file!("dom.js", SCRIPT),
    file!("draft.js", SCRIPT),
    file!("events.js", SCRIPT),
    file!("fields.js", SCRIPT),
    file!("figures.js", SCRIPT),
    file!("form.js", SCRIPT),
    file!("geometry.js", SCRIPT),
    file!("health.js", SCRIPT),
    file!("history.js", SCRIPT),
    file!("list.js", SCRIPT),
    file!("live.js", SCRIPT),
    file!("login.js", SCRIPT),
    file!("main.js", SCRIPT),
    file!("player.js", SCRIPT),
    file!("route.js", SCRIPT),
    file!("setup.js", SCRIPT),
    file!("stage.js", SCRIPT),
    file!("viewer.js", SCRIPT),
    file!("wall.js", SCRIPT),
];

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new();
    for &(path, kind, text) in FILES {
        router = router.route(path, get(([(header::CONTENT_TYPE, kind)], text)));
    }
    router
}
