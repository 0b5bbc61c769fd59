//! The command line: its grammar, and the exit status of each outcome.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::config::ConfigArg;
use crate::history::command as history;
use crate::{
    backup, bench, config, daemon, discover, doctor, logging, manual, model, replay, schema, web,
};

/// `EX_CONFIG` of sysexits.h. The unit does not restart on it.
const EXIT_BAD_CONFIG: u8 = 78;

/// Motion, tracking and line-crossing events on MQTT, from the idle GPU of an edge box
#[derive(Parser)]
#[command(name = "flowsentry", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch the cameras and send their events
    Run(ConfigArg),
    /// Print stored events, oldest first
    Events(history::EventsOptions),
    /// Print crossings and zone entries by the hour or day, or reset a line's totals
    Counts(history::CountsOptions),
    /// Put a recording through a camera's rules and print the events
    Replay(replay::Options),
    /// Validate the config
    Check(ConfigArg),
    /// Check OpenCL, permissions, decoders, cameras and broker, and say how to mend each
    Doctor(ConfigArg),
    /// List the ONVIF cameras on the network and the V4L2 cameras on this machine
    Discover(discover::Options),
    /// Print the admin's token and link for the page, or manage further tokens
    Token(web::token_command::Options),
    /// Save the history, the tokens and all that was set on the page as one file
    Backup(backup::command::BackupOptions),
    /// Put a backup in the place of the state, also while the daemon runs
    Restore(backup::command::RestoreOptions),
    /// Fetch the model that tells a person from a cat
    #[command(subcommand)]
    Model(model::Command),
    /// Time each algorithm on this device, and say how many cameras it can carry
    Bench(bench::Options),
    /// Print a JSON Schema, or the OpenAPI file
    Schema { subject: schema::Subject },
    /// Write the man pages
    Man {
        /// Where to put them, such as /usr/local/share/man/man1
        folder: PathBuf,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    // ocl-icd 2.3.3 can crash while it sorts two drivers, and the device is chosen by kind anyway.
    if std::env::var_os("OCL_ICD_PLATFORM_SORT").is_none() {
        // SAFETY: this is the first thing that the process does, so it has no other thread.
        unsafe { std::env::set_var("OCL_ICD_PLATFORM_SORT", "none") };
    }
    logging::init();
    let outcome = match Cli::parse().command {
        Command::Run(args) => daemon::run(&args.source()),
        Command::Events(options) => history::events(&options),
        Command::Counts(options) => history::counts(&options),
        Command::Replay(options) => replay::run(&options),
        Command::Check(args) => doctor::check_config(&args.source()),
        Command::Doctor(args) => doctor::run(args.source_if_any().as_ref()),
        Command::Discover(options) => discover::run(&options),
        Command::Token(options) => web::token_command::run(&options),
        Command::Backup(options) => backup::command::backup(&options),
        Command::Restore(options) => backup::command::restore(&options),
        Command::Model(command) => model::run(&command),
        Command::Bench(options) => bench::run(&options),
        Command::Schema { subject } => schema::print(subject),
        Command::Man { folder } => manual::write_man_pages(Cli::command(), &folder),
        Command::Completions { shell } => manual::print_completions(Cli::command(), shell),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("flowsentry: {error:#}");
        if error.is::<config::Error>() {
            ExitCode::from(EXIT_BAD_CONFIG)
        } else {
            ExitCode::FAILURE
        }
    })
}
