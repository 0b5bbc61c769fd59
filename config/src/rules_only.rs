//! The config as `oclrules` reads it, in a pipeline that has its own source.

use std::path::Path;

use serde_json::Value;

use crate::{Config, Error, from_table, load, overlay};

impl Config {
    /// As [`load`](Self::load), but only the cameras' rules are checked. So a camera needs no
    /// `uri`, and no password, certificate or model is read.
    pub fn load_rules(path: &Path) -> Result<Self, Error> {
        let refuse = |reason: String| Error::new(path, reason);
        let written = Value::from(load::keys(Some(path)).map_err(refuse)?);
        let plain: Self = from_table(&written).map_err(refuse)?;
        let state_dir = path.parent().unwrap_or(path).join(plain.state_dir);
        if overlay::is_out_of_reach(&state_dir) {
            return Err(refuse(format!(
                "this user cannot open {}, which has what was drawn on the page; run as its owner, \
                 or give a config with another state-dir",
                state_dir.display()
            )));
        }
        let patch = overlay::read(&state_dir, &written)?;
        let mut config: Self = from_table(overlay::lay(&patch, &written)).map_err(refuse)?;
        // Only the stream will show whether there is depth.
        let checked = config.settle_cameras(|_, camera| camera.check_rules(true));
        checked.map_err(|invalid| Error::new(path, invalid))?;
        Ok(config)
    }
}
