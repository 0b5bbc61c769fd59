//! Log lines to the journal, with their fields, or else to standard error. A fault that lasts for
//! months must not fill the disk, so lines that repeat are counted and not written.
//!
//! A warning and the line that ends it carry the same key `fault`. If the one was written, so is
//! the other, so that the log's last word is never a failure that is over.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::Mutex;
use systemd_journal_logger::{JournalLog, connected_to_journal};

const LEVEL_VARIABLE: &str = "FLOWSENTRY_LOG";
/// Other crates' lines stay out: they may show what is sent to the broker, login included.
const OWN_TARGETS: [&str; 2] = ["flowsentry", "gstoclvision"];
const REPEATS_PER_WINDOW: u32 = 3;
const WINDOW: Duration = Duration::from_secs(600);
const MAX_REMEMBERED_LINES: usize = 1024;

pub(crate) fn init() {
    let logger = Logger {
        journal: (connected_to_journal().then(JournalLog::new)).and_then(Result::ok),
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
    journal: Option<JournalLog>,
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
        let (line, now) = (record.args().to_string(), Instant::now());
        let line = match record.key_values().get("fault".into()) {
            Some(fault) => {
                let is_over = record.level() > Level::Warn;
                self.repeats
                    .lock()
                    .admit_about(fault.to_string(), is_over, line, now)
            }
            None => self.repeats.lock().admit(line, now),
        };
        let Some(line) = line else { return };
        if let Some(journal) = &self.journal {
            return journal.log(&record.to_builder().args(format_args!("{line}")).build());
        }
        let level = record.level().as_str().to_lowercase();
        let _ = io::stderr().write_all(format!("{level}: {line}\n").as_bytes());
    }

    fn flush(&self) {}
}

#[derive(Default)]
struct Repeats {
    /// When each line's window began, and how often the line has come since.
    lines: HashMap<String, (Instant, u32)>,
    /// The faults whose beginning was written last.
    open_faults: HashSet<String>,
}

impl Repeats {
    fn admit_about(
        &mut self,
        fault: String,
        is_over: bool,
        line: String,
        now: Instant,
    ) -> Option<String> {
        if is_over && self.open_faults.remove(&fault) {
            return Some(line);
        }
        let line = self.admit(line, now)?;
        if !is_over {
            self.open_faults.insert(fault);
        }
        Some(line)
    }

    /// The line as it is to be written, if it is.
    fn admit(&mut self, line: String, now: Instant) -> Option<String> {
        if self.lines.len() >= MAX_REMEMBERED_LINES {
            self.lines.clear();
        }
        let (since, count) = self.lines.entry(line.clone()).or_insert((now, 0));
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
    fn the_last_word_on_a_fault_that_is_over_is_its_end() {
        let (mut repeats, now) = (Repeats::default(), Instant::now());
        let mut written = Vec::new();
        for round in 0..100 {
            let mut log = |is_over, line| repeats.admit_about("broker".into(), is_over, line, now);
            written.extend(log(false, format!("down {}", round % 5)));
            written.extend(log(true, "up".to_owned()));
            assert!(written.last().unwrap().starts_with("up"), "{written:?}");
        }
        assert!(written.len() < 40, "{written:?}");
    }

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
