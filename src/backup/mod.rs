//! `state-dir` as one file, and back.
//!
//! A restore has two halves. [`stage`] unpacks and checks a backup beside the state, which any
//! process may do at any time. [`finish`] swaps the two, which takes the folder's lock: a daemon
//! that sees a staged backup starts afresh, and does that first.

mod archive;
pub(crate) mod command;
mod restore;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub(crate) use self::archive::Backup;
pub(crate) use self::restore::{Requester, finish, is_staged, stage};
pub(crate) use crate::clips::FOLDER as CLIPS;
use crate::config::{FETCHED_MODEL, overlay};
use crate::state_dir::unless_missing;

/// What a backup holds besides the database and the clips. Whatever else lies in `state-dir` is
/// somebody else's, and is neither saved nor replaced.
const SETTINGS: [&str; 7] = [
    overlay::FILE_NAME,
    overlay::OLDER_FILES[0],
    overlay::OLDER_FILES[1],
    FETCHED_MODEL,
    "tokens",
    "web-token",
    "web-certificate.pem",
];
/// The most parts that a path in the state has, as in `clips/<camera>/<file>`.
const MAX_DEPTH: usize = 3;

/// The files at or under `name` in `folder`, by their paths from there.
pub(crate) fn files(folder: &Path, name: &Path) -> io::Result<Vec<PathBuf>> {
    let path = folder.join(name);
    if path.is_file() {
        return Ok(vec![name.to_owned()]);
    }
    let mut found = Vec::new();
    if path.is_dir() && name.iter().count() < MAX_DEPTH {
        for entry in unless_missing(fs::read_dir(path))?.into_iter().flatten() {
            let child = entry?.file_name();
            // A file that is being written, a restore's folder, or a mount point's own.
            if !child.as_encoded_bytes().starts_with(b".") && child != "lost+found" {
                found.extend(files(folder, &name.join(child))?);
            }
        }
    }
    Ok(found)
}
