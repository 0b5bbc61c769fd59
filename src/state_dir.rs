//! Files in `state-dir`. They hold passwords and pictures, so only the daemon's user may read them.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::ensure;
use tempfile::NamedTempFile;

const FOLDER_MODE: u32 = 0o700;
pub(crate) const FILE_MODE: u32 = 0o600;

/// Creates the folder, or makes one that is there private.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    (DirBuilder::new().recursive(true).mode(FOLDER_MODE)).create(path)?;
    make_private(path);
    Ok(())
}

/// Fails if the file exists.
pub(crate) fn create_file(path: &Path) -> io::Result<File> {
    (File::options().write(true).create_new(true).mode(FILE_MODE)).open(path)
}

/// Clips and tokens may be deleted at any time, also between a listing and their use.
pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Takes from others what an older release or a copy gave them. A disk that is read-only or has no
/// modes is used as it is, and so is a folder with the sticky bit, which is meant to be shared.
pub(crate) fn make_private(path: &Path) {
    const STICKY: u32 = 0o1000;
    const OTHERS: u32 = 0o077;
    if let Ok(mode) = fs::metadata(path).map(|file| file.permissions().mode())
        && mode & OTHERS != 0
        && mode & STICKY == 0
    {
        let _ = fs::set_permissions(path, Permissions::from_mode(mode & !OTHERS));
    }
}

/// Returns once `content` is on the disk. After a failure or a power cut the old file is whole.
pub(crate) fn replace(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_folder(folder)?;
    let mut fresh = NamedTempFile::new_in(folder)?;
    fresh.write_all(content.as_ref())?;
    persist(fresh, path)
}

/// The same for a file that was written beside `path`.
pub(crate) fn persist(fresh: NamedTempFile, path: &Path) -> io::Result<()> {
    fresh.as_file().sync_all()?;
    fresh.persist(path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// Under `sudo`, a new file would be root's alone, and the daemon could not read it.
pub(crate) fn become_owner(state_dir: &Path) -> anyhow::Result<()> {
    if let Ok(folder) = state_dir.metadata()
        && rustix::process::geteuid().is_root()
        && folder.uid() != 0
    {
        // SAFETY: both take a number and touch no memory. rustix has them only for one thread.
        let is_done = unsafe { libc::setgid(folder.gid()) == 0 && libc::setuid(folder.uid()) == 0 };
        ensure!(
            is_done,
            "cannot act as the owner of {}: {}",
            state_dir.display(),
            io::Error::last_os_error()
        );
    }
    Ok(())
}
