//! Puts a backup in the place of the state, whole or not at all.
//!
//! ```text
//! .restore/unpacked/   the backup while it is read and checked; renamed to
//! .restore/staged/     once it is sound, and from then on it will be restored
//! .restore/replaced/   takes the present state, and becomes before-restore-<time>/
//! clips/.restore/      the backup's clips, since those may be on a disk of their own
//! ```
//!
//! After that first rename every step is a rename too, so one that was cut off goes on from there.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::archive::{self, CONFIG, Manifest};
use super::{CLIPS, SETTINGS, files};
use crate::clips::ClipFiles;
use crate::config::Config;
use crate::history::{History, database};
use crate::state_dir::unless_missing;
use crate::{model, saved, state_dir};

const WORK: &str = ".restore";
const UNPACKED: &str = ".restore/unpacked";
const STAGED: &str = ".restore/staged";
const REPLACED: &str = ".restore/replaced";
const STAGED_CLIPS: &str = "clips/.restore";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Requester {
    Shell,
    /// Whoever is on the page may not name a file or run a pipeline, by this way or another.
    Page,
}

pub(crate) fn is_staged(folder: &Path) -> bool {
    folder.join(STAGED).exists()
}

/// Changes nothing if it fails. Returns what the user is to be told.
pub(crate) fn stage(config: &Config, input: impl Read, by: Requester) -> anyhow::Result<String> {
    let folder = &config.state_dir;
    state_dir::create_folder(&folder.join(WORK))
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    let turn = take_turn(folder).filter(|_| !is_staged(folder));
    let _turn = turn.context("another restore is under way, or waits for the daemon's start")?;
    // Left by one that was killed.
    remove(folder, &[UNPACKED, STAGED_CLIPS])?;
    unpack_and_check(config, input, by).inspect_err(|_| {
        if !is_staged(folder) {
            let _ = remove(folder, &[STAGED_CLIPS, WORK]);
        }
    })
}

fn unpack_and_check(config: &Config, input: impl Read, by: Requester) -> anyhow::Result<String> {
    let folder = &config.state_dir;
    let (unpacked, clips) = (folder.join(UNPACKED), folder.join(STAGED_CLIPS));
    state_dir::create_folder(&unpacked)?;
    let backup = archive::unpack(input, |name| match name.strip_prefix(CLIPS) {
        Ok(clip) => clips.join(clip),
        Err(_) => unpacked.join(name),
    })?;
    check_database(&unpacked.join(database::FILE_NAME)).context("its database cannot be used")?;

    let written = config
        .origin
        .source
        .file()
        .and_then(|path| fs::read(path).ok());
    let differs = written.unwrap_or_default() != backup.config;
    let advice = format!(
        "The config file is left as it is, and differs from the backup's copy. If cameras or a \
         broker were written there, `tar -xzOf FILE {CONFIG}` prints them."
    );
    let tried = config.with_state_of(&unpacked).map_err(anyhow::Error::from);
    let next = match tried.and_then(|next| model::load(next).map_err(anyhow::Error::msg)) {
        Err(cause) if differs => bail!("its settings cannot be used here: {cause:#}. {advice}"),
        other => other?,
    };
    if by == Requester::Page {
        saved::check_is_from_page(&next.origin.patch)
            .context("only flowsentry restore, on the box, can take it")?;
    }

    let Manifest { node, time, .. } = backup.manifest;
    let time = jiff::Timestamp::try_from(time)?;
    let time = time.to_zoned_datetime(next.time_zone()).strftime("%F %R");
    let mut told = format!("Restored the backup of {node} from {time}.");
    told.extend(differs.then(|| format!(" {advice}")));

    state_dir::create_folder(&folder.join(REPLACED))?;
    flush(folder)?;
    fs::rename(&unpacked, folder.join(STAGED))?;
    File::open(folder.join(WORK))?.sync_all()?;
    Ok(told)
}

