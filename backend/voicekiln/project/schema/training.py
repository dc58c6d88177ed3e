"""Tables for jobs and runs. Times are seconds since 1970; columns described as JSON hold JSON text."""

TABLES = """
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);  -- value: JSON

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    arguments TEXT NOT NULL,  -- JSON
    status TEXT NOT NULL,
    activity TEXT NOT NULL DEFAULT '',
    done REAL NOT NULL DEFAULT 0,
    total REAL NOT NULL DEFAULT 0,
    stop_requested INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    input_at_fault INTEGER NOT NULL DEFAULT 0,
    result TEXT,  -- JSON
    pid INTEGER,
    created_at REAL NOT NULL
);

CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    job INTEGER NOT NULL REFERENCES jobs,
    text TEXT NOT NULL,
    warning INTEGER NOT NULL
);
CREATE INDEX notes_by_job ON notes (job);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    recipe TEXT NOT NULL,
    language TEXT NOT NULL,
    requested TEXT NOT NULL,  -- JSON: the settings as asked for
    settings TEXT NOT NULL,  -- JSON: the same, with the choices made for the user
    data TEXT NOT NULL,  -- a fingerprint of the clips
    clips INTEGER NOT NULL,
    created_at REAL NOT NULL,
    trained INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0,
    stage TEXT,
    steps INTEGER NOT NULL DEFAULT 0,
    resumed_from INTEGER NOT NULL DEFAULT 0,
    fraction REAL NOT NULL DEFAULT 0,
    seconds_used REAL NOT NULL DEFAULT 0,
    seconds_left REAL,
    plan TEXT NOT NULL DEFAULT '{}',  -- JSON: per stage, what the dry run measured
    scores TEXT NOT NULL DEFAULT '{}',  -- JSON
    exports TEXT NOT NULL DEFAULT '[]'  -- JSON: paths within the project
);

CREATE TABLE run_jobs (run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, job INTEGER NOT NULL REFERENCES jobs,
    PRIMARY KEY (run, job));

CREATE TABLE metrics (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    stage TEXT NOT NULL,
    name TEXT NOT NULL,
    step INTEGER NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (run, stage, name, step)
) WITHOUT ROWID;

CREATE TABLE samples (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    stage TEXT NOT NULL,
    step INTEGER NOT NULL,
    label TEXT NOT NULL,
    audio TEXT NOT NULL,
    PRIMARY KEY (run, stage, step, label)
);

CREATE TABLE requests (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    kind TEXT NOT NULL,
    value REAL
);
"""

JOB_DETAILS = """
ALTER TABLE jobs ADD COLUMN seconds_left REAL;
ALTER TABLE jobs ADD COLUMN error_code TEXT;
"""
