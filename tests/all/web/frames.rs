//! The live picture has the shape that the scene has.

use super::{Site, WEB};
use crate::support::daemon::Daemon;
use crate::support::wait_for;

#[test]
fn the_live_picture_is_upright_and_has_square_pixels() {
    // Pixels twice as wide as high, and a white left half that ends on top when turned clockwise.
    let source = "pipeline = 'videotestsrc is-live=true pattern=white \
        ! video/x-raw,format=I420,width=48,height=64,framerate=5/1,pixel-aspect-ratio=2/1 \
        ! videobox right=-48'\nanalysis-width = 64\ntimeout = '1h'";
    let daemon = Daemon::start(&format!(
        "{WEB}[cameras.wide]\n{source}\n[cameras.turned]\n{source}\nrotate = 90"
    ));
    let site = Site::of(&daemon);
    for (query, aspect) in [
        ("wide", 3.0),
        ("wide&layer=flow", 3.0),
        ("turned", 1.0 / 3.0),
        ("turned&layer=flow", 1.0 / 3.0),
    ] {
        let frame = wait_for("a frame", || {
            Some(site.get(&format!("/api/frame?camera={query}"))).filter(|it| it.status() != 204)
        });
        assert_eq!(frame.status(), 200, "{}", frame.text());
        let picture = image::load_from_memory(frame.0.body()).unwrap().to_luma8();
        let (width, height) = picture.dimensions();
        let error = f64::from(width) / f64::from(height) / aspect - 1.0;
        assert!(error.abs() < 0.03, "{query}: {width}x{height}");
        if !query.contains("flow") {
            let corners = [(2, 2), (width - 3, height - 3)].map(|at| picture[at].0[0] > 128);
            assert_eq!(corners, [true, false], "{query}");
        }
    }
}
