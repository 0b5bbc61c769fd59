//! Takes one picture from each camera, in the way that the daemon does.

use std::thread;

use super::Finding;
use crate::config::Config;
use crate::pipeline::{self, Probe};

pub(super) fn check(config: &Config) -> Vec<Finding> {
    if config.cameras.is_empty() {
        return vec![Finding::warning(
            "none is set; add a [cameras.<name>] table",
        )];
    }
    thread::scope(|scope| {
        let visits = config.cameras.iter().map(|(name, camera)| {
            let subject = format!("{name} ({})", camera.describe_source());
            scope.spawn(
                move || match pipeline::probe(camera).map_err(|cause| cause.to_string()) {
                    Ok(Probe {
                        width,
                        height,
                        codec,
                        decoder,
                        ..
                    }) => Finding::good(format!(
                        "{subject} gives {width}x{height} {codec}, read {decoder}"
                    )),
                    Err(cause) if cause.contains("; ") => {
                        Finding::failure(format!("{subject}: {cause}"))
                    }
                    Err(cause) => {
                        Finding::failure(format!("{subject}: {cause}; check its uri or pipeline"))
                    }
                },
            )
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
