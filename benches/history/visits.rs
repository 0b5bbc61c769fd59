//! Review and the week among many visits, on two cameras that are busy around the clock.

use crate::scale::{WEB, filled, start_on, time_queries};

const CAMERAS: u32 = 2;
/// Those of a walk, which `filled` makes by turns of the cameras.
const EVENTS_PER_VISIT: u32 = 5;

/// A visit for each walk, and in each hour 40 lengths of stay and every cell of the heat map.
const FILL: &str = r#"
    UPDATE events SET visit = unhex(format('%032x', (id - 1) / 10 * 2 + (id - 1) % 2));
    INSERT INTO visits (uuid, camera, time, vouched, start, duration, is_open, alerted, labels,
                        tracks, footprint, box)
    SELECT visit, camera, time, time, events.id, 12.5, FALSE, TRUE,
           iif(events.id % 1000 = 1, '["dog"]', iif(events.id % 3, '["person"]', '["car"]')), '[7]',
           '{"edges":[0.1,0.3,0.6,0.5],"least_area":0.004,"most_area":0.02}', '[0.4,0.3,0.1,0.2]'
    FROM events JOIN series ON series.id = series WHERE type = 'track_start';
    CREATE TEMP TABLE hours AS SELECT DISTINCT time / 3600000 AS hour, camera FROM visits;
    CREATE TEMP TABLE numbers AS SELECT id - 1 AS n FROM events WHERE id <= 576;
    INSERT INTO stays SELECT hour, camera, 'porch', '', n, hour * 3600000, 2 FROM hours, numbers
    WHERE n < 40;
    INSERT INTO heat SELECT hour, camera, n, hour * 3600000, 1.5, 0.5, 1.25, 0.25 FROM hours, numbers;
    INSERT INTO uptime SELECT camera, hour * 3600000, hour * 3600000 + 3500000, hour * 3600000
    FROM hours"#;

pub fn run(visits: u32) {
    let stopped = filled(visits * EVENTS_PER_VISIT, CAMERAS, FILL);
    let daemon = start_on(&stopped, WEB);
    daemon.wait_for_notification("READY=1", 1);
    println!("\n{visits} visits in 29 days");
    time_queries(
        &daemon,
        &[
            "review?since=2d&until=1d",
            "visits?since=2d&until=1d",
            "visits?since=2d&until=1d&camera=c1&label=dog",
            "visits?unseen=true",
            "visits?kept=true",
            "week?camera=c0&day=7d",
            "heat?camera=c0&since=14d&until=7d",
            "visit/remedies?visit=00000000-0000-0000-0000-000000000001",
        ],
    );
}
