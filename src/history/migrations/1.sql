-- The events that wait for the broker, and each camera's record as JSON.
CREATE TABLE events (id INTEGER PRIMARY KEY, camera TEXT NOT NULL, payload TEXT NOT NULL);
CREATE TABLE cameras (name TEXT PRIMARY KEY, ledger TEXT NOT NULL);
