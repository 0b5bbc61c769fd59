//! Visits as Review lists, marks and deletes them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::SystemTime;

use anyhow::Context;
use rusqlite::types::Value;
use rusqlite::{Row, params_from_iter};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::outages::Outage;
use super::query::{Cursor, History, Logged, MAX_PAGE, SELECT_EVENTS, has_label, read_row, text};
use super::record::{Naming, Records, ids_of_camera, read_records};
use super::time::{Millis, QUARTER, millis, system_time};
use crate::event::{Kind, Rfc3339};
use crate::rules::{Footprint, Remedy};

/// A visit's picture is that of its `visit_start`, and its clip is that of its events.
const SELECT_VISITS: &str = "
    SELECT time, id, uuid, camera, duration, is_open, labels, tracks, alerted, seen, kept, box,
           EXISTS (SELECT 1 FROM snapshots WHERE snapshots.id = start),
           (SELECT path FROM events JOIN clip_events ON event = events.uuid
            JOIN clips ON clips.id = clip WHERE visit = visits.uuid ORDER BY events.id),
           (SELECT json_group_array(json_array(type, place)) FROM series
            WHERE series.id IN (SELECT series FROM events WHERE visit = visits.uuid)
            AND type IN ('line_cross', 'zone_enter', 'loiter'))
    FROM visits";

#[derive(Clone, Debug, Default)]
pub(crate) struct VisitFilter {
    pub(crate) camera: Option<String>,
    /// Empty for all.
    pub(crate) labels: Vec<String>,
    /// These two bound its start.
    pub(crate) since: Option<SystemTime>,
    pub(crate) until: Option<SystemTime>,
    pub(crate) only_unseen: bool,
    pub(crate) only_kept: bool,
}

/// Under the present names of its camera, lines and zones.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Visit {
    pub(crate) id: Uuid,
    pub(crate) camera: String,
    #[serde(with = "Rfc3339")]
    pub(crate) start: SystemTime,
    /// Seconds, until its last object left or came to rest.
    pub(crate) duration: f64,
    pub(crate) is_open: bool,
    pub(crate) labels: Vec<String>,
    pub(crate) lines: BTreeSet<String>,
    pub(crate) zones: BTreeSet<String>,
    tracks: Vec<u64>,
    /// Whether it was sent.
    pub(crate) alerted: bool,
    pub(crate) seen: bool,
    /// Whether it is kept beyond `keep`.
    pub(crate) kept: bool,
    /// Whether its picture is still kept.
    pub(crate) snapshot: bool,
    /// Its object in that picture.
    #[serde(rename = "box")]
    bounds: Option<[f32; 4]>,
    /// Under `state-dir`. Somebody may have deleted the file.
    #[serde(skip)]
    pub(crate) clip: Option<String>,
}

/// A stretch of time at a glance.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Review {
    /// The quarters of an hour that have visits, oldest first.
    bins: Vec<Bin>,
    outages: Vec<Outage>,
    unseen: u32,
    /// How many visits have each label, whichever labels were asked for.
    labels: BTreeMap<String, u32>,
}

#[derive(Serialize, JsonSchema)]
struct Bin {
    #[serde(with = "Rfc3339")]
    start: SystemTime,
    visits: u32,
    unseen: u32,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct TriedRemedy {
    #[serde(flatten)]
    remedy: Remedy,
    /// How many of the camera's stored visits it would have hidden, and of how many.
    hides: usize,
    of: usize,
}

impl VisitFilter {
    fn times(&self) -> std::ops::Range<Millis> {
        self.since.map_or(0, millis)..self.until.map_or(Millis::MAX, millis)
    }

    /// It takes `values`. The marks are spelt out, so that their indexes are used.
    fn condition(&self) -> String {
        let unseen = if self.only_unseen { "AND NOT seen" } else { "" };
        let kept = if self.only_kept { "AND kept" } else { "" };
        format!(
            "time >= ?1 AND time < ?2 {unseen} {kept}
             AND (?3 IS NULL OR camera IN (SELECT value FROM json_each(?3)))
             AND (?4 = '[]' OR EXISTS (SELECT 1 FROM json_each(labels)
                  WHERE lower(value) IN (SELECT lower(value) FROM json_each(?4))))"
        )
    }