fn check_database(path: &Path) -> anyhow::Result<()> {
    if path.exists() {
        let file = database::connect_read_only(path)?;
        database::version(&file)?;
        let verdict: String = file.query_one("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        ensure!(verdict == "ok", "it is damaged");
    }
    Ok(())
}

/// Swaps a staged backup with the state, and clears away one that was never staged. Fails if a
/// daemon uses the folder.
pub(crate) fn finish(folder: &Path) -> anyhow::Result<()> {
    if is_staged(folder) {
        let swapped = database::lock_folder(folder).and_then(|_lock| Ok(swap(folder)?));
        swapped.with_context(|| format!("cannot finish the restore in {}", folder.display()))?;
    }
    if let Some(_turn) = take_turn(folder).filter(|_| !is_staged(folder)) {
        let _ = remove(folder, &[STAGED_CLIPS, WORK]);
    }
    Ok(())
}

fn swap(folder: &Path) -> io::Result<()> {
    let database = ["", "-wal", "-shm", "-journal"]
        .map(|suffix| database::companion(database::FILE_NAME.as_ref(), suffix));
    let names = Vec::from_iter(SETTINGS.map(PathBuf::from).into_iter().chain(database));
    let move_state = |from: &Path, to: &Path| {
        for name in &names {
            unless_missing(fs::rename(from.join(name), to.join(name)))?;
        }
        flush(folder)
    };
    let (staged, replaced) = (folder.join(STAGED), folder.join(REPLACED));
    if replaced.exists() {
        if let Err(cause) = set_kept_clips_aside(folder, &replaced) {
            log::warn!("the clips of kept visits may expire after the restore: {cause:#}");
        }
        move_state(folder, &replaced)?;
        // An empty box leaves nothing to keep.
        if fs::remove_dir(&replaced).is_err() {
            let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
            let aside = folder.join(format!("before-restore-{time}"));
            fs::rename(&replaced, &aside)?;
            log::info!(
                "what the restore replaces is kept; to go back, run flowsentry restore {}",
                aside.display()
            );
        }
        flush(folder)?;
    }
    // No two clips have one name, so those that are here stay. The sweep gives them rows.
    let clips = folder.join(STAGED_CLIPS);
    for name in files(&clips, "".as_ref())? {
        let target = folder.join(CLIPS).join(&name);
        if !target.exists() {
            state_dir::create_folder(target.parent().unwrap_or(&target))?;
            fs::rename(clips.join(name), target)?;
        }
    }
    move_state(&staged, folder)?;
    fs::remove_dir_all(staged)
}

/// The restored history may not know that they are kept, and would let them expire.
fn set_kept_clips_aside(folder: &Path, aside: &Path) -> anyhow::Result<()> {
    let (history, mut names) = (History::new(folder), BTreeSet::new());
    for event in history.kept_events()? {
        let clip = (history.clip(event)?).and_then(|path| ClipFiles::at("".as_ref(), &path));
        names.extend(clip.iter().flat_map(ClipFiles::all));
    }
    for name in names {
        let (from, to) = (folder.join(&name), aside.join(&name));
        if from.exists() && !to.exists() {
            state_dir::create_folder(to.parent().unwrap_or(aside))?;
            fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
        }
    }
    Ok(())
}

/// Keeps a second restore out for as long as the result lives.
fn take_turn(folder: &Path) -> Option<File> {
    let lock = File::open(folder.join(WORK)).ok()?;
    (!matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock))).then_some(lock)
}

fn remove(folder: &Path, names: &[&str]) -> io::Result<()> {
    let there = (names.iter().map(|name| folder.join(name))).filter(|path| path.exists());
    there.into_iter().try_for_each(fs::remove_dir_all)
}

/// One flush for each disk, and not one for each of thousands of files.
fn flush(folder: &Path) -> io::Result<()> {
    for path in [folder, &folder.join(STAGED_CLIPS)] {
        (unless_missing(File::open(path))?).map_or(Ok(()), rustix::fs::syncfs)?;
    }
    Ok(())
}
