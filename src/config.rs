//! The config's crate, and how a command is told of the file.

use std::path::PathBuf;

pub(crate) use flowsentry_config::*;

#[derive(clap::Args)]
pub(crate) struct ConfigArg {
    /// The config file
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_PATH)]
    pub(crate) config: PathBuf,
}
