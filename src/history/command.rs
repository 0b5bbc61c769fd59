//! `flowsentry events` and `flowsentry counts`.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueEnum};
use jiff::tz::TimeZone;
use rusqlite::OpenFlags;

use super::counts::{CountQuery, as_text_cell, write_counts_csv};
use super::database::{self, FILE_NAME, VERSION};
use super::query::{Filter, History, MAX_PAGE, Order, parse_kinds};
use super::store;
use super::stream::count_stream;
use super::time::{Step, local_text, millis, parse_time};
use crate::config::{self, Config};
use crate::event::{Event, Kind};

/// A running daemon looks for requests every second.
const RESET_PATIENCE: Duration = Duration::from_secs(10);
const RESET_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// One JSON object a line
    Jsonl,
    Csv,
}

#[derive(Args)]
struct Selection {
    /// The config file, which names the state folder [default: /etc/flowsentry/flowsentry.toml]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Only this camera
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    /// From this time: RFC 3339, a local date or time, today, yesterday, or how long ago, as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<SystemTime>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<SystemTime>,
}

#[derive(Args)]
pub(crate) struct EventsOptions {
    #[command(flatten)]
    selection: Selection,
    /// Only these types, as line_cross,zone_enter
    #[arg(long = "type", value_name = "TYPE", value_parser = parse_kinds)]
    kinds: Vec<std::vec::Vec<Kind>>,
    /// Only this line or zone
    #[arg(long)]
    name: Option<String>,
    #[arg(long, value_enum, default_value = "jsonl", ignore_case = true)]
    format: Format,
}

#[derive(Args)]
pub(crate) struct CountsOptions {
    #[command(flatten)]
    selection: Selection,
    /// The length of a row: 15m, hour or day, in local time
    #[arg(long, default_value = "hour")]
    step: Step,
    #[arg(long, value_enum, default_value = "csv", ignore_case = true)]
    format: Format,
    /// Set this line's totals to zero, and print nothing. Its counts by the hour stay
    #[arg(long, value_name = "LINE", conflicts_with_all = ["events", "since", "until"])]
    reset: Option<String>,
    /// Count these events, one JSON object a line, and not the history. "-" is standard input,
    /// which is also read if it is a pipe or a file and there is no --config
    #[arg(value_name = "EVENTS")]
    events: Option<PathBuf>,
}

impl Selection {
    fn check_times(&self) -> anyhow::Result<()> {
        let is_reversed = self
            .since
            .zip(self.until)
            .is_some_and(|(since, until)| since > until);
        ensure!(!is_reversed, "--since is later than --until");
        Ok(())
    }

    fn history(&self) -> anyhow::Result<History> {
        let path = self.config.as_deref();
        let config = Config::load(path.unwrap_or(Path::new(config::DEFAULT_PATH)))?;
        let history = History::new(&config.state_dir);
        let mut cameras: Vec<_> = history.read(store::read_records)?.into_keys().collect();
        if cameras.is_empty() {
            let folder = config.state_dir.display();
            log::warn!("{folder} holds no history; is it the daemon's state-dir?");
        }
        cameras.extend(config.cameras.keys().map(ToString::to_string));
        if let Some(camera) = self.camera.as_ref().filter(|it| !cameras.contains(it)) {
            cameras.sort();
            cameras.dedup();
            bail!(
                "there is no camera {camera:?}; there are: {}",
                cameras.join(", ")
            );
        }
        Ok(history)
    }
}

pub(crate) fn events(options: &EventsOptions) -> anyhow::Result<ExitCode> {
    let selection = &options.selection;
    selection.check_times()?;
    let history = selection.history()?;
    let filter = Filter {
        camera: selection.camera.clone(),
        kinds: options.kinds.concat(),
        name: options.name.clone(),
        since: selection.since,
        until: selection.until,
    };
    print(|out| {
        let mut cursor = None;
        loop {
            let page = history.page(&filter, cursor, MAX_PAGE, Order::OldestFirst)?;
            let events = page.events.iter().map(|logged| &logged.event);
            match options.format {
                Format::Jsonl => write_lines(page.events.iter().map(|it| &it.payload), out)?,
                Format::Csv => out.write_all(&events_csv(events, cursor.is_none())?)?,
            }
            cursor = page.next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    })
}

fn events_csv<'a>(
    events: impl Iterator<Item = &'a Event>,
    with_header: bool,
) -> anyhow::Result<Vec<u8>> {
    let (mut csv, zone) = (csv::Writer::from_writer(Vec::new()), TimeZone::system());
    if with_header {
        let header = "time,camera,type,line,zone,direction,track,reason,seq,id";
        csv.write_record(header.split(','))?;
    }
    for event in events {
        let details = &event.details;
        csv.serialize((
            local_text(millis(event.time), &zone)?,
            as_text_cell(&event.camera),
            event.kind,
            details.line.as_deref().map(as_text_cell),
            details.zone.as_deref().map(as_text_cell),
            details.direction,
            details.track.as_ref().map(|track| track.id),
            details.reason.as_deref().map(as_text_cell),
            event.seq,
            event.id,
        ))?;
    }
    Ok(csv.into_inner()?)
}

