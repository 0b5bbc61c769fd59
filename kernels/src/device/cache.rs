//! Compiled programs on disk. A damaged binary can abort the driver, so each carries a checksum.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

const CHECKSUM_BYTES: usize = 32;

pub(super) struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    /// The entry for everything that decides a binary; none when caching is off.
    pub fn locate(program: &str, inputs: &[&str]) -> Option<Self> {
        let folder = match std::env::var_os("FLOWSENTRY_KERNEL_CACHE") {
            Some(folder) if folder == "off" => return None,
            Some(folder) => folder.into(),
            None => std::env::var_os("CACHE_DIRECTORY")
                .map(PathBuf::from)
                .or_else(|| Some(dirs::cache_dir()?.join("flowsentry")))?
                .join("kernels"),
        };
        let name = format!("{program}-{}.bin", fingerprint(inputs));
        Some(Self { folder, name })
    }

    /// Waits while another process compiles this program, and makes others wait until the result
    /// is dropped. Without a lock, both compile it.
    pub fn lock(&self) -> Option<File> {
        std::fs::create_dir_all(&self.folder).ok()?;
        let file = File::create(self.path().with_extension("lock")).ok()?;
        file.lock().ok().map(|()| file)
    }

    pub fn load(&self) -> Option<Vec<u8>> {
        let stored = std::fs::read(self.path()).ok()?;
        let (checksum, binary) = stored.split_at_checked(CHECKSUM_BYTES)?;
        (Sha256::digest(binary)[..] == *checksum).then(|| binary.to_vec())
    }

    pub fn store(&self, binary: &[u8]) {
        if let Err(error) = write_by_rename(&self.folder, &self.path(), binary) {
            let folder = self.folder.display();
            log::warn!("kernels are compiled at every start: cannot write to {folder}: {error}");
        }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }
}

pub(super) fn fingerprint(inputs: &[&str]) -> String {
    let mut digits = format!("{:x}", Sha256::digest(inputs.join("\0")));
    digits.truncate(32);
    digits
}

fn write_by_rename(folder: &Path, path: &Path, binary: &[u8]) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&Sha256::digest(binary))?;
    file.write_all(binary)?;
    file.persist(path)?;
    Ok(())
}
