-- Cameras, lines and zones are kept by id, which for those of before is their name. Events and
-- counts gain the track's label, and whatever expires gains `vouched`, the time by which it does
-- (see event_log/clock.rs). Clips become rows.

-- The latest that the older daemon is known to have run.
CREATE TEMP TABLE latest AS
SELECT coalesce(max(time), (SELECT max(quarter) * 900000 FROM counts)) AS time FROM (
    SELECT time FROM events WHERE id = (SELECT max(id) FROM events)
    UNION ALL SELECT until FROM uptime WHERE rowid = (SELECT max(rowid) FROM uptime)
    UNION ALL SELECT until FROM online);

-- JSON that the log's parts and consumers keep across restarts.
CREATE TABLE memos (name TEXT PRIMARY KEY, memo TEXT NOT NULL);
INSERT INTO memos
SELECT 'clock', json_object('vouched', time, 'believed_lead', iif(time >= 1735689600000, 0, NULL))
FROM latest WHERE time IS NOT NULL;

CREATE TEMP TABLE sound AS
SELECT name, record FROM cameras WHERE typeof(record) = 'text' AND json_valid(record);
INSERT INTO memos SELECT 'delivery', json_object(
    'erasures', json((SELECT json_group_array(topic) FROM erasures WHERE typeof(topic) = 'text')),
    'cameras', json((
        SELECT json_group_object(name, json_object(
            'layout', record -> 'layout', 'retired', json(coalesce(record -> 'retired', '{}'))))
        FROM sound WHERE record ->> 'layout' IS NOT NULL)))
WHERE EXISTS (SELECT 1 FROM cameras);
DROP TABLE erasures;

UPDATE cameras SET record = json_set(json_remove(record, '$.layout', '$.retired'),
    '$.name', name,
    '$.is_present', json(iif(record ->> 'layout' IS NULL, 'false', 'true')),
    '$.lines', json((SELECT json_group_object(value, json_object('name', value, 'presence', 'present'))
                     FROM json_each(record, '$.layout.lines'))),
    '$.zones', json((SELECT json_group_object(value, json_object('name', value, 'presence', 'present'))
                     FROM json_each(record, '$.layout.zones'))))
WHERE name IN (SELECT name FROM sound);
ALTER TABLE cameras RENAME COLUMN name TO id;
DROP TABLE sound;

-- `place` is a line, a zone or ''.
ALTER TABLE series RENAME TO old_series;
CREATE TABLE series (
    id INTEGER PRIMARY KEY, camera TEXT NOT NULL, type TEXT NOT NULL, place TEXT NOT NULL,
    label TEXT NOT NULL, UNIQUE (camera, type, place, label));
INSERT INTO series SELECT id, camera, type, name, '' FROM old_series;
CREATE TEMP TABLE labelled AS
SELECT events.id, camera, type, name AS place, payload ->> '$.track.label' AS label
FROM events JOIN old_series ON old_series.id = series
WHERE CASE WHEN typeof(payload) = 'text' AND instr(payload, '"label"') AND json_valid(payload)
      THEN payload ->> '$.track.label' END IS NOT NULL;
INSERT OR IGNORE INTO series SELECT DISTINCT NULL, camera, type, place, label FROM labelled;
UPDATE events SET series = series.id
FROM labelled JOIN series USING (camera, type, place, label) WHERE events.id = labelled.id;
DROP TABLE labelled;
DROP TABLE old_series;

-- Without `vouched` an event expires by its `time`, so that the old ones need no rewriting.
ALTER TABLE events ADD COLUMN vouched INTEGER;
UPDATE events SET vouched = (SELECT time FROM latest) WHERE time > (SELECT time FROM latest);
-- The names of the subscribers that have yet to settle the event, as a JSON array; or NULL.
ALTER TABLE events ADD COLUMN awaited_by TEXT;
UPDATE events SET awaited_by = '["delivery"]' WHERE id IN (SELECT id FROM outbox);
DROP TABLE outbox;
CREATE INDEX awaited_events ON events (id) WHERE awaited_by IS NOT NULL;
CREATE INDEX events_by_age ON events (coalesce(vouched, time)) WHERE awaited_by IS NULL;

CREATE TABLE snapshot_total (
    id INTEGER PRIMARY KEY, bytes INTEGER NOT NULL, count INTEGER NOT NULL);
