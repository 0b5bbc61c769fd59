//! Clips on disk. The folder is the only index, so it cannot disagree with the files.
//!
//! ```text
//! clips/<camera>/<UTC time>_<id of the first event>.mp4
//!                                                  .events.jsonl   a `Mark` a line
//!                                                  .tracks.jsonl   a `Frame` a line
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::mp4;
use crate::event::Track;

const FOLDER: &str = "clips";
pub(super) const VIDEO: &str = "mp4";
pub(super) const EVENTS: &str = "events.jsonl";
pub(super) const TRACKS: &str = "tracks.jsonl";
/// Of one camera. More at once mean that the disk does not keep up.
pub(super) const MAX_OPEN_CLIPS: usize = 4;
const MAX_FILE_NAME_BYTES: usize = 255;
/// An event is in its camera's latest clip that began no later, or, if the clock was set back
/// between two runs, in one shortly before.
const CLIPS_TO_SEARCH: usize = 3;

/// Where an event is in its clip. `at` is seconds on the player's clock, here and in `Frame`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) id: Uuid,
    pub(super) at: f64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Frame {
    pub(super) at: f64,
    pub(super) tracks: Vec<Track>,
}

/// What can be drawn over a clip.
#[derive(Debug, Serialize)]
pub(crate) struct Annotations {
    events: Vec<Mark>,
    frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Clip {
    /// Of the MP4 file.
    pub(crate) path: PathBuf,
}

impl Clip {
    /// A new clip, with a path that is relative to `state-dir`.
    pub(super) fn new(camera: &str, time: SystemTime, first_event: Uuid) -> Self {
        let time = jiff::Timestamp::try_from(time).unwrap_or_default();
        let name = format!("{}_{first_event}.{VIDEO}", time.strftime("%Y%m%dT%H%M%SZ"));
        Self {
            path: camera_folder(camera).join(name),
        }
    }

    pub(super) fn file(&self, extension: &str) -> PathBuf {
        self.path.with_extension(extension)
    }

    pub(super) fn files(&self) -> [PathBuf; 3] {
        [VIDEO, TRACKS, EVENTS].map(|extension| self.file(extension))
    }

    pub(crate) fn annotations(&self) -> io::Result<Annotations> {
        Ok(Annotations {
            events: read_lines(&self.file(EVENTS))?.collect(),
            frames: read_lines(&self.file(TRACKS))?.collect(),
        })
    }

    /// Whether it has stopped growing. Until then its writer holds a lock on the video.
    pub(crate) fn is_complete(&self) -> bool {
        let locked = File::open(&self.path).map(|video| video.try_lock_shared());
        !matches!(locked, Ok(Err(TryLockError::WouldBlock)))
    }

    fn shows(&self, event: Uuid) -> bool {
        let marks = read_lines::<Mark>(&self.file(EVENTS));
        marks.is_ok_and(|mut marks| marks.any(|mark| mark.id == event))
            && self.path.metadata().is_ok_and(|video| video.len() > 0)
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        (self.files().iter()).try_for_each(|path| unless_missing(fs::remove_file(path)).map(drop))
    }
}

/// The clips that were on disk when it was read, for each camera by their first event.
pub(crate) struct Index(Vec<BTreeMap<Uuid, Clip>>);

impl Index {
    pub(crate) fn read(state_dir: &Path) -> io::Result<Self> {
        let cameras = list(&folder(state_dir))?;
        Ok(Self(cameras.iter().map(|path| clips_in(path)).collect()))
    }

    /// `None` if the event has no clip, or it has expired.
    pub(crate) fn find(&self, event: Uuid) -> Option<Clip> {
        // Ids rise with time.
        let mut candidates =
            (self.0.iter()).flat_map(|clips| clips.range(..=event).rev().take(CLIPS_TO_SEARCH));
        candidates.find_map(|(_, clip)| clip.shows(event).then(|| clip.clone()))
    }

    pub(super) fn into_clips(self) -> impl Iterator<Item = Clip> {
        self.0.into_iter().flat_map(BTreeMap::into_values)
    }
}

pub(crate) fn find(state_dir: &Path, event: Uuid) -> io::Result<Option<Clip>> {
    Ok(Index::read(state_dir)?.find(event))
}

/// Mends the clips that a camera had open when the power failed.
pub(super) fn repair(state_dir: &Path, camera: &str) -> io::Result<()> {
    let clips = clips_in(&state_dir.join(camera_folder(camera)));
    for clip in (clips.values().rev().take(MAX_OPEN_CLIPS)).filter(|clip| clip.is_complete()) {
        if let Some(video) = unless_missing(File::open(&clip.path))?
            && let Some(length) = mp4::torn_index(&video)?
        {
            File::options()
                .write(true)
                .open(&clip.path)?
                .set_len(length)?;
        }
    }
    Ok(())
}

/// Under `state-dir`.
fn camera_folder(camera: &str) -> PathBuf {
    // A camera may be named "..", and no name has a plus.
    let name = match camera.strip_prefix('.') {
        Some(rest) => format!("+{rest}"),
        None => camera.to_owned(),
    };
    Path::new(FOLDER).join(&name[..name.floor_char_boundary(MAX_FILE_NAME_BYTES)])
}

/// Files with other names are not ours, and nor is a folder that we cannot read.
fn clips_in(folder: &Path) -> BTreeMap<Uuid, Clip> {
    let clip_of = |file: PathBuf| {
        let (stem, extension) = file.file_name()?.to_str()?.split_once('.')?;
        let first_event = stem.split_once('_')?.1.parse().ok()?;
        let path = folder.join(stem).with_extension(VIDEO);
        ([VIDEO, EVENTS, TRACKS].contains(&extension)).then_some((first_event, Clip { path }))
    };
    list(folder)
        .into_iter()
        .flatten()
        .filter_map(clip_of)
        .collect()
}

/// Where clips are written, which may be a disk of its own.
pub(super) fn folder(state_dir: &Path) -> PathBuf {
    state_dir.join(FOLDER)
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = unless_missing(fs::read_dir(folder))?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.path())).collect()
}

/// Up to where the file was cut off, if it was.
fn read_lines<T: DeserializeOwned>(path: &Path) -> io::Result<impl Iterator<Item = T> + use<T>> {
    let lines = serde_json::Deserializer::from_reader(BufReader::new(File::open(path)?));
    Ok(lines.into_iter().map_while(Result::ok))
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
