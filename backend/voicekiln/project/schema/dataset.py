"""The dataset's tables."""

TABLES = """
-- What the user brought: a file, or a stretch of one. Slicing makes several clips of it.
CREATE TABLE takes (
    key TEXT PRIMARY KEY,               -- from the original's content, so that it outlives a move or a new name
    name TEXT NOT NULL,
    text TEXT,                          -- the transcript it came with
    script TEXT,                        -- wording for its slices to be matched against
    listed INTEGER NOT NULL DEFAULT 0,  -- 1: follows the data in project.json; 0: added in the page
    withdrawn INTEGER NOT NULL DEFAULT 0  -- 1: no longer in that data
);

CREATE TABLE clips (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    take TEXT NOT NULL,
    position REAL NOT NULL,             -- the order in the editor
    name TEXT NOT NULL,
    audio TEXT NOT NULL,                -- relative to the project, named by its content and never changed
    seconds REAL NOT NULL,
    start REAL,                         -- where in the original it was cut, in seconds
    end REAL,
    text TEXT,
    text_by TEXT,                       -- given, whisper, script or user
    speaker TEXT,
    split TEXT,
    extras TEXT NOT NULL DEFAULT '{}',
    state TEXT NOT NULL DEFAULT 'included',  -- included, excluded, withdrawn, or replaced by a split or merge
    reason TEXT,                        -- why it is excluded
    edited INTEGER NOT NULL DEFAULT 0,
    voice INTEGER,                      -- its group by voice; 1 is the one with the most speech
    severity REAL NOT NULL DEFAULT 0,   -- of its worst flag
    flags TEXT NOT NULL DEFAULT '{}'    -- kind: sentence
);
CREATE INDEX clips_by_take ON clips (take);
CREATE INDEX clips_by_position ON clips (position);

-- What is known about a sound, by its file. Files never change, so none of this goes stale.
CREATE TABLE sound_measures (audio TEXT PRIMARY KEY, measures TEXT NOT NULL, outline BLOB NOT NULL);
CREATE TABLE sound_voices (audio TEXT PRIMARY KEY, features BLOB NOT NULL);
CREATE TABLE sound_words (
    audio TEXT PRIMARY KEY,
    text TEXT NOT NULL,
    confidence REAL NOT NULL,
    model TEXT NOT NULL,
    language TEXT NOT NULL
);

-- What imports left out, and why.
CREATE TABLE rejections (source TEXT NOT NULL, reason TEXT NOT NULL, listed INTEGER NOT NULL, UNIQUE (source, reason));

-- For undo: the columns that an edit changed, with their earlier values, by clip.
CREATE TABLE clip_edits (id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL, before TEXT NOT NULL);
"""
