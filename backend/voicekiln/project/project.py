"""One project: a folder that holds its database, clips, tokens and runs, and can be moved as it is."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from voicekiln.errors import InputError
from voicekiln.project import store
from voicekiln.project.migrations import bring_up_to_date

DATABASE = "project.db"


@dataclass(frozen=True)
class Project:
    folder: Path

    @classmethod
    def at(cls, folder: Path) -> "Project":
        """The project in this folder, migrated if it is older. An empty folder becomes a project."""
        project = cls(folder.resolve())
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

    def connect(self) -> AbstractContextManager[Database]:
        """For reading, or for a single write."""
        return store.connect(self.folder / DATABASE)

    def transaction(self) -> AbstractContextManager[Database]:
        return store.transaction(self.folder / DATABASE)

    def query(self, sql: str, *parameters: Any) -> list[dict[str, Any]]:
        with self.connect() as db:
            return list(db.query(sql, parameters))

    def set_value(self, key: str, value: Any) -> None:
        with self.connect() as db:
            db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [key, json.dumps(value)])

    def get_value(self, key: str, default: Any = None) -> Any:
        rows = self.query("SELECT value FROM facts WHERE key = ?", key)
        return json.loads(rows[0]["value"]) if rows else default