INSERT INTO snapshot_total SELECT 1, coalesce(sum(bytes), 0), count(*) FROM snapshots;
DROP INDEX snapshots_by_size;
CREATE TRIGGER snapshots_add_up AFTER INSERT ON snapshots
BEGIN UPDATE snapshot_total SET bytes = bytes + new.bytes, count = count + 1; END;
CREATE TRIGGER snapshots_make_room AFTER DELETE ON snapshots
BEGIN UPDATE snapshot_total SET bytes = bytes - old.bytes, count = count - 1; END;

ALTER TABLE counts RENAME TO old_counts;
CREATE TABLE counts (
    quarter INTEGER NOT NULL, camera TEXT NOT NULL, place TEXT NOT NULL, direction TEXT NOT NULL,
    label TEXT NOT NULL, vouched INTEGER NOT NULL, count INTEGER NOT NULL,
    PRIMARY KEY (quarter, camera, place, direction, label, vouched)) WITHOUT ROWID;
INSERT INTO counts
SELECT quarter, camera, name, direction, '', min(quarter * 900000, latest.time), count
FROM old_counts, latest;
DROP TABLE old_counts;

-- Of `since`.
ALTER TABLE uptime ADD COLUMN vouched INTEGER;
ALTER TABLE online ADD COLUMN vouched INTEGER;
UPDATE uptime SET vouched = min(since, (SELECT time FROM latest));
UPDATE online SET vouched = since;
DROP TABLE latest;

-- `path` is the video's, under the state folder. `bytes` are of all its files; NULL while it grows.
CREATE TABLE clips (
    id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, camera TEXT NOT NULL, time INTEGER NOT NULL,
    vouched INTEGER NOT NULL, bytes INTEGER);
CREATE TABLE clip_events (event BLOB PRIMARY KEY, clip INTEGER NOT NULL);
CREATE INDEX clip_events_by_clip ON clip_events (clip);
CREATE TRIGGER clip_events_go_with_clips AFTER DELETE ON clips
BEGIN DELETE FROM clip_events WHERE clip = old.id; END;

-- `start` is the id of its `visit_start`, whose snapshot is its best picture, with its object in `box`.
-- That, `labels`, `tracks` and `footprint` are JSON.
CREATE TABLE visits (
    id INTEGER PRIMARY KEY, uuid BLOB NOT NULL UNIQUE, camera TEXT NOT NULL, time INTEGER NOT NULL,
    vouched INTEGER NOT NULL, start INTEGER, duration REAL NOT NULL, is_open INTEGER NOT NULL,
    alerted INTEGER NOT NULL, labels TEXT NOT NULL, tracks TEXT NOT NULL, footprint TEXT, box TEXT,
    seen INTEGER NOT NULL DEFAULT FALSE, kept INTEGER NOT NULL DEFAULT FALSE);
CREATE INDEX visits_by_time ON visits (time);
CREATE INDEX visits_to_see ON visits (time) WHERE NOT seen;
CREATE INDEX visits_to_keep ON visits (time) WHERE kept;
CREATE VIEW kept_visits AS SELECT uuid FROM visits WHERE kept;
ALTER TABLE events ADD COLUMN visit BLOB;
CREATE INDEX events_by_visit ON events (visit) WHERE visit IS NOT NULL;
CREATE TRIGGER visits_go_with_events AFTER DELETE ON events
WHEN old.visit IS NOT NULL AND NOT EXISTS (SELECT 1 FROM events WHERE visit = old.visit)
BEGIN DELETE FROM visits WHERE uuid = old.visit; END;

-- `hour` counts hours since 1970. How many stays of each length ended in it: see history/week.rs.
CREATE TABLE stays (
    hour INTEGER NOT NULL, camera TEXT NOT NULL, zone TEXT NOT NULL, label TEXT NOT NULL,
    seconds INTEGER NOT NULL, vouched INTEGER NOT NULL, count INTEGER NOT NULL,
    PRIMARY KEY (hour, camera, zone, label, seconds)) WITHOUT ROWID;
-- See history/heat.rs.
CREATE TABLE heat (
    hour INTEGER NOT NULL, camera TEXT NOT NULL, cell INTEGER NOT NULL, vouched INTEGER NOT NULL,
    walked REAL NOT NULL, stood REAL NOT NULL, dx REAL NOT NULL, dy REAL NOT NULL,
    PRIMARY KEY (hour, camera, cell)) WITHOUT ROWID;
