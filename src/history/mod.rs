//! The event log.

mod time;

pub(crate) use self::time::parse_time;
