"""The dataset's tables."""

TABLES = """
-- What the user brought: a file, or a stretch of one. Slicing makes several clips of it.
CREATE TABLE takes (
    key TEXT PRIMARY KEY,               -- from the original's content, so that it outlives a move or a new name
    text TEXT,                          -- the transcript it came with
    sliced INTEGER NOT NULL DEFAULT 0,  -- 1: that text is a script, for its slices to be matched against
    listed INTEGER NOT NULL DEFAULT 0,  -- 1: follows the data in project.json; 0: added in the page
    withdrawn INTEGER NOT NULL DEFAULT 0  -- 1: no longer in that data
);

CREATE TABLE clips (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    take TEXT NOT NULL,
    position REAL NOT NULL,             -- the order in the editor
    name TEXT NOT NULL,
    audio TEXT NOT NULL,                -- relative to the project, named by its content and never changed
    imported_audio TEXT,                -- the same before any edit; none if a split or merge made the clip
    seconds REAL NOT NULL,
    start REAL,                         -- where in the original it was cut, in seconds
    end REAL,
    text TEXT,
    text_by TEXT,                       -- given, whisper, script, user, or guess (divided by a split)
    speaker TEXT,
    split TEXT,
    extras TEXT NOT NULL DEFAULT '{}',
    state TEXT NOT NULL DEFAULT 'included',  -- included, excluded, or replaced by a split or merge
    reason TEXT,                        -- why it is excluded
    voice INTEGER,                      -- its group by voice; 1 is the one with the most speech
    severity REAL NOT NULL DEFAULT 0,   -- of its worst flag
    flags TEXT NOT NULL DEFAULT '{}'    -- kind: sentence
);
CREATE INDEX clips_by_take ON clips (take);
CREATE INDEX clips_by_position ON clips (position);
CREATE VIEW current_clips AS
    SELECT * FROM clips WHERE state != 'replaced' AND take NOT IN (SELECT key FROM takes WHERE withdrawn);

-- Counts changes, so that the page can tell cheaply whether to draw again.
CREATE TABLE clip_revision (number INTEGER NOT NULL);
INSERT INTO clip_revision VALUES (0);
CREATE TRIGGER clip_added AFTER INSERT ON clips BEGIN UPDATE clip_revision SET number = number + 1; END;
CREATE TRIGGER clip_changed AFTER UPDATE ON clips BEGIN UPDATE clip_revision SET number = number + 1; END;
CREATE TRIGGER take_changed AFTER UPDATE ON takes BEGIN UPDATE clip_revision SET number = number + 1; END;

-- What is known about a sound, by its file. Files never change, so none of this goes stale.
CREATE TABLE sound_measures (audio TEXT PRIMARY KEY, measures TEXT NOT NULL, outline BLOB NOT NULL);
CREATE TABLE sound_voices (audio TEXT PRIMARY KEY, features BLOB NOT NULL, model TEXT NOT NULL);
CREATE TABLE sound_words (
    audio TEXT PRIMARY KEY,
    text TEXT NOT NULL,
    confidence REAL NOT NULL,
    model TEXT NOT NULL,
    language TEXT NOT NULL,             -- that it was told to write
    sounds_like TEXT NOT NULL           -- the language that it took the speech for
);

-- What imports left out, and why.
CREATE TABLE rejections (
    source TEXT NOT NULL,
    reason TEXT NOT NULL,
    listed INTEGER NOT NULL,
    take TEXT,                          -- if it is a stretch lost in slicing that take
    UNIQUE (source, reason)
);

-- For undo: the columns that an edit changed, with their earlier values, by clip.
CREATE TABLE clip_edits (id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL, before TEXT NOT NULL);
"""

# Format 2. The kinds are those of dataset/rejections.py.
REJECTION_KINDS = "ALTER TABLE rejections ADD COLUMN kind TEXT NOT NULL DEFAULT 'other'"

SOUND_FITS = """
CREATE TABLE sound_fits (
    audio TEXT PRIMARY KEY,
    checked TEXT NOT NULL,  -- a fingerprint of the text, its language and the method
    fit REAL NOT NULL  -- how well that text fits the sound
);
"""
