-- Events stay after delivery, with snapshots and counts. Times are milliseconds since 1970.

CREATE TEMP TABLE waiting AS
SELECT id, camera, payload,
       unhex(body ->> 'id', '-') AS uuid,
       coalesce(CAST(round(unixepoch(body ->> 'time', 'subsec') * 1000) AS INTEGER), 0) AS time,
       coalesce(body ->> 'type', '') AS type,
       coalesce(body ->> 'line', body ->> 'zone', '') AS name,
       coalesce(body ->> 'direction', '') AS direction
FROM (SELECT id, CAST(camera AS TEXT) AS camera, CAST(payload AS TEXT) AS payload,
             iif(json_valid(CAST(payload AS TEXT)), CAST(payload AS TEXT), '{}') AS body
      FROM events);
DROP TABLE events;

-- Any filter is a set of series, so one index serves them all. `name` is a line, a zone or ''.
CREATE TABLE series (
    id INTEGER PRIMARY KEY, camera TEXT NOT NULL, type TEXT NOT NULL, name TEXT NOT NULL,
    UNIQUE (camera, type, name));
CREATE TABLE events (
    id INTEGER PRIMARY KEY, uuid BLOB, time INTEGER NOT NULL, series INTEGER NOT NULL,
    snapshot INTEGER, payload TEXT NOT NULL);
CREATE INDEX events_by_uuid ON events (uuid);
CREATE INDEX events_by_series ON events (series, time);

-- The events of one frame share a snapshot, which has the id of the last of them.
CREATE TABLE snapshots (id INTEGER PRIMARY KEY, bytes INTEGER NOT NULL, jpeg BLOB NOT NULL);
CREATE INDEX snapshots_by_size ON snapshots (bytes);
CREATE TRIGGER snapshots_go_with_events AFTER DELETE ON events
BEGIN DELETE FROM snapshots WHERE id = old.id; END;

-- The events that the broker has not acknowledged.
CREATE TABLE outbox (id INTEGER PRIMARY KEY, camera TEXT NOT NULL);
-- Retained topics that the broker has yet to clear.
CREATE TABLE erasures (topic TEXT NOT NULL);

-- `quarter` counts quarters of an hour since 1970. A zone's entries have the direction ''.
CREATE TABLE counts (
    quarter INTEGER NOT NULL, camera TEXT NOT NULL, name TEXT NOT NULL, direction TEXT NOT NULL,
    count INTEGER NOT NULL, PRIMARY KEY (quarter, camera, name, direction)) WITHOUT ROWID;
-- When a camera was online; and the same for those that still were at the latest write.
CREATE TABLE uptime (camera TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER NOT NULL);
CREATE TABLE online (camera TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER NOT NULL);
-- Lines whose totals another process asks the daemon to reset.
CREATE TABLE resets (id INTEGER PRIMARY KEY, camera TEXT NOT NULL, line TEXT NOT NULL);

INSERT INTO series (camera, type, name) SELECT DISTINCT camera, type, name FROM waiting;
INSERT INTO events
SELECT waiting.id, uuid, time, series.id, NULL, payload
FROM waiting JOIN series USING (camera, type, name);
INSERT INTO outbox SELECT id, camera FROM waiting;
INSERT INTO counts
SELECT time / 900000, camera, name, direction, count(*) FROM waiting
WHERE type IN ('line_cross', 'zone_enter') GROUP BY 1, 2, 3, 4;
DROP TABLE waiting;

-- Version 1 kept no track id. Each track that was sent used a `seq`, so ids go on from there.
UPDATE cameras SET ledger = json_set(ledger, '$.last_track', coalesce(ledger ->> 'seq', 0))
WHERE typeof(ledger) = 'text' AND json_valid(ledger);
ALTER TABLE cameras RENAME COLUMN ledger TO record;