    fn values(&self, records: &Records) -> Vec<Value> {
        let cameras = (self.camera.as_ref()).map(|name| ids_of_camera(records, name));
        vec![
            self.times().start.into(),
            self.times().end.into(),
            cameras.into(),
            crate::to_json(&self.labels).into(),
        ]
    }
}

impl History {
    /// Newest first, with the cursor of the next page if there is one.
    pub(crate) fn visits(
        &self,
        filter: &VisitFilter,
        cursor: Option<Cursor>,
        limit: usize,
    ) -> anyhow::Result<(Vec<Visit>, Option<Cursor>)> {
        let limit = limit.clamp(1, MAX_PAGE);
        let Cursor { time, id } = cursor.unwrap_or(Cursor::LAST);
        let query = format!(
            "{SELECT_VISITS} WHERE {} AND (time, id) < (?5, ?6)
             ORDER BY time DESC, id DESC LIMIT ?7",
            filter.condition()
        );
        self.read(|file, records| {
            let mut values = filter.values(records);
            values.extend([time, id, limit as i64 + 1].map(Value::from));
            let mut select = file.prepare(&query)?;
            let read = |row: &Row| Ok((Cursor::of(row)?, read_visit(row, records)?));
            let rows = select.query_map(params_from_iter(values), read)?;
            Ok(Cursor::cut(rows.collect::<Result<_, _>>()?, limit))
        })
    }

    pub(crate) fn visit(&self, id: Uuid) -> anyhow::Result<Option<Visit>> {
        let query = format!("{SELECT_VISITS} WHERE uuid = ?");
        Ok(self.rows(&query, [id.as_bytes()], read_visit)?.pop())
    }

    /// Oldest first, whether they were sent or held back.
    pub(crate) fn visit_alerts(&self, id: Uuid) -> anyhow::Result<Vec<Logged>> {
        let query = format!(
            "{SELECT_EVENTS} WHERE visit = ? AND snapshot IS NOT NULL AND type != 'visit_start'
             ORDER BY events.id"
        );
        let rows = self.rows(&query, [id.as_bytes()], read_row)?;
        Ok(rows.into_iter().filter_map(|(_, alert)| alert).collect())
    }

    pub(crate) fn visit_snapshot(&self, id: Uuid) -> anyhow::Result<Option<Vec<u8>>> {
        let query = "SELECT jpeg FROM visits JOIN snapshots ON snapshots.id = start WHERE uuid = ?";
        Ok(self.values(query, id)?.pop())
    }

    /// The events whose clips must stay.
    pub(crate) fn kept_events(&self) -> anyhow::Result<HashSet<Uuid>> {
        let query = "SELECT uuid FROM events WHERE visit IN kept_visits";
        let ids = self.rows(query, [], |row, _| row.get(0))?;
        Ok(ids.into_iter().map(Uuid::from_bytes).collect())
    }

    /// Of the clips that must stay.
    pub(crate) fn kept_bytes(&self) -> anyhow::Result<u64> {
        let query = "SELECT total(bytes) FROM clips WHERE id IN (
            SELECT clip FROM events JOIN clip_events ON event = uuid WHERE visit IN kept_visits)";
        self.read(|file, _| Ok(file.query_one(query, [], |row| row.get::<_, f64>(0))? as u64))
    }

    pub(crate) fn review(&self, filter: &VisitFilter) -> anyhow::Result<Review> {
        let of_any_label = VisitFilter {
            labels: Vec::new(),
            ..filter.clone()
        };
        let query = format!(
            "SELECT time / {QUARTER}, labels, count(*), sum(NOT seen) FROM visits WHERE {}
             GROUP BY 1, 2",
            filter.condition()
        );
        self.read(|file, records| {
            let mut select = file.prepare(&query)?;
            let mut rows = select.query(params_from_iter(of_any_label.values(records)))?;
            let (mut bins, mut labels) = (BTreeMap::new(), BTreeMap::new());
            while let Some(row) = rows.next()? {
                let start = system_time(row.get::<_, i64>(0)? * QUARTER);
                let (visits, unseen) = (row.get::<_, u32>(2)?, row.get::<_, u32>(3)?);
                let own: Vec<String> = json(row, 1);
                if filter.labels.is_empty() || own.iter().any(|it| has_label(&filter.labels, it)) {
                    let bin = bins.entry(start).or_insert(Bin {
                        start,
                        visits: 0,
                        unseen: 0,
                    });
                    (bin.visits, bin.unseen) = (bin.visits + visits, bin.unseen + unseen);
                }
                for label in own {
                    *labels.entry(label).or_default() += visits;
                }
            }
            Ok(Review {
                unseen: bins.values().map(|bin| bin.unseen).sum(),
                bins: bins.into_values().collect(),
                outages: self.outages(file, records, filter.camera.as_deref(), filter.times())?,
                labels,
            })
        })
    }

