"""Connections to a project's SQLite file: one per use, since the page calls from many threads."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from voicekiln.errors import InputError

BUSY_TIMEOUT_S = 60


@contextmanager
def connect(path: Path) -> Iterator[Database]:
    # The rollback journal stays: WAL needs shared memory, which Drive and network volumes do not give.
    with closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT_S)) as connection:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA trusted_schema = OFF")  # the file may be someone else's
        connection.execute("PRAGMA secure_delete = ON")  # or deleted words stay in the file's free pages
        yield Database(connection, execute_plugins=False)


@contextmanager
def transaction(path: Path) -> Iterator[Database]:
    """All of the block's writes or none. The write lock comes first, so what the block reads stays true."""
    with connect(path) as db:
        db.execute("BEGIN IMMEDIATE")
        yield db
        db.commit()  # after an error, closing the connection rolls back


def format_of(path: Path) -> int | None:
    """None if the file is missing or cannot be read."""
    if path.is_file():
        with suppress(sqlite3.Error), connect(path) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]
    return None


def get_value(db: Database, key: str, default: Any = None) -> Any:
    stored = db.execute("SELECT value FROM facts WHERE key = ?", [key]).fetchone()
    return json.loads(stored[0]) if stored else default


def set_value(db: Database, key: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [key, json.dumps(value)])


def is_damage(error: sqlite3.Error) -> bool:
    """A database that was emptied has lost its tables."""
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "no such table" in str(error)


def explained(error: sqlite3.Error, path: Path) -> InputError | None:
    """For the errors that lie with the file or its disk."""
    writable = "Check that the file and its folder can be written to, or copy the project to another folder."
    advice = {
        sqlite3.SQLITE_READONLY: writable,
        sqlite3.SQLITE_CANTOPEN: writable,
        sqlite3.SQLITE_PERM: writable,
        sqlite3.SQLITE_BUSY: "Close any other program that has it open, and try again.",
        sqlite3.SQLITE_IOERR: "Check that its drive is connected and has free space, and try again.",
    }.get(_code(error))
    return InputError(f"The project's database {path} cannot be used ({error}). {advice}") if advice else None


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
