//! Log lines to the journal, with their fields, or else to standard error. A fault that lasts for
//! months must not fill the disk, so lines that repeat are counted and not written.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use log::{LevelFilter, Log, Metadata, Record};
use systemd_journal_logger::{JournalLog, connected_to_journal};

use crate::lock;

const LEVEL_VARIABLE: &str = "FLOWSENTRY_LOG";
/// Other crates' lines stay out: they may show what is sent to the broker, login included.
const OWN_TARGETS: [&str; 2] = ["flowsentry", "gstoclvision"];
const REPEATS_PER_WINDOW: u32 = 3;
const WINDOW: Duration = Duration::from_secs(600);
const MAX_REMEMBERED_LINES: usize = 1024;

pub(crate) fn init() {
    let journal = connected_to_journal()
        .then(JournalLog::new)
        .and_then(Result::ok);
    let output: Box<dyn Log> = match journal {
        Some(journal) => Box::new(journal),
        None => Box::new(
            env_logger::Builder::new()
                .filter_level(LevelFilter::Trace)
                .format(|out, record| {
                    let level = record.level().as_str().to_lowercase();
                    writeln!(out, "{level}: {}", record.args())
                })
                .build(),
        ),
    };
    let logger = Logger {
        output,
        repeats: Mutex::default(),
    };
    if log::set_boxed_logger(Box::new(logger)).is_ok() {
        let level = std::env::var(LEVEL_VARIABLE)
            .ok()
            .and_then(|level| level.parse().ok());
        log::set_max_level(level.unwrap_or(LevelFilter::Info));
    }
}

struct Logger {
    output: Box<dyn Log>,
    repeats: Mutex<Repeats>,
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        OWN_TARGETS
            .iter()
            .any(|own| metadata.target().starts_with(own))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let line = lock(&self.repeats).admit(record.args().to_string(), Instant::now());
        if let Some(line) = line {
            self.output
                .log(&record.to_builder().args(format_args!("{line}")).build());
        }
    }

    fn flush(&self) {
        self.output.flush();
    }
}

/// When each line's window began, and how often the line has come since.
#[derive(Default)]
struct Repeats(HashMap<String, (Instant, u32)>);

impl Repeats {
    /// The line as it is to be written, if it is.
    fn admit(&mut self, line: String, now: Instant) -> Option<String> {
        if self.0.len() >= MAX_REMEMBERED_LINES {
            self.0.clear();
        }
        let (since, count) = self.0.entry(line.clone()).or_insert((now, 0));
        if now - *since >= WINDOW {
            let left_out = count.saturating_sub(REPEATS_PER_WINDOW);
            (*since, *count) = (now, 1);
            return Some(match left_out {
                0 => line,
                _ => format!("{line} (and {left_out} more times before this)"),
            });
        }
        *count = count.saturating_add(1);
        match (*count).cmp(&REPEATS_PER_WINDOW) {
            std::cmp::Ordering::Less => Some(line),
            std::cmp::Ordering::Equal => {
                Some(format!("{line} (further repeats are counted, not logged)"))
            }
            std::cmp::Ordering::Greater => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_and_other_lines_still_pass() {
        let (mut repeats, start) = (Repeats::default(), Instant::now());
        let written = (0..100).filter_map(|_| repeats.admit("down".into(), start));
        assert_eq!(written.count(), 3);
        assert_eq!(repeats.admit("other".into(), start).unwrap(), "other");
        let later = repeats.admit("down".into(), start + WINDOW).unwrap();
        assert_eq!(later, "down (and 97 more times before this)");
    }
}
