//! The detector's model: fetching the default one, and checking those that cameras name.

mod download;

use std::collections::btree_map::{BTreeMap, Entry};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use flowsentry_kernels::detect::Model;
use gstoclvision::Classes;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(crate) use self::download::{Progress, download};
use crate::config::{self, Config, Invalid};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Fetch the default model into state-dir, for every camera that names no other
    Get {
        /// The config file [default: the daemon's, if there is one]
        #[arg(short, long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
}

pub(crate) fn run(Command::Get { config }: &Command) -> anyhow::Result<ExitCode> {
    let default = Some(Path::new(config::DEFAULT_PATH)).filter(|path| path.exists());
    let config = config
        .as_deref()
        .or(default)
        .map(Config::load)
        .transpose()?;
    let config = config.unwrap_or_default();
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}  {eta} left")?;
    let bar = (ProgressBar::no_length().with_style(style)).with_finish(ProgressFinish::AndClear);
    let path = config.fetched_model();
    download(&config.model_source, &path, move |progress| {
        progress.total.inspect(|&total| bar.set_length(total));
        bar.set_position(progress.bytes);
    })?;
    writeln!(
        io::stdout(),
        "The model is in {}. A daemon that is running takes it with `systemctl reload flowsentry`.",
        path.display()
    )?;
    Ok(ExitCode::SUCCESS)
}

/// Refuses a model that cannot run, and a class that it lacks.
pub(crate) fn check(config: &Config) -> Result<(), Invalid> {
    let mut class_counts = BTreeMap::new();
    for (name, camera) in &config.cameras {
        let Some(model) = camera.model_file() else {
            continue;
        };
        let invalid = |key, reason: String| Invalid::new(format!("cameras.{name}.{key}"), reason);
        let count = match class_counts.entry(model) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let model = Model::read(model).map_err(|it| invalid("model", it.to_string()))?;
                *new.insert(model.classes())
            }
        };
        let classes = Classes::new(count, camera.model_labels.as_deref())
            .map_err(|reason| invalid("model-labels", reason))?;
        // Where it looks for all classes, only its rules name any.
        let named = camera
            .classes()
            .into_iter()
            .map(|it| ("detect".to_owned(), it));
        let of_rules = camera
            .wanted_labels()
            .filter(|_| camera.classes().is_empty());
        for (key, class) in named.chain(of_rules) {
            (classes.indices(class))
                .map_err(|reason| Invalid::new(key, reason).under(format!("cameras.{name}")))?;
        }
    }
    Ok(())
}
