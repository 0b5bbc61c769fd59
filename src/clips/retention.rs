//! Deletes clips, oldest first: by age, by their size together, and to keep room for the event log.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::store::{self, Index};
use crate::config::Clips;

/// Clips leave this many bytes of their disk free, or a tenth of a smaller one.
const RESERVE_BYTES: u64 = 128_000_000;
const RESERVE_DIVISOR: u64 = 10;

pub(super) struct Retention {
    pub(super) state_dir: PathBuf,
    pub(super) keep: Duration,
    pub(super) max_bytes: u64,
}

impl Retention {
    pub(super) fn new(state_dir: PathBuf, settings: &Clips) -> Self {
        Self {
            state_dir,
            keep: settings.keep(),
            max_bytes: settings.max_bytes(),
        }
    }

    /// Clips that are being written are spared.
    pub(super) fn apply(&self) -> io::Result<()> {
        self.delete(SystemTime::now(), self.missing_reserve())
    }

    /// How many more bytes must be free. 0 before the first clip.
    pub(super) fn missing_reserve(&self) -> u64 {
        let space = File::open(store::folder(&self.state_dir)).and_then(|it| disk_space(&it));
        space.map_or(0, |(size, free)| {
            RESERVE_BYTES
                .min(size / RESERVE_DIVISOR)
                .saturating_sub(free)
        })
    }

    pub(super) fn delete(&self, now: SystemTime, missing_bytes: u64) -> io::Result<()> {
        let mut clips = Vec::from_iter(Index::read(&self.state_dir)?.into_clips().map(|clip| {
            let files = clip.files().map(|path| path.metadata().ok());
            let bytes: u64 = files.iter().flatten().map(|file| file.len()).sum();
            let written = files.iter().flatten().find_map(|file| file.modified().ok());
            (written.unwrap_or(now), bytes, clip)
        }));
        clips.sort_by_key(|(written, ..)| *written);
        let total: u64 = clips.iter().map(|(_, bytes, _)| bytes).sum();
        let mut excess = missing_bytes.max(total.saturating_sub(self.max_bytes));
        let mut outcome = Ok(());
        for (written, bytes, clip) in clips {
            let has_expired = now.duration_since(written).is_ok_and(|age| age > self.keep);
            if (has_expired || excess > 0) && clip.is_complete() {
                // One that cannot be deleted must not keep all the others.
                match clip.remove() {
                    Ok(()) => excess = excess.saturating_sub(bytes),
                    failure => outcome = failure,
                }
            }
        }
        outcome
    }
}

/// The bytes of the file's disk: all, and those free to an ordinary user.
#[allow(
    clippy::useless_conversion,
    reason = "the fields are 32 bits on some targets"
)]
fn disk_space(file: &File) -> io::Result<(u64, u64)> {
    // SAFETY: the struct has only integers, and the call writes to nothing but it.
    let (status, disk) = unsafe {
        let mut disk: libc::statvfs = std::mem::zeroed();
        (libc::fstatvfs(file.as_raw_fd(), &mut disk), disk)
    };
    if status != 0 {
        return Err(io::Error::last_os_error());
    }
    let bytes = |blocks| u64::from(blocks).saturating_mul(disk.f_frsize.into());
    Ok((bytes(disk.f_blocks), bytes(disk.f_bavail)))
}
