//! Man pages and shell completions, made from the command line's own grammar.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::Command;
use clap_complete::Shell;

/// The sections of flowsentry(1) that the grammar knows nothing of.
const MORE_SECTIONS: &str = include_str!("manual.roff");

/// Writes `flowsentry.1`, and a page for each command.
pub(crate) fn write_man_pages(grammar: Command, folder: &Path) -> anyhow::Result<ExitCode> {
    let write = || {
        fs::create_dir_all(folder)?;
        clap_mangen::generate_to(grammar, folder)?;
        let mut page = OpenOptions::new()
            .append(true)
            .open(folder.join("flowsentry.1"))?;
        page.write_all(MORE_SECTIONS.as_bytes())
    };
    write().with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn print_completions(mut grammar: Command, shell: Shell) -> anyhow::Result<ExitCode> {
    // The generator panics on a failed write, so it is not given the pipe itself.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar, "flowsentry", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
