//! Takes one picture from each camera, in the way that the daemon does.

use super::Finding::{self, Failure, Good, Warning};
use crate::config::Config;
use crate::pipeline;

pub(super) fn check(config: &Config) -> Vec<Finding> {
    if config.cameras.is_empty() {
        return vec![Warning("none is set; add a [cameras.<name>] table".into())];
    }
    let cameras = Vec::from_iter(&config.cameras);
    crate::task::map_at_once(&cameras, |(name, camera)| {
        let subject = format!("{name} ({})", camera.describe_source());
        match pipeline::probe(camera).map_err(|cause| cause.to_string()) {
            Ok(it) => Good(format!(
                "{subject} gives {}x{} {}, read {}",
                it.width, it.height, it.codec, it.decoder
            )),
            Err(cause) if cause.contains("; ") => Failure(format!("{subject}: {cause}")),
            Err(cause) => Failure(format!("{subject}: {cause}; check its uri or pipeline")),
        }
    })
}
