"""Connections to a project's SQLite file: one per use, since the page calls from many threads."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database

BUSY_TIMEOUT_S = 60


@contextmanager
def connect(path: Path) -> Iterator[Database]:
    # The rollback journal stays: WAL needs shared memory, which Drive and network volumes do not give.
    with closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT_S)) as connection:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA trusted_schema = OFF")  # the file may be someone else's
        yield Database(connection, execute_plugins=False)


@contextmanager
def transaction(path: Path) -> Iterator[Database]:
    """All of the block's writes or none. The write lock comes first, so what the block reads stays true."""
    with connect(path) as db:
        db.execute("BEGIN IMMEDIATE")
        yield db
        db.commit()  # after an error, closing the connection rolls back
