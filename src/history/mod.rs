//! The event log's file: its format, and how events, counts and clips are read from it by any process.
//! [`crate::event_log`] writes it.

pub(crate) mod command;
mod counts;
pub(crate) mod database;
mod query;
mod record;
pub(crate) mod salvage;
mod stream;
mod tally;
mod time;

pub(crate) use self::{
    counts::CountQuery,
    query::{Cursor, Filter, History, Logged, StoredClip, parse_kinds, parse_list, text},
    record::{CameraRecord, Presence, former_cameras, read_records},
    tally::{Column, Format, TooMany},
    time::{DAY, GivenTime, Millis, QUARTER, duration_millis, millis, parse_time, system_time},
};

#[cfg(test)]
pub(crate) use self::{stream::count_stream, tally::Tally};
