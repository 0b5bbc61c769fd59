//! One network for each model and device, however many elements run it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use flowsentry_kernels::Device;
use flowsentry_kernels::detect::{Model, Network};

use crate::failure::{Result, lock};

/// A file's device and inode, and when it last changed. A model that was replaced is another.
type Version = (u64, u64, i64, i64);

static OPEN: Mutex<Vec<(Option<Version>, Weak<Network>)>> = Mutex::new(Vec::new());

pub(super) fn open(device: &Device, path: &Path) -> Result<Arc<Network>> {
    let file = path.metadata().ok();
    let version = file.map(|file| (file.dev(), file.ino(), file.ctime(), file.ctime_nsec()));
    // Held throughout, so that cameras that start together read the file once.
    let mut open = lock(&OPEN);
    open.retain(|(_, network)| network.strong_count() > 0);
    let of_file = open.iter().filter(|(other, _)| *other == version);
    let mut networks = of_file.filter_map(|(_, network)| network.upgrade());
    if let Some(network) = networks.find(|network| network.device().shares_context(device)) {
        return Ok(network);
    }
    let network = Arc::new(Network::new(device, &Model::read(path)?)?);
    open.push((version, Arc::downgrade(&network)));
    Ok(network)
}
