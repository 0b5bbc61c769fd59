//! The page's files, embedded as they are written.

use axum::Router;
use axum::http::header;
use axum::routing::get;
use include_dir::{Dir, include_dir};

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/web/page");

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new();
    for file in PAGE.files() {
        let name = file.path().to_string_lossy();
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("", "text/html; charset=utf-8"),
            Some("css") => (&*name, "text/css; charset=utf-8"),
            Some("js") => (&*name, "text/javascript; charset=utf-8"),
            Some("svg") => (&*name, "image/svg+xml"),
            _ => continue,
        };
        let answer = ([(header::CONTENT_TYPE, kind)], file.contents());
        router = router.route(&format!("/{path}"), get(answer));
    }
    router
}