pub(crate) fn counts(options: &CountsOptions) -> anyhow::Result<ExitCode> {
    let selection = &options.selection;
    selection.check_times()?;
    if let Some(line) = &options.reset {
        reset(&selection.history()?, selection.camera.as_deref(), line)?;
        return Ok(ExitCode::SUCCESS);
    }
    let query = CountQuery {
        camera: selection.camera.clone(),
        since: selection.since,
        until: selection.until,
        step: options.step,
    };
    let counts = match options.events.as_deref() {
        Some(path) if path != Path::new("-") => File::open(path)
            .map_err(Into::into)
            .and_then(|file| count_stream(BufReader::new(file), &query, TimeZone::system()))
            .with_context(|| path.display().to_string())?,
        None if !reads_standard_input(selection)? => selection.history()?.counts(&query)?,
        _ => count_stream(io::stdin().lock(), &query, TimeZone::system())
            .context("standard input")?,
    };
    print(|out| match options.format {
        Format::Jsonl => Ok(write_lines(counts.iter().map(crate::to_json), out)?),
        Format::Csv => {
            let mut csv = Vec::new();
            write_counts_csv(&counts, &mut csv)?;
            Ok(out.write_all(&csv)?)
        }
    })
}

/// An empty pipe, as cron gives its jobs, is no input, unless there is no config to fall back on.
fn reads_standard_input(selection: &Selection) -> io::Result<bool> {
    let is_redirected = fs::metadata("/dev/stdin")
        .is_ok_and(|input| input.is_file() || input.file_type().is_fifo());
    Ok(selection.config.is_none()
        && is_redirected
        && (!io::stdin().lock().fill_buf()?.is_empty()
            || !Path::new(config::DEFAULT_PATH).exists()))
}

/// Leaves a request, which the daemon carries out within a second, or at its next start.
fn reset(history: &History, camera: Option<&str>, line: &str) -> anyhow::Result<()> {
    let mut records = history.read(store::read_records)?;
    records.retain(|name, record| {
        let has_line = record
            .layout
            .as_ref()
            .is_some_and(|it| it.lines.contains(line));
        camera.is_none_or(|camera| camera == name) && has_line
    });
    let camera = match &records.into_keys().collect::<Vec<_>>()[..] {
        [camera] => camera.clone(),
        [] => bail!("there is no line {line:?}"),
        several => bail!("{} have such a line; give --camera", several.join(" and ")),
    };
    let path = history.folder.join(FILE_NAME);
    let cannot = || format!("cannot write {}", path.display());
    let file = database::connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE).with_context(cannot)?;
    ensure!(
        database::version(&file)? == VERSION,
        "{} is from an older flowsentry; start this one's daemon once",
        path.display()
    );
    file.execute("INSERT INTO resets VALUES (NULL, ?, ?)", (&camera, line))
        .with_context(cannot)?;
    let began = Instant::now();
    while database::is_daemon_running(&history.folder) && !store::read_resets(&file, 0)?.is_empty()
    {
        ensure!(
            began.elapsed() < RESET_PATIENCE,
            "the daemon has not reset it yet; see its log"
        );
        std::thread::sleep(RESET_POLL);
    }
    Ok(())
}

fn write_lines(
    mut lines: impl Iterator<Item = impl Display>,
    out: &mut dyn Write,
) -> io::Result<()> {
    lines.try_for_each(|line| writeln!(out, "{line}"))
}

/// A reader that has had enough, as `head` does, is no failure.
fn print(write: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error)
            if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) =>
        {
            Err(error)
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
