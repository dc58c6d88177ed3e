"""One project: a folder that holds its database, clips, tokens and runs, and can be moved as it is."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from voicekiln.errors import InputError
from voicekiln.project import backup, store
from voicekiln.project.migrations import bring_up_to_date
from voicekiln.project.read_cache import connect_per_poll

DATABASE = "project.db"
_SIGNS_OF_USE = ("clips", "runs", "exports", backup.backup_of(Path(DATABASE)).name)
RESTORATION_NOTICE_S = 24 * 3600


class DatabaseRestored(InputError):
    """The work at hand was lost with the damaged database, and can be tried again."""


@dataclass(frozen=True)
class Project:
    folder: Path

    @classmethod
    def at(cls, folder: Path) -> "Project":
        """The project in this folder, migrated if it is older. An empty folder becomes a project."""
        project = cls(folder.resolve())
        # An empty database beside earlier work must not pass for a new project's.
        if any((project.folder / name).exists() for name in _SIGNS_OF_USE):
            with suppress(DatabaseRestored):
                project.query("SELECT 1 FROM facts LIMIT 1")
        bring_up_to_date(project.path(DATABASE))
        return project

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def language(self) -> str:
        return self.get_value("language", "en")

    def path(self, relative: str) -> Path:
        """Where a stored path lies. Projects are swapped, so one that leads out of the folder is refused."""
        path = (self.folder / relative).resolve()
        if not path.is_relative_to(self.folder):
            raise InputError(f"The project refers to {relative}, outside its own folder. Get a fresh copy of it.")
        return path

    def relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    @contextmanager
    def connect(self) -> Iterator[Database]:
        """For reading, or for a single write."""
        with self._database() as path, connect_per_poll(path) as db:
            yield db

    @contextmanager
    def transaction(self) -> Iterator[Database]:
        with self._database() as path, store.transaction(path) as db:
            yield db
        backup.back_up(path, unless_recent=True)

    def back_up(self) -> None:
        backup.back_up(self.folder / DATABASE)

    def restoration_notice(self) -> str | None:
        """For a day after the database was restored from its backup."""
        restored = self.get_value("restored")
        return restored["notice"] if restored and time.time() - restored["at"] < RESTORATION_NOTICE_S else None

    def query(self, sql: str, *parameters: Any) -> list[dict[str, Any]]:
        with self.connect() as db:
            return list(db.query(sql, parameters))

    def set_value(self, key: str, value: Any) -> None:
        with self.connect() as db:
            store.set_value(db, key, value)

    def get_value(self, key: str, default: Any = None) -> Any:
        with self.connect() as db:
            return store.get_value(db, key, default)

    @contextmanager
    def _database(self) -> Iterator[Path]:
        path = self.folder / DATABASE
        if not path.exists():  # or SQLite would make an empty one
            self._restore()
        try:
            yield path
        except sqlite3.DatabaseError as error:
            if store.is_damage(error):
                self._restore()
            if known := store.explained(error, path):
                raise known from error
            raise

    def _restore(self) -> None:
        if notice := backup.restore(self.folder / DATABASE):
            self.set_value("restored", {"notice": notice, "at": time.time()})
            raise DatabaseRestored(f"{notice} Try again.")
