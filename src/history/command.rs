//! `flowsentry events` and `flowsentry counts`.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail, ensure};
use clap::Args;
use jiff::tz::TimeZone;

use super::counts::CountQuery;
use super::database::{self, VERSION};
use super::query::{Filter, History, MAX_PAGE, Order, parse_kinds, parse_list};
use super::record::former_cameras;
use super::stream::count_stream;
use super::tally::{Format, as_text_cell};
use super::time::{GivenTime, Step, local_text, millis};
use crate::config::{Config, ConfigArg};
use crate::event::{Event, Kind};

/// A running daemon looks for requests every second.
const RESET_PATIENCE: Duration = Duration::from_secs(10);
const RESET_POLL: Duration = Duration::from_millis(50);

#[derive(Args)]
struct Selection {
    #[command(flatten)]
    config: ConfigArg,
    /// Only this camera
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    /// Only tracks with one of these labels, as person,car
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
    /// From this time: RFC 3339, a local date or time, today, yesterday, or how long ago, as 2h
    #[arg(long, value_name = "TIME")]
    since: Option<GivenTime>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    until: Option<GivenTime>,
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
    /// A row for each label, which a last column names
    #[arg(long)]
    by_label: bool,
    /// Set this line's totals to zero, and print nothing. Its counts by the hour stay
    #[arg(long, value_name = "LINE", conflicts_with_all = ["events", "since", "until"])]
    reset: Option<String>,
    /// Count these events, one JSON object a line, and not the history. "-" is standard input
    #[arg(value_name = "EVENTS")]
    events: Option<PathBuf>,
}

impl Selection {
    /// `--since` and `--until`.
    fn times(&self, zone: &TimeZone) -> anyhow::Result<[Option<SystemTime>; 2]> {
        let read = |time: &Option<GivenTime>| time.as_ref().map(|it| it.in_zone(zone)).transpose();
        let (since, until) = (read(&self.since)?, read(&self.until)?);
        let is_reversed = since.zip(until).is_some_and(|(since, until)| since > until);
        ensure!(!is_reversed, "--since is later than --until");
        Ok([since, until])
    }

    fn history(&self, config: &Config) -> anyhow::Result<History> {
        let history = History::new(&config.state_dir);
        let records = history.read(|_, records| Ok(records.clone()))?;
        let mut cameras = former_cameras(&records);
        cameras.extend(records.values().map(|record| record.name.clone()));
        if cameras.is_empty() {
            let folder = config.state_dir.display();
            log::warn!("{folder} holds no history; is it the daemon's state-dir?");
        }
        cameras.extend(config.cameras.keys().map(ToString::to_string));
        if let Some(camera) = self.camera.as_ref().filter(|it| !cameras.contains(it)) {
            cameras.sort();
            cameras.dedup();
            let known = cameras.join(", ");
            bail!("there is no camera {camera:?}; there are: {known}");
        }
        Ok(history)
    }
}

pub(crate) fn events(options: &EventsOptions) -> anyhow::Result<ExitCode> {
    let selection = &options.selection;
    let config = selection.config.load()?;
    let zone = config.time_zone();
    let [since, until] = selection.times(&zone)?;
    let history = selection.history(&config)?;
    let filter = Filter {
        camera: selection.camera.clone(),
        kinds: options.kinds.concat(),
        name: options.name.clone(),
        labels: parse_list(&selection.labels.join(",")),
        since,
        until,
    };
    print(|out| {
        let mut cursor = None;
        loop {
            let page = history.page(&filter, cursor, MAX_PAGE, Order::OldestFirst)?;
            let events = page.events.iter().map(|logged| &logged.event);
            match options.format {
                Format::Csv => out.write_all(&events_csv(events, cursor.is_none(), &zone)?)?,
                _ => (page.events.iter()).try_for_each(|it| writeln!(out, "{}", it.payload))?,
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
    zone: &TimeZone,
) -> anyhow::Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    if with_header {
        let header = "time,camera,type,line,zone,direction,track,reason,seq,id,label,by";
        csv.write_record(header.split(','))?;
    }
    for event in events {
        let details = &event.details;
        csv.serialize((
            local_text(millis(event.time), zone)?,
            as_text_cell(&event.camera),
            event.kind,
            details.line.as_deref().map(as_text_cell),
            details.zone.as_deref().map(as_text_cell),
            details.direction,
            details.track.as_ref().map(|track| track.id),
            details.reason.as_deref().map(as_text_cell),
            event.seq,
            event.id,
            (details.track.and_then(|track| track.label)).map(|it| as_text_cell(it.as_str())),
            details.by.as_deref().map(as_text_cell),
        ))?;
    }
    Ok(csv.into_inner()?)
}

pub(crate) fn counts(options: &CountsOptions) -> anyhow::Result<ExitCode> {
    let selection = &options.selection;
    // Events that are handed in can be counted on a machine with no config.
    let config = match (&options.events, &selection.config.config) {
        (Some(_), None) => Config::default(),
        _ => selection.config.load()?,
    };
    let zone = config.time_zone();
    let [since, until] = selection.times(&zone)?;
    if let Some(line) = &options.reset {
        let history = selection.history(&config)?;
        reset(&history, selection.camera.as_deref(), line)?;
        return Ok(ExitCode::SUCCESS);
    }
    let query = CountQuery {
        camera: selection.camera.clone(),
        since,
        until,
        step: options.step,
        labels: parse_list(&selection.labels.join(",")),
        is_by_label: options.by_label,
    };
    let counts = match options.events.as_deref() {
        Some(path) if path != Path::new("-") => File::open(path)
            .map_err(Into::into)
            .and_then(|file| count_stream(BufReader::new(file), &query, zone))
            .with_context(|| path.display().to_string())?,
        None => selection.history(&config)?.counts(&query, zone)?,
        Some(_) => count_stream(io::stdin().lock(), &query, zone).context("standard input")?,
    };
    let mut pieces = counts.print(options.format);
    print(|out| pieces.try_for_each(|text| Ok(out.write_all(&text?)?)))
}

/// Leaves a request, which the daemon carries out within a second, or at its next start.
fn reset(history: &History, camera: Option<&str>, line: &str) -> anyhow::Result<()> {
    let records = history.read(|_, records| Ok(records.clone()))?;
    let chosen = (records.iter())
        .filter(|(_, it)| it.is_present && camera.is_none_or(|name| name == it.name));
    let found =
        chosen.filter_map(|(id, record)| Some((id, record.line_named(line)?, &*record.name)));
    let (camera, line) = match Vec::from_iter(found)[..] {
        [(camera, line, _)] => (camera, line),
        [] => bail!("there is no line {line:?}"),
        ref several => {
            let names = Vec::from_iter(several.iter().map(|it| it.2));
            bail!("{} have such a line; give --camera", names.join(" and "))
        }
    };
    history.edit(|file| {
        let advice = "it is from an older flowsentry; start this one's daemon once";
        ensure!(database::version(file)? == VERSION, advice);
        let request = "INSERT INTO resets VALUES (NULL, ?, ?)";
        Ok(file.execute(request, (&**camera, &**line))?)
    })?;
    let waiting = || history.rows("SELECT id FROM resets", [], |_, _| Ok(()));
    let began = Instant::now();
    while database::is_daemon_running(&history.folder) && !waiting()?.is_empty() {
        ensure!(
            began.elapsed() < RESET_PATIENCE,
            "the daemon has not reset it yet; see its log"
        );
        std::thread::sleep(RESET_POLL);
    }
    Ok(())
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
