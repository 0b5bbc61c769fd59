//! The file's format: a tar archive in gzip, whose checksum covers all of it.
//!
//! ```text
//! flowsentry-backup.json    a `Manifest`, always first
//! config.toml               a copy of the config file
//! state/...                 the files of `state-dir`
//! ```

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{CLIPS, MAX_DEPTH, SETTINGS, files};
use crate::config::Config;
use crate::event::Rfc3339;
use crate::history::database;
use crate::state_dir;

const VERSION: u64 = 1;
const MANIFEST: &str = "flowsentry-backup.json";
pub(super) const CONFIG: &str = "config.toml";
const STATE: &str = "state";
/// Of the manifest and the config, which are read into memory.
const MAX_TEXT_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u64,
    pub(super) node: String,
    #[serde(with = "Rfc3339")]
    pub(super) time: SystemTime,
}

/// All but the writing, so that what can fail has failed before the first byte is sent.
pub(crate) struct Backup {
    manifest: Manifest,
    config: Option<File>,
    database: Option<File>,
    folder: PathBuf,
    files: Vec<PathBuf>,
    has_clips: bool,
}

impl Backup {
    /// Of the state in `folder`. `scratch` needs room for a copy of the database.
    pub(crate) fn prepare(
        config: &Config,
        (folder, scratch): (&Path, &Path),
        has_clips: bool,
    ) -> anyhow::Result<Self> {
        let cannot_read = || format!("cannot read {}", folder.display());
        fs::read_dir(folder).with_context(cannot_read)?;
        let database = copy_database(&folder.join(database::FILE_NAME), scratch)?;
        let names = SETTINGS.into_iter().chain(has_clips.then_some(CLIPS));
        let found: io::Result<Vec<_>> = names.map(|name| files(folder, name.as_ref())).collect();
        let files = found.with_context(cannot_read)?.concat();
        ensure!(
            database.is_some() || !files.is_empty(),
            "{} has nothing of flowsentry's; is it the daemon's state-dir?",
            folder.display()
        );
        let config_file = config.origin.source.file().filter(|path| path.is_file());
        Ok(Self {
            manifest: Manifest {
                version: VERSION,
                node: config.node.to_string(),
                time: SystemTime::now(),
            },
            config: (config_file.map(File::open).transpose()).context("cannot read the config")?,
            database,
            folder: folder.to_owned(),
            files,
            has_clips,
        })
    }

    pub(crate) fn write(self, out: impl Write) -> anyhow::Result<()> {
        // Video does not shrink, and trying takes a small board minutes.
        let effort = match self.has_clips {
            true => Compression::none(),
            false => Compression::fast(),
        };
        let mut archive = tar::Builder::new(GzEncoder::new(out, effort));
        let manifest = crate::to_json(&self.manifest);
        let mut header = header(manifest.len() as u64, self.manifest.time);
        archive.append_data(&mut header, MANIFEST, manifest.as_bytes())?;
        append(&mut archive, CONFIG.as_ref(), self.config)?;
        let in_state = |name: &Path| Path::new(STATE).join(name);
        let database = in_state(database::FILE_NAME.as_ref());
        append(&mut archive, &database, self.database)?;
        for name in &self.files {
            let path = self.folder.join(name);
            let file = state_dir::unless_missing(File::open(&path))
                .with_context(|| format!("cannot read {}", path.display()))?;
            append(&mut archive, &in_state(name), file)?;
        }
        Ok(archive.into_inner()?.finish().map(drop)?)
    }
}

/// As it was at one moment, whatever the daemon writes meanwhile. The copy has no name.
fn copy_database(path: &Path, scratch: &Path) -> anyhow::Result<Option<File>> {
    let copy = || -> anyhow::Result<File> {
        let copy = NamedTempFile::new_in(scratch)?;
        database::connect_read_only(path)?.execute("VACUUM INTO ?", [copy.path().to_str()])?;
        Ok(copy.into_file())
    };
    let copied = path.try_exists()?.then(copy).transpose();
    copied.with_context(|| format!("cannot copy {} to {}", path.display(), scratch.display()))
}

