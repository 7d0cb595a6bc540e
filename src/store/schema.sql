-- The rig file in force, the stimulus table, and the earlier days that the analysis used.
CREATE TABLE setup (
    name TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    unix_s REAL NOT NULL,
    kind TEXT NOT NULL,
    json TEXT NOT NULL
);
CREATE INDEX records_by_kind ON records (kind);
-- Consecutive stretches of each recording. `marks` holds pulses, lights, clipping and gaps.
-- A `tail` was flushed from the filter after the last checkpoint; resuming computes it again.
CREATE TABLE stretches (
    id INTEGER PRIMARY KEY,
    recording INTEGER NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    tail INTEGER NOT NULL,
    spikes INTEGER NOT NULL,
    marks TEXT NOT NULL
);
CREATE TABLE spikes (
    stretch INTEGER PRIMARY KEY,
    data BLOB NOT NULL
);
CREATE TABLE eye_volts (
    stretch INTEGER PRIMARY KEY,
    data BLOB NOT NULL
);
-- The detector's state after the last stretch that is not a tail.
CREATE TABLE checkpoint (
    only INTEGER PRIMARY KEY CHECK (only = 0),
    recording INTEGER NOT NULL,
    state BLOB NOT NULL
);
CREATE TABLE gaze (
    id INTEGER PRIMARY KEY,
    data BLOB NOT NULL
);
CREATE TABLE task_messages (
    id INTEGER PRIMARY KEY,
    data BLOB NOT NULL
);
CREATE TABLE presentations (
    id INTEGER PRIMARY KEY,
    condition TEXT NOT NULL,
    valid INTEGER NOT NULL,
    x_deg REAL,
    y_deg REAL,
    json TEXT NOT NULL,
    counts BLOB NOT NULL
);
CREATE INDEX presentations_by_condition ON presentations (condition, valid);
