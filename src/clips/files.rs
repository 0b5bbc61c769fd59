//! A clip's files.
//!
//! ```text
//! clips/<camera>/<UTC time>_<id of the first event>.mp4
//!                                                  .events.jsonl   a `Mark` a line
//!                                                  .tracks.jsonl   a `Sighting` a line
//! ```

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::Access;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::mp4;
use crate::event::Track;
use crate::state_dir::{self, unless_missing};

/// Under `state-dir`. It may be a disk of its own.
pub(crate) const FOLDER: &str = "clips";
pub(super) const VIDEO: &str = "mp4";
pub(super) const EVENTS: &str = "events.jsonl";
pub(super) const TRACKS: &str = "tracks.jsonl";
const MAX_FILE_NAME_BYTES: usize = 255;

/// Where an event is in its clip. `at` is seconds on the player's clock.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Mark {
    pub(super) id: Uuid,
    pub(super) at: f64,
}

/// A frame's tracks. `at` is seconds on the player's clock.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Sighting {
    pub(super) at: f64,
    pub(super) tracks: Vec<Track>,
}

/// What can be drawn over a clip.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Annotations {
    events: Vec<Mark>,
    frames: Vec<Sighting>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClipFiles {
    pub(crate) video: PathBuf,
}

impl ClipFiles {
    /// `None` for a path that is no clip's. A restored database must not name any other file.
    pub(crate) fn at(state_dir: &Path, path: &str) -> Option<Self> {
        let video = state_dir.join(path);
        let is_clip =
            matches!(Vec::from_iter(path.split('/'))[..], [FOLDER, camera, _] if camera != "..");
        (is_clip && video.extension()? == VIDEO).then_some(Self { video })
    }

    pub(super) fn file(&self, extension: &str) -> PathBuf {
        self.video.with_extension(extension)
    }

    pub(crate) fn all(&self) -> [PathBuf; 3] {
        [VIDEO, TRACKS, EVENTS].map(|extension| self.file(extension))
    }

    pub(super) fn bytes(&self) -> u64 {
        let files = self.all().into_iter().flat_map(fs::metadata);
        files.map(|file| file.len()).sum()
    }

    pub(crate) fn annotations(&self) -> Annotations {
        Annotations {
            events: read_lines(&self.file(EVENTS)).collect(),
            frames: read_lines(&self.file(TRACKS)).collect(),
        }
    }

    pub(super) fn events(&self) -> Vec<Uuid> {
        (read_lines::<Mark>(&self.file(EVENTS)).map(|mark| mark.id)).collect()
    }

    /// Takes over files that were found on the disk: makes them private, and mends a video that a
    /// power cut tore. Returns when that was written, and whether it can play.
    pub(super) fn adopt(&self) -> io::Result<(SystemTime, bool)> {
        let folders = self.video.ancestors().skip(1).take(2);
        (self.all().iter().map(PathBuf::as_path).chain(folders)).for_each(state_dir::make_private);
        let video = File::open(&self.video)?;
        let (file, length) = (video.metadata()?, mp4::playable_length(&video)?);
        if let Some(length) = length.filter(|length| *length < file.len()) {
            let video = File::options().write(true).open(&self.video)?;
            video.set_len(length)?;
        }
        Ok((file.modified()?, length.is_some()))
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        (self.all().iter()).try_for_each(|path| unless_missing(fs::remove_file(path)).map(drop))
    }
}

/// Of a new clip's video, under `state-dir`.
pub(super) fn new_path(camera: &str, time: SystemTime, first_event: Uuid) -> String {
    let time = jiff::Timestamp::try_from(time).unwrap_or_default();
    let (folder, time) = (folder_name(camera), time.strftime("%Y%m%dT%H%M%SZ"));
    format!("{FOLDER}/{folder}/{time}_{first_event}.{VIDEO}")
}

/// Whether a camera's folder could be made and take a file. It writes nothing, to spare an SD card.
pub(super) fn check_folder(state_dir: &Path, camera: &str) -> Result<(), String> {
    let folder = state_dir.join(FOLDER).join(folder_name(camera));
    let is_there = |path: &&Path| path.symlink_metadata().is_ok();
    let nearest = folder.ancestors().find(is_there).unwrap_or(&folder);
    // With the dot, a file that is no folder is refused too.
    rustix::fs::access(nearest.join("."), Access::WRITE_OK | Access::EXEC_OK)
        .map_err(|cause| format!("no clips: {} cannot be written: {cause}", nearest.display()))
}

pub(super) fn folder_name(camera: &str) -> String {
    // A camera may be named "..", and no name has a plus.
    let mut name = match camera.strip_prefix('.') {
        Some(rest) => format!("+{rest}"),
        None => camera.to_owned(),
    };
    name.truncate(name.floor_char_boundary(MAX_FILE_NAME_BYTES));
    name
}

/// The path of each clip that has any file, and whether it has its video. No file is opened. Files
/// with other names are not ours, and nor is a folder that we cannot read.
pub(super) fn list(state_dir: &Path) -> HashMap<String, bool> {
    let names = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    };
    let (root, mut clips) = (state_dir.join(FOLDER), HashMap::new());
    for camera in names(&root) {
        for name in names(&root.join(&camera)) {
            if let Some((stem, extension @ (VIDEO | EVENTS | TRACKS))) = name.split_once('.')
                && let Some((_, first_event)) = stem.split_once('_')
                && Uuid::try_parse(first_event).is_ok()
            {
                let path = format!("{FOLDER}/{camera}/{stem}.{VIDEO}");
                *clips.entry(path).or_default() |= extension == VIDEO;
            }
        }
    }
    clips
}

/// Up to where the file was cut off, if it was; nothing if somebody has deleted it.
fn read_lines<T: DeserializeOwned>(path: &Path) -> impl Iterator<Item = T> + use<T> {
    let lines = |file| serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter();
    (File::open(path).into_iter().flat_map(lines)).map_while(Result::ok)
}