fn header(bytes: u64, modified: SystemTime) -> tar::Header {
    let since = modified.duration_since(SystemTime::UNIX_EPOCH);
    let mut header = tar::Header::new_gnu();
    header.set_size(bytes);
    header.set_mode(state_dir::FILE_MODE);
    header.set_mtime(since.unwrap_or_default().as_secs());
    header
}

fn append(
    archive: &mut tar::Builder<impl Write>,
    name: &Path,
    file: Option<File>,
) -> io::Result<()> {
    let Some(file) = file else { return Ok(()) };
    let facts = file.metadata()?;
    // The header has the length, so a clip that grows or is cut meanwhile must keep to it.
    let content = file.chain(io::repeat(0)).take(facts.len());
    archive.append_data(&mut header(facts.len(), facts.modified()?), name, content)
}

/// What a backup has besides the state.
pub(super) struct Unpacked {
    pub(super) manifest: Manifest,
    pub(super) config: Vec<u8>,
}

/// `place` says where a file of the state goes. The files count only if this succeeds.
pub(super) fn unpack(
    input: impl Read,
    place: impl Fn(&Path) -> PathBuf,
) -> anyhow::Result<Unpacked> {
    let mut archive = tar::Archive::new(GzDecoder::new(input));
    let mut entries = archive.entries()?;
    let manifest = match entries.next() {
        Some(Ok(first)) if *first.path_bytes() == *MANIFEST.as_bytes() => read_manifest(first)?,
        _ => bail!("it is no backup of flowsentry, or is damaged at its start"),
    };
    let mut config = Vec::new();
    for entry in entries {
        let mut entry = entry.map_err(explain)?;
        let path = entry.path().map_err(explain)?.into_owned();
        if path == Path::new(CONFIG) {
            (entry.take(MAX_TEXT_BYTES).read_to_end(&mut config)).map_err(explain)?;
            continue;
        }
        let header = entry.header();
        let name = (name_in_state(&path).filter(|_| header.entry_type().is_file()))
            .with_context(|| format!("it has {path:?}, which is no file of a state folder; it is damaged, or no backup"))?;
        // A token's is its last use, and a clip's its age.
        let modified = Duration::from_secs(header.mtime().map_err(explain)?);
        let modified = SystemTime::UNIX_EPOCH.checked_add(modified);
        let target = place(name);
        let written = state_dir::create_folder(target.parent().unwrap_or(&target))
            .and_then(|()| state_dir::create_file(&target))
            .and_then(|mut file| {
                io::copy(&mut entry, &mut file)?;
                file.set_modified(modified.unwrap_or(manifest.time))
            });
        written.map_err(explain)?;
    }
    // The checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(explain)?;
    Ok(Unpacked { manifest, config })
}

fn read_manifest(entry: impl Read) -> anyhow::Result<Manifest> {
    let manifest: serde_json::Value =
        serde_json::from_reader(entry.take(MAX_TEXT_BYTES)).context(DAMAGED)?;
    if let Some(version) = manifest["version"].as_u64().filter(|it| *it > VERSION) {
        bail!("it has format {version}, from a newer flowsentry; upgrade first");
    }
    Manifest::deserialize(manifest).context(DAMAGED)
}

/// `None` for a path that no backup has, such as one that leads out of the folder.
fn name_in_state(path: &Path) -> Option<&Path> {
    let name = path.strip_prefix(STATE).ok()?;
    let mut known = SETTINGS.into_iter().chain([database::FILE_NAME, CLIPS]);
    let is_plain = |part| matches!(part, Component::Normal(_));
    let is_sound = known.any(|known| name.starts_with(known))
        && name.components().all(is_plain)
        && name.iter().count() <= MAX_DEPTH;
    is_sound.then_some(name)
}

const DAMAGED: &str = "it is damaged or cut short";

/// An error with a number is the system's, and any other the archive's.
fn explain(cause: io::Error) -> anyhow::Error {
    match cause.raw_os_error() {
        Some(_) => anyhow!("it cannot be unpacked in state-dir: {cause}"),
        None => anyhow!(DAMAGED),
    }
}
