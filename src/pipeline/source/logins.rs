//! Spares cameras our failed logins: Hikvision's and Dahua's block an address for about half an
//! hour after a few. The record is the process's, since a camera counts all our streams together.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use sha2::{Digest, Sha256};

use crate::config::{Address, Secret};
use crate::pipeline::Failure;

/// A server gets at most this many failed logins in a `WINDOW`, whichever they are.
const MAX_FAILURES: usize = 2;
const WINDOW: Duration = Duration::from_secs(61);
/// A refused login rests. The longest rest outlasts a camera's block.
const FIRST_REST: Duration = Duration::from_mins(5);
const LONGEST_REST: Duration = Duration::from_mins(35);
/// Others wait this long for the verdict on a login under trial. A camera's takes far less.
const TRIAL_PATIENCE: Duration = Duration::from_secs(3);
/// A login that was accepted this lately is sent without waiting for a turn.
const FRESH: Duration = Duration::from_secs(10);
const MAX_SERVERS: usize = 1024;

pub(super) const REFUSED: &str = "it refuses the login; check username and password. If they are \
    right, the camera may have locked this box out after failed logins (wait 30 minutes or restart \
    it), or take only SHA-256 digests (allow MD5 in its settings). To avoid such a lock, the same \
    login is sent again only after 5 minutes or more, or by a test after one";
const TOO_MANY: &str = "it has refused two logins in the last minute; wait a minute, since more \
    could make it lock this box out";

static SERVERS: LazyLock<Mutex<HashMap<String, Server>>> = LazyLock::new(Mutex::default);
static TRIAL_ENDED: Condvar = Condvar::new();

/// A user name and password for one server.
#[derive(Clone)]
pub(crate) struct Login {
    server: String,
    digest: [u8; 32],
}

/// A login on its way. Dropping it lets the next one go.
pub(crate) struct Attempt {
    login: Login,
    has_turn: AtomicBool,
}

#[derive(Default)]
struct Server {
    verdicts: HashMap<[u8; 32], Verdict>,
    failures: Vec<Instant>,
    on_trial_since: Option<Instant>,
}

enum Verdict {
    Accepted(Instant),
    Refused { at: Instant, rest: Duration },
}

impl Login {
    pub(crate) fn new(server: &url::Url, username: &str, password: &str) -> Self {
        Self {
            server: server[url::Position::BeforeHost..url::Position::AfterPort].to_owned(),
            digest: Sha256::digest(format!("{username}\0{password}")).into(),
        }
    }

    /// `None` if the address has none.
    pub(in crate::pipeline) fn of(address: &Address) -> Option<Self> {
        let password = address.password.as_ref().map_or("", Secret::expose);
        Some(Self::new(
            &address.url,
            address.username.as_ref()?,
            password,
        ))
    }

    /// Whichever login a launch line has in it.
    pub(super) fn in_pipeline(description: &Secret) -> Self {
        let digest = Sha256::digest(description.expose());
        Self {
            server: format!("{digest:x}"),
            digest: digest.into(),
        }
    }

    /// Refuses at once what the server has just refused. It may wait for `TRIAL_PATIENCE`.
    pub(crate) fn attempt(self) -> Result<Attempt, Failure> {
        let mut servers = SERVERS.lock();
        if servers.len() > MAX_SERVERS {
            servers.retain(|_, server| server.failures.iter().any(|at| at.elapsed() < WINDOW));
        }
        let deadline = Instant::now() + TRIAL_PATIENCE;
        let has_turn = loop {
            let (server, now) = (
                servers.entry(self.server.clone()).or_default(),
                Instant::now(),
            );
            if !server.needs_trial(&self.digest, now)? {
                break false;
            }
            let Some(since) = server.on_trial_since else {
                server.on_trial_since = Some(now);
                break true;
            };
            let until = deadline.min(since + TRIAL_PATIENCE);
            if TRIAL_ENDED.wait_until(&mut servers, until).timed_out() {
                break false;
            }
        };
        Ok(Attempt {
            login: self,
            has_turn: has_turn.into(),
        })
    }

    /// For a test by the owner, who may have mended the camera's side.
    pub(crate) fn shorten_rest(&self) {
        let mut servers = SERVERS.lock();
        let verdict =
            (servers.get_mut(&self.server)).and_then(|it| it.verdicts.get_mut(&self.digest));
        if let Some(Verdict::Refused { at, rest }) = verdict
            && at.elapsed() >= WINDOW
        {
            *rest = WINDOW;
        }
    }
}

impl Server {
    fn needs_trial(&mut self, login: &[u8; 32], now: Instant) -> Result<bool, Failure> {
        self.failures.retain(|at| now - *at < WINDOW);
        match self.verdicts.get(login) {
            Some(Verdict::Accepted(at)) => Ok(now - *at > FRESH),
            Some(Verdict::Refused { at, rest }) if now - *at < *rest => {
                Err(Failure::camera(REFUSED))
            }
            _ if self.failures.len() >= MAX_FAILURES => Err(Failure::camera(TOO_MANY)),
            _ => Ok(true),
        }
    }

    fn note_refusal(&mut self, login: [u8; 32], now: Instant) {
        let rest = match self.verdicts.get(&login) {
            Some(Verdict::Refused { rest, .. }) => (2 * *rest).clamp(FIRST_REST, LONGEST_REST),
            _ => FIRST_REST,
        };
        self.verdicts
            .insert(login, Verdict::Refused { at: now, rest });
        self.failures.push(now);
    }
}

impl Attempt {
    pub(crate) fn accepted(&self) {
        self.end(|server| {
            (server.verdicts).insert(self.login.digest, Verdict::Accepted(Instant::now()));
        });
    }

    pub(crate) fn refused(&self) {
        self.end(|server| server.note_refusal(self.login.digest, Instant::now()));
    }

    /// It failed for another reason, which says nothing about the login.
    pub(super) fn abandoned(&self) {
        self.end(|_| {});
    }

    fn end(&self, note: impl FnOnce(&mut Server)) {
        let mut servers = SERVERS.lock();
        let server = servers.entry(self.login.server.clone()).or_default();
        note(server);
        if self.has_turn.swap(false, Ordering::Relaxed) {
            server.on_trial_since = None;
        }
        TRIAL_ENDED.notify_all();
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.abandoned();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of an hour at which a server that refuses everything sees a login.
    fn failures(login_at: impl Fn(u64) -> u8) -> Vec<u64> {
        let (mut server, start) = (Server::default(), Instant::now());
        let is_sent = |second: &u64| {
            let (login, now) = (
                [login_at(*second); 32],
                start + Duration::from_secs(*second),
            );
            let is_sent = server.needs_trial(&login, now).is_ok();
            if is_sent {
                server.note_refusal(login, now);
            }
            is_sent
        };
        (0..3600).filter(is_sent).collect()
    }

    #[test]
    fn a_refused_login_rests_longer_each_time() {
        assert_eq!(failures(|_| 0), [0, 300, 900, 2100]);
    }

    #[test]
    fn no_minute_has_three_failures_however_the_login_changes() {
        let sent = failures(|second| second as u8);
        assert!(sent.len() > 100 && sent.windows(3).all(|three| three[2] - three[0] > 60));
    }
}
