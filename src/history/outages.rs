//! When cameras were watched, and when they were not.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::SystemTime;

use rusqlite::{Connection, named_params};
use schemars::JsonSchema;
use serde::Serialize;

use super::database;
use super::query::History;
use super::record::{Naming, Records};
use super::time::{Millis, millis, system_time};
use crate::event::Rfc3339;

/// A shorter gap is the seam between two rows.
const LEAST_OUTAGE: Millis = 1000;

#[derive(Serialize, JsonSchema)]
pub(super) struct Outage {
    camera: String,
    since: Time,
    /// `null` while it lasts.
    until: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Time(#[serde(with = "Rfc3339")] SystemTime);

impl History {
    /// Each camera's id with a time online that reaches into `range`, oldest first.
    pub(super) fn uptimes(
        &self,
        file: &Connection,
        range: Range<Millis>,
        now: Millis,
    ) -> rusqlite::Result<Vec<(String, Millis, Millis)>> {
        let mut select = file.prepare(
            "SELECT * FROM (SELECT camera, since, until FROM uptime
                            UNION ALL SELECT camera, since, coalesce(:now, until) FROM online)
             WHERE until > :start AND since < :end ORDER BY since",
        )?;
        let now = database::is_daemon_running(&self.folder).then_some(now);
        let values = named_params! { ":now": now, ":start": range.start, ":end": range.end };
        select.query_map(values, |row| row.try_into())?.collect()
    }

    /// When a camera first had a picture. Before that it was not offline, but not there.
    pub(crate) fn first_online(&self, camera: &str) -> anyhow::Result<Option<Millis>> {
        self.read(|file, records| {
            let mut firsts = first_times_online(file)?.into_iter();
            let is_named = |id: &str| Naming::of_camera(records, id).distinct() == camera;
            Ok(firsts.find_map(|(id, first)| is_named(&id).then_some(first)))
        })
    }

    /// Of the present cameras, as far as they lie in `range`.
    pub(super) fn outages(
        &self,
        file: &Connection,
        records: &Records,
        camera: Option<&str>,
        range: Range<Millis>,
    ) -> anyhow::Result<Vec<Outage>> {
        let now = millis(SystemTime::now());
        let (uptimes, mut outages) = (self.uptimes(file, range.clone(), now)?, Vec::new());
        for (id, first) in first_times_online(file)? {
            let record = records.get(&*id).filter(|it| it.is_present);
            let Some(record) = record.filter(|it| camera.is_none_or(|name| name == it.name)) else {
                continue;
            };
            let own = uptimes.iter().filter(|it| it.0 == id).map(|it| it.1..it.2);
            let (mut watched_until, end) = (first.max(range.start), range.end.min(now));
            for online in own.chain(std::iter::once(end..end)) {
                if online.start - watched_until >= LEAST_OUTAGE {
                    outages.push(Outage {
                        camera: record.name.clone(),
                        since: Time(system_time(watched_until)),
                        until: (online.start < now).then(|| Time(system_time(online.start))),
                    });
                }
                watched_until = watched_until.max(online.end);
            }
        }
        Ok(outages)
    }
}

/// By camera's id.
fn first_times_online(file: &Connection) -> rusqlite::Result<BTreeMap<String, Millis>> {
    let mut select = file.prepare(
        "SELECT camera, min(since) FROM (SELECT camera, since FROM uptime
         UNION ALL SELECT camera, since FROM online) GROUP BY camera",
    )?;
    select.query_map([], |row| row.try_into())?.collect()
}
