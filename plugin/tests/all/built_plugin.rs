use std::fs;
use std::path::PathBuf;

/// Cargo builds the plugin, as a dependency, into the folder of this test.
pub fn built_plugin() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let files = fs::read_dir(test.parent().unwrap())
        .unwrap()
        .map(Result::unwrap);
    let plugins = files.filter(|file| {
        let name = file.file_name().to_string_lossy().into_owned();
        name.starts_with("libgstoclvision") && name.ends_with(".so")
    });
    plugins
        .max_by_key(|file| file.metadata().unwrap().modified().unwrap())
        .unwrap()
        .path()
}
