//! The token that the daemon makes when the config gives none, and `flowsentry token`.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::config::{Config, Secret};
use crate::state_dir;

const FILE_NAME: &str = "web-token";

/// The token in `state-dir`. It is made if there is none.
pub(super) fn generated(state_dir: &Path) -> anyhow::Result<Secret> {
    let path = state_dir.join(FILE_NAME);
    let make = || {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(io::Error::other)?;
        let token = format!("{:032x}", u128::from_ne_bytes(random));
        state_dir::replace(&path, format!("{token}\n"))?;
        Ok(Secret::new(token))
    };
    let token = match read(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => make(),
        found => found,
    };
    token.with_context(|| format!("cannot keep the page's token in {}", path.display()))
}

/// An empty file counts as none, since an empty token would admit everybody.
fn read(path: &Path) -> io::Result<Secret> {
    match fs::read_to_string(path)?.trim() {
        "" => Err(ErrorKind::NotFound.into()),
        token => Ok(Secret::new(token)),
    }
}

/// Prints the token, and on standard error the links that open the page with it.
pub(crate) fn print_token(config_path: &Path) -> anyhow::Result<ExitCode> {
    let config = Config::load(config_path)?;
    let web = (config.web).context("the config has no [web] table, so there is no page")?;
    let path = config.state_dir.join(FILE_NAME);
    let token = web.token.map_or_else(|| read(&path), Ok).with_context(|| {
        format!(
            "the daemon makes the token when it starts, and only root and its own user can read \
             it; cannot read {}",
            path.display()
        )
    })?;
    let token = token.expose().trim();
    println!("{token}");
    for address in addresses(web.listen)? {
        let token = utf8_percent_encode(token, NON_ALPHANUMERIC);
        eprintln!("Open http://{address}/#token={token}");
    }
    Ok(ExitCode::SUCCESS)
}

/// Where a browser reaches a server that listens on `listen`.
fn addresses(listen: SocketAddr) -> io::Result<Vec<SocketAddr>> {
    if !listen.ip().is_unspecified() {
        return Ok(vec![listen]);
    }
    let mut interfaces = if_addrs::get_if_addrs()?;
    interfaces.retain(|interface| interface.ip().is_ipv4());
    interfaces.sort_by_key(if_addrs::Interface::is_loopback);
    let on_port = |interface: if_addrs::Interface| (interface.ip(), listen.port()).into();
    Ok(interfaces.into_iter().map(on_port).collect())
}
