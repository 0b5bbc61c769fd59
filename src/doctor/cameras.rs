//! Takes one picture from each camera, in the way that the daemon does.

use std::thread;
use std::time::{Duration, Instant};

use super::Finding;
use crate::config::{Camera, Config};
use crate::pipeline::{Failure, Feed, Next};

/// Cameras may send keyframes this far apart, and decoding begins at one.
const PATIENCE: Duration = Duration::from_secs(15);

pub(super) fn check(config: &Config) -> Vec<Finding> {
    if config.cameras.is_empty() {
        return vec![Finding::warning(
            "none is set; add a [cameras.<name>] table",
        )];
    }
    thread::scope(|scope| {
        let visits = config.cameras.iter().map(|(name, camera)| {
            let subject = format!("{name} ({})", camera.describe_source());
            scope.spawn(move || match first_picture(camera) {
                Ok((width, height)) => Finding::good(format!("{subject} gives {width}x{height}")),
                Err(cause) => Finding::failure(format!("{subject}: {cause}")),
            })
        });
        let visits: Vec<_> = visits.collect();
        visits
            .into_iter()
            .map(|visit| {
                visit
                    .join()
                    .unwrap_or_else(|_| Finding::failure("a check crashed"))
            })
            .collect()
    })
}

fn first_picture(camera: &Camera) -> Result<(u32, u32), String> {
    let with_cure = |cause: Failure| match cause.to_string() {
        cause if cause.contains("; ") => cause,
        cause => format!("{cause}; check its uri, and that this machine can reach it"),
    };
    let patience = camera.timeout.unwrap_or(PATIENCE);
    let mut feed = Feed::open(camera, None).map_err(with_cure)?;
    let start = Instant::now();
    while start.elapsed() < patience {
        match feed.next().map_err(with_cure)? {
            Next::Frame(frame) => {
                let video = frame
                    .sample
                    .caps()
                    .and_then(|caps| gst_video::VideoInfo::from_caps(caps).ok());
                let video = video.ok_or("its picture has no size; check its uri or pipeline")?;
                return Ok((video.width(), video.height()));
            }
            Next::Ended => return Err("it ended without a picture; check its uri".to_owned()),
            Next::Waiting => {}
        }
    }
    Err(format!(
        "no picture came in {}; check its uri and the network, or shorten its keyframe interval",
        humantime::format_duration(patience)
    ))
}
