//! `flowsentry token`. A token goes to standard output, and its links to standard error.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;

use super::Tokens;
use crate::config::{ConfigArg, Name, Secret, Web};
use crate::links;
use crate::web::access::Role;
use crate::web::certificate;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    config: ConfigArg,
    /// Make a token of this name, and print it this once
    #[arg(long, value_name = "NAME", group = "action", requires = "role")]
    add: Option<String>,
    /// What the new token may do
    #[arg(long, requires = "add")]
    role: Option<Role>,
    /// List the named tokens, with their last use
    #[arg(long, group = "action")]
    list: bool,
    /// End the token of this name at once
    #[arg(long, value_name = "NAME", group = "action")]
    revoke: Option<String>,
}

pub(crate) fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let config = options.config.load()?;
    let web =
        (config.web.as_ref()).context("the config has no [web] table, so there is no page")?;
    let tokens = Tokens::new(&config.state_dir);
    crate::state_dir::become_owner(&config.state_dir)?;
    if let Some((name, role)) = options.add.as_deref().zip(options.role) {
        let name = Name::try_from(name.trim().to_owned()).map_err(anyhow::Error::msg)?;
        print(&tokens.add(name, role)?, web, &config.state_dir)?;
    } else if let Some(name) = &options.revoke {
        tokens.revoke(name)?;
    } else if options.list {
        print_list(&tokens)?;
    } else {
        let token =
            (web.token.clone().map_or_else(|| tokens.stored_admin(), Ok)).with_context(|| {
                format!(
                    "the daemon makes the token when it starts, and only root and its own user can \
                 read it; cannot read it in {}",
                    config.state_dir.display()
                )
            })?;
        print(&token, web, &config.state_dir)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print(token: &Secret, web: &Web, state_dir: &Path) -> anyhow::Result<()> {
    writeln!(io::stdout(), "{}", token.expose().trim())?;
    let mut notes = io::stderr();
    match web.listen.port() {
        0 => writeln!(
            notes,
            "The page takes a free port at each start. Add {} to the address in the daemon's log",
            links::with_token("", token)
        )?,
        _ => print_links(token, web)?,
    }
    match certificate::in_use(state_dir, web) {
        Ok(None) => {}
        Ok(Some(identity)) => writeln!(
            notes,
            "If the browser warns, go on only if the certificate's fingerprint is\n{}",
            identity.fingerprint()
        )?,
        Err(cause) => writeln!(
            notes,
            "The daemon makes the certificate when it starts; {cause:#}"
        )?,
    }
    Ok(())
}

fn print_links(token: &Secret, web: &Web) -> anyhow::Result<()> {
    let (pages, mut notes) = (links::pages(web, web.listen.port()), io::stderr());
    if let Some(page) = pages
        .first()
        .filter(|_| notes.is_terminal() && !web.listen.ip().is_loopback())
    {
        // Black on white, whatever the terminal's own colours are.
        let code = QrCode::new(links::with_token(page, token))
            .map_err(anyhow::Error::msg)?
            .render::<Dense1x2>()
            .build();
        (code.lines()).try_for_each(|line| writeln!(notes, "\x1b[30;107m{line}\x1b[0m"))?;
    }
    for page in pages {
        writeln!(notes, "Open {}", links::with_token(&page, token))?;
    }
    if web.tls && web.listen.ip().is_loopback() {
        let page = format!("http://{}/", web.listen);
        writeln!(
            notes,
            "Or, with no certificate, {}",
            links::with_token(&page, token)
        )?;
    }
    Ok(())
}

fn print_list(tokens: &Tokens) -> anyhow::Result<()> {
    let mut out = io::stdout();
    writeln!(
        out,
        "{:<7} {:<21} {:<21} name",
        "role", "created", "last used"
    )?;
    for token in tokens.list()? {
        let last_used = token.last_used.as_deref().unwrap_or("never");
        writeln!(
            out,
            "{:<7} {:<21} {last_used:<21} {}",
            token.role, token.created, token.name
        )?;
    }
    Ok(())
}
