//! The admin's token, and the named ones.
//!
//! A named token is a file in `state-dir/tokens` whose name is the token's digest, and whose time of
//! change is the token's last use. Each request reads it anew and none rewrites it, so a token is
//! revoked the moment that its file is gone, whichever process deleted that.

pub(crate) mod command;
pub(super) mod routes;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::access::{Role, User};
use crate::config::{Name, Secret};
use crate::state_dir;

const ADMIN_FILE: &str = "web-token";
const FOLDER: &str = "tokens";
const VERSION: u32 = 1;
const MAX_TOKENS: usize = 100;
/// "Last used" is written no more often, to spare an SD card.
const USE_STEP: Duration = Duration::from_secs(60);
/// The history gives these for others than named tokens.
const RESERVED_NAMES: [&str; 3] = [User::ADMIN, User::LOCAL, "mqtt"];

#[derive(Clone)]
pub(super) struct Tokens {
    state_dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    name: Name,
    role: Role,
    created: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "NamedToken")]
pub(super) struct Listed {
    name: Name,
    role: Role,
    created: String,
    last_used: Option<String>,
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("the name {0:?} is taken; give another, or revoke that token first")]
    Taken(String),
    #[error("there are {MAX_TOKENS} tokens, which is the limit; revoke one first")]
    TooMany,
    #[error("there is no token {0:?}")]
    Unknown(String),
    #[error("cannot use the tokens in state-dir, which only root and the daemon's user may: {0}")]
    Storage(#[from] io::Error),
}

impl Tokens {
    pub(super) fn new(state_dir: &Path) -> Self {
        Self {
            state_dir: state_dir.to_owned(),
        }
    }

    /// The admin's token that the daemon has made. An empty file counts as none.
    fn stored_admin(&self) -> io::Result<Secret> {
        match fs::read_to_string(self.state_dir.join(ADMIN_FILE))?.trim() {
            "" => Err(ErrorKind::NotFound.into()),
            token => Ok(Secret::new(token)),
        }
    }

    /// The same, made if there is none.
    pub(super) fn admin(&self) -> anyhow::Result<Secret> {
        let path = self.state_dir.join(ADMIN_FILE);
        let token = match self.stored_admin() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => random().and_then(|token| {
                state_dir::replace(&path, format!("{}\n", token.expose())).map(|()| token)
            }),
            found => found,
        };
        token.with_context(|| format!("cannot keep the page's token in {}", path.display()))
    }

    /// Whose named token this is. It counts as a use.
    pub(super) fn identify(&self, token: &[u8]) -> Option<User> {
        let file = File::open(self.path_of(token)).ok()?;
        let Stored { name, role, .. } = read(&file)?;
        let last_used = file.metadata().and_then(|it| it.modified()).ok();
        if !last_used.is_some_and(|time| time.elapsed().is_ok_and(|age| age < USE_STEP)) {
            let _ = file.set_modified(SystemTime::now());
        }
        Some(User { name, role })
    }

    /// By name.
    pub(super) fn list(&self) -> Result<Vec<Listed>, Error> {
        let entries = match fs::read_dir(self.state_dir.join(FOLDER)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let listed = entries.filter_map(|entry| {
            let path = entry.ok()?.path();
            let file = path.extension().and_then(|_| File::open(&path).ok())?;
            let Stored {
                name,
                role,
                created,
                ..
            } = read(&file)?;
            let last_used = file.metadata().ok()?.modified().ok();
            let last_used = last_used
                .filter(|time| *time != SystemTime::UNIX_EPOCH)
                .map(in_utc);
            Some(Listed {
                name,
                role,
                created,
                last_used,
                path,
            })
        });
        let mut listed = Vec::from_iter(listed);
        listed.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(listed)
    }

    /// The token itself is not kept, and cannot be shown again.
    pub(super) fn add(&self, name: Name, role: Role) -> Result<Secret, Error> {
        let folder = self.state_dir.join(FOLDER);
        state_dir::create_folder(&folder)?;
        // The page and the command line may add at the same moment.
        let turn = File::open(folder)?;
        turn.lock()?;
        let others = self.list()?;
        let mut taken = others.iter().map(|it| &*it.name).chain(RESERVED_NAMES);
        if taken.any(|taken| taken.to_lowercase() == name.trim().to_lowercase()) {
            return Err(Error::Taken(name.to_string()));
        }
        if others.len() >= MAX_TOKENS {
            return Err(Error::TooMany);
        }
        let (token, created) = (random()?, in_utc(SystemTime::now()));
        let path = self.path_of(token.expose().as_bytes());
        state_dir::replace(
            &path,
            crate::to_json(&Stored {
                version: VERSION,
                name,
                role,
                created,
            }),
        )?;
        File::open(path)?.set_modified(SystemTime::UNIX_EPOCH)?;
        Ok(token)
    }

    pub(super) fn revoke(&self, name: &str) -> Result<(), Error> {
        let found = self.list()?.into_iter().find(|it| *it.name == *name);
        fs::remove_file(found.ok_or_else(|| Error::Unknown(name.to_owned()))?.path)?;
        Ok(File::open(self.state_dir.join(FOLDER))?.sync_all()?)
    }

    /// A token has 128 random bits, so a quick digest with no salt hides it.
    fn path_of(&self, token: &[u8]) -> PathBuf {
        (self.state_dir.join(FOLDER)).join(format!("{:x}.json", Sha256::digest(token)))
    }
}

fn read(file: &File) -> Option<Stored> {
    let stored: Stored = serde_json::from_reader(io::BufReader::new(file)).ok()?;
    (stored.version <= VERSION).then_some(stored)
}

pub(super) fn random() -> io::Result<Secret> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(Secret::new(format!("{:032x}", u128::from_ne_bytes(bytes))))
}

fn in_utc(time: SystemTime) -> String {
    format!("{:.0}", Timestamp::try_from(time).unwrap_or_default())
}
