//! The detector's model: fetching the default one, and checking those that cameras name.

mod download;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use flowsentry_kernels::detect::Model;
use gstoclvision::Classes;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(crate) use self::download::{Progress, download};
use crate::config::{Camera, Config, ConfigArg, GET_THE_MODEL, Invalid};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Fetch the default model into state-dir, for every camera that names no other
    Get(ConfigArg),
}

pub(crate) fn run(Command::Get(args): &Command) -> anyhow::Result<ExitCode> {
    let config = Config::load_over(&args.source_if_any().unwrap_or_default(), None)?;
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

/// Reads each model once, and refuses one that cannot run or lacks a class. A fetched one that is
/// damaged stops nothing else: the config is made again without it.
pub(crate) fn load(mut config: Config) -> Result<Config, String> {
    let mut class_counts = BTreeMap::new();
    let mut count_classes = |path: &Path| {
        let read = || Ok(Model::read(path).map_err(|it| it.to_string())?.classes());
        Result::<_, String>::clone(class_counts.entry(path.to_owned()).or_insert_with(read))
    };
    let (fetched, mut origin) = (config.fetched_model(), config.origin.clone());
    let is_wanted = config.model.file() == Some(&fetched) || origin.model_problem.is_some();
    let cause = (is_wanted && fetched.exists()).then(|| count_classes(&fetched).err());
    origin.model_problem = cause.flatten().map(|it| format!("{it}; {GET_THE_MODEL}"));
    if origin != config.origin {
        config = origin.with_patch(origin.patch.clone())?;
    }
    for (name, camera) in &config.cameras {
        if let Some(model) = camera.model_file() {
            (count_classes(model).map_err(|reason| Invalid::new("model", reason)))
                .and_then(|count| check_classes(camera, count))
                .map_err(|fault| fault.under(format!("cameras.{name}")).to_string())?;
        }
    }
    Ok(config)
}

fn check_classes(camera: &Camera, count: usize) -> Result<(), Invalid> {
    let classes = Classes::new(count, camera.model_labels.as_deref())
        .map_err(|reason| Invalid::new("model-labels", reason))?;
    let check = |key: &str, class| classes.indices(class).map_err(|it| Invalid::new(key, it));
    for class in camera.classes() {
        check("detect", class)?;
    }
    // Where it looks for all classes, only its rules name any.
    if camera.classes().is_empty() {
        for (key, class) in camera.wanted_labels() {
            check(&key, class)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::onnx::dark_figure_model;

    #[test]
    fn a_damaged_fetched_model_is_left_out_of_every_config_until_a_sound_one_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let keys = json!({"state-dir": folder.path(), "cameras": {"yard": {"uri": "a.mp4"}}});
        let build = |config: &Config| config.origin.with_patch(keys.clone()).unwrap();
        let state = |config: &Config| {
            let has_model = config.cameras["yard"].model_file().is_some();
            (has_model, config.origin.model_problem.is_some())
        };
        let path = build(&Config::default()).fetched_model();
        std::fs::write(&path, "damaged").unwrap();
        let unread = build(&Config::default());
        assert_eq!(state(&unread), (true, false));
        let saved = build(&load(unread).unwrap());
        assert_eq!(state(&saved), (false, true));
        std::fs::write(&path, dark_figure_model()).unwrap();
        assert_eq!(state(&load(saved).unwrap()), (true, false));
    }
}
