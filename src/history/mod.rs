//! The event log: every event with its number and snapshot, and the counts, in one SQLite file.
//!
//! The daemon appends to a [`Journal`] in memory, so video never waits for the disk, and a
//! [`StoreWriter`] takes its changes to the file. [`History`] reads that file, from any process.

mod changes;
pub(crate) mod command;
mod counts;
mod database;
mod journal;
mod query;
mod record;
mod retention;
mod salvage;
mod store;
mod stream;
#[cfg(test)]
pub(crate) mod tests;
mod time;
mod writer;

pub(crate) use self::{
    changes::Entry,
    counts::{CountQuery, TooMany, write_counts_csv},
    journal::Journal,
    query::{Cursor, Filter, History, Logged, parse_kinds},
    record::{CameraRecord, Layout},
    store::Stored,
    time::parse_time,
    writer::StoreWriter,
};
