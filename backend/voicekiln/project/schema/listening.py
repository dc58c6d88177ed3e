"""Tables for scores, exports, blind tests and saved phrases. A voice is named as in `speaking/voices.py`."""

TABLES = """
CREATE TABLE measurements (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    voice TEXT NOT NULL,
    scorecard TEXT NOT NULL,  -- JSON: sentence by sentence
    PRIMARY KEY (run, voice)
);

CREATE TABLE exports (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    voice TEXT NOT NULL,  -- the checkpoint that it was made from
    files TEXT NOT NULL,  -- JSON: the recipe's files as paths within the project, the main one first
    proof TEXT NOT NULL,  -- JSON: what it was asked to say, and what was heard
    created_at REAL NOT NULL
);

CREATE TABLE blind_tests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    one TEXT NOT NULL,
    other TEXT NOT NULL,
    question TEXT NOT NULL,
    stamp TEXT NOT NULL,  -- of the checkpoints behind both voices
    ended INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE blind_rounds (
    test INTEGER NOT NULL REFERENCES blind_tests ON DELETE CASCADE,
    number INTEGER NOT NULL,
    text TEXT NOT NULL,
    reference TEXT,  -- a recording of the real speaker
    swapped INTEGER NOT NULL,  -- 1: `other` is played as A
    vote TEXT,  -- A, B or same
    PRIMARY KEY (test, number)
);
"""

IN_USE = """
CREATE TABLE in_use (
    turn INTEGER PRIMARY KEY AUTOINCREMENT,  -- of each kind of model, the highest is in use, and the others were
    run TEXT NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
    version TEXT NOT NULL
);
"""

PHRASES = """
CREATE TABLE phrases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    group_name TEXT NOT NULL,
    text TEXT NOT NULL,
    recording TEXT,  -- the person's own, as a path within the project; without one, the voice in use speaks it
    clip INTEGER  -- that the recording was copied from, and is erased with
);
"""
