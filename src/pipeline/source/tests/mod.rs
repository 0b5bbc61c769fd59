//! Sources against real servers on loopback, and what the analysis gets from them.

mod analysis;
#[path = "../../../../tests/all/support/camera.rs"]
mod camera;
#[path = "../../../../tests/all/support/footage.rs"]
mod footage;
mod hardware;
mod limits;
mod network;
#[path = "../../../../tests/all/support/relay.rs"]
mod relay;
mod sessions;
mod stand_in;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::config::Camera;
use crate::pipeline::picture::{self, Picture};
use crate::pipeline::{Feed, Frame, Next, Tap};

const PATIENCE: Duration = Duration::from_secs(50);

/// A camera with these keys, in JSON.
fn camera(keys: serde_json::Value) -> Camera {
    gst::init().unwrap();
    let mut camera: Camera = serde_json::from_value(keys).unwrap();
    camera.resolve(Path::new("/")).unwrap();
    camera
}

/// `None` at the end.
fn next_frame(feed: &mut Feed) -> Option<Frame> {
    let start = Instant::now();
    loop {
        match feed.next().unwrap() {
            Next::Frame(frame) => return Some(frame),
            Next::Ended => return None,
            Next::Waiting => assert!(start.elapsed() < PATIENCE, "{:?}", feed.traffic()),
        }
    }
}

#[test]
fn the_tap_gets_every_encoded_picture_with_the_timestamp_of_its_frame() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("still.mp4");
    footage::write_video(&path, 30, 1.0, |_| footage::Scene::new().frame(0.0));
    let tapped = Arc::new(Mutex::new(Vec::new()));
    let tap: Tap = Arc::new({
        let tapped = tapped.clone();
        move |sample, degrees| {
            assert!(
                sample
                    .caps()
                    .unwrap()
                    .structure(0)
                    .unwrap()
                    .has_name("video/x-h264")
            );
            tapped
                .lock()
                .unwrap()
                .push((sample.buffer().unwrap().pts(), degrees));
        }
    });
    let camera = camera(serde_json::json!({ "uri": path, "rotate": 270 }));
    let mut feed = Feed::open(&camera, None, Some(tap)).unwrap();
    let frames = std::iter::from_fn(|| next_frame(&mut feed));
    let expected = Vec::from_iter(frames.map(|frame| (frame.sample.buffer().unwrap().pts(), 270)));
    assert_eq!(expected.len(), 30);
    assert_eq!(*tapped.lock().unwrap(), expected);
    assert_eq!(feed.shortfall(), None);
}

#[test]
fn a_snapshot_is_upright_and_has_square_pixels() {
    // The bars are white on the left and blue on the right, and twice as wide as they are stored.
    let line = "videotestsrc num-buffers=1 pattern=smpte100 ! video/x-raw,width=64,height=48,pixel-aspect-ratio=2/1 \
                ! taginject tags=image-orientation=rotate-90";
    for (rotate, size, white, blue) in [
        (None, (48, 128), (24, 4), (24, 124)),
        (Some(0), (128, 48), (4, 24), (124, 24)),
    ] {
        let camera = camera(serde_json::json!({ "pipeline": line, "rotate": rotate }));
        let frame = next_frame(&mut Feed::open(&camera, None, None).unwrap()).unwrap();
        assert_eq!(picture::fitted_size(&frame.sample, 1, 1000).unwrap(), size);
        let jpeg = Picture::of(&frame.sample, size)
            .unwrap()
            .into_jpeg()
            .unwrap();
        let image = image::load_from_memory(&jpeg).unwrap().into_rgb8();
        let bright = |(x, y)| image.get_pixel(x, y).0.map(|level| level > 128);
        assert_eq!(
            (bright(white), bright(blue)),
            ([true; 3], [false, false, true])
        );
    }
}
