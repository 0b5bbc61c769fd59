//! The config's crate, and how a command is told of the file.

use std::path::PathBuf;

pub(crate) use flowsentry_config::*;

#[derive(clap::Args)]
pub(crate) struct ConfigArg {
    /// The config file [default: /etc/flowsentry/flowsentry.toml, or if there is none, the FLOWSENTRY__ variables alone]
    #[arg(short, long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
}

impl ConfigArg {
    /// With no config anywhere, it is the daemon's file that is missing.
    pub(crate) fn source(&self) -> ConfigSource {
        self.source_if_any()
            .unwrap_or(ConfigSource::File(DEFAULT_PATH.into()))
    }

    pub(crate) fn source_if_any(&self) -> Option<ConfigSource> {
        ConfigSource::find(self.config.as_deref())
    }

    pub(crate) fn load(&self) -> Result<Config, Error> {
        Config::load_over(&self.source(), None)
    }
}
