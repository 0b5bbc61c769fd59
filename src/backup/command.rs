//! `flowsentry backup` and `flowsentry restore`.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

use super::{Backup, Requester, finish, is_staged, stage};
use crate::config::{Config, ConfigArg};
use crate::history::database::is_daemon_running;
use crate::state_dir;

/// A daemon stops within 5 s. The rest is for a slow disk and many clips.
const DAEMON_PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub(crate) struct BackupOptions {
    #[command(flatten)]
    config: ConfigArg,
    /// Take the clips too
    #[arg(long)]
    clips: bool,
    /// The archive to write, such as gate.tar.gz. It holds passwords
    file: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct RestoreOptions {
    #[command(flatten)]
    config: ConfigArg,
    /// A backup, or the folder in which an earlier restore has kept what it replaced
    file: PathBuf,
}

pub(crate) fn backup(options: &BackupOptions) -> anyhow::Result<ExitCode> {
    let config = Config::load_without_overlay(&options.config.source())?;
    let path = std::path::absolute(&options.file)?;
    let cannot_write = || format!("cannot write {}", path.display());
    // The rename would put the archive in the place of a link or a device, and not write to it.
    ensure!(
        (path.symlink_metadata().ok()).is_none_or(|found| found.is_file()),
        "{} is no plain file; give the name of the archive to write",
        path.display()
    );
    // An earlier backup stays until this one is whole.
    let folder = path.parent().unwrap_or(&path);
    let mut fresh = NamedTempFile::new_in(folder).with_context(cannot_write)?;
    let backup = Backup::prepare(&config, (&config.state_dir, folder), options.clips)?;
    backup.write(&mut fresh).with_context(cannot_write)?;
    state_dir::persist(fresh, &path).with_context(cannot_write)?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn restore(options: &RestoreOptions) -> anyhow::Result<ExitCode> {
    // An overlay that is damaged is a reason to restore, and none to refuse.
    let config = Config::load_without_overlay(&options.config.source())?;
    let (folder, path) = (&config.state_dir, &options.file);
    let staged = open(&config, path).and_then(|file| {
        state_dir::become_owner(folder)?;
        stage(&config, file, Requester::Shell)
    });
    let told = staged.with_context(|| format!("nothing was restored from {}", path.display()))?;

    if is_daemon_running(folder) {
        let began = Instant::now();
        while is_staged(folder) {
            ensure!(
                began.elapsed() < DAEMON_PATIENCE,
                "the daemon has not taken the backup over; restart it, and it will"
            );
            std::thread::sleep(POLL);
        }
        println!(
            "{told}\nThe daemon starts afresh. Its log says where the replaced state is kept."
        );
    } else {
        finish(folder)?;
        println!("{told}");
    }
    Ok(ExitCode::SUCCESS)
}

fn open(config: &Config, path: &Path) -> anyhow::Result<File> {
    if !path.is_dir() {
        return Ok(File::open(path)?);
    }
    let mut file = tempfile::tempfile_in(path)?;
    Backup::prepare(config, (path, path), true)?.write(&mut file)?;
    file.rewind()?;
    Ok(file)
}