    /// What would have stopped a visit, the most sparing first. `None` if there is no such visit.
    pub(crate) fn remedies(&self, id: Uuid) -> anyhow::Result<Option<Vec<TriedRemedy>>> {
        let query = "SELECT footprint, uuid = ?1 FROM visits
                     WHERE camera = (SELECT camera FROM visits WHERE uuid = ?1)";
        let read = |row: &Row, _: &Records| Ok((json(row, 0), row.get(1)?));
        let all: Vec<(Option<Footprint>, bool)> = self.rows(query, [id.as_bytes()], read)?;
        let footprints = || all.iter().filter_map(|(footprint, _)| *footprint);
        let try_out = |remedy: Remedy| TriedRemedy {
            hides: footprints().filter(|it| remedy.hides(*it)).count(),
            of: all.len(),
            remedy,
        };
        Ok(all.iter().find(|(_, is_own)| *is_own).map(|(own, _)| {
            let remedies = own.map(Footprint::remedies).unwrap_or_default();
            let mut tried = Vec::from_iter(remedies.into_iter().map(try_out));
            tried.sort_by_key(|it| it.hides);
            tried
        }))
    }

    /// False if there is no such visit.
    pub(crate) fn mark_visit(
        &self,
        id: Uuid,
        seen: Option<bool>,
        kept: Option<bool>,
    ) -> anyhow::Result<bool> {
        let mark = "UPDATE visits SET seen = coalesce(?, seen), kept = coalesce(?, kept)
                    WHERE uuid = ?";
        self.edit(|file| Ok(file.execute(mark, (seen, kept, id.as_bytes()))? > 0))
    }

    pub(crate) fn mark_seen(&self, filter: &VisitFilter) -> anyhow::Result<()> {
        let mark = format!(
            "UPDATE visits SET seen = TRUE WHERE NOT seen AND {}",
            filter.condition()
        );
        self.edit(|file| {
            file.execute(&mark, params_from_iter(filter.values(&read_records(file)?)))?;
            Ok(())
        })
    }

    /// Deletes it with its pictures, and with its events unless they have yet to be sent. Before that,
    /// `remove_clip` gets the path of each clip that shows it and no other visit.
    pub(crate) fn delete_visit(
        &self,
        id: Uuid,
        remove_clip: impl Fn(&str) -> std::io::Result<()>,
    ) -> anyhow::Result<()> {
        let query = "SELECT path FROM clips JOIN clip_events ON clip = clips.id
            JOIN events ON uuid = event
            WHERE clip IN (SELECT clip FROM events JOIN clip_events ON event = uuid WHERE visit = ?1)
            GROUP BY path HAVING count(DISTINCT visit) = 1";
        for path in self.values::<String>(query, id)? {
            remove_clip(&path).with_context(|| format!("cannot delete {path}"))?;
        }
        self.edit(|file| {
            for statement in [
                "DELETE FROM snapshots WHERE id IN (SELECT id FROM events WHERE visit = ?)",
                "DELETE FROM events WHERE visit = ? AND awaited_by IS NULL",
                "DELETE FROM visits WHERE uuid = ?",
            ] {
                file.execute(statement, [id.as_bytes()])?;
            }
            Ok(())
        })
    }
}

/// The default where a damaged row has something else.
fn json<T: DeserializeOwned + Default>(row: &Row, index: usize) -> T {
    serde_json::from_str(text(row, index)).unwrap_or_default()
}

fn read_visit(row: &Row, records: &Records) -> rusqlite::Result<Visit> {
    let (id, camera) = (Uuid::from_bytes(row.get(2)?), text(row, 3));
    let (mut lines, mut zones) = (BTreeSet::new(), BTreeSet::new());
    for (kind, place) in json::<Vec<(Kind, String)>>(row, 14) {
        let is_line = kind == Kind::LineCross;
        let name = Naming::of_place(records, camera, is_line, &place).name;
        if is_line { &mut lines } else { &mut zones }.insert(name.to_owned());
    }
    Ok(Visit {
        id,
        camera: Naming::of_camera(records, camera).distinct(),
        start: system_time(row.get(0)?),
        duration: row.get(4)?,
        is_open: row.get(5)?,
        labels: json(row, 6),
        lines,
        zones,
        tracks: json(row, 7),
        alerted: row.get(8)?,
        seen: row.get(9)?,
        kept: row.get(10)?,
        bounds: json(row, 11),
        snapshot: row.get(12)?,
        clip: row.get(13)?,
    })
}
