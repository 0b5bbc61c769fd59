//! The event log's file: its format, and how events, visits, counts and clips are read from it by any process.
//! [`crate::event_log`] writes it.

pub(crate) mod command;
mod counts;
pub(crate) mod database;
mod heat;
mod outages;
mod query;
mod record;
pub(crate) mod salvage;
mod stream;
mod tally;
mod time;
mod visits;
mod week;

pub(crate) use self::{
    counts::CountQuery,
    heat::{Heat, HeatMap},
    query::{Cursor, Filter, History, Logged, StoredClip, parse_kinds, parse_list, text},
    record::{CameraRecord, Presence, former_cameras, read_records},
    tally::{Column, Format, Row as CountRow, TooMany},
    time::{
        DAY, GivenTime, HOUR, Millis, QUARTER, duration_millis, millis, parse_time, system_time,
    },
    visits::{Review, TriedRemedy, Visit, VisitFilter},
    week::{Week, rounded_stay},
};

#[cfg(test)]
pub(crate) use self::{stream::count_stream, tally::Tally};
