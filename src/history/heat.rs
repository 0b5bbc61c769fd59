//! Where people walked and stood: a grid over each camera's picture, added up by the hour.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;

use super::query::History;
use super::record::ids_of_camera;
use super::time::{HOUR, millis};
use crate::event::{Track, TrackState};

/// Stored cells are numbered by these, so they are part of the database's format. A cell is about a
/// step wide in a shop.
const COLUMNS: usize = 32;
const ROWS: usize = 18;

/// What one cell has had.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Heat {
    /// Seconds.
    pub(crate) walked: f32,
    pub(crate) stood: f32,
    /// Those that were walked, each times its heading: a unit vector, right and down.
    pub(crate) way: [f32; 2],
}

/// Each list goes row by row from the top left.
#[derive(Serialize, JsonSchema)]
pub(crate) struct HeatMap {
    columns: usize,
    rows: usize,
    /// Seconds for which feet moved in each cell.
    pub(crate) walked: Vec<f64>,
    /// Seconds for which they stood.
    pub(crate) stood: Vec<f64>,
    /// The walkers' mean heading. Its length is 1 if all went one way.
    pub(crate) direction: Vec<[f64; 2]>,
}

impl Heat {
    /// The cell under a track's feet, and what it gets for `time`. `None` unless a person may be seen.
    pub(crate) fn of(track: &Track, time: Duration) -> Option<(u16, Self)> {
        let ([left, top, width, height], seconds) = (track.bounds, time.as_secs_f32());
        let index = |fraction: f32, count| ((fraction * count as f32) as usize).min(count - 1);
        let cell = index(top + height, ROWS) * COLUMNS + index(left + width / 2.0, COLUMNS);
        let mut heat = Self::default();
        match track.state {
            TrackState::Occluded => return None,
            TrackState::Stationary => heat.stood = seconds,
            TrackState::Moving => {
                let speed = track.velocity[0].hypot(track.velocity[1]).max(f32::EPSILON);
                (heat.walked, heat.way) = (seconds, track.velocity.map(|it| it / speed * seconds));
            }
        }
        track.may_be_person().then_some((cell as u16, heat))
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.walked += other.walked;
        self.stood += other.stood;
        self.way = [0, 1].map(|axis| self.way[axis] + other.way[axis]);
    }
}

impl History {
    /// The first and the last hour count whole.
    pub(crate) fn heat(&self, camera: &str, times: Range<SystemTime>) -> anyhow::Result<HeatMap> {
        let mut map = HeatMap {
            columns: COLUMNS,
            rows: ROWS,
            walked: vec![0.0; COLUMNS * ROWS],
            stood: vec![0.0; COLUMNS * ROWS],
            direction: vec![[0.0; 2]; COLUMNS * ROWS],
        };
        self.read(|file, records| {
            let mut select = file.prepare(
                "SELECT cell, round(total(walked), 1), round(total(stood), 1),
                        coalesce(round(total(dx) / total(walked), 2), 0),
                        coalesce(round(total(dy) / total(walked), 2), 0)
                 FROM heat WHERE hour BETWEEN ? AND ? AND camera IN (SELECT value FROM json_each(?))
                 AND cell BETWEEN 0 AND ? GROUP BY cell",
            )?;
            let values = (
                millis(times.start) / HOUR,
                (millis(times.end) - 1) / HOUR,
                ids_of_camera(records, camera),
                (COLUMNS * ROWS - 1) as i64,
            );
            for row in select.query_map(values, |row| <(u16, _, _, _, _)>::try_from(row))? {
                let (cell, walked, stood, dx, dy) = row?;
                let cell = usize::from(cell);
                (map.walked[cell], map.stood[cell], map.direction[cell]) =
                    (walked, stood, [dx, dy]);
            }
            Ok(map)
        })
    }
}
